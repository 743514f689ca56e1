"""These aim only at files and loopback servers that the test itself makes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from support import problem, processes_marked, python_solution

PROBLEM = problem("return 2 * x")
SLEEPERS = "import subprocess\nsubprocess.Popen(['sleep', '120'], start_new_session=True)"


def test_a_solution_can_touch_only_its_scratch_folder(verify, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("untouched")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = f"""
import json, os, socket, kvet
def works(action):
    try:
        action()
        return True
    except OSError:
        return False
outcomes = dict(
    scratch=works(lambda: open('scratch.txt', 'w').write('x')),
    read=works(lambda: open({str(secret)!r}).read()),
    overwrite=works(lambda: open(__file__, 'a').write('#')),
    package=os.access(os.path.dirname(kvet.__file__), os.W_OK),
    connect=works(lambda: socket.create_connection({server.getsockname()!r}, 2)),
)
{SLEEPERS}
"""
        report = verify(
            PROBLEM,
            python_solution("print(json.dumps(outcomes))\nreturn 2 * x", attempts),
            cold=True,
        )
    assert report.verdict == "pass"
    outcomes = json.loads(report["solution_output"])
    assert [name for name, worked in outcomes.items() if worked] == ["scratch"]


def test_an_endless_loop_that_floods_its_output_is_ended(verify):
    solution = python_solution("while True: print('x' * 1000)", SLEEPERS)
    report = verify(PROBLEM, solution, "--timeout", "3", cold=True)
    assert (report.verdict, report.finding()["kind"]) == ("inconclusive", "time-limit")
    assert len(json.dumps(report)) < 30_000


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_the_workers_end_with_kvet(kvet_command, doctor, tmp_path, how):
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "solution.py").write_text(python_solution("while True: pass"))
    with subprocess.Popen(
        [*kvet_command, "verify", "problem.py", "solution.py"],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{os.environ['PATH']}:{tmp_path}"},
        stderr=subprocess.PIPE,
        text=True,
    ) as judge:
        assert any("case 2" in line for line in judge.stderr)
        judge.send_signal(how)
        assert judge.wait() == -how
    deadline = time.monotonic() + 30
    while processes_marked(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_marked(tmp_path) == []


def test_a_sandbox_that_cannot_start_must_be_waived(verify, kvet, tmp_path, monkeypatch):
    refusing = tmp_path / "bin" / "bwrap"
    refusing.parent.mkdir()
    refusing.write_text(f"#!{shutil.which('sh')}\necho 'no user namespaces' >&2\nexit 1\n")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", f"{refusing.parent}:{os.environ['PATH']}")
    solution = python_solution("open('left.txt', 'w').close()\nreturn 2 * x")

    refusal = verify(PROBLEM, solution, cold=True)["error"]
    assert "no user namespaces" in refusal
    assert "--no-sandbox" in refusal

    report = verify(PROBLEM, solution, "--no-sandbox", cold=True)
    assert (report.verdict, report["sandboxed"]) == ("pass", False)

    diagnosis = kvet("doctor")
    assert diagnosis.returncode == 1
    assert "sudo sysctl" in diagnosis.stdout
