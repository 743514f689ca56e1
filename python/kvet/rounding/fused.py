"""Fused operators, spelt out as a kernel computes them, so that each step gets its noise."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from kvet.rounding.noise import Noise

# E[x^2] - E[x]^2 is admitted until the mean's square is this many variances. Beyond that, its loss
# is the `cancellation` gate's finding.
_MOST_CANCELLATION = 256

Tensor = torch.Tensor
Dims = Sequence[int] | None


def _dims(x: Tensor, dims: Dims | int) -> list[int]:
    return [dims] if isinstance(dims, int) else list(dims or range(x.dim()))


def _peak(x: Tensor, dims: Dims | int) -> Tensor:
    return x.amax(_dims(x, dims), keepdim=True).nan_to_num(0, 0, 0)


def _scaled(x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Sequence[int]) -> Tensor:
    x = x if weight is None else x * weight.view(shape)
    return x if bias is None else x + bias.view(shape)


class Fused:
    """A method for each operator, under its name. Each gives the operator's first result."""

    def __init__(self, noise: Noise, quietly: Callable[[], Any]) -> None:
        self._noise = noise
        self._quietly = quietly

    def softmax(self, x: Tensor, dim: int, *_: Any, **__: Any) -> Tensor:
        powers = (x - _peak(x, dim)).exp()
        return powers / powers.sum(dim, keepdim=True)

    def safe_softmax(self, x: Tensor, dim: int, *_: Any, **__: Any) -> Tensor:
        return self.softmax(x, dim).masked_fill(x.isneginf().all(dim, keepdim=True), 0)

    def log_softmax(self, x: Tensor, dim: int, *_: Any, **__: Any) -> Tensor:
        shifted = x - _peak(x, dim)
        return shifted - shifted.exp().sum(dim, keepdim=True).log()

    def logsumexp(self, x: Tensor, dims: Dims, *_: Any, **__: Any) -> Tensor:
        peak = _peak(x, dims)
        return peak + (x - peak).exp().sum(_dims(x, dims), keepdim=True).log()

    def linalg_vector_norm(
        self, x: Tensor, order: float = 2, dims: Dims = None, *_: Any, **__: Any
    ) -> Tensor | None:
        if order == 0 or math.isinf(order):
            return None
        terms = x.abs() * x.abs() if order == 2 else x.abs() ** order
        return terms.sum(_dims(x, dims)) ** (1 / order)

    def var(self, x: Tensor, dims: Dims = None, *_: Any, **options: Any) -> Tensor:
        count = math.prod(x.shape[dim] for dim in _dims(x, dims))
        correction = options.get("correction")
        divisor = count - (1 if correction is None else correction)
        return self._centred(x, _dims(x, dims))[1] * count / divisor

    def std(self, *args: Any, **options: Any) -> Tensor:
        return self.var(*args, **options).sqrt()

    var_mean = var
    std_mean = std

    def native_layer_norm(
        self, x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
    ) -> Tensor:
        return _scaled(self._normalised(x, list(range(-len(shape), 0)), eps), weight, bias, shape)

    def native_group_norm(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes: Any
    ) -> Tensor:
        batch, channels, area, groups, eps = sizes
        normal = self._normalised(x.reshape(batch, groups, -1), [2], eps)
        return _scaled(normal.reshape(batch, channels, area), weight, bias, [-1, 1])

    def native_batch_norm(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *state: Any
    ) -> Tensor:
        mean, variance, training, _, eps = state
        shape = [-1] + [1] * (x.dim() - 2)
        if training:
            normal = self._normalised(x, [0, *range(2, x.dim())], eps)
        else:
            normal = (x - mean.view(shape)) * (variance.view(shape) + eps).rsqrt()
        return _scaled(normal, weight, bias, shape)

    def _centred(self, x: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
        mean = x.mean(dims, keepdim=True)
        centred = x - mean
        variance = (centred * centred.conj()).real.mean(dims, keepdim=True)
        with self._quietly():
            squares = torch.minimum(mean.abs() ** 2, _MOST_CANCELLATION * variance)
            terms = x.numel() / max(mean.numel(), 1)
            self._noise.add(variance, self._noise.running_sum(squares, squares**2 / terms, terms))
        return centred, variance.abs()

    def _normalised(self, x: Tensor, dims: list[int], eps: float) -> Tensor:
        centred, variance = self._centred(x, dims)
        return centred * (variance + eps).rsqrt()
