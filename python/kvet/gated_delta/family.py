"""The members of the family, with flash-linear-attention's names, argument order and layouts."""

from typing import Any

import torch
from torch import Tensor

from kvet.gated_delta.function import GatedDelta, check_dtypes
from kvet.gated_delta.options import (
    activated_beta,
    activated_g,
    aligned,
    lengths_in,
    names_in_use,
    refuse_the_rest,
    scale_for,
)

Outputs = tuple[Tensor, Tensor | None]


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
    g = activated_g(g, options)
    refuse_the_rest(options)
    q, k, v = aligned(q, k, v)
    if state_v_first and initial_state is not None:
        initial_state = initial_state.mT
    scale = scale_for(q, scale)

    def run(tensors: Any, state: Tensor | None) -> Any:
        apply: Any = GatedDelta.apply
        return apply(*tensors, scale, state, output_final_state, use_qk_l2norm_in_kernel)

    if cu_seqlens is None:
        o, state = run((q, k, v, g, b, w), initial_state)
    else:
        lengths = lengths_in(cu_seqlens, q, initial_state)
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
    beta = activated_beta(beta, options)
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
    if not normalize:
        return chunk_gla(q, k, v, None, scale, state, output_final_state, **options)
    if given := names_in_use(options):
        raise ValueError(f"{given[0]} is supported only with normalize=False")
    q, k, v = aligned(q, k, v)
    check_dtypes(q, k, v)
    scale = scale_for(q, scale)
    # The numerator may outgrow 16 bits, and its gradient nearly cancels the denominator's.
    dtype, q, k, v = v.dtype, q.float(), k.float(), v.float()
    apply: Any = GatedDelta.apply
    o, state = apply(q, k, v, None, None, None, scale, state, output_final_state, False, True)
    sums = k.cumsum(1) + (0 if keys is None else keys)
    weights = scale * (q * sums).sum(-1, keepdim=True)
    return (o / (weights + 1e-10)).to(dtype), (state, sums[:, -1:])
