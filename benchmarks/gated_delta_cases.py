"""The members of the gated delta family: their inputs, and their gradients step by step in fp64."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Inputs = dict[str, Tensor]


@dataclasses.dataclass(frozen=True)
class Member:
    function: str  # in kvet.gated_delta, and in flash-linear-attention
    gates: dict[str, str]  # each with the tensor whose channels it has, or ""
    options: dict[str, bool]


_NORMALISED = {"use_qk_l2norm_in_kernel": True}
MEMBERS = {
    "per-channel gates": Member("chunk_gdn2", {"g": "k", "b": "k", "w": "v"}, _NORMALISED),
    "Gated DeltaNet": Member("chunk_gated_delta_rule", {"g": "", "beta": ""}, _NORMALISED),
    "KDA": Member("chunk_kda", {"g": "k", "beta": ""}, _NORMALISED),
    "GLA": Member("chunk_gla", {"g": "k"}, {}),
    "SSD": Member("chunk_simple_gla", {"g": ""}, {}),
    "linear attention": Member("chunk_linear_attn", {}, {"normalize": False}),
}

# From normal draws to values of g.
DECAYS: dict[str, Callable[[Tensor], Tensor]] = {
    "weak": lambda x: F.logsigmoid(x) / 64,
    "usual": F.logsigmoid,
    "strong": lambda x: 20 * F.logsigmoid(x),
    "all strong": lambda x: F.logsigmoid(x) - 25,
}


def draw(
    member: Member,
    shape: tuple[int, int, int, int, int],  # batch, length, heads, dk and dv
    decay: str = "usual",
    dtype: torch.dtype = torch.bfloat16,
) -> tuple[Inputs, tuple[Tensor, Tensor]]:
    """The inputs, and the gradients of the two outputs."""
    batch, length, heads, dk, dv = shape
    channels = {"q": [dk], "k": [dk], "v": [dv], "": []}
    inputs = {name: torch.randn(batch, length, heads, *channels[name]) for name in "qkv"}
    for name, like in member.gates.items():
        normal = torch.randn(batch, length, heads, *channels[like])
        inputs[name] = DECAYS[decay](normal) if name == "g" else normal.sigmoid()
    inputs = {name: tensor.to(dtype) for name, tensor in inputs.items()}
    inputs["initial_state"], of_state = torch.randn(2, batch, heads, dk, dv)
    return inputs, (torch.randn_like(inputs["v"]), of_state)


def step_by_step(
    q: Tensor, k: Tensor, v: Tensor, initial_state: Tensor | None = None, **rest: Any
) -> tuple[Tensor, Tensor]:
    if rest.get("use_qk_l2norm_in_kernel"):
        q, k = (x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6) for x in (q, k))
    g, b, w = rest.get("g"), rest.get("b", rest.get("beta")), rest.get("w", rest.get("beta"))
    g, b, w = (x if x is None or x.dim() == 4 else x[..., None] for x in (g, b, w))
    empty = q.new_zeros(len(q), *q.shape[2:], v.shape[-1])
    state, outputs = empty if initial_state is None else initial_state, []
    for t in range(q.shape[1]):
        if g is not None:
            state = state * g[:, t, ..., None].exp()
        update = v[:, t] if w is None else w[:, t] * v[:, t]
        if b is not None:
            update = update - (state * (b[:, t] * k[:, t])[..., None]).sum(-2)
        state = state + k[:, t, ..., None] * update[..., None, :]
        outputs.append((state * q[:, t, ..., None]).sum(-2) * q.shape[-1] ** -0.5)
    return torch.stack(outputs, 1), state


def differentiate(
    function: Callable[..., Any],
    member: Member,
    inputs: Inputs,
    upstream: tuple[Tensor, Tensor],
    to: torch.dtype | str,
) -> Inputs:
    """The outputs and all gradients, by name, with the tensors moved or converted by `to`."""
    leaves = {name: tensor.to(to).detach().requires_grad_() for name, tensor in inputs.items()}
    o, state = function(**leaves, output_final_state=True, **member.options)
    gradients = torch.autograd.grad((o, state), [*leaves.values()], [x.to(to) for x in upstream])
    named = {f"d{name}": gradient for name, gradient in zip(leaves, gradients, strict=True)}
    return {"o": o.detach(), "state": state.detach(), **named}


def errors_of(actual: Inputs, expected: Inputs) -> dict[str, float]:
    """max|difference| / max|expected|"""
    return {
        name: float((actual[name].cpu().double() - value).abs().max() / value.abs().max())
        for name, value in expected.items()
    }
