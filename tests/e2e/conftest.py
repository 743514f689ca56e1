import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import Report, processes_marked
from warm import warm_kvet

import kvet as package

collect_ignore = ["cuda_suite"]

# These tests are of the virtual GPU, whatever the machine has. `make gpu-check` is for a real one.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def kvet_command():
    return [sys.executable, "-m", "kvet"]


@pytest.fixture(scope="session")
def kvet(kvet_command):
    def run(*arguments, env=None, cwd=None, command=kvet_command):
        return subprocess.run(
            [*command, *map(str, arguments)],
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


@pytest.fixture(scope="session")
def warm_command(device_libraries):
    with warm_kvet(device_libraries) as command:
        yield command


@pytest.fixture(autouse=True)
def saved_cases(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "kvet" / "cases"


@pytest.fixture
def judge(kvet, kvet_command, warm_command, tmp_path):
    """Runs verify or replay, and checks that no process and no temporary file is left behind."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*arguments, solution="", cold=False):
        done = kvet(
            *(*arguments, "--json", *([] if cold else ["--no-sandbox"])),
            # The workers inherit PATH, so it marks them and all that they start.
            env={"TMPDIR": str(scratch), "PATH": f"{os.environ['PATH']}:{scratch}"},
            cwd=tmp_path,
            command=kvet_command if cold else warm_command,
        )
        # A GPU's lock files stay: removing one could give two processes the lock.
        assert [path for path in scratch.iterdir() if not path.match("kvet-gpu-*")] == []
        assert processes_marked(scratch) == []
        return Report(done, solution, "broken" if "--fail-on=broken" in arguments else "fragile")

    return run


@pytest.fixture
def verify_all(judge, tmp_path):
    """Verifies two texts, and a contract's. With `cold`, the workers start as a user's would."""

    def run(problem, solution, *options, contract=None, cold=False):
        texts = {"problem.py": problem, "solution.py": solution, "contract.toml": contract or ""}
        for name, text in texts.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        options += () if contract is None else ("--contract", "contract.toml")
        return judge("verify", "problem.py", "solution.py", *options, solution=solution, cold=cold)

    return run


@pytest.fixture
def verify(verify_all):
    """The same with two gates alone."""

    def run(problem, solution, *options, **how):
        gates = () if "--gates" in options else ("--gates", "values,memory")
        return verify_all(problem, solution, *gates, *options, **how)

    return run
