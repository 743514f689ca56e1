"""Keeps a reference that asks for "cuda" on the CPU, away from the device under test."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kvet.workers.tensors import map_tensors


class HostOnly(TorchFunctionMode):
    def __init__(self, place: Callable[[torch.Tensor], torch.Tensor] | None = None) -> None:
        """`place` stands between every function and its tensors."""
        super().__init__()
        self._place = place

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.cuda:
            return self._on_host(args[0])
        if func is not torch.device:
            args = tuple(map(self._on_host, args))
            kwargs = {name: self._on_host(value) for name, value in (kwargs or {}).items()}
        return func(*args, **(kwargs or {}))

    def _on_host(self, value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda":
            return torch.get_default_device()
        return map_tensors(self._place, value) if self._place else value
