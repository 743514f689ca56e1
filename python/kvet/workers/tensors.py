"""Nested values that hold tensors, and their form on the wire."""

import contextlib
import dataclasses
import io
import numbers
import pickle
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy
import torch

from kvet.workers.channel import Json

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_FP4_SIZES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


class Named(dict[str, Any]):
    """Results whose keys are their whole names."""


def seed_all(seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed % 2**32)
    # torch.manual_seed would also record a traceback for each kind of device that is absent.
    torch.default_generator.manual_seed(seed)
    torch.cuda.manual_seed_all(seed)


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(map_tensors(change, part) for part in value)
    if type(value) is dict:
        return {key: map_tensors(change, part) for key, part in value.items()}
    return value


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from leaves(part, f"{name}[{index}]")
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], key if isinstance(value, Named) else f"{name}[{key!r}]")
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from leaves(getattr(value, field.name, None), f"{name}.{field.name}")
    else:
        yield name, value


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """PyTorch cannot unpickle a tensor of fp8 or fp4, so it travels as bytes."""
        if isinstance(value, torch.Tensor) and value.is_floating_point() and value.itemsize == 1:
            return torch.Tensor.view, (value.view(torch.uint8), value.dtype)
        return NotImplemented


def pickled(value: Any) -> memoryview:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getbuffer()


def comparable(value: Any) -> bytes:
    """A pickled tensor holds its address, so two that are equal differ."""
    if not isinstance(value, torch.Tensor):
        return bytes(pickled(value))
    dense = value.detach().cpu().to_dense().reshape(-1).clone(memory_format=torch.contiguous_format)
    return dense.view(torch.uint8).numpy().tobytes()


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def summary(tensor: torch.Tensor) -> str:
    return f"{dtype_name(tensor)}{list(tensor.shape)}"


def float_parameters(model: Any) -> list[torch.Tensor]:
    parameters = model.parameters() if isinstance(model, torch.nn.Module) else []
    return [p.detach() for p in parameters if p.is_floating_point()]


def parameter_sums(model: Any) -> list[float]:
    """Tells whether two models drew the same weights, whatever their names and layouts."""
    return [float(p.abs().sum().nan_to_num()) for p in float_parameters(model)]


def is_packed(tensor: torch.Tensor) -> bool:
    """Two fp4 values a byte, which PyTorch can neither convert nor compute with."""
    return tensor.dtype == torch.float4_e2m1fn_x2


def _unpacked(tensor: torch.Tensor) -> torch.Tensor:
    codes = tensor.detach().view(torch.uint8).cpu().long().reshape(tensor.shape or (1,))
    values = torch.tensor([*_FP4_SIZES, *(-size for size in _FP4_SIZES)], dtype=torch.float32)
    return values[torch.stack([codes & 15, codes >> 4], -1).flatten(-2)]


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    if is_packed(tensor):
        return _unpacked(tensor)
    tensor = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if not tensor.is_floating_point():
        return tensor.long()
    return tensor.float() if tensor.itemsize == 1 else tensor


def address_of(tensor: torch.Tensor) -> int:
    """Of its storage. A subclass may have none."""
    with contextlib.suppress(RuntimeError):
        return tensor.untyped_storage().data_ptr()
    return 0


def encode(name: str, leaf: Any, blobs: list[memoryview]) -> Json:
    """Describes the leaf, and appends its elements to `blobs`, exactly."""
    is_array = isinstance(leaf, numpy.ndarray | numpy.generic) and leaf.dtype.kind in "biufc"
    tensor = leaf
    if is_array or isinstance(leaf, numbers.Complex):
        tensor = torch.tensor(numpy.array(leaf) if is_array else leaf)
    if not isinstance(tensor, torch.Tensor):
        return {"name": name, "dtype": type(leaf).__name__}
    wide = _widened(tensor)
    elements = wide.contiguous().reshape(-1)
    plain = elements.as_subclass(torch.Tensor)
    blobs.append((plain.view(torch.int16) if plain.itemsize == 2 else plain).numpy().data)
    return {
        "name": name,
        "dtype": dtype_name(tensor),
        "shape": list((wide if is_packed(tensor) else tensor).shape),
        "storage": dtype_name(elements),
        "blob": len(blobs) - 1,
        "address": address_of(tensor) if tensor.is_cuda else 0,
        "device": tensor.device.type if tensor is leaf else "",
        "subclass": "" if type(tensor) in _PLAIN_TYPES else type(tensor).__name__,
    }


def encode_outputs(result: Any, blobs: list[memoryview], inputs: list[torch.Tensor]) -> list[Json]:
    storages = set(map(address_of, inputs)) - {0}
    return [
        encode(name, leaf, blobs)
        | {"aliases_input": isinstance(leaf, torch.Tensor) and address_of(leaf) in storages}
        for name, leaf in leaves(result, "output")
    ]


def encode_gradients(gradients: Mapping[str, Any], blobs: list[memoryview]) -> list[Json]:
    return [encode(name, gradient, blobs) for name, gradient in gradients.items()]
