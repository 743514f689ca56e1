"""Spares PyTorch's shape functions their imports of SymPy and Dynamo, which take seconds.

With sizes that are plain numbers, and nothing being compiled, what they use of both is trivial.
"""

import contextlib
import importlib
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any

_SHORTCUTS: dict[str, dict[str, Any]] = {
    "sympy": {"Basic": type("Basic", (), {}), "Expr": type("Expr", (), {})},
    "torch._dynamo": {"disable": lambda function, *args, **kwargs: function},
    "torch.utils._sympy.functions": {"Max": max},
    "torch.fx.experimental.symbolic_shapes": {
        "expect_true": bool,
        "guard_or_false": bool,
        "guard_or_true": bool,
        "guard_size_oblivious": bool,
        "statically_known_true": bool,
        "guard_int": int,
        "guarding_hint_or_throw": int,
        "sym_eq": operator.eq,
        "sym_and": lambda *conditions: all(conditions),
        "sym_or": lambda *conditions: any(conditions),
        "has_guarding_hint": lambda size: True,
        "is_nested_int": lambda size: False,
        "free_unbacked_symbols": lambda value: set(),
    },
}


def _remove_stand_ins() -> None:
    for name in _SHORTCUTS:
        if isinstance(sys.modules.get(name), _StandIn):
            del sys.modules[name]


class _StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        """Anything else comes from the real module after all."""
        is_package = self.__name__ in ("sympy", "torch._dynamo")
        if name.startswith("__") and not (is_package and name in ("__path__", "__version__")):
            raise AttributeError(name)
        _remove_stand_ins()
        for shortcut in _SHORTCUTS[self.__name__]:
            vars(self).pop(shortcut, None)
        return getattr(importlib.import_module(self.__name__), name)


@contextlib.contextmanager
def quick_meta() -> Iterator[None]:
    for name, shortcuts in _SHORTCUTS.items():
        if name not in sys.modules:
            sys.modules[name] = _StandIn(name)
            vars(sys.modules[name]).update(shortcuts)
    try:
        yield
    finally:
        _remove_stand_ins()
