"""What a verification leaves behind: reports for other tools, and cases to replay."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from catalogue import texts_of
from support import problem, python_solution

STORED_CASE = Path(__file__).parents[1] / "stored" / "case-1.json"


def test_junit_and_sarif_name_both_lines_of_a_race(verify_all, tmp_path):
    options = "--junit", "out/junit.xml", "--sarif", "out/log.sarif", "--gates", "races,CMP-01"
    report = verify_all(*texts_of("sum_without_barrier_after_zeroing"), *options)
    lines = {report.line_of("zeroes the total"), report.line_of("adds with no barrier")}

    failure = ElementTree.parse(tmp_path / "out/junit.xml").find(".//*[@name='races']/failure")
    assert failure.get("type") == "race"
    assert all(f"solution.py:{line}" in failure.text for line in lines)

    (result,) = json.loads((tmp_path / "out/log.sarif").read_text())["runs"][0]["results"]
    places = result["locations"] + result["relatedLocations"]
    assert (result["ruleId"], result["level"]) == ("races", "error")
    assert {place["physicalLocation"]["region"]["startLine"] for place in places} == lines


def test_a_report_never_replaces_an_input(verify):
    report = verify(problem("return x"), python_solution("return x"), "--junit", "solution.py")
    assert "it is one of the inputs" in report["error"]


def test_a_fragile_verdict_may_be_let_through(verify):
    report = verify(*texts_of("relu_by_fmaxf"), "--gates", "EXC-01", "--fail-on=broken")
    assert report.verdict == "fragile"
    assert report.finding("non-finite")["tolerance_free"]


def test_a_failure_is_shrunk_and_replays_without_its_files(verify, judge, tmp_path, saved_cases):
    reference = problem("return x.abs()", sizes="batch_size = 4096\ndim = 50000")
    saved = verify(reference, python_solution("return x + 0")).finding()["saved_case"]
    assert Path(saved["path"]).parent == saved_cases
    assert saved["sizes"]["batch_size"] * saved["sizes"]["dim"] < 5000

    (tmp_path / "problem.py").unlink()
    (tmp_path / "solution.py").write_text(python_solution("return x.abs()"))
    assert judge("replay", saved["path"]).finding()["message"] == saved["message"]
    mended = judge("replay", saved["path"], "--solution", "solution.py")
    assert (mended.verdict, mended["reproduced"]) == ("pass", False)


def test_a_case_of_version_1_replays_as_a_windows_editor_saves_it(judge, tmp_path):
    text = STORED_CASE.read_bytes()
    (tmp_path / "case.json").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    report = judge("replay", "case.json")
    assert (report.verdict, report["reproduced"]) == ("broken", True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "it is of version 2"),
        ('"kvet-case"', '"other"', "not a case that `kvet verify` saved"),
        ('"solution.py": ', '"../solution.py": ', "no plain name of a file"),
        ('"compare"', '"guess"', "unknown procedure"),
        ('"mixed"', '"both"', 'asks for "both"'),
        ('"arch"', "", "parse error"),
        ('"arch"', '"deep": ' + "[" * 1000, "nested too deeply"),
    ],
    ids=["version", "format", "path", "procedure", "sign", "syntax", "nesting"],
)
def test_a_damaged_case_is_refused(kvet, tmp_path, old, new, cause):
    (tmp_path / "case.json").write_text(STORED_CASE.read_text().replace(old, new))
    done = kvet("replay", tmp_path / "case.json")
    assert done.returncode == 2
    assert cause in done.stderr


def test_the_share_of_work_that_pytorch_does(verify):
    _, solution = texts_of("relu_with_guard")
    alone = verify(problem("return x.relu()"), solution, "--gates", "integrity")
    solution = solution.replace("relu_with_guard(x)", "relu_with_guard(x @ x.T)")
    helped = verify(problem("return (x @ x.T).relu()"), solution, "--gates", "integrity")
    assert alone["pytorch_share"] == 0
    assert 0.9 < helped["pytorch_share"] < 1


@pytest.mark.parametrize(
    ("forward", "guess", "flaw"),
    [
        ("x.softmax(1).sum(1)", "x.new_ones(len(x))", "constant-output"),
        ("x + torch.rand_like(x)", "x + 0.5", "random-forward"),
    ],
)
def test_a_problem_that_cannot_tell_kernels_apart(verify, forward, guess, flaw):
    report = verify(problem(f"return {forward}"), python_solution(f"return {guess}"))
    assert (report.verdict, report["problem_flaws"]) == ("inconclusive", [flaw])


def test_statistics_that_are_never_updated_are_a_note(verify):
    init = "self.norm = torch.nn.BatchNorm1d(dim)"
    forward = "return torch.nn.functional.batch_norm(x, None, None, training=True)"
    texts = problem("return self.norm(x)", init=init), python_solution(forward, init=init)
    report = verify(*texts, "--gates", "inputs")
    assert (report.verdict, report.finding("inputs")["kind"]) == ("pass", "stale-buffer")


def test_the_size_at_which_an_index_would_overflow_is_a_note(verify):
    _, solution = texts_of("twice_with_a_signed_index")
    reference = problem("return 2 * x", sizes="batch_size = 64\ndim = 4096")
    report = verify(reference, solution, "--gates", "large-index")
    assert report.verdict == "pass"
    assert f"from about batch_size={2**31 // 4096 + 1}" in report.finding("large-index")["message"]
