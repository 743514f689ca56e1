"""What a GPU does to PyTorch's fp32 matrix products once a program allows TF32."""

from typing import Any

import torch

from kvet.workers.dispatch import DispatchMode

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm"}
_DROPPED_BITS = 13


def is_allowed() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _rounded(factor: torch.Tensor) -> torch.Tensor:
    bits = (factor.view(torch.int32) + (1 << _DROPPED_BITS - 1)) & -(1 << _DROPPED_BITS)
    return torch.where(factor.isfinite(), bits.view(torch.float32), factor)


class Tf32Products(DispatchMode):
    has_rounded = False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        is_product = func.overloadpacket.__name__.rstrip("_") in _PRODUCTS and len(args) <= 3
        if is_product and is_allowed() and args[-1].is_cuda and args[-1].dtype == torch.float32:
            self.has_rounded = True
            args = (*args[:-2], *map(_rounded, args[-2:]))
        return func(*args, **(kwargs or {}))
