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
    factor = torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)
    return x * factor, factor


def before_normalising(gradient, unit, factor):
    return (gradient - unit * (unit * gradient).sum(-1, keepdim=True)) * factor


def run(grad_out, grad_state, q, k, v, g, b, w, initial_state):
    (queries, q_factor), (keys, k_factor) = normalised(q.float()), normalised(k.float())
    decays, erasers, values = g.exp(), b.float() * keys, w.float() * v.float()
    of_outputs = grad_out.float() * q.shape[-1] ** -0.5
    state, history = initial_state, []
    for t in range(q.shape[1]):
        decayed = state * decays[:, t, :, :, None]
        update = values[:, t, :, None] - erasers[:, t, :, None] @ decayed
        state = decayed + keys[:, t, :, :, None] @ update
        history.append((decayed, update, state @ of_outputs[:, t, :, :, None]))

    of_state, steps = grad_state, []
    for t in reversed(range(q.shape[1])):
        decayed, update, of_query = history.pop()
        of_state = of_state + queries[:, t, :, :, None] @ of_outputs[:, t, :, None]
        of_key, of_update = of_state @ update.mT, keys[:, t, :, None] @ of_state
        of_state = of_state - erasers[:, t, :, :, None] @ of_update
        of_g = (of_state * decayed).sum(-1, keepdim=True)
        steps.append((of_query, of_key, -(decayed @ of_update.mT), of_update.mT, of_g))
        of_state = of_state * decays[:, t, :, :, None]
    of_queries, of_keys, of_erasers, of_values, of_g = (
        torch.stack(each[::-1], 1).squeeze(-1) for each in zip(*steps, strict=True)
    )
    return (
        before_normalising(of_queries, queries, q_factor).to(q.dtype),
        before_normalising(of_keys + of_erasers * b.float(), keys, k_factor).to(k.dtype),
        (of_values * w.float()).to(v.dtype),
        of_g,
        (of_erasers * keys).to(b.dtype),
        (of_values * v.float()).to(w.dtype),
        of_state,
    )
