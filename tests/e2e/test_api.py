"""kvet.verify. Callables need the virtual device, so api_checks.py tries them in a subprocess."""

import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import cuda_solution, problem

import kvet

CHECKS = Path(__file__).with_name("api_checks.py")


@pytest.fixture
def warm_python(warm_command):
    return warm_command[1].removeprefix("KVET_PYTHON=")


def test_callables(warm_python):
    command = [sys.executable, CHECKS, warm_python]
    run = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stderr
    failures = dict(json.loads(line) for line in run.stdout.splitlines())
    assert list(failures) == re.findall(r"^def check_(\w+)", CHECKS.read_text(), re.MULTILINE)
    assert not any(failures.values()), "\n".join(failures.values())


def test_files(warm_python, judge, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", warm_python)
    files = tmp_path / "problem.py", str(tmp_path / "solution.py")
    files[0].write_text(problem("return 2 * x"))
    Path(files[1]).write_text(cuda_solution("return ours.twice_unguarded(x)"))
    options = {"gates": ["values", "memory"], "sandbox": False, "arch": "sm_90", "seed": 7}

    whole = kvet.verify(*files, settings={"dim": 128}, **options)
    assert whole and (whole.verdict, whole.findings, whole.json["seed"]) == ("pass", (), 7)
    whole.raise_for_verdict()

    ragged = kvet.verify(*files, cases=tmp_path / "cases", **options)
    (failure,) = ragged.failures
    assert not ragged and ragged.gates["memory"].findings == (failure,)
    assert (failure.file, failure.kind) == (files[1], "out-of-bounds")
    assert f"broken, out-of-bounds at {files[1]}:{failure.line}" in repr(ragged)
    assert judge("replay", failure.json["saved_case"]["path"])["reproduced"]
    with pytest.raises(kvet.VerificationError, match="unguarded store") as raised:
        ragged.raise_for_verdict()
    assert raised.value.result is ragged and str(raised.value) == str(ragged)
    with pytest.raises(dataclasses.FrozenInstanceError):
        ragged.verdict = "pass"


@pytest.mark.parametrize(
    ("solution", "options", "message"),
    [
        ("absent.py", {}, "absent.py"),
        (3, {}, "the solution must be a path, and is a int"),
        ("import torch\n", {}, "not its text"),
        (print, {}, "two files or two callables"),
        (__file__, {"inputs": [1]}, "for callables"),
        (__file__, {"gates": []}, "gates is empty"),
        (__file__, {"gates": ["speed"]}, "speed"),
        (__file__, {"arch": "sm_1"}, "sm_1"),
        (__file__, {"timeout": -1}, "timeout"),
        (__file__, {"settings": ["dim=3"]}, "must map names to values"),
    ],
)
def test_bad_input(solution, options, message):
    with pytest.raises(kvet.InputError, match=message):
        kvet.verify(__file__, solution, **options)


def test_importing_is_cheap_and_must_come_first():
    script = (
        "import sys, kvet\n"
        "assert [name for name in sys.modules if 'kvet' in name] == ['kvet']\n"
        "[getattr(kvet, name) for name in kvet.__all__]\n"
        "assert 'torch' not in sys.modules\n"
        "sys.modules['torch'] = sys\n"
        "kvet.use_virtual_gpu()\n"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "SetupError: kvet.use_virtual_gpu() must be called before torch" in run.stderr
