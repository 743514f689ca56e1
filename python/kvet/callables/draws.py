"""The workers' side: the examples themselves, and further inputs that are like them."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kvet.callables import unpacking
from kvet.callables.unpacking import TensorData

_MOST_SAMPLES = 1 << 16
# A matrix with more zeros than this, such as a triangular one, has them by design.
_MOST_CHANCE_ZEROS = 0.1
# So many sorted values are not in order by chance.
_SHORTEST_SORTED = 8

Size = int | str  # a number that stays, or the name of one that varies


@dataclass
class Example:
    data: TensorData
    sizes: list[Size]


@dataclass
class Length:
    """An integer argument that is one of the sizes."""

    name: str


def _fitted(tensor: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Its leading corner, or itself repeated."""
    for axis, size in enumerate(shape):
        if size > tensor.shape[axis]:
            tensor = torch.cat([tensor] * -(-size // tensor.shape[axis]), axis)
        tensor = tensor.narrow(axis, 0, size)
    return tensor


def _is_square(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 1 and tensor.shape[-1] == tensor.shape[-2] > 1


class _Likeness:
    """Draws from the distribution of a float tensor's elements, and keeps its structure."""

    def __init__(self, example: torch.Tensor) -> None:
        wide = example.double() if example.dtype == torch.float64 else example.float()
        self._kept = ~wide.isfinite()  # as in a mask that is added
        if (wide == 0).sum() > _MOST_CHANCE_ZEROS * wide.numel():
            self._kept |= wide == 0
        values = wide[~self._kept]
        if len(values) > _MOST_SAMPLES:
            generator = torch.Generator().manual_seed(0)
            values = values[torch.randint(len(values), (_MOST_SAMPLES,), generator=generator)]
        self._values = values.sort().values
        self._is_whole = not values.frac().any()
        self._is_symmetric = _is_square(wide) and torch.equal(wide, wide.mT)
        is_long = wide.dim() > 0 and wide.shape[-1] >= _SHORTEST_SORTED
        self._ascends = is_long and bool((wide.diff() >= 0).all())

    def draw(self, fitted: torch.Tensor) -> torch.Tensor:
        if len(self._values) == 0:
            return fitted
        # Between two neighbours, since repeating the examples' values would make ties.
        steps = len(self._values) - (0 if self._is_whole else 1)
        places = torch.rand(fitted.shape, dtype=torch.float64) * steps
        drawn = self._values[places.long()]
        if not self._is_whole:
            drawn = drawn.lerp(self._values[places.ceil().long()], places.frac().to(drawn.dtype))
        if self._is_symmetric and _is_square(drawn):
            drawn = drawn.triu() + drawn.triu(1).mT
        drawn = drawn.where(~_fitted(self._kept, list(drawn.shape)), fitted.to(drawn.dtype))
        return drawn.sort().values if self._ascends else drawn


class _Drawer:
    def __init__(self, examples: list[Any]) -> None:
        self._examples = examples
        self._likenesses: dict[int, _Likeness] = {}
        self._first_seed: int | None = None

    def draw(self, value: Any, sizes: dict[str, int]) -> Any:
        if isinstance(value, Example):
            return self._tensor(value, [sizes[s] if isinstance(s, str) else s for s in value.sizes])
        if isinstance(value, Length):
            return sizes[value.name]
        if type(value) in (list, tuple):
            return type(value)(self.draw(part, sizes) for part in value)
        if type(value) is dict:
            return {key: self.draw(part, sizes) for key, part in value.items()}
        return value

    def inputs(self, sizes: dict[str, int]) -> Any:
        return self.draw(self._examples, sizes)

    def _tensor(self, example: Example, shape: list[int]) -> torch.Tensor:
        data = example.data
        order = sorted(range(len(shape)), key=lambda axis: -data.strides[axis])
        tensor = torch.empty_permuted(shape, order, dtype=data.dtype)
        # The candidate draws only in a probe, where tensors keep no values.
        if tensor.is_meta or unpacking.has_device() or tensor.numel() == 0:
            return tensor
        values = _fitted(data.values(), shape)
        # The judge's first case gets the examples, as does any other with its seed.
        if self._first_seed is None:
            self._first_seed = torch.initial_seed()
        # Indices and masks may be valid only as they are.
        if torch.initial_seed() == self._first_seed or not data.dtype.is_floating_point:
            return tensor.copy_(values)
        if id(example) not in self._likenesses:
            self._likenesses[id(example)] = _Likeness(data.values())
        return tensor.copy_(self._likenesses[id(example)].draw(values))


@functools.cache
def _drawer(path: str) -> _Drawer:
    return _Drawer(unpacking.read(path))


def draw(file: str, name: str, /, **sizes: int) -> Any:
    return _drawer(str(Path(file).with_name(name))).inputs(sizes)
