import json

import pytest
from support import cuda_solution, problem

TWICE = problem("return 2 * x", "batch_size = 4\ndim = 128"), cuda_solution("return ours.twice(x)")


@pytest.fixture
def mutate(kvet, warm_command, tmp_path):
    def run(reference, solution, *options):
        (tmp_path / "problem.py").write_text(reference)
        (tmp_path / "solution.py").write_text(solution)
        words = "mutate", "problem.py", "solution.py", "--no-sandbox", *options
        return kvet(*words, cwd=tmp_path, command=warm_command)

    return run


def test_the_gates_catch_a_removed_guard_that_the_usual_check_misses(mutate):
    done = mutate(*TWICE, "--kinds", "guard,bound", "--gates", "values,memory,shapes", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["outcomes"]["caught"] == report["total"] == 4
    (unguarded,) = [m for m in report["mutants"] if m["change"] == "a branch is never taken"]
    assert (unguarded["usual_check"], unguarded["finding"]["kind"]) == ("pass", "out-of-bounds")


def test_a_weak_contract_is_shown_by_its_survivors_line(mutate):
    done = mutate(*TWICE, "--kinds", "guard", "--gates", "values", "--deep", "--deep-cases", 30)
    (line,) = [n for n, text in enumerate(TWICE[1].splitlines(), 1) if "y[i] = 2 * x[i]" in text]
    assert done.returncode == 1 and done.stdout.startswith("1 of 2 CAUGHT")
    assert "exposed" in done.stdout and f"solution.py:{line}\n" in done.stdout


def test_an_atomic_made_plain_is_caught(mutate):
    solution = cuda_solution("return ours.sum_of_squares(x)")
    done = mutate(problem("return (x * x).sum()"), solution, "--kinds", "atomic", "--json")
    assert [m["outcome"] for m in json.loads(done.stdout)["mutants"]] == ["caught"]


@pytest.mark.parametrize(
    ("forward", "options", "message"),
    [
        ("return ours.twice(x) + 1", [], "itself is broken"),
        ("return ours.twice(x)", ["--kinds", "barrier"], "no place for a mutant of the kind"),
        ("return ours.twice(x)", ["--kinds", "typo"], 'no kind of mutant "typo"'),
    ],
)
def test_bad_input(mutate, forward, options, message):
    done = mutate(TWICE[0], cuda_solution(forward), "--gates", "values", *options)
    assert done.returncode == 2 and message in done.stderr
