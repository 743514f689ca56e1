import torch
import torch.nn.functional as F


def make_inputs(axes, device):
    tokens = axes["batch_size"], axes["seq_len"], axes["num_heads"]
    # Some channels remember for hundreds of tokens, and some forget at once.
    rates = torch.logspace(-2.5, 1, axes["key_dim"], device=device)
    return {
        "g": rates * F.logsigmoid(torch.randn(*tokens, axes["key_dim"], device=device)),
        "b": torch.randn(*tokens, axes["key_dim"], device=device).sigmoid().bfloat16(),
        "w": torch.randn(*tokens, axes["value_dim"], device=device).sigmoid().bfloat16(),
    }


def normalised(x):
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)


def run(q, k, v, g, b, w, initial_state):
    queries, keys = normalised(q.float()) * q.shape[-1] ** -0.5, normalised(k.float())
    decays, erasers, values = g.exp(), b.float() * keys, w.float() * v.float()
    state, outputs = initial_state, []
    for t in range(q.shape[1]):
        state = state * decays[:, t, :, :, None]
        update = values[:, t, :, None] - erasers[:, t, :, None] @ state
        state = state + keys[:, t, :, :, None] @ update
        outputs.append(queries[:, t, :, None] @ state)
    return torch.cat(outputs, 2).transpose(1, 2).contiguous().to(v.dtype), state
