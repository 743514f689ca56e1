import functools
import json
import re
import tomllib
from pathlib import Path

import pytest
from support import problem

CASES = tomllib.loads((Path(__file__).parent / "bounds.toml").read_text())
NAMES = "from torch import rand\nimport torch.nn.functional as F"


@pytest.fixture
def sol(kvet, kvet_command, warm_command, tmp_path):
    def run(text, *options, code=0, cold=False):
        subject = text if isinstance(text, Path) else tmp_path / "problem.py"
        if subject is not text:
            subject.write_text(text)
        command = kvet_command if cold else warm_command
        done = kvet("sol", subject, *options, *([] if cold else ["--no-sandbox"]), command=command)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in options else done.stdout + done.stderr

    return run


@pytest.mark.parametrize("name", CASES)
def test_counts(sol, name):
    case = CASES[name]
    text = problem(
        case["forward"],
        NAMES,
        case["inputs"],
        init=case.get("init", "pass"),
        arguments="x, y=None, z=None",
    )
    (found,) = sol(text, "--gpu", "h100", "--json", *case.get("options", []))["workloads"]
    assert found["floor_ms"] <= found["sol_ms"] <= found["on_chip"]["ms"] <= found["unfused"]["ms"]
    for field, arithmetic in case["expect"].items():
        value = functools.reduce(dict.get, field.split("."), found)
        expected = eval(arithmetic)
        assert value == (pytest.approx(expected) if field.endswith("ms") else expected), field


def write_definition(folder, reference, rows):
    tensor = {"shape": ["rows", "width"], "dtype": "bfloat16"}
    definition = {
        "name": "example",
        "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 1024}},
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
        "reference": reference,
    }
    (folder / "definition.json").write_text(json.dumps(definition))
    workloads = [
        {"uuid": f"w{size}", "axes": {"rows": size}, "inputs": {"x": {"type": "random"}}}
        for size in rows
    ]
    (folder / "workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))
    return folder


def test_each_workload_gets_its_bound_in_the_sandbox_and_one_that_fails_spoils_no_other(
    sol, tmp_path
):
    reference = (
        "import torch\nTWO = torch.tensor(2)\n"
        "def run(x):\n    assert len(x) != 7, 'not seven'\n    return x * TWO.item()\n"
    )
    folder = write_definition(tmp_path, reference, [1, 7, 2**30])
    report = sol(folder, "--gpu", "a100", "--clocks", "locked", "--json", code=3, cold=True)
    small, failed, huge = report["workloads"]
    assert report["schema"] == 1
    assert (small["uuid"], small["flops"], small["limit"]) == ("w1", 1024, "memory")
    assert failed["sol_ms"] is None and "not seven" in failed["obstacle"]
    assert huge["sol_ms"] == pytest.approx(1e3 * 2**42 / (2039e9 * 1215 / 1593))


@pytest.mark.parametrize(
    ("result", "returned"),
    [("x * 2", None), ("x.float()", "float32 [3, 1024]"), ("x.sum(1)", "bfloat16 [3]")],
)
def test_an_output_that_is_not_as_declared_gets_a_note(sol, tmp_path, result, returned):
    folder = write_definition(tmp_path, f"def run(x):\n    return {result}\n", [3])
    (found,) = sol(folder, "--json")["workloads"]
    expected = f"is declared as bfloat16 [3, 1024], but the reference returns {returned}."
    assert [expected in note for note in found["notes"]] == ([True] if returned else [])


def test_outputs_are_matched_by_name(sol, tmp_path):
    folder = write_definition(tmp_path, "def run(x):\n    return x * 2, x.sum(1)\n", [3])
    definition = json.loads((folder / "definition.json").read_text())
    definition["outputs"]["sums"] = {"shape": ["rows"], "dtype": "bfloat16"}
    (folder / "definition.json").write_text(json.dumps(definition))
    assert sol(folder, "--json")["workloads"][0]["notes"] == []


def test_the_report_names_each_bound_with_its_limit_and_what_has_no_rule(sol):
    text = problem("return torch.linalg.inv(x @ x)", "dim = 2", "torch.rand(dim, dim)")
    shown = sol(text, "--gpu", "RTX 4090", "--set", "dim=8192")
    assert "speed of light   13.31 ms, limited by compute" in shown
    assert "finite chip" in shown and "unfused" in shown
    assert "no cost rule     linalg_inv_ex (1 call)" in shown


def test_a_fault_of_the_reference_is_bad_input_and_a_gap_of_kvet_is_not(sol):
    assert "problem.py:9: RuntimeError" in sol(problem("return x @ x"), code=2)
    huge = problem("return x.unique()", inputs="torch.randint(9, (2**32,))")
    assert "cannot be traced: the result of _unique2" in sol(huge, code=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpu", "h1000"], "choose from a100"),
        (["--gpu", "absent.toml"], "absent.toml"),
        (["--gpu", "l40s", "--clocks", "locked"], "has no locked clocks"),
    ],
)
def test_a_bad_gpu_is_refused(sol, options, message):
    assert message in sol(problem("return x"), *options, code=2)


def test_random_lengths_give_the_median_draw_and_a_floor_below_the_least(sol):
    inputs = "torch.rand(10**7), torch.randint(10**7, ())"
    text = problem("return x[:length].sum()", inputs=inputs, arguments="x, length")
    (found,) = sol(text, "--json")["workloads"]
    least, most = map(
        float, re.search(r"3 draws, from (\S+) to (\S+) ms", found["notes"][0]).groups()
    )
    assert least < found["sol_ms"] < most
    assert found["floor_ms"] == pytest.approx(least / 2, rel=0.01)
