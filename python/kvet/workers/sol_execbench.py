"""A SOL-ExecBench definition and workload, for the file that src/problem/sol_execbench.h writes."""

import ast
import inspect
import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kvet.workers import user_code

_ARITHMETIC = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Constant)
_Shape = list[int]


def _causal_mask(shape: _Shape, dtype: torch.dtype) -> torch.Tensor:
    return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)


def _between(low: float, high: float) -> Callable[[_Shape], torch.Tensor]:
    return lambda shape: low + (high - low) * torch.rand(shape)


# What "random" means there depends on an input's name. The first pattern that matches counts.
_BY_NAME: dict[str, Callable[[_Shape], torch.Tensor]] = {
    r"norm_weight|.*(_norm|layernorm|norm\d*)_weight": torch.ones,
    r"norm_bias|.*(_norm|layernorm|norm\d*)_bias": torch.zeros,
    r"(x|text|aspect_ratio|drop|attention)_mask": lambda shape: torch.randint(2, shape),
    r"cos|cos_cached|rope_cos": lambda shape: torch.randn(shape).cos(),
    r"sin|sin_cached|rope_sin": lambda shape: torch.randn(shape).sin(),
    r"(.*_)?(r?std|var|variance)\d*": lambda shape: torch.randn(shape).abs() + 0.1,
    r"A": _between(-1, -0.001),
    r"A_log": _between(-5, -1),
    r"A_cumsum": lambda shape: _between(-0.1, 0)(shape).cumsum(-1),
    r"g": _between(-5, 0),
    r"(attn|attention|routing)_weights": lambda shape: torch.randn(shape).softmax(-1),
}
_WEIGHT_MATRIX = r"(weight|.*_(weights?|projs?|weight_matrix))\d*"
_BINARY_WORDS = r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked"


def _floats(name: str, about: str, shape: _Shape, dtype: torch.dtype) -> torch.Tensor:
    is_causal = "causal" in about and "attention mask" in about
    is_square = len(shape) > 1 and shape[-1] == shape[-2]
    if is_square and (is_causal or name in ("attention_mask", "causal_mask")):
        return _causal_mask(shape, dtype)
    if name.endswith("_mask") and re.search(_BINARY_WORDS, about):
        return torch.randint(2, shape)
    for pattern, draw in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            return draw(shape)
    if "softmax" in about and "output" in about:
        return torch.randn(shape).softmax(-1)
    if len(shape) > 1 and re.fullmatch(_WEIGHT_MATRIX, name):
        return torch.randn(shape) / math.sqrt(shape[-1])
    return torch.randn(shape)


def _random(name: str, spec: dict[str, Any], shape: _Shape) -> torch.Tensor:
    dtype = getattr(torch, spec["dtype"], None)
    if not isinstance(dtype, torch.dtype) or "float4" in spec["dtype"]:
        raise NotImplementedError(f"kvet cannot draw {name}, whose dtype is {spec['dtype']}")
    if not dtype.is_floating_point:
        end = {torch.bool: 2, torch.int8: 128}.get(dtype, 1024)
        return torch.randint(0 if dtype == torch.bool else -end, end, shape).to(dtype)
    if dtype.itemsize == 1:
        return torch.randn(shape).clamp(-2, 2).to(dtype)
    return _floats(name, (spec.get("description") or "").lower(), shape, dtype).to(dtype)


def _size(expression: str, axes: dict[str, int]) -> int:
    tree = ast.parse(expression, mode="eval")
    if not all(isinstance(node, (*_ARITHMETIC, ast.Name, ast.Load)) for node in ast.walk(tree)):
        raise ValueError(f"the size {expression!r} is not arithmetic on axes")
    return int(eval(compile(tree, "<size>", "eval"), {"__builtins__": {}}, dict(axes)))


class Problem:
    def __init__(self, generated_file: str) -> None:
        data = Path(generated_file).with_suffix(".json").read_bytes()
        self._definition, self._sources = json.loads(data)
        self._code = user_code.new_namespace("kvet_reference")
        exec(compile(self._definition["reference"], "reference", "exec"), self._code)

    def model_class(self) -> type[torch.nn.Module]:
        run, names = self._code["run"], self._definition["inputs"]

        def forward(_: torch.nn.Module, *inputs: Any) -> Any:
            return run(*inputs)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(name, kind) for name in ("_", *names)]
        forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return type("Model", (torch.nn.Module,), {"forward": forward})

    def inputs(self, axes: dict[str, int]) -> list[Any]:
        for name, axis in self._definition["axes"].items():
            if axis["type"] == "expr":
                axes[name] = _size(axis["expression"], axes)
        sources = self._sources.items()
        given = {name: source["value"] for name, source in sources if source["type"] == "scalar"}
        if entry := self._definition.get("custom_inputs_entrypoint"):
            made = self._code[entry](axes | given, torch.get_default_device())
            given |= {name: made[name] for name, source in sources if source["type"] == "custom"}
        return [
            given[name] if name in given else self._draw(name, spec, axes)
            for name, spec in self._definition["inputs"].items()
        ]

    def _draw(self, name: str, spec: dict[str, Any], axes: dict[str, int]) -> Any:
        if spec["shape"] is None:
            with torch.device("cpu"):
                return _random("", spec, []).item()
        value = _random(name, spec, [_size(str(axis), axes) for axis in spec["shape"]])
        is_distribution = self._definition.get("op_type") == "sampling" and name == "probs"
        return value.softmax(-1) if is_distribution else value
