"""Which sizes of the examples may vary, and which are one and the same."""

import itertools
import keyword
import math
from collections.abc import Sequence
from typing import Any

import torch

from kvet.callables.draws import Example, Length, Size
from kvet.callables.unpacking import TensorData
from kvet.errors import InputError
from kvet.workers.tensors import leaves, map_tensors, tensors_in

_TAKEN_NAMES = ("Model", "ModelNew", "get_inputs", "get_init_inputs")


def _spanned_by(number: int, shape: Sequence[int]) -> set[int]:
    """The sizes of any run of axes that has so many elements."""
    runs = (shape[a:b] for a, b in itertools.combinations(range(len(shape) + 1), 2))
    return {size for run in runs if math.prod(run) == number for size in run}


def _sizes_relied_on(inputs: list[Any], held_shapes: set[tuple[int, ...]]) -> set[int]:
    """A size must stay if something that cannot follow it may depend on it."""
    tensors = tensors_in(inputs)
    known = {size for tensor in tensors for size in tensor.shape}
    fixed = {size for shape in held_shapes for size in shape}
    for _, leaf in leaves(inputs):
        if type(leaf) is int:
            fixed.update(*(_spanned_by(leaf, tensor.shape) for tensor in tensors))
    for tensor in tensors:
        if tensor.dtype not in (torch.int32, torch.int64) or tensor.numel() == 0:
            continue
        indices = tensor.detach().cpu()
        if (top := int(indices.max())) > 1:
            fixed |= {top, min((size for size in known if size > top), default=top)}
            if indices.dim() == 1 and (indices.diff() >= 0).all():  # offsets, perhaps
                fixed |= {len(indices), len(indices) - 1}
    return fixed


def inferred(
    inputs: list[Any], names: list[str], held_shapes: set[tuple[int, ...]]
) -> tuple[list[Any], dict[str, int]]:
    """The examples, and the sizes that vary. Equal sizes are taken for one."""
    fixed = _sizes_relied_on(inputs, held_shapes)
    named: dict[int, str] = {}

    def described(name: str, value: Any) -> Any:
        def describe(tensor: torch.Tensor) -> Any:
            for axis, size in enumerate(tensor.shape):
                if size > 1 and size not in fixed and size not in named:
                    label = f"{name.lstrip('_') or 'x'}_dim{axis}"
                    named[size] = f"{label}_{len(named)}" if label in named.values() else label
            return Example(TensorData.of(tensor), [named.get(size, size) for size in tensor.shape])

        return map_tensors(describe, value)

    examples = list(map(described, names, inputs))
    return examples, {name: size for size, name in named.items()}


def _size(word: str, actual: int, sizes: dict[str, int], where: str) -> Size:
    if word.isdecimal():
        if int(word) != actual:
            raise InputError(f"{where} says {word} where the example has {actual}")
        return actual
    if not word.isidentifier() or keyword.iskeyword(word) or word[0] == "_" or word in _TAKEN_NAMES:
        raise InputError(f"{where} has {word!r}, which is neither a number nor a name for a size")
    if sizes.setdefault(word, actual) != actual:
        raise InputError(f"{where} makes {word} {actual}, but it is {sizes[word]} elsewhere")
    if actual < 2:
        raise InputError(f"{where} names a size of {actual}; one that varies needs at least 2")
    return word


def stated(inputs: list[Any], dims: Sequence[str | None]) -> tuple[list[Any], dict[str, int]]:
    """The same from the user's word. An input with None keeps its sizes."""
    if not isinstance(dims, list | tuple) or len(dims) != len(inputs):
        raise InputError(
            f'dims must be a list with an entry such as "m k", or None, for each of the '
            f"{len(inputs)} inputs, and is {dims!r}"
        )
    sizes: dict[str, int] = {}

    def unvarying(tensor: torch.Tensor) -> Any:
        return Example(TensorData.of(tensor), list(tensor.shape))

    def described(index: int, value: Any, entry: str | None) -> Any:
        if entry is None:
            return map_tensors(unvarying, value)
        where = f"dims[{index}], {entry!r},"
        is_tensor = isinstance(value, torch.Tensor)
        if not isinstance(entry, str) or not (is_tensor or type(value) is int):
            raise InputError(f"{where} must be None, or a string for a tensor or an integer")
        words, shape = entry.replace(",", " ").split(), list(value.shape) if is_tensor else [value]
        if len(words) != len(shape):
            raise InputError(f"{where} does not fit the example's sizes, {shape}")
        axes = [_size(word, size, sizes, where) for word, size in zip(words, shape, strict=True)]
        if is_tensor:
            return Example(TensorData.of(value), axes)
        return Length(axes[0]) if isinstance(axes[0], str) else value

    return list(map(described, itertools.count(), inputs, dims)), sizes
