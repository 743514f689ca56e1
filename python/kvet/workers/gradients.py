"""A forward and a backward pass, the same for the reference and for the solution."""

from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from kvet.workers.inputs import laid_out, named_tensors
from kvet.workers.tensors import map_tensors, tensors_in


def has_custom_backward(outputs: list[torch.Tensor]) -> bool:
    pending: list[Any] = [output.grad_fn for output in outputs]
    seen = set()
    while pending:
        node = pending.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if isinstance(node, torch.autograd.function.BackwardCFunction) or "CppNode" in node.name():
            return True
        pending += [following for following, _ in node.next_functions]
    return False


def _weights_for(outputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """Random, so that no two errors cancel, and exact in every float type."""
    generator = torch.Generator().manual_seed(0)
    with _disable_current_modes():  # a rerun would draw others in fp64, and add noise to them
        drawn = [torch.randn(o.shape, generator=generator, dtype=torch.float32) for o in outputs]
        return [weights.bfloat16().to(o) for weights, o in zip(drawn, outputs, strict=True)]


class Differentiation:
    """Runs the forward pass, with gradients wanted for float inputs and parameters."""

    def __init__(self, model: Any, inputs: list[Any]) -> None:
        self._sources = {n: t for n, t in named_tensors(model, inputs) if t.is_floating_point()}
        if isinstance(model, torch.nn.Module):
            named = model.named_parameters()
            self._sources |= {f"parameter {n}": p for n, p in named if p.is_floating_point()}
        for source in self._sources.values():
            source.requires_grad_()
        with torch.enable_grad():
            # Copies, since a model may work in place and a leaf may not be written.
            result = model(*map_tensors(torch.clone, inputs))
        self.outputs = [output for output in tensors_in(result) if output.requires_grad]

    def gradients(self, strided: bool = False) -> dict[str, torch.Tensor | None]:
        weights = laid_out(_weights_for(self.outputs), ["sliced" if strided else ""])
        sources = [*self._sources.values()]
        found = torch.autograd.grad(self.outputs, sources, weights, allow_unused=True)
        return {f"gradient of {n}": g for n, g in zip(self._sources, found, strict=True)}
