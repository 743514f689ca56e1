import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import Report, processes_marked

import kvet as package


@pytest.fixture(scope="session")
def kvet_command():
    return [sys.executable, "-m", "kvet"]


@pytest.fixture(scope="session")
def kvet(kvet_command):
    def run(*arguments, env=None, cwd=None):
        return subprocess.run(
            [*kvet_command, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        )

    return run


@pytest.fixture(scope="session")
def doctor(kvet):
    """Where each part is, once all that a first use builds has been built."""
    done = kvet("doctor", "--prepare", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    requirements = json.loads(done.stdout)["requirements"]
    return {item["name"]: item["detail"].partition(" at ")[2] for item in requirements}


@pytest.fixture(scope="session")
def nvcc(doctor):
    return doctor["nvcc"]


@pytest.fixture(scope="session")
def device_libraries(doctor):
    runtime = Path(package.__file__).parent / "lib" / "libkvet_runtime.so"
    return str(runtime), doctor["hooks"], doctor["device"]


@pytest.fixture
def verify(kvet, doctor, tmp_path):
    """Verifies two texts, and checks that no process and no temporary file is left behind."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(problem, solution, *options):
        for name, text in (("problem.py", problem), ("solution.py", solution)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        done = kvet(
            *("verify", "problem.py", "solution.py", "--json", *options),
            # The workers inherit PATH, so it marks them and all that they start.
            env={"TMPDIR": str(scratch), "PATH": f"{os.environ['PATH']}:{scratch}"},
            cwd=tmp_path,
        )
        assert list(scratch.iterdir()) == []
        assert processes_marked(scratch) == []
        return Report(done, solution)

    return run
