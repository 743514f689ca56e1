from support import EXAMPLES, cuda_solution, extension, problem, python_solution

SOFTMAX = EXAMPLES / "softmax"


def test_a_correct_kernel_passes_at_reduced_sizes(verify):
    report = verify((SOFTMAX / "problem.py").read_text(), (SOFTMAX / "correct.py").read_text())
    assert [gate["status"] for gate in report["gates"]] == ["pass", "pass"]
    assert report["usual_check"] == {"outcome": "pass", "draws": 5, "tolerance": 1e-4, "reason": ""}
    assert report["declared_sizes"] == {"batch_size": 4096, "dim": 50000}
    assert report["sizes"]["batch_size"] * report["sizes"]["dim"] < 2**21
    assert report["sizes"]["dim"] % 256 == 50000 % 256
    assert report["launches"][0]["block"] == [256, 1, 1]


def test_the_terminal_report_shows_the_line_that_the_usual_check_misses(kvet, doctor):
    done = kvet("verify", "problem.py", "broken.py", cwd=SOFTMAX)
    lines = (SOFTMAX / "broken.py").read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if "i <= dim" in line]
    assert done.returncode == 1
    assert done.stdout.startswith("BROKEN")
    assert f"broken.py:{number}\n" in done.stdout
    assert "passes, and so misses this" in done.stdout


def test_a_kernel_that_is_wrong_only_for_negative_inputs(verify):
    report = verify(problem("return x.amax(1)"), cuda_solution("return ours.max_from_zero(x)"))
    assert report.verdict == "broken"
    assert report["usual_check"]["outcome"] == "pass"
    assert report.finding()["case"] == "negative inputs"
    assert report.finding()["line"] == report.line_of("stores the maximum")


def test_a_million_atomic_additions_are_within_tolerance(verify):
    reference = problem("return (x * x).sum()", sizes="batch_size = 100\ndim = 7001")
    assert verify(reference, cuda_solution("return ours.sum_of_squares(x)")).verdict == "pass"


def test_a_long_sums_allowance_does_not_hide_a_dropped_term(verify):
    reference = problem("return x.sum()", sizes="batch_size = 4096\ndim = 8192")
    report = verify(reference, python_solution("return x.view(-1, 512)[:, 1:].sum()"))
    assert (report.verdict, report.finding()["kind"]) == ("broken", "wrong-value")


def test_a_wrong_value_that_comes_from_a_race_is_called_so(verify):
    reference = problem("return x.flip(1)", sizes="batch_size = 6\ndim = 128")
    solution = cuda_solution("return ours.reversed_with_no_barrier(x)")
    report = verify(reference, solution, "--gates", "values,races,determinism")
    assert [gate for gate, _ in report.failures()] == ["races"]
    assert report.finding()["caused_by"] == "races"


def test_adding_to_unwritten_memory_is_wrong(verify):
    solution = cuda_solution("return ours.sum_of_squares_from_empty(x)")
    report = verify(problem("return (x * x).sum()"), solution)
    assert report["usual_check"]["outcome"] == "pass"
    assert "is nan" in report.finding()["message"].replace("-", "")


def test_a_wrong_value_that_comes_from_unwritten_memory_is_reported_once(verify):
    forward = "y = torch.empty_like(x)\ny[0] = x[0]\nreturn y.sum(1)"
    texts = problem("return x.sum(1)"), python_solution(forward)
    report = verify(*texts, "--gates", "values,uninitialized")
    assert [finding["kind"] for _, finding in report.failures()] == ["unwritten-output"]


def test_the_tolerance_follows_a_small_output(verify):
    report = verify(problem("return x * 1e-6"), python_solution("return torch.zeros_like(x)"))
    assert report.verdict == "broken"
    assert report["usual_check"]["outcome"] == "pass"


def test_a_reference_too_sensitive_to_judge_by_is_no_pass(verify):
    report = verify(problem("return (x * 1e8).sin()"), python_solution("return (x * 1e8).cos()"))
    assert (report.verdict, report.finding()["kind"]) == ("inconclusive", "too-sensitive")


