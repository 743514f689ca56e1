"""Changes to drawn inputs: the sign and scale that a case asks for, and rounding-sized noise."""

import math
from typing import Any

import torch

from kvet.workers.tensors import map_tensors

_NOISE_PERIOD = 65521


def _holds_labels(tensor: torch.Tensor) -> bool:
    """Masks, classes and indices are not magnitudes, even where they are stored as floats."""
    if not tensor.is_floating_point():
        return True
    return not tensor.flatten()[:64].float().frac().any() and not tensor.float().frac().any()


def _signs_by_value(tensor: torch.Tensor) -> torch.Tensor:
    """Equal elements get equal signs, so that a symmetric matrix stays symmetric."""
    bits = tensor.float().view(torch.int32)
    return ((bits ^ (bits >> 15)) * 0x2C1B3C6D >> 31) | 1


def vary(value: Any, sign: str, scale: float) -> Any:
    if sign == "drawn" and scale == 1:
        return value
    if type(value) is float:
        return (value if sign == "drawn" else -abs(value)) * scale

    def change(tensor: torch.Tensor) -> torch.Tensor:
        if _holds_labels(tensor):
            return tensor
        if sign == "mixed":
            return tensor * _signs_by_value(tensor) * scale
        return (-tensor.abs() if sign == "negative" else tensor) * scale

    return map_tensors(change, value)


def jitter(tensor: torch.Tensor, steps: float, generator: torch.Generator) -> torch.Tensor:
    """A copy with each element moved by up to `steps` units in its last place."""
    if _holds_labels(tensor):
        return tensor.clone()
    # Drawing a number for every element would cost more than the model itself.
    reach = steps * torch.finfo(tensor.dtype).eps
    period = torch.empty(min(_NOISE_PERIOD, tensor.numel()), dtype=torch.float64)
    factors = period.uniform_(1 - reach, 1 + reach, generator=generator).to(tensor.dtype)
    tiled = factors.repeat(math.ceil(tensor.numel() / len(factors)))[: tensor.numel()]
    return tensor * tiled.view(tensor.shape)
