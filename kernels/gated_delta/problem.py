"""Any member of the family, a token at a time, with no input that kvet may not vary.

kvet verify kernels/gated_delta/problem.py kernels/gated_delta/solution.py [--arch sm_100] \\
    [--set gates='"g beta"'] [--set precision='"float16"'] [--set direction='"backward"']
"""

import torch
import torch.nn.functional as F

precision = "bfloat16"
# In the order of the arguments. G, B and W have a value for each channel; beta is both b and w.
gates = "G B W"
direction = "forward"
batch_size = 1
length = 83
heads = 2
key_width = 64
value_width = 64


def recurrence(gates, q, k, v, state, *given):
    q, k, v = q.to(state), k.to(state), v.to(state)
    named = {
        name.lower(): (gate if name.isupper() else gate[..., None]).to(state)
        for name, gate in zip(gates, given, strict=True)
    }
    g, b, w = named.get("g"), named.get("b", named.get("beta")), named.get("w", named.get("beta"))
    if b is not None:
        q, k = (x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6) for x in (q, k))
    outputs = []
    for t in range(q.shape[1]):
        if g is not None:
            state = state * g[:, t, :, :, None].exp()
        update = (v[:, t] if w is None else w[:, t] * v[:, t])[:, :, None]
        if b is not None:
            update = update - (b[:, t] * k[:, t])[:, :, None] @ state
        state = state + k[:, t, :, :, None] @ update
        outputs.append(q[:, t, :, None] @ state)
    return torch.cat(outputs, 2).transpose(1, 2) * q.shape[-1] ** -0.5, state


class Model(torch.nn.Module):
    def __init__(self, gates, direction):
        super().__init__()
        self.gates, self.direction = gates.split(), direction

    def outputs(self, q, k, v, state, *gates):
        wide = torch.promote_types(state.dtype, torch.float32)
        o, state = recurrence(self.gates, q, k, v, state.to(wide), *gates)
        return o.to(v.dtype), state

    def forward(self, *tensors):
        if self.direction == "forward":
            return self.outputs(*tensors)
        leaves = [tensor.detach().requires_grad_() for tensor in tensors[2:]]
        with torch.enable_grad():
            return torch.autograd.grad(self.outputs(*leaves), leaves, tensors[:2])


def get_inputs():
    dtype = getattr(torch, precision)
    tokens = batch_size, length, heads
    q, k, v = (torch.randn(*tokens, width) for width in (key_width, key_width, value_width))
    state, of_state = (torch.randn(batch_size, heads, key_width, value_width) for _ in range(2))
    widths = {"G": [key_width], "B": [key_width], "W": [value_width]}
    drawn = {name: torch.randn(*tokens, *widths.get(name, [])) for name in gates.split()}
    values = [(F.logsigmoid(x) / 4 if name in "Gg" else x.sigmoid()) for name, x in drawn.items()]
    upstream = [torch.randn_like(v).to(dtype), of_state] if direction == "backward" else []
    return [*upstream, q.to(dtype), k.to(dtype), v.to(dtype), state, *(x.to(dtype) for x in values)]


def get_init_inputs():
    return [gates, direction]
