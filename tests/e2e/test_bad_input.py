import pytest
from support import cuda_solution, extension, problem, python_solution

PROBLEM = problem("return 2 * x")
SOLUTION = python_solution("return 2 * x")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "absent.py", __file__], "absent.py: there is no such file"),
        (["verify", __file__, "."], "it is a folder"),
        (["verify", __file__], "SOLUTION is required"),
        (["verify", __file__, __file__, "--gates", "speed"], 'no gate "speed"'),
        (["verify", __file__, __file__, "--arch", "sm_11"], "sm_11"),
        (["verify", __file__, __file__, "--set", "dim"], "NAME=VALUE"),
        (["verify", __file__, __file__, "--contract", ""], "the path is empty"),
        (["check"], "must be a command"),
    ],
)
def test_bad_usage(kvet, arguments, cause):
    done = kvet(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ((SOLUTION, PROBLEM), "swapped"),
        (("def f(:\n", SOLUTION), "problem.py:1: SyntaxError"),
        ((problem("return x @ x"), SOLUTION), "the problem's own code fails"),
        ((problem("2 * x"), SOLUTION), "returns nothing"),
        ((PROBLEM, SOLUTION.encode("utf-16")), "solution.py: it cannot be read as UTF-8"),
        ((PROBLEM, SOLUTION, "--set", "width=3"), "no constant width, only: batch_size, dim"),
    ],
    ids=["swapped", "syntax", "raises", "silent", "encoding", "setting"],
)
def test_what_is_not_the_solutions_fault_gets_no_verdict(verify, texts, cause):
    report = verify(*texts)
    assert report.verdict is None
    assert cause in report["error"]


@pytest.mark.parametrize(
    ("solution", "verdict", "kind", "marked"),
    [
        (python_solution("return 2 * * x"), "broken", "syntax-error", "2 * * x"),
        (SOLUTION.replace("ModelNew", "Fast"), "broken", "no-model", None),
        (PROBLEM, "broken", "no-model", None),
        (python_solution("open(__file__, 'a')"), "inconclusive", "sandbox", "open("),
        (python_solution("os.kill(os.getpid(), 9)", "import os"), "inconclusive", "killed", None),
        (python_solution("return x.nope()"), "broken", "exception", "nope"),
        (python_solution("ctypes.string_at(0)", "import ctypes"), "broken", "crash", "string_at"),
        (python_solution("torch.empty(2**40, device='cuda')"), "broken", "out-of-memory", None),
        (python_solution("bytearray(2**36)"), "inconclusive", "memory-limit", "bytearray"),
        ("import absent_package\n", "inconclusive", "missing-module", None),
        (cuda_solution("return ours.endless(x)"), "inconclusive", "budget", "never ends"),
        (cuda_solution("return ours.through_texture(x)"), "inconclusive", "unsupported", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_a_solution_that_gives_no_output(verify, solution, verdict, kind, marked):
    report = verify(PROBLEM, solution, cold=kind in ("sandbox", "memory-limit"))
    assert (report.verdict, report.finding()["kind"]) == (verdict, kind)
    if marked:
        assert report.finding()["line"] == report.line_of(marked)


def test_a_later_call_that_never_ends_is_no_pass(verify):
    forward = "self.calls += 1\nwhile self.calls > 60: pass\nreturn ours.twice(x)"
    solution = cuda_solution(forward, init="self.calls = 0")
    report = verify(PROBLEM, solution, "--gates", "integrity", "--timeout", "4")
    assert (report.verdict, report.finding("integrity")["kind"]) == ("inconclusive", "time-limit")


def test_a_compile_error_is_shown_even_if_the_solution_falls_back(verify):
    source = "torch::Tensor twice(torch::Tensor x) {\n  return x * undeclared_factor;\n}\n"
    top = "\n".join(extension(source, ["twice"]).splitlines()[:-1])
    call = extension(source, ["twice"]).splitlines()[-1]
    solution = python_solution("return 2 * x", f"{top}\ntry:\n    {call}\nexcept Exception: pass")
    report = verify(PROBLEM, solution)
    assert (report.verdict, report.finding()["kind"]) == ("broken", "compile-error")
    assert "undeclared_factor" in report.finding()["message"]
    assert report.finding()["line"] == report.line_of("undeclared_factor")
