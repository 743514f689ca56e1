"""Comparing 16 million elements, against torch.testing.assert_close on the same tensors.

python benchmarks/compare_speed.py [DTYPE]

The reference has already run for both: kvet's is a function that returns its result.
"""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

from kvet.testing import assert_matches

ROUNDS = 15
SHAPE = (4096, 4096)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(dtype: torch.dtype) -> None:
    expected = torch.randn(SHAPE, dtype=dtype)
    actual = torch.randn_like(expected)
    torch.nextafter(expected, actual, out=actual)  # every element is off by one step

    def ours() -> None:
        assert_matches(actual, lambda: expected)

    def theirs() -> None:
        torch.testing.assert_close(actual, expected)

    before = peak_mebibytes()
    ours()
    with_ours = peak_mebibytes()
    theirs()
    with_theirs = peak_mebibytes()
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)]
    own, other = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = statistics.median(other / own for own, other in rounds)
    print(dtype)
    print(f"kvet {own:.1f} ms, assert_close {other:.1f} ms: {ratio:.1f} times faster (aim: 10)")
    print(
        f"a tensor has {expected.nbytes / 2**20:.0f} MiB; the peak memory grows by "
        f"{with_ours - before:.0f} MiB with kvet, and {with_theirs - before:.0f} with assert_close"
    )


if __name__ == "__main__":
    # A process for each, since a peak never falls.
    for name in [] if sys.argv[1:] else ["float32", "float16", "bfloat16"]:
        subprocess.run([sys.executable, __file__, name], check=True)
    for name in sys.argv[1:]:
        measure(getattr(torch, name))
