"""Comparing 16 million elements, against torch.testing.assert_close on the same tensors.

python benchmarks/compare_speed.py

The reference has already run for both: kvet's is a function that returns its result.
"""

import resource
import statistics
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
    actual = torch.empty_like(expected).uniform_(-2, 2).mul_(torch.finfo(dtype).eps)
    actual.add_(1).mul_(expected)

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
    print(f"kvet {own:.1f} ms, assert_close {other:.1f} ms: {ratio:.1f} times faster (aim: 10)")
    print(
        f"a tensor has {expected.nbytes / 2**20:.0f} MiB; the peak memory grows by "
        f"{with_ours - before:.0f} MiB with kvet, and by {with_theirs - before:.0f} with assert_close"
    )


if __name__ == "__main__":
    measure(torch.float32)
