"""Puts kvet.gated_delta through every gate, in both directions and with no contract.

python benchmarks/gated_delta_verdicts.py [ARCH ...]
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
FAMILY = [ROOT / "kernels" / "gated_delta" / name for name in ("problem.py", "solution.py")]
# The gates of each member, as that problem names them, and a dtype.
MEMBERS = {
    "per-channel gates": ("G B W", "bfloat16"),
    "per-channel gates, fp16": ("G B W", "float16"),
    "Gated DeltaNet": ("g beta", "bfloat16"),
    "KDA": ("G beta", "bfloat16"),
    "GLA": ("G", "bfloat16"),
    "SSD": ("g", "bfloat16"),
    "linear attention": ("", "bfloat16"),
}


def subjects() -> Iterator[tuple[str, list[object]]]:
    for folder in sorted(ROOT.glob("problems/gated_delta*")):
        yield f"problems/{folder.name}", [folder, folder / "baseline.json", "--workload", 0]
    for name, (gates, precision) in MEMBERS.items():
        for direction in ("forward", "backward"):
            settings = {"gates": gates, "precision": precision, "direction": direction}
            options = [f"--set={key}={value!r}" for key, value in settings.items()]
            yield f"{name}, {direction}", [*FAMILY, *options]


def main() -> int:
    failures = 0
    print(
        "| Architecture | Problem | Verdict | Gates passed | Declined | Findings |\n"
        + "|---" * 6
        + "|"
    )
    for arch in sys.argv[1:] or ["sm_90", "sm_100"]:
        for name, arguments in subjects():
            # Shrinking would leave less than one chunk.
            options = ["--arch", arch, "--device", "virtual", "--full-size", "--no-cases", "--json"]
            command = [sys.executable, "-m", "kvet", "verify", *map(str, arguments), *options]
            report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
            gates = report.get("gates", [])
            cells = [
                report.get("verdict") or report["error"],
                str(sum(gate["status"] == "pass" for gate in gates)),
                ", ".join(gate["name"] for gate in gates if gate["status"] == "declined"),
                ", ".join(f"{g['name']}: {f['kind']}" for g in gates for f in g["findings"]),
            ]
            print(f"| {arch} | {name} | {' | '.join(cells)} |", flush=True)
            failures += cells[0] != "pass"
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
