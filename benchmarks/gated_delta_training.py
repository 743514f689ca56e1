"""Trains a small language model with kvet.gated_delta, and again with the recurrence step by step.

python benchmarks/gated_delta_training.py [--arch sm_100 | --real]

Both models have the same first weights and the same text, and give the recurrence bf16 inputs.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from gated_delta_device import parse_and_start

STEPS = 20
MOST_DIFFERENCE = 1e-3  # relative, in any step's loss
WORDS, WIDTH, HEADS, HEAD_SIZE, LAYERS = 16, 64, 1, 64, 2
BATCH, LENGTH = 3, 100
LEARNING_RATE = 1e-3  # at three times this, references in fp32 and in fp64 part by over 1%


def losses_of(recurrence: Callable[..., Any], device: str) -> list[float]:
    """It learns random words by heart, which takes the context that only the recurrence gives."""
    import torch
    import torch.nn.functional as F

    torch.manual_seed(0)
    embedding, head = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Linear(WIDTH, WORDS)
    ins = [torch.nn.Linear(WIDTH, 6 * HEADS * HEAD_SIZE) for _ in range(LAYERS)]
    outs = [torch.nn.Linear(HEADS * HEAD_SIZE, WIDTH) for _ in range(LAYERS)]
    model = torch.nn.ModuleList([embedding, head, *ins, *outs]).to(device)
    words = torch.randint(WORDS, (BATCH, LENGTH + 1)).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, foreach=False)
    losses = []
    for _ in range(STEPS):
        x = embedding(words[:, :-1])
        for project_in, project_out in zip(ins, outs, strict=True):
            q, k, v, g, b, w = project_in(x).unflatten(-1, (6, HEADS, HEAD_SIZE)).unbind(2)
            gates = {"g": F.logsigmoid(g) / 8, "b": b.sigmoid(), "w": w.sigmoid()}
            named = {name: t.bfloat16() for name, t in ({"q": q, "k": k, "v": v} | gates).items()}
            o = recurrence(**named, use_qk_l2norm_in_kernel=True)[0].float()
            x = x + project_out(F.rms_norm(o, [HEAD_SIZE], eps=1e-5).flatten(2))
        loss = F.cross_entropy(head(x).flatten(0, 1), words[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def both_curves() -> tuple[list[float], list[float]]:
    """Ours, and the reference's."""
    from gated_delta_cases import step_by_step

    from kvet.gated_delta import chunk_gdn2

    def in_fp64(use_qk_l2norm_in_kernel: bool, **tensors: Any) -> Any:
        wide = {name: tensor.double() for name, tensor in tensors.items()}
        return step_by_step(**wide, use_qk_l2norm_in_kernel=use_qk_l2norm_in_kernel)

    return losses_of(chunk_gdn2, "cuda"), losses_of(in_fp64, "cpu")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parse_and_start(parser)
    curves = list(zip(*both_curves(), strict=True))
    print("| Step | Ours | Reference |\n|---|---|---|")
    for step, (ours, reference) in enumerate(curves, 1):
        print(f"| {step} | {ours:.4f} | {reference:.4f} |")
    differences = [abs(ours / reference - 1) for ours, reference in curves]
    print(f"They differ by at most {max(differences):.1e}; the aim is {MOST_DIFFERENCE}.")
    return int(not all(difference <= MOST_DIFFERENCE for difference in differences))


if __name__ == "__main__":
    sys.exit(main())
