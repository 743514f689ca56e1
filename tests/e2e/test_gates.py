"""Every gate has a kernel that meets it, and one that passes the usual check yet fails it."""

import pytest
from catalogue import CORRECT, FAULTY, GATES, texts_of


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(1, metafunc.config.getoption("seeds") + 1))


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_kernel_passes_every_gate(verify_all, name, seed):
    report = verify_all(*texts_of(name), "--seed", seed)
    assert (report.verdict, report.failures()) == ("pass", [])
    assert sorted(gate["name"] for gate in report["gates"]) == sorted(GATES)
    for gate, described in GATES.items():
        assert described["meets"] in CORRECT
        if described["meets"] == name:
            assert report.gate(gate)["status"] == "pass"


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_reported_once_by_its_gate_and_replays(verify_all, judge, name):
    case = FAULTY[name]
    options = case.get("options", [])
    report = verify_all(*texts_of(name), *options, contract=case.get("contract"))
    assert [(gate, f["kind"]) for gate, f in report.failures()] == [(case["gate"], case["kind"])]
    assert report.verdict == case["verdict"]
    assert report["usual_check"]["outcome"] == case.get("usual", "pass")

    ((_, finding),) = report.failures()
    assert finding["own_terms"] == (case["verdict"] == "broken")
    assert finding["case"] == case.get("case", finding["case"])
    if "line" in case:
        assert finding["line"] == report.line_of(case["line"])
    if "lines" in case:
        both = {finding["line"], finding["other"]["line"]}
        assert both == set(map(report.line_of, case["lines"]))

    if "--no-cases" not in options:
        replayed = judge("replay", finding["saved_case"]["path"])
        assert (replayed.verdict, replayed["reproduced"]) == (case["verdict"], True)
