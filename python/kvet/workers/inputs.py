"""A model's arguments: their names, their layout in memory, and whether a call changed them."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from kvet.workers.tensors import leaves, map_tensors


def argument_names(model: Any, count: int) -> list[str]:
    parameters = inspect.signature(getattr(model, "forward", model)).parameters
    names = [name for name, p in parameters.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
    return [*names, *map(str, range(len(names), count))][:count]


def named_tensors(model: Any, inputs: list[Any]) -> Iterator[tuple[str, torch.Tensor]]:
    for argument, value in zip(argument_names(model, len(inputs)), inputs, strict=True):
        for name, leaf in leaves(value, argument):
            if isinstance(leaf, torch.Tensor):
                yield f"input {name}", leaf


def _in_layout(tensor: torch.Tensor, layout: str) -> torch.Tensor:
    """The same elements. What lies between them is a value that a stray read will show."""
    if not layout or tensor.dim() == 0:
        return tensor
    junk = 77.7 if tensor.is_floating_point() else 0
    if layout == "transposed":
        return tensor.mT.contiguous().mT if tensor.dim() > 1 else tensor
    if layout == "broadcast":
        first = tensor[:1].clone().expand_as(tensor)
        return first if torch.equal(first, tensor) else tensor
    if layout == "offset":
        return tensor.new_full((tensor.numel() + 1,), junk)[1:].view(tensor.shape).copy_(tensor)
    width = tensor.shape[-1]
    wide = tensor.new_full((*tensor.shape[:-1], 2 * width), junk)
    return (wide[..., :width] if tensor.dim() > 1 else wide[::2]).copy_(tensor)


def laid_out(inputs: list[Any], layouts: list[str]) -> list[Any]:
    """Input i gets layout i, counted round."""

    def arrange(value: Any, layout: str) -> Any:
        return map_tensors(lambda tensor: _in_layout(tensor, layout), value)

    return list(map(arrange, inputs, itertools.cycle(layouts)))


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)


def changed_inputs(given: list[tuple[str, torch.Tensor]], drawn: list[torch.Tensor]) -> list[str]:
    return [
        name
        for (name, tensor), original in zip(given, drawn, strict=True)
        if tensor.shape != original.shape or not torch.equal(_bytes_of(tensor), _bytes_of(original))
    ]
