"""Keeps an epsilon that a reference takes from a dtype the same when it runs in a wider one."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch


class TypeLimits:
    """Remembers the dtype that each place in the code asked about in its own run."""

    def __init__(self) -> None:
        self._asked: dict[tuple[Any, int], torch.dtype] = {}

    @contextlib.contextmanager
    def kept(self, is_own_run: bool) -> Iterator[None]:
        finfo, rms_norm = torch.finfo, torch.rms_norm

        def own_dtype(dtype: torch.dtype) -> torch.dtype:
            caller = sys._getframe(2)
            place = caller.f_code, caller.f_lasti
            if is_own_run:
                self._asked[place] = dtype
            return self._asked.get(place, dtype)

        def kept_finfo(dtype: torch.dtype | None = None) -> torch.finfo:
            return finfo(own_dtype(dtype or torch.get_default_dtype()))

        def kept_rms_norm(
            input: torch.Tensor, normalized_shape: Any, weight: Any = None, eps: Any = None
        ) -> torch.Tensor:
            dtype = own_dtype(torch.promote_types(input.dtype, torch.float32))
            if eps is None and not is_own_run:
                eps = finfo(dtype).eps
            return rms_norm(input, normalized_shape, weight, eps)

        vars(torch).update(finfo=kept_finfo, rms_norm=kept_rms_norm)
        try:
            yield
        finally:
            vars(torch).update(finfo=finfo, rms_norm=rms_norm)
