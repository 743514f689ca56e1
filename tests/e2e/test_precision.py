"""What `kvet verify` says of the precision that a solution delivers."""

import pytest
from support import cuda_solution, problem, python_solution

PARTS = {"arguments": "a, b"}
PRODUCT = problem(
    "return a @ b", inputs="torch.randn(batch_size, dim), torch.randn(dim, 40)", **PARTS
)
TF32_KERNEL = cuda_solution("return ours.in_tf32(a) @ ours.in_tf32(b)", **PARTS)
TF32_FLAG = python_solution("return a @ b", "torch.set_float32_matmul_precision('high')", **PARTS)


@pytest.mark.parametrize("solution", [TF32_KERNEL, TF32_FLAG], ids=["instruction", "flag"])
def test_tf32_is_fragile_unless_the_contract_allows_it(verify, solution):
    report = verify(PRODUCT, solution)
    assert (report.verdict, report.finding()["kind"]) == ("fragile", "tf32")
    assert report["precision"] == {"delivered": "tf32", "required": "fp32", "oracle": "float64"}
    if solution == TF32_KERNEL:
        assert report.finding()["line"] == report.line_of("cvt.rna")
    assert verify(PRODUCT, solution, contract="tolerance.precision = 'tf32'").verdict == "pass"


def test_a_greater_loss_is_broken_even_beside_tf32(verify):
    solution = cuda_solution("return ours.in_tf32(a.bfloat16().float()) @ b", **PARTS)
    report = verify(PRODUCT, solution)
    assert (report.verdict, report["precision"]["delivered"]) == ("broken", "bf16")


def test_fp16_in_an_fp32_problem_is_broken_and_named(verify):
    report = verify(PRODUCT, python_solution("return a.half().float() @ b", **PARTS))
    assert (report.verdict, report["precision"]["delivered"]) == ("broken", "fp16")


def test_the_report_says_where_the_errors_lie(verify):
    report = verify(problem("return 2 * x"), python_solution("x = 2 * x\nx[:, -1] = 0\nreturn x"))
    assert report.finding()["where"] == "in the last column"
    assert report["precision"]["delivered"] is None


def test_a_reference_that_cannot_run_in_fp64_is_its_own_oracle(verify):
    reference = problem("assert x.dtype == torch.float32\nreturn x.sum(1)")
    report = verify(reference, python_solution("return x.flip(1).cumsum(1)[:, -1]"))
    assert (report.verdict, report["precision"]["oracle"]) == ("pass", "reference")
    assert any("cannot run in fp64" in note for note in report["notes"])
