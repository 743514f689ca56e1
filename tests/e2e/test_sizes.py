"""Shrinking must neither hide a fault nor make one."""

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
