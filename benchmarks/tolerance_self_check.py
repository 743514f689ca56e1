"""Whether PyTorch's own result passes kvet's tolerance, and zeros fail it, on many problems.

python benchmarks/tolerance_self_check.py FOLDER...     folders of KernelBench problems

`kvet calibrate` judges the reference's own result by a tolerance that it had no part in.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any


def calibration_of(problem: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "kvet", "calibrate", str(problem), "--json"]
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    return {"obstacle": report["error"]} if "error" in report else report["workloads"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    groups: dict[str, list[str]] = defaultdict(list)
    shares = []
    for folder in parser.parse_args().folders:
        for problem in sorted(folder.glob("*.py")):
            name = f"{folder.name}/{problem.stem}"
            found = calibration_of(problem)
            check = found.get("self_check")
            print(name, check or "", found.get("obstacle", ""), flush=True)
            if "obstacle" in found:
                groups[f"no atol and rtol: {found['obstacle']}"].append(name)
            if check is None:
                continue
            shares.append(check["reference_error"])
            groups[f"PyTorch {'passes' if shares[-1] <= 1 else 'fails'}"].append(name)
            kind = "zero" if check["output_is_zero"] else "not zero"
            groups[f"zeros: {check['zeros']}, where the output is {kind}"].append(name)
    print()
    for group, names in sorted(groups.items()):
        print(f"{len(names):4} {group}", *(names if len(names) < 10 else []), sep="\n       ")
    print(f"PyTorch's worst error, in allowances: median {statistics.median(shares):.3f}", end="")
    print(f", greatest {max(shares):.3f}")


if __name__ == "__main__":
    main()
