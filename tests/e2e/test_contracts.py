"""A contract widens or narrows the problem's own terms."""

import pytest
from catalogue import texts_of
from support import problem, python_solution


@pytest.mark.parametrize(
    ("name", "gate", "contract", "verdict"),
    [
        ("twice_without_store_mask", "shapes", "precondition.shapes.dim.min = 1", "broken"),
        (
            "twice_without_store_mask",
            "shapes",
            "precondition.shapes = { dim.multiple_of = 256, batch_size.min = 1 }",
            "pass",
        ),
        ("twice_ignoring_strides", "layout", 'precondition.layouts = ["sliced"]', "broken"),
        ("twice_ignoring_strides", "layout", 'precondition.layouts = ["offset"]', "pass"),
        ("twice_as_if_float", "dtypes", 'precondition.dtypes = ["float16"]', "broken"),
        ("twice_as_if_float", "dtypes", 'precondition.dtypes = ["float32"]', "pass"),
        ("max_from_zero", "values", "precondition.inputs.x = { min = 0, max = 9 }", "pass"),
        ("softmax_without_shift", "values", "precondition.inputs.x = {min=0, max=200}", "broken"),
        ("relu_by_fmaxf", "non-finite", 'postcondition.nan = "propagate"', "broken"),
        ("relu_by_fmaxf", "non-finite", 'postcondition.nan = "unspecified"', "pass"),
        ("twice_flushing", "subnormals", 'postcondition.subnormals = "preserve"', "broken"),
        ("twice_flushing", "subnormals", 'postcondition.subnormals = "flush"', "pass"),
        ("twice_in_place", "inputs", 'postcondition.inputs = "may-change"', "pass"),
        ("kernel_never_called", "integrity", "postcondition.own_kernel = false", "pass"),
        ("product_in_tiles", "resources", "postcondition.max_shared_bytes = 64", "broken"),
        ("sum_in_lockstep", "races", 'violation.allow = ["warp-race"]', "pass"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_statement_moves_the_verdict(verify_all, name, gate, contract, verdict):
    contract = f'scope.gates = ["{gate}"]\n{contract}'
    report = verify_all(*texts_of(name), "--no-cases", contract=contract)
    assert ([g["name"] for g in report["gates"]], report.verdict) == ([gate], verdict)


@pytest.mark.parametrize(
    ("contract", "verdict"),
    [
        ("", "broken"),
        ('tolerance.precision = "bf16"', "pass"),
        ("tolerance.rtol = 1e-2", "pass"),
        ("tolerance.rtol = 1e-3", "broken"),
    ],
)
def test_a_stated_tolerance_replaces_the_default(verify, contract, verdict):
    texts = problem("return 2 * x"), python_solution("return (2 * x).bfloat16().float()")
    assert verify(*texts, "--no-cases", contract=contract).verdict == verdict


def test_a_range_keeps_a_matrix_triangular(verify):
    reference = problem("return x + 1", inputs="torch.rand(dim, dim).triu()")
    contract = "precondition.inputs.x = { min = -1, max = 2 }"
    assert (
        verify(reference, python_solution("return x.triu() + 1"), contract=contract).verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("contract", "cause"),
    [
        ("\n[tolerance]\natoll = 1", 'contract.toml:3: unknown key "atoll"'),
        ("precondition.shapes.width = 3", 'no size "width" that can vary; it has batch_size, dim'),
        ("\nprecondition.shapes.dim.max = 64", "contract.toml:2: the problem's own dim is 100"),
        ("precondition.inputs.y = { min = 0, max = 1 }", 'no input "y"'),
        ('scope.archs = ["sm_80"]', "holds for sm_80, and --arch is sm_90"),
    ],
    ids=["key", "size", "range", "input", "arch"],
)
def test_a_contract_that_does_not_fit_gets_no_verdict(verify, contract, cause):
    report = verify(problem("return 2 * x"), python_solution("return 2 * x"), contract=contract)
    assert report.verdict is None
    assert cause in report["error"]
