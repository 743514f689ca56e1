"""The errors of kvet.gated_delta's outputs and gradients against fp64, at worst for each member.

python benchmarks/gated_delta_accuracy.py [--arch sm_100 | --real] [--dtype float16] [--seeds N]
"""

import argparse
import itertools
import sys

from gated_delta_device import parse_and_start

MOST_ERROR = 5e-3
# Batch, length, heads, dk and dv. No length is a multiple of a chunk.
SHAPES = [(1, 200, 2, 128, 128), (2, 77, 1, 64, 128), (1, 130, 2, 128, 64), (1, 1001, 1, 64, 64)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parse_and_start(parser)
    import gated_delta_cases as cases
    import torch

    from kvet import gated_delta

    dtype = getattr(torch, arguments.dtype)
    columns = ["o", "state", "dq", "dk", "dv", "dg", "db", "dw", "dbeta", "dinitial_state"]
    print(f"| Errors in 1e-3 | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    greatest = 0.0
    for name, member in cases.MEMBERS.items():
        worst: dict[str, float] = {}
        # Under "all strong", dg lies below fp16's least number.
        decays = [d for d in cases.DECAYS if d != "all strong" or dtype != torch.float16]
        trials = itertools.product(SHAPES, decays, range(arguments.seeds))
        for seed, (shape, decay, _) in enumerate(trials):
            torch.manual_seed(seed)
            drawn = member, *cases.draw(member, shape, decay, dtype)
            actual = cases.differentiate(getattr(gated_delta, member.function), *drawn, "cuda")
            expected = cases.differentiate(cases.step_by_step, *drawn, torch.float64)
            for key, error in cases.errors_of(actual, expected).items():
                worst[key] = max(worst.get(key, 0), error if error == error else torch.inf)
        cells = [f"{1e3 * worst[key]:.1f}" if key in worst else "" for key in columns]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        greatest = max(greatest, *worst.values())
    print(f"The greatest is {greatest:.2e}, and the aim at most {MOST_ERROR}.")
    return int(greatest > MOST_ERROR)


if __name__ == "__main__":
    sys.exit(main())
