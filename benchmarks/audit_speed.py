"""An audit's verdicts an hour, against stock load_inline's builds and against itself on Ray.

python benchmarks/audit_speed.py [--table TABLE.jsonl] [--rows 60] [--builds 4] [--rounds 1]

TABLE names CUDA solutions in `solution_file` and their problems in `reference_file`. Whole problems
are drawn from it until there are enough rows. Without it, the softmax examples are repeated.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from audit_support import Row, finish, isolated, start_audit, stored, write_rows
from verdict_time import EXAMPLE, prepared_nvcc, renamed

CORES = len(os.sched_getaffinity(0))


def chosen_rows(table: Path | None, count: int) -> list[Row]:
    if table is None:
        problem = (EXAMPLE / "problem.py").read_text()
        texts = [(EXAMPLE / name).read_text() for name in ("correct.py", "broken.py")]
        return [{"reference": problem, "solution": texts[n % 2]} for n in range(count)]
    by_problem: dict[str, list[Row]] = {}
    for row in map(json.loads, table.read_text().splitlines()):
        texts = {
            r: (table.parent / row[f"{r}_file"]).read_text() for r in ("reference", "solution")
        }
        by_problem.setdefault(texts["reference"], []).append(texts | {"arch": row.get("arch")})
    problems = [*by_problem.values()]
    random.Random(8).shuffle(problems)
    return [row for rows in problems for row in rows][:count]


def audit_seconds(rows: list[Row], *options: str) -> float:
    """With its start, and with sources that no cache has seen."""
    with tempfile.TemporaryDirectory() as name:
        fresh = (row | {"solution": renamed(row["solution"])} for row in rows)
        table = write_rows(Path(name, "table.jsonl"), fresh)
        start = time.perf_counter()
        report = finish(start_audit([table, *options], Path(name, "out"), isolated()))
        seconds = time.perf_counter() - start
        each = [json.loads(outcome)["seconds"] for outcome, _ in stored(Path(name, "out")).values()]
    assert report["judged"] == len(rows)
    print(f"{' '.join(('audit', *options))}: {seconds:.1f} s for {report['verdicts']}")
    print(f"  verdicts took {sum(each):.0f} s in all, and at most {max(each):.0f} s", flush=True)
    return seconds


def stock_seconds(solutions: list[str], nvcc: Path) -> float:
    """One build each, all at once so that no core is idle. Nothing is run or compared."""
    with tempfile.TemporaryDirectory() as name:
        # The wheels of the toolkit have no plain libcudart.so for the linker.
        for library in nvcc.parents[1].glob("lib*/libcudart.so.*"):
            Path(name, "libcudart.so").symlink_to(library)
            break
        environment = {
            **os.environ,
            "CUDA_HOME": str(nvcc.parents[1]),
            "LIBRARY_PATH": name,
            "TORCH_CUDA_ARCH_LIST": "8.9",
            "CCACHE_DISABLE": "1",
        }

        def build(number: int) -> None:
            (folder := Path(name, str(number))).mkdir()
            (folder / "solution.py").write_text(solutions[number])
            own = environment | {"TORCH_EXTENSIONS_DIR": str(folder)}
            command = [*isolated(), sys.executable, "solution.py"]
            done = subprocess.run(command, cwd=folder, env=own, capture_output=True, text=True)
            assert len([*folder.glob("**/*.so")]) == 1, done.stdout + done.stderr

        start = time.perf_counter()
        with ThreadPoolExecutor(len(solutions)) as threads:
            [*threads.map(build, range(len(solutions)))]
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--table", type=Path)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--builds", type=int, default=2 * CORES)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    nvcc = Path(prepared_nvcc())
    rows = chosen_rows(arguments.table, arguments.rows)
    # Headers are precompiled once for each architecture, which the first audit alone would pay.
    audit_seconds([*{row.get("arch"): row for row in rows}.values()])
    rounds = [
        (audit_seconds(rows), audit_seconds(rows, "--ray", "local"))
        for _ in range(arguments.rounds)
    ]
    here, on_ray = map(statistics.median, zip(*rounds, strict=True))
    print(f"Ray adds {on_ray / here - 1:.1%}, with its start (the aim is under 10%)", flush=True)
    if not arguments.builds:
        return
    single = [row["solution"] for row in rows if row["solution"].count("load_inline(") == 1]
    built = random.Random(8).sample(single, arguments.builds)
    builds, verdicts = 3600 * len(built) / stock_seconds(built, nvcc), 3600 * len(rows) / here
    print(f"in an hour on {CORES} cores: {verdicts:.0f} verdicts, or {builds:.0f} stock builds")
    print(f"ratio {verdicts / builds:.1f} (the aim is at least 10)")


if __name__ == "__main__":
    main()
