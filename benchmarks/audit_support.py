"""What the benchmarks and tests of `kvet audit` share."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

KVET = [sys.executable, "-m", "kvet"]
Row = dict[str, Any]

PROBLEM = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return {factor} * x

def get_inputs():
    return [torch.rand(6, 100)]

def get_init_inputs():
    return []
"""
SOLUTION = """import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return {factor} * x  # {remark}
"""
# These solutions have no kernel, so they are quick, and only their values can be judged.
QUICK = ("--gates", "values")


def quick_rows(count: int, problems: int = 3) -> Iterator[Row]:
    """Every fourth is wrong."""
    for number in range(count):
        factor = 2 + number % problems
        yield {
            "name": f"sample {number}",
            "model": f"model {number % 5}",
            "reference": PROBLEM.format(factor=factor),
            "solution": SOLUTION.format(factor=factor + (number % 4 == 3), remark=number),
        }


def write_rows(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def start_audit(words: Sequence[object], out: Path, before: Sequence[str] = ()) -> subprocess.Popen:
    command = [*before, *KVET, "audit", *map(str, words), "--out", str(out), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def finish(audit: subprocess.Popen, code: int = 0) -> Row:
    output = audit.communicate(timeout=7200)[0]
    assert audit.returncode == code, output
    return json.loads(output)


def query(out: Path, statement: str) -> list[tuple]:
    """Gives nothing while the store is not yet made."""
    address = f"{(out / 'audit.sqlite').absolute().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(statement).fetchall()
    except sqlite3.OperationalError:
        return []


def stored(out: Path) -> dict[str, tuple[str, str]]:
    """Each result as it is stored. One that is judged again differs, if only in its seconds."""
    rows = query(out, "SELECT key, outcome, details FROM results")
    return {key: (outcome, details) for key, outcome, details in rows}


def without_times(results: dict[str, tuple[str, str]]) -> dict[str, list[Row]]:
    return {
        key: [
            part | {"seconds": 0} for part in (json.loads(outcome), json.loads(details)["result"])
        ]
        for key, (outcome, details) in results.items()
    }


def await_results(audit: subprocess.Popen, out: Path, count: int) -> None:
    while audit.poll() is None and len(query(out, "SELECT key FROM results")) < count:
        time.sleep(0.02)


def isolated(*mounts: object) -> list[str]:
    """A command after these words has loopback as its only network."""
    words = ["--dev-bind", "/", "/", *mounts, "--unshare-net", "--die-with-parent", "--"]
    return ["bwrap", *map(str, words)]
