"""Builds the kernels for the GPU at hand, and joins their two passes for autograd."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_SOURCE = Path(__file__).parents[1] / "share" / "kernels" / "gated_delta" / "bindings.cu"


def target_of(capability: tuple[int, int]) -> str:
    """The architecture to compile for. With an "a" from sm_100 on, the kernels use tcgen05."""
    major, minor = capability
    if major not in (8, 9, 10, 12):
        raise RuntimeError(
            f"sm_{major}{minor} is not supported: these kernels run on sm_80 to sm_90 and sm_120 "
            "with mma.sync, and on sm_100 and sm_103 with tcgen05"
        )
    return f"{major}{minor}{'a' * (major in (9, 10))}"


@functools.cache
def _kernels_for(target: str) -> Any:
    from torch.utils import cpp_extension

    flags = [f"-gencode=arch=compute_{target},code=sm_{target}"]
    return cpp_extension.load(f"kvet_gated_delta_{target}", [str(_SOURCE)], extra_cuda_cflags=flags)


def _kernels(q: Tensor) -> Any:
    if not q.is_cuda:
        raise ValueError(
            f"q is on {q.device}, but the kernels need a CUDA device: a GPU, or the one that "
            "kvet.use_virtual_gpu() gives"
        )
    return _kernels_for(target_of(torch.cuda.get_device_capability(q.device)))


class GatedDelta(torch.autograd.Function):
    """apply(q, k, v, g, b, w, scale, initial_state, output_final_state, use_qk_l2norm_in_kernel)"""

    @staticmethod
    def forward(
        ctx: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        g: Tensor | None,
        b: Tensor | None,
        w: Tensor | None,
        scale: float,
        initial_state: Tensor | None,
        output_final_state: bool,
        use_qk_l2norm_in_kernel: bool,
    ) -> tuple[Tensor, Tensor | None]:
        inputs = [q, k, v, g, b, w, initial_state]
        ctx.options = float(scale), bool(use_qk_l2norm_in_kernel)
        o, state, *kept = _kernels(q).forward(inputs, *ctx.options, bool(output_final_state))
        ctx.save_for_backward(*inputs, *kept)
        ctx.set_materialize_grads(False)
        return o, state

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        *inputs, surveys, pairs = ctx.saved_tensors
        kernels = _kernels(inputs[0])
        *gradients, of_state = kernels.backward(inputs, *ctx.options, surveys, pairs, *upstream)
        return *gradients, None, of_state, None, None
