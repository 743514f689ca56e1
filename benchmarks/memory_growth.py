"""How the memory of a verdict with all gates grows, from the usual size to ten times that.

python benchmarks/memory_growth.py

The softmax example is held at three batch sizes. What the smallest needs is PyTorch's own share.
"""

import statistics
from pathlib import Path

from verdict_memory import measure

ROUNDS = 3
EXAMPLE = Path(__file__).parents[1] / "examples" / "softmax"
DIM = 4944
USUAL_ROWS = 128  # with DIM, what kvet shrinks the example to


def mebibytes_at(rows: int) -> float:
    options = ["--set", f"batch_size={rows}", "--set", f"dim={DIM}"]
    runs = [measure(EXAMPLE / "problem.py", EXAMPLE / "correct.py", options) for _ in range(ROUNDS)]
    peak = 1024 * statistics.median(peak for peak, _ in runs)
    verdicts = ", ".join(sorted({verdict for _, verdict in runs}))
    print(
        f"{rows:5} rows, an input of {rows * DIM * 4 / 2**20:5.1f} MiB: {peak:5.0f} MiB, {verdicts}"
    )
    return peak


def main() -> None:
    least, usual, tenfold = map(mebibytes_at, [1, USUAL_ROWS, 10 * USUAL_ROWS])
    print(f"ten times the tensors take {tenfold / usual:.2f} times the memory")
    growth = (tenfold - least) / (usual - least)
    print(f"and {growth:.1f} times as much beyond the smallest run (the aim is at most 10)")


if __name__ == "__main__":
    main()
