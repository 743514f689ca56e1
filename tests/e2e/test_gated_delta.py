"""The kernels of kernels/gated_delta. benchmarks/gated_delta_verdicts.py has all the gates."""

import runpy
from pathlib import Path

import pytest
import torch
from test_pytest_plugin import PLUGIN, Run

ROOT = Path(__file__).parents[2]


# One test for each architecture, so that the kernels are compiled once.
@pytest.mark.parametrize(
    ("arch", "problem"), [("sm_90", "gated_delta"), ("sm_100", "gated_delta_backward")]
)
def test_a_back_end(doctor, judge, tmp_path_factory, arch, problem):
    options = "-p", PLUGIN, "--kvet", f"--kvet-arch={arch}", "gated_delta_checks.py"
    run = Run(tmp_path_factory.mktemp(arch), *options, path=[ROOT / "benchmarks"])
    assert run.status == 0 and len(run.outcomes) > 50, run.output

    folder = ROOT / "problems" / problem
    sizes = "--workload", "0", "--full-size"
    gates = "--gates", "values,determinism,uninitialized,resources"
    report = judge("verify", folder, folder / "baseline.json", "--arch", arch, *sizes, *gates)
    assert report.verdict == "pass"
    assert [finding for gate in report["gates"] for finding in gate["findings"]] == []


def test_the_backward_problem_is_the_gradient_of_the_forward_one():
    forward, backward = (
        runpy.run_path(ROOT / "problems" / name / "reference.py")
        for name in ("gated_delta", "gated_delta_backward")
    )
    torch.manual_seed(0)
    axes = {"batch_size": 2, "seq_len": 9, "num_heads": 3, "key_dim": 4, "value_dim": 5}
    gates = [gate.float() for gate in forward["make_inputs"](axes, "cpu").values()]
    q, k, v = (torch.randn_like(gate) for gate in gates)
    leaves = [x.requires_grad_() for x in (q, k, v, *gates, torch.randn(2, 3, 4, 5))]
    outputs = forward["run"](*leaves)
    upstream = [*map(torch.randn_like, outputs)]
    expected = torch.autograd.grad(outputs, leaves, upstream)
    torch.testing.assert_close(backward["run"](*upstream, *leaves), expected)
