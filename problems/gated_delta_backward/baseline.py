import torch

from kvet.gated_delta import chunk_gdn2


@torch.enable_grad()
def run(grad_out, grad_state, q, k, v, g, b, w, initial_state):
    leaves = [tensor.detach().requires_grad_() for tensor in (q, k, v, g, b, w, initial_state)]
    outputs = chunk_gdn2(*leaves[:-1], None, leaves[-1], True, use_qk_l2norm_in_kernel=True)
    return torch.autograd.grad(outputs, leaves, (grad_out, grad_state))
