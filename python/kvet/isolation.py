"""Runs a user's function on the CPU, so that nothing that the user holds is changed."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from kvet.rounding.rerun import widening_to
from kvet.workers.host_only import HostOnly
from kvet.workers.tensors import map_tensors, tensors_in


class Isolation(HostOnly):
    """A tensor that was not made inside is replaced by a copy, in `dtype` if it holds floats."""

    def __init__(self, dtype: str = "") -> None:
        super().__init__()
        self._widen = widening_to(dtype)
        self._made: Any = WeakIdKeyDictionary()
        self._copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def call(self, function: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Any:
        if isinstance(function, torch.nn.Module):  # whose attributes may be assigned
            held = tensors_in([list(vars(module).values()) for module in function.modules()])
            function = copy.deepcopy(function, {id(tensor): tensor for tensor in held})
        inputs, keywords = map_tensors(self._own, (inputs, keywords))
        with self:
            result = function(*inputs, **keywords)
        return map_tensors(self.as_left, result)

    def as_left(self, tensor: torch.Tensor) -> torch.Tensor:
        """The copy, if there is one."""
        return self._copies.get(id(tensor), (tensor, tensor))[1]

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = super().__torch_function__(func, types, *map_tensors(self._own, (args, kwargs)))
        for tensor in tensors_in(result):
            self._made[tensor] = True
        return result

    def _own(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor not in self._made and id(tensor) not in self._copies:
            twin = self._widen(tensor.cpu())
            if tensor.is_leaf:
                twin = twin.detach().requires_grad_(tensor.requires_grad)
            self._made[twin] = True
            self._copies[id(tensor)] = tensor, twin
        return self.as_left(tensor)
