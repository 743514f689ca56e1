"""The options that only prepare a kernel's arguments, in PyTorch's operators."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Options = dict[str, Any]

# They tune flash-linear-attention's kernels, and change no result.
_HINTS = {"safe_gate", "disable_recompute", "cu_seqlens_cpu", "chunk_indices", "chunk_size"}


def names_in_use(options: Options) -> list[str]:
    return [name for name, value in options.items() if value is not None and value is not False]


def refuse_the_rest(options: Options) -> None:
    for name in names_in_use(options):
        if name not in _HINTS:
            raise ValueError(
                f"{name} is not supported here: the options are scale, initial_state, "
                "output_final_state, state_v_first, cu_seqlens, use_qk_l2norm_in_kernel, "
                "use_gate_in_kernel (with A_log, dt_bias and lower_bound) and "
                "use_beta_sigmoid_in_kernel (with allow_neg_eigval)"
            )


def activated_g(g: Tensor | None, options: Options) -> Tensor | None:
    """Takes the options that it uses out of `options`, as activated_beta does."""
    is_raw = options.pop("use_gate_in_kernel", False)
    rate, bias, least = (options.pop(name, None) for name in ("A_log", "dt_bias", "lower_bound"))
    if g is None or not is_raw:
        return g
    g = g.float() if bias is None else g.float() + bias.view(g.shape[2:])
    rate = 1 if rate is None else rate.float().exp().view(-1, *[1] * (g.dim() - 3))
    activated: Tensor = -rate * F.softplus(g) if least is None else least * (rate * g).sigmoid()
    return activated


def activated_beta(beta: Tensor, options: Options) -> Tensor:
    if not isinstance(beta, Tensor):
        raise TypeError(f"beta must be a tensor, but it is {beta!r}")
    if beta.dtype in (torch.bfloat16, torch.float16):
        beta = beta.float()  # so that its gradients as b and as w are added before they are rounded
    if not options.pop("use_beta_sigmoid_in_kernel", False):
        return beta
    return beta.sigmoid() * (2 if options.pop("allow_neg_eigval", False) else 1)


def scale_for(q: Tensor, given: float | None) -> float:
    scale: float = max(q.shape[-1], 1) ** -0.5 if given is None else given
    return scale


def aligned(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """In autocast's dtype, if that is on, and with q and k for each of v's heads."""
    if torch.is_autocast_enabled("cuda"):
        q, k, v = (x.to(torch.get_autocast_dtype("cuda")) for x in (q, k, v))
    if q.dim() == v.dim() == 4 and 0 < q.shape[2] < v.shape[2] and v.shape[2] % q.shape[2] == 0:
        q, k = (x.repeat_interleave(v.shape[2] // q.shape[2], 2) for x in (q, k))
    return q, k, v


def lengths_in(cu_seqlens: Tensor, q: Tensor, initial_state: Tensor | None) -> list[int]:
    lengths: list[int] = torch.as_tensor(cu_seqlens).diff().tolist()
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
