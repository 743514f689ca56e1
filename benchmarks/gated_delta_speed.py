"""kvet.gated_delta beside flash-linear-attention, for a forward and a backward pass.

    python benchmarks/gated_delta_speed.py [--arch sm_100 | --real] [MEMBER ...]

On the virtual GPU it compares counts, and on a real one times. It needs `pip install fla-core`.
"""

import argparse
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from gated_delta_device import parse_and_start

from kvet import virtual_gpu
from kvet.triton_adapter.state import Tuning

# Batch, length, heads, dk and dv.
COUNTED_SHAPE = 1, 512, 2, 128, 128
TIMED_SHAPE = 4, 4096, 16, 128, 128
MOST_COUNTS = 1.5
MOST_TIME = 1.0
SECTOR_BYTES = 32


def counts_of(step: Callable[[], Any]) -> dict[str, float]:
    """Each is the lesser of those with every autotuner's first configuration and with its last."""
    first, last = counts_with(step, 0), counts_with(step, -1)
    return {key: min(first[key], last[key]) for key in first}


def counts_with(step: Callable[[], Any], configuration: int) -> dict[str, float]:
    """PyTorch's own operators are not counted."""
    runtime = virtual_gpu.active().runtime
    runtime.triton.tuning = Tuning(configuration, timed=0)
    runtime.take_events()
    runtime.configure(count=True)
    step()
    events = runtime.take_events()
    runtime.configure(count=False)
    launches = [launch["counts"] for launch in events["launches"]]
    lines = [counts for launch in launches for _, counts in launch["lines"]]
    distinct = sum(c["distinct_read_sectors"] + c["distinct_written_sectors"] for c in launches)
    return {
        "Distinct MB": distinct * SECTOR_BYTES / 1e6,
        "Requested MB": sum(c["read_bytes"] + c["written_bytes"] for c in lines) / 1e6,
        "Moved MB": sum(c["read_sectors"] + c["written_sectors"] for c in lines)
        * SECTOR_BYTES
        / 1e6,
        "Tensor-core MFLOP": sum(sum(c["tensor_flops"].values()) for c in lines) / 1e6,
    }


def time_of(step: Callable[[], Any]) -> dict[str, float]:
    from triton.testing import do_bench

    return {"ms": do_bench(step, warmup=100, rep=500, return_mode="median")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("members", nargs="*", help="such as KDA; all by default")
    arguments = parse_and_start(parser)
    import gated_delta_cases as cases
    import torch

    from kvet import gated_delta

    if unknown := set(arguments.members) - set(cases.MEMBERS):
        parser.error(f"no such member: {', '.join(unknown)}; there are {', '.join(cases.MEMBERS)}")
    measure, most = (time_of, MOST_TIME) if arguments.real else (counts_of, MOST_COUNTS)
    ratios: list[float] = []
    for name in arguments.members or cases.MEMBERS:
        member = cases.MEMBERS[name]
        theirs = importlib.import_module(f"fla.ops.{member.function.removeprefix('chunk_')}")
        torch.manual_seed(0)
        inputs, upstream = cases.draw(member, TIMED_SHAPE if arguments.real else COUNTED_SHAPE)
        inputs = {key: tensor.cuda() for key, tensor in inputs.items()}
        upstream = upstream[0].cuda(), upstream[1].cuda()
        steps = [
            functools.partial(
                cases.differentiate,
                getattr(library, member.function),
                member,
                inputs,
                upstream,
                "cuda",
            )
            for library in (gated_delta, theirs)
        ]
        ours, peer = map(measure, steps)
        if not ratios:
            print(f"| Ours / theirs | {' | '.join(ours)} |\n|{'---|' * (len(ours) + 1)}")
        ratios += [ours[key] / peer[key] for key in ours]
        cells = [f"{ours[key]:.3g} / {peer[key]:.3g} = {ours[key] / peer[key]:.2f}" for key in ours]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"The greatest ratio is {max(ratios):.2f}, and the aim at most {most}.")
    return int(max(ratios) > most)


if __name__ == "__main__":
    sys.exit(main())
