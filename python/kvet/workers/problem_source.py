"""A KernelBench problem's text: where its sizes are written, and the problem at other sizes."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kvet.workers import user_code

_FACTORIES = {"rand", "randn", "zeros", "ones", "empty"}
_CONSTANT_PARTS = (ast.Constant, ast.BinOp, ast.Mult, ast.Add, ast.Sub, ast.Pow, ast.LShift)


class BadSetting(Exception):
    pass


@dataclass
class Size:
    """One whole number in the text. `a = b = 4` has two names, and `s = (4, 8)` two sizes."""

    names: list[str]
    value: int
    node: ast.expr
    in_inputs: bool = False
    in_constructor: bool = False


class _Replace(ast.NodeTransformer):
    """Swaps nodes by their place in the text, which a fresh parse keeps."""

    def __init__(self, values: list[tuple[ast.expr, Any]]) -> None:
        self._values = {self._place(node): value for node, value in values}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and self._place(node) in self._values:
            literal = ast.parse(repr(self._values[self._place(node)]), mode="eval").body
            for part in ast.walk(literal):
                ast.copy_location(part, node)
            return literal
        return self.generic_visit(node)

    @staticmethod
    def _place(node: ast.expr) -> tuple[object, ...]:
        return (type(node), node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def _bindings(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple | ast.List):
        parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        if len(parts) != len(target.elts):
            parts = [ast.Subscript(value, ast.Constant(0))] * len(target.elts)
        for inner, part in zip(target.elts, parts, strict=True):
            yield from _bindings(inner, part)


def assignments(body: list[ast.stmt]) -> dict[str, ast.expr]:
    """The last expression that these statements give each name."""
    found: dict[str, ast.expr] = {}
    for statement in body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                found.update(_bindings(target, statement.value))
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            found.update(_bindings(statement.target, statement.value))
    return found


def _whole_numbers(name: str, node: ast.expr) -> Iterator[Size]:
    if isinstance(node, ast.Tuple | ast.List):
        for index, part in enumerate(node.elts):
            yield from _whole_numbers(f"{name}[{index}]", part)
    elif all(isinstance(part, _CONSTANT_PARTS) for part in ast.walk(node)):
        value = eval(compile(ast.Expression(node), "<size>", "eval"))
        if type(value) is int and 1 < value < 2**62:
            yield Size([name], value, node)


def _factory_arguments(function: ast.AST) -> dict[str, ast.expr]:
    calls = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _FACTORIES
    ]
    return {
        f"shape{index}": call.args[0] if len(call.args) == 1 else ast.Tuple(call.args)
        for index, call in enumerate(calls)
    }


def reachable_names(roots: list[ast.AST], definitions: dict[str, ast.AST]) -> set[str]:
    names: set[str] = set()
    pending = list(roots)
    while pending:
        fresh = user_code.names_read(pending.pop()) - names
        names |= fresh
        pending += [definitions[name] for name in fresh if name in definitions]
    return names


def definitions_in(tree: ast.Module) -> dict[str, ast.AST]:
    functions = {n.name: n for n in tree.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}
    return {**assignments(tree.body), **functions}


class ProblemSource:
    def __init__(self, path: str, settings: dict[str, str]) -> None:
        self.path = path
        self.text = user_code.read_text(path)
        self.tree = ast.parse(self.text, path)
        constants = assignments(self.tree.body)
        self._settings = [self._setting(constants, *item) for item in settings.items()]
        self.sizes = self._find_sizes({k: v for k, v in constants.items() if k not in settings})

    def execute(self, values: list[int] | None = None) -> dict[str, Any]:
        """Runs the file with `values` in place of its sizes, so that derived constants follow."""
        changes = [
            (size.node, value) for size, value in zip(self.sizes, values or [], strict=False)
        ]
        tree = _Replace(changes + self._settings).visit(ast.parse(self.text, self.path))
        namespace = user_code.new_namespace("kvet_problem")
        user_code.execute(tree, self.path, namespace)
        return namespace

    @staticmethod
    def _setting(constants: dict[str, ast.expr], name: str, text: str) -> tuple[ast.expr, Any]:
        settable = [key for key, node in constants.items() if hasattr(node, "lineno")]
        if name not in settable:
            raise BadSetting(f"it has no constant {name}, only: {', '.join(settable)}")
        try:
            return constants[name], ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise BadSetting(f"the value in {name}={text} is not a Python literal") from None

    def _find_sizes(self, constants: dict[str, ast.expr]) -> list[Size]:
        definitions = definitions_in(self.tree)

        def used_by(*roots: str) -> set[str]:
            return reachable_names([definitions[r] for r in roots if r in definitions], definitions)

        inputs, constructor = used_by("get_inputs"), used_by("get_init_inputs", "Model")
        get_inputs = definitions.get("get_inputs")
        if isinstance(get_inputs, ast.FunctionDef):
            local = assignments(get_inputs.body) | _factory_arguments(get_inputs)
            constants = constants | local
            inputs |= local.keys()

        settled = {part for node, _ in self._settings for part in ast.walk(node)}
        sizes: dict[ast.expr, Size] = {}
        for name, expression in constants.items():
            for found in _whole_numbers(name, expression):
                size = sizes.setdefault(found.node, found)
                if size is not found:
                    size.names += found.names
                size.in_inputs |= name in inputs
                size.in_constructor |= name in constructor
        return [
            size
            for size in sizes.values()
            if (size.in_inputs or size.in_constructor) and size.node not in settled
        ]
