"""The virtual "cuda" device. It changes PyTorch for good, so its checks run in one subprocess."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = Path(__file__).with_name("device_checks.py")
NAMES = re.findall(r"^def check_(\w+)", CHECKS.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def run(device_libraries):
    command = [sys.executable, CHECKS, *map(str, device_libraries)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("name", NAMES)
def test_device(run, name):
    failures = dict(json.loads(line) for line in run.stdout.splitlines())
    assert name in failures, f"the process ended with {run.returncode}:\n{run.stderr}"
    assert not failures[name], failures[name]


def test_process_is_quiet_and_ends_cleanly(run):
    assert (run.returncode, run.stderr) == (0, "")
