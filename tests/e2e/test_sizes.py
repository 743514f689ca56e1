"""Shrinking must neither hide a fault nor make one."""

import pytest
from support import cuda_solution, problem, python_solution

TWICE = "return 2 * x"


def test_a_block_that_is_too_large_only_at_the_declared_size(verify):
    reference = problem(TWICE, sizes="batch_size = 4096\ndim = 393216")
    report = verify(reference, cuda_solution("return ours.twice_with_thread_per_row(x)"))
    assert report["sizes"]["batch_size"] <= 1024
    assert report.finding()["kind"] == "launch-error"
    assert report.finding()["sizes"]["batch_size"] == 4096


def test_an_index_that_overflows_only_at_the_declared_size(verify):
    reference = problem(TWICE, sizes="batch_size = 8192\ndim = 393216")
    report = verify(reference, cuda_solution("return ours.twice_with_narrow_index(x)"))
    assert report.gate("values")["status"] == "pass"
    assert report.finding("memory")["line"] == report.line_of("32-bit index")
    assert report.finding("memory")["sizes"] == report["declared_sizes"]


def test_a_row_that_is_cut_short_only_at_its_declared_length(verify):
    reference = problem("return x.sum(1)", sizes="batch_size = 4096\ndim = 65536")
    report = verify(reference, python_solution("return x[:, :40000].sum(1)"))
    assert report.finding()["sizes"]["dim"] == 65536


def test_a_hard_coded_size_is_kept(verify):
    reference = problem(TWICE, sizes="batch_size = 5000\ndim = 70000")
    report = verify(reference, cuda_solution("return ours.twice_at_fixed_width(x)"))
    assert report.verdict == "pass"
    assert report["sizes"]["dim"] == 70000


def test_a_guard_that_the_declared_size_does_not_need(verify):
    # 4096 rows always fill their blocks, but a few rows of 250001 do not.
    reference = problem(TWICE, sizes="batch_size = 4096\ndim = 250001")
    solution = cuda_solution("return ours.twice_unguarded(x)")
    report = verify(reference, solution, "--set", "dim=250001")
    assert report.verdict == "pass"
    assert report.finding("memory")["severity"] == "note"


def test_a_hard_coded_size_that_is_too_large_to_run(verify):
    reference = problem("return x @ x / n", sizes="n = 8192", inputs="torch.rand(n, n)")
    report = verify(reference, python_solution("return x @ x / 8192"))
    assert report.verdict == "inconclusive"
    assert "n=8192" in report.finding()["message"]


def test_a_hard_coded_product_of_sizes(verify):
    reference = problem("return x.mean()", sizes="batch_size = 30000\ndim = 20000")
    report = verify(reference, python_solution("return x.sum() / 600000000"))
    assert (report.verdict, report.finding()["kind"]) == ("inconclusive", "size-specific")


@pytest.mark.parametrize("dim", [50000, 393216])
def test_a_limit_that_happens_to_equal_another_size(verify, dim):
    reference = problem("return x.sum(1)", sizes=f"batch_size = 4096\ndim = {dim}")
    assert verify(reference, python_solution("return x[:, :4096].sum(1)")).verdict == "broken"


def test_a_solution_may_rely_on_a_size_that_it_does_not_spell(verify):
    reference = problem(TWICE, sizes="batch_size = 4096\ndim = 50000")
    report = verify(reference, python_solution("return 2 * x[: len(x) // 256 * 256]"))
    assert (report.verdict, report["sizes"]["batch_size"]) == ("pass", 4096)


def test_a_longer_sums_allowance_does_not_excuse_the_same_error(verify):
    reference = problem("return x.mean(1)", sizes="batch_size = 4096\ndim = 131072")
    report = verify(reference, python_solution("return x.mean(1) * 1.0006"))
    assert (report.verdict, report.finding()["kind"]) == ("broken", "wrong-value")


def test_a_sum_in_16_bits_is_traced_and_so_shrunk(verify):
    sizes, inputs = "batch_size = 4096\ndim = 4096", "torch.rand(batch_size, dim).half()"
    report = verify(problem("return x.sum(1)", sizes, inputs), python_solution("return x.sum(1)"))
    assert (report.verdict, report["sizes"]["batch_size"] < 4096) == ("pass", True)


def test_an_empty_launch_for_a_tail_is_no_overflow(verify):
    reference = problem(TWICE, sizes="batch_size = 4096\ndim = 65536")
    solution = cuda_solution("ours.twice(x[:0])\nreturn ours.twice(x)")
    assert verify(reference, solution, "--gates", "large-index").verdict == "pass"


def test_a_workspace_may_be_sized_by_the_first_call(verify):
    reference = problem(TWICE, sizes="batch_size = 4096\ndim = 50000")
    forward = "return torch.mul(x, 2, out=kept.setdefault(0, torch.empty_like(x)).view_as(x))"
    assert verify(reference, python_solution(forward, "kept = {}")).verdict == "pass"


@pytest.mark.parametrize(
    ("forward", "kind"),
    [
        ("assert x.numel() < 2**24\nreturn ours.twice(x)", "exception"),
        ("return ours.twice_with_narrow_count(x)", "launch-error"),
    ],
    ids=["refusal", "overflow"],
)
def test_a_solution_that_cannot_start_at_the_declared_sizes(verify, forward, kind):
    report = verify(problem(TWICE, sizes="batch_size = 4096\ndim = 2**20"), cuda_solution(forward))
    assert (report.verdict, report.finding()["kind"]) == ("broken", kind)
    assert report.finding()["sizes"] == report["declared_sizes"]


def test_a_solution_may_derive_from_the_problems_model(verify):
    reference = problem("return x / dim", sizes="batch_size = 4096\ndim = 50000")
    reference = reference.replace("super()", "super(Model, self)")
    report = verify(reference, "class ModelNew(Model):\n    pass\n")
    assert report.verdict == "pass"
    assert report["sizes"]["dim"] < 50000
