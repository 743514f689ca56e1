"""The time to a verdict on a new kernel, against the time that nvcc alone needs to compile it.

Run it with the Python that has kvet: python benchmarks/verdict_time.py [PROBLEM SOLUTION]
The solution must keep its CUDA source in a string that has `__global__` in it.
"""

import ast
import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from pathlib import Path

from torch.utils import cpp_extension

ROUNDS = 3
EXAMPLE = Path(__file__).parents[1] / "examples" / "softmax"
KVET = [sys.executable, "-m", "kvet"]
# What load_inline puts before the source.
IMPLICIT_HEADERS = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n"


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def prepared_nvcc() -> str:
    report = json.loads(subprocess.check_output([*KVET, "doctor", "--prepare", "--json"]))
    (detail,) = [item["detail"] for item in report["requirements"] if item["name"] == "nvcc"]
    return str(detail.partition(" at ")[2])


def nvcc_command(nvcc: str, solution: str, folder: Path) -> list[str]:
    strings = [n.value for n in ast.walk(ast.parse(solution)) if isinstance(n, ast.Constant)]
    source = next(text for text in strings if isinstance(text, str) and "__global__" in text)
    (folder / "cuda.cu").write_text(IMPLICIT_HEADERS + source)
    includes = [*cpp_extension.include_paths(), sysconfig.get_path("include")]
    return [
        *(nvcc, "-c", str(folder / "cuda.cu"), "-o", str(folder / "cuda.o")),
        *("-std=c++20", "-gencode=arch=compute_90,code=sm_90", "-Xcompiler=-fPIC"),
        *cpp_extension.COMMON_NVCC_FLAGS,
        *(f"-isystem={path}" for path in includes),
    ]


def renamed(solution: str) -> str:
    """The same kernel, with every source changed so that no cache has seen it."""
    mark = f"typedef int new_{uuid.uuid4().hex}; "
    return solution.replace("__global__", f"/* {mark} */ __global__").replace(
        '"torch::Tensor ', f'"{mark}torch::Tensor '
    )


def main(problem: Path = EXAMPLE / "problem.py", solution: Path = EXAMPLE / "correct.py") -> None:
    nvcc = prepared_nvcc()
    verdicts, compiles = [], []
    with tempfile.TemporaryDirectory() as name:
        fresh = Path(name) / "solution.py"
        for _ in range(ROUNDS):
            fresh.write_text(renamed(solution.read_text()))
            verdicts.append(seconds([*KVET, "verify", str(problem), str(fresh)]))
            compiles.append(seconds(nvcc_command(nvcc, fresh.read_text(), Path(name))))
    verdict, compile_time = statistics.median(verdicts), statistics.median(compiles)
    print(f"verdict {verdict:.1f} s, nvcc {compile_time:.1f} s, medians of {ROUNDS}")
    print(f"ratio {verdict / compile_time:.3f} (the aim is at most 0.25)")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
