"""The most memory that kvet and all its processes hold while verifying each problem in a folder.

python benchmarks/verdict_memory.py FOLDER_OF_KERNELBENCH_PROBLEMS

Each solution is the problem's own model, with its outputs passed through a kernel that copies
them. With --wrong the kernel is wrong, which makes kvet try the largest sizes that it ever does.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

SOLUTION = '''
from torch.utils.cpp_extension import load_inline
copier = load_inline("copier", "torch::Tensor copy(torch::Tensor, int);", """
__global__ void copy_bytes(const char* from, char* to, long size, int flip) {
  const long i = (blockIdx.x * (long)blockDim.x + threadIdx.x) * 4;
  if (i < size) *(int*)(to + i) = *(const int*)(from + i) ^ flip;
}
torch::Tensor copy(torch::Tensor x, int flip) {
  auto y = torch::empty_like(x);
  copy_bytes<<<(x.nbytes() + 1023) / 1024, 256>>>(
      (char*)x.data_ptr(), (char*)y.data_ptr(), x.nbytes(), flip);
  return y;
}""", functions=["copy"])

class ModelNew(Model):
    def forward(self, *inputs):
        return copier.copy(super().forward(*inputs).contiguous(), FLIP)
'''


def resident_bytes(root: int) -> int:
    """Summed over the tree, so pages that processes share count more than once."""
    children: dict[int, list[int]] = {}
    resident: dict[int, int] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_text().rpartition(")")[2].split()
            children.setdefault(int(fields[1]), []).append(int(stat.parent.name))
            resident[int(stat.parent.name)] = int(fields[21]) * 4096
    tree = [root]
    for process in tree:
        tree += children.get(process, [])
    return sum(resident.get(process, 0) for process in tree)


def measure(problem: Path, solution: Path, options: Sequence[str] = ()) -> tuple[float, str]:
    command = [sys.executable, "-m", "kvet", "verify", str(problem), str(solution), "--json"]
    command += ["--no-cases", *options]
    peak = 0
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output) as judge:
        while judge.poll() is None:
            peak = max(peak, resident_bytes(judge.pid))
            time.sleep(0.05)
        output.seek(0)
        return peak / 2**30, json.load(output).get("verdict", "error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wrong", action="store_true")
    arguments = parser.parse_args()
    peaks = []
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        solution = Path(name) / "solution.py"
        solution.write_text(SOLUTION.replace("FLIP", str(1 << 22 if arguments.wrong else 0)))
        for problem in sorted(arguments.folder.glob("*.py")):
            peak, verdict = measure(problem, solution)
            print(f"{peak:5.2f} GiB  {verdict:12} {problem.name}", flush=True)
            peaks.append(peak)
            verdicts[verdict] += 1
    print(dict(verdicts))
    print(f"most: {max(peaks):.2f} GiB over {len(peaks)} problems (the aim is under 4)")


if __name__ == "__main__":
    main()
