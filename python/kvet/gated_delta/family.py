"""The members of the family, with flash-linear-attention's names, argument order and layouts."""

from typing import Any

import torch
from torch import Tensor

from kvet.gated_delta.function import GatedDelta

Outputs = tuple[Tensor, Tensor | None]

# They tune flash-linear-attention's kernels, and change no result.
_HINTS = frozenset({"safe_gate", "disable_recompute", "cu_seqlens_cpu", "chunk_indices"})


def _refuse(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _HINTS and value is not None and value is not False:
            raise ValueError(
                f"{name} is not supported: the options are scale, initial_state, "
                "output_final_state, use_qk_l2norm_in_kernel, state_v_first and cu_seqlens"
            )


def _lengths_in(cu_seqlens: Tensor, q: Tensor, initial_state: Tensor | None) -> list[int]:
    lengths: list[int] = cu_seqlens.diff().tolist()
    if min(lengths, default=-1) < 0 or cu_seqlens[0] != 0 or q.shape[:2] != (1, sum(lengths)):
        raise ValueError(
            "cu_seqlens must rise from 0 to the length of a batch of one, but it is "
            f"{cu_seqlens} and q is {list(q.shape)}"
        )
    if initial_state is not None and len(initial_state) != len(lengths):
        raise ValueError(
            f"initial_state must hold {len(lengths)} sequences, but it holds {len(initial_state)}"
        )
    return lengths


def chunk_gdn2(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    b: Tensor | None = None,
    w: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    *,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    **options: Any,
) -> Outputs:
    """The whole recurrence, which gives o and the final state:

        S = exp(g) * S;   S = S + k (w * v - S^T (b * k))^T;   o = scale * S^T q

    q and k are [batch, length, heads, dk], and v [batch, length, heads, dv]. A gate has those
    channels or no such dimension; None stands for g = 0, b = 0 and w = 1.
    """
    _refuse(options)
    if q.dim() == v.dim() == 4 and 0 < q.shape[2] < v.shape[2] and v.shape[2] % q.shape[2] == 0:
        q, k = (x.repeat_interleave(v.shape[2] // q.shape[2], 2) for x in (q, k))
    if state_v_first and initial_state is not None:
        initial_state = initial_state.mT
    if scale is None:
        scale = max(q.shape[-1], 1) ** -0.5

    def run(tensors: Any, state: Tensor | None) -> Any:
        apply: Any = GatedDelta.apply
        return apply(*tensors, scale, state, output_final_state, use_qk_l2norm_in_kernel)

    if cu_seqlens is None:
        o, state = run((q, k, v, g, b, w), initial_state)
    else:
        lengths = _lengths_in(cu_seqlens, q, initial_state)
        absent = [None] * len(lengths)
        parts = [absent if x is None else torch.split(x, lengths, 1) for x in (q, k, v, g, b, w)]
        firsts = absent if initial_state is None else torch.split(initial_state, 1)
        outputs, states = zip(*map(run, zip(*parts, strict=True), firsts), strict=True)
        o, state = torch.cat(outputs, 1), torch.cat(states) if output_final_state else None
    return o, state.mT.contiguous() if state_v_first and state is not None else state


def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **options: Any,
) -> Outputs:
    """Gated DeltaNet, or with a g for each key channel KDA: b = w = beta."""
    if beta.dtype in (torch.bfloat16, torch.float16):
        beta = beta.float()  # so that its two gradients are added before they are rounded
    settings = scale, initial_state, output_final_state, use_qk_l2norm_in_kernel
    return chunk_gdn2(q, k, v, g, beta, beta, *settings, **options)


chunk_kda = chunk_gated_delta_rule


def chunk_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, beta: Tensor, *settings: Any, **options: Any
) -> Outputs:
    """DeltaNet, which has no decay. The rest is as for chunk_gated_delta_rule."""
    return chunk_gated_delta_rule(q, k, v, None, beta, *settings, **options)


def chunk_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    **options: Any,
) -> Outputs:
    """Gated linear attention, which erases nothing."""
    return chunk_gdn2(q, k, v, g, None, None, scale, initial_state, output_final_state, **options)


def chunk_simple_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    g_gamma: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    **options: Any,
) -> Outputs:
    """Mamba-2's SSD, with a g for each token and head or a g_gamma for each head."""
    if g_gamma is not None:
        if g is not None or g_gamma.shape != v.shape[2:3]:
            raise ValueError("give either g, or a g_gamma with one value for each head")
        g = g_gamma.float().expand(v.shape[:3])
    return chunk_gla(q, k, v, g, scale, initial_state, output_final_state, **options)


def chunk_linear_attn(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    initial_state: Tensor | tuple[Tensor | None, Tensor | None] | None = None,
    output_final_state: bool = False,
    normalize: bool = True,
    **options: Any,
) -> tuple[Tensor, Any]:
    """With `normalize`, PyTorch divides o by q . (the sum of k), and a state is (S, that sum)."""
    state, keys = initial_state if isinstance(initial_state, tuple) else (initial_state, None)
    if normalize and options.get("cu_seqlens") is not None:
        raise ValueError("cu_seqlens is supported only with normalize=False")
    o, state = chunk_gla(q, k, v, None, scale, state, output_final_state, **options)
    if not normalize:
        return o, state
    sums = k.float().cumsum(1) + (0 if keys is None else keys)
    weights = (q * sums).sum(-1, keepdim=True) * (q.shape[-1] ** -0.5 if scale is None else scale)
    return (o / (weights + 1e-10)).to(o.dtype), (state, sums[:, -1:])
