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


def check_dtypes(q: Tensor, k: Tensor, v: Tensor) -> None:
    """The kernels can read fp32, but would not keep its precision."""
    if {q.dtype, k.dtype, v.dtype} not in ({torch.bfloat16}, {torch.float16}):
        raise TypeError(
            "q, k and v must all be bfloat16 or all be float16, but they are "
            f"{q.dtype}, {k.dtype} and {v.dtype}"
        )


class GatedDelta(torch.autograd.Function):
    """apply(q, k, v, g, b, w, scale, initial_state, output_final_state, use_qk_l2norm_in_kernel)

    `is_widened` admits fp32 copies of 16-bit tensors, so that the results are not rounded.
    """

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
        is_widened: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        if not is_widened:
            check_dtypes(q, k, v)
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
        return *gradients, None, of_state, None, None, None
