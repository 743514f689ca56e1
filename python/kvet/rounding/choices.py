"""Operators that choose indices. A tie may go either way, so the judge is given their scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from kvet.rounding.noise import Noise

_INDICES_ALONE = {"argmax", "argmin"}
_WITH_VALUES = {"topk", "sort", "kthvalue", "max", "min", "median"}
_TIE_BREAK = 1e-14


@dataclass
class Choice:
    scores: torch.Tensor  # with three dimensions: before, along and after the axis of choice
    indices: torch.Tensor
    has_fixed_ties: bool = False  # as a stable sort's are


def is_choice(name: str, func: Any) -> bool:
    return name in _INDICES_ALONE or (name in _WITH_VALUES and len(func._schema.returns) == 2)


def _axis(func: Any, args: tuple[Any, ...], kwargs: Any) -> int | None:
    position, argument = next(
        (i, argument) for i, argument in enumerate(func._schema.arguments) if argument.name == "dim"
    )
    axis = args[position] if position < len(args) else kwargs.get("dim", argument.default_value)
    return None if axis is None or args[0].dim() == 0 else int(axis) % int(args[0].dim())


def choose(
    noise: Noise | None, func: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
) -> tuple[Any, Choice]:
    scores = args[0].clone()
    axis = _axis(func, args, kwargs)
    if noise and scores.dtype == torch.float64 and not kwargs.get("stable"):
        nudged = scores.clone()
        noise.add(nudged, scores.abs().add_(1e-280), _TIE_BREAK)
        args = (nudged, *args[1:])
    result = func(*args, **kwargs)
    indices = result if isinstance(result, torch.Tensor) else result[1]
    if axis is None:
        return result, Choice(scores.reshape(1, -1, 1), indices.clone())
    if indices is not result:
        places = indices if indices.dim() == scores.dim() else indices.unsqueeze(axis)
        result[0].copy_(scores.gather(axis, places).view(indices.shape))
    shape = (
        math.prod(scores.shape[:axis]),
        scores.shape[axis],
        math.prod(scores.shape[axis + 1 :]),
    )
    has_fixed_ties = kwargs.get("stable") and (result[0].diff(dim=axis) == 0).any()
    return result, Choice(scores.reshape(shape), indices.clone(), bool(has_fixed_ties))


def scores_behind(output: Any, choices: list[Choice]) -> torch.Tensor | None:
    if not isinstance(output, torch.Tensor) or output.is_floating_point() or output.is_complex():
        return None
    for choice in reversed(choices):
        if torch.equal(choice.indices.flatten(), output.flatten().long()):
            return None if choice.has_fixed_ties else choice.scores
    return None