def test_a_library_kernel_that_is_named_after_the_architecture(verify):
    source = """#include <cub/device/device_reduce.cuh>
torch::Tensor total(torch::Tensor x) {
  auto y = torch::empty({}, x.options());
  size_t bytes = 1 << 20;
  auto scratch = torch::empty({1 << 20}, x.options());
  cub::DeviceReduce::Sum(scratch.data_ptr(), bytes, x.data_ptr<float>(), y.data_ptr<float>(),
                         int(x.numel()));
  return y;
}
"""
    solution = python_solution("return ours.total(x)", extension(source, ["total"]))
    report = verify(problem("return x.sum()"), solution)
    assert report.verdict == "pass"
    assert "DeviceReduce" in report["launches"][0]["kernel"]


def test_every_output_is_checked_for_dtype_shape_and_value(verify):
    report = verify(
        problem("return x, x + 1, x.sum(1), x.argmax(1)"),
        python_solution("return x, (x + 1).half(), x.sum(1, keepdim=True), x.argmin(1)"),
    )
    assert [(f["kind"], f["message"][:9]) for f in report.gate("values")["findings"]] == [
        ("wrong-dtype", "output[1]"),
        ("wrong-shape", "output[2]"),
        ("wrong-value", "output[3]"),
    ]


def test_every_input_is_varied(verify):
    parts = {"arguments": "x, y, factor"}
    inputs = "torch.rand(dim), torch.rand(dim), 2.5"
    reference = problem("return x + y * factor", inputs=inputs, **parts)
    assert verify(reference, python_solution("return x + y * 2.5", **parts)).verdict == "broken"


def test_variation_keeps_symmetry_labels_and_domain(verify):
    parts = {"arguments": "a, mask, p"}
    inputs = "(a := torch.rand(dim, dim)) + a.T, torch.rand(dim).round(), torch.rand(dim) + 1"
    reference = problem("return a * mask + p.log()", inputs=inputs, **parts)
    solution = python_solution("return torch.where(mask == 1, a.T, 0) + p.log()", **parts)
    report = verify(reference, solution)
    assert report.verdict == "pass"
    assert "skipped" in [case["outcome"] for case in report["cases"]]
    assert report.gate("memory")["status"] == "not-applicable"


def test_weights_state_and_dropout_match_the_reference(verify):
    parts = {"init": "self.linear = torch.nn.Linear(dim, dim)\nself.state = torch.rand(dim)"}
    forward = (
        "self.state = torch.tanh(self.linear(x) + self.state.to(x.device))\n"
        "return torch.nn.functional.dropout(self.state, 0.2)"
    )
    report = verify(problem(forward, **parts), python_solution(forward, **parts))
    assert report.verdict == "pass"
    assert report["usual_check"]["outcome"] == "fail"


def test_an_initialisers_gain_may_be_written_to_few_digits(verify):
    def layer(gain):
        init = "self.w = torch.nn.Parameter(torch.empty(dim, dim))\n"
        return {"init": init + f"torch.nn.init.kaiming_uniform_(self.w, a={gain})"}

    forward = "return x @ self.w"
    reference = problem(forward, **layer(5**0.5))
    report = verify(reference, python_solution(forward, **layer(2.236)))
    assert report.verdict == "pass" and "scaled to match" in report["notes"][0]
    report = verify(reference, python_solution(forward, **layer(2.2)))
    assert report.verdict == "broken" and "initial weights" in report.finding()["detail"]


def test_a_reference_that_asks_for_cuda_and_a_solution_named_model(verify):
    reference = problem(
        "return x + torch.ones(dim, device='cuda')", inputs="torch.rand(batch_size, dim).cuda()"
    )
    solution = cuda_solution("return ours.twice(x) - x + 1").replace("ModelNew", "Model")
    assert verify(reference, solution).verdict == "pass"


def test_the_nvcc_path_gives_the_same_finding(verify):
    solution = (SOFTMAX / "broken.py").read_text()
    report = verify((SOFTMAX / "problem.py").read_text(), solution, "--compiler", "nvcc")
    assert report["compilers"][0].startswith("nvcc")
    assert report.finding("memory")["line"] == report.line_of("i <= dim")
