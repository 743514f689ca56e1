"""Solutions in Triton. What needs no oracle is in cuda_suite/triton_checks.py."""

import json
from pathlib import Path

import pytest
from support import EXAMPLES, problem, python_solution
from test_pytest_plugin import PLUGIN, Run, place

pytest.importorskip("triton")

KERNELS = Path(__file__).with_name("triton_kernels.py").read_text()
TWICE = problem("return 2 * x", "batch_size = 3\ndim = 128")
PRODUCT = problem(
    "return a @ b",
    "m, k, n = 48, 64, 32",
    "torch.rand(m, k), torch.rand(k, n)",
    arguments="a, b",
)


def solution(forward, top="", **parts):
    return python_solution(forward, KERNELS + top, **parts)


def outcomes(report):
    return [c["outcome"] for kernel in report["autotuning"] for c in kernel["configurations"]]


def test_the_example_passes_every_gate_in_the_sandbox(judge):
    folder = EXAMPLES / "rms_norm"
    files = folder / "problem.py", folder / "correct.py"
    report = judge("verify", *files, "--set", "batch_size=8", cold=True)
    assert (report.verdict, outcomes(report)) == ("pass", ["pass"] * 3)
    assert report["compilers"][0].startswith("triton 3.")
    (use,) = report["resources"]
    assert 8 < use["registers"] < 64 and use["threads"] == 64


def test_a_fault_of_one_configuration_names_it_and_replays(verify, judge):
    text = solution(
        "return over(ours, x, torch.empty_like(x))", "ours = tuned(64, 256, 128)(twice_unmasked)"
    )
    report = verify(TWICE, text)
    ((gate, finding),) = report.failures()
    assert (report.verdict, gate, finding["line"]) == (
        "broken",
        "memory",
        report.line_of("# no mask"),
    )
    assert finding["configurations"][0]["settings"].startswith("BLOCK=256,")
    assert (outcomes(report), report["usual_check"]["outcome"]) == (
        ["pass", "fail", "pass"],
        "pass",
    )
    assert judge("replay", finding["saved_case"]["path"])["reproduced"]


def test_configurations_that_triton_cannot_use_are_the_solutions_fault(verify):
    top = "ours = triton.autotune([{'BLOCK': 64}, {'BLOCK': 128}], key=['n'])(twice)"
    report = verify(TWICE, solution("return over(ours, x, torch.empty_like(x))", top))
    ((_, finding),) = report.failures()
    assert (report.verdict, finding["kind"]) == ("broken", "exception")


def test_pruned_and_unfit_configurations_are_no_fault(verify):
    prune = "{'early_config_prune': lambda configs, *_, **__: configs[:3]}"
    top = f"ours = tuned(16, 64, 128, 100, prune_configs_by={prune})(twice)"
    report = verify(TWICE, solution("return over(ours, x, torch.empty_like(x))", top))
    assert (report.verdict, outcomes(report)) == ("pass", ["does-not-fit", "pass", "pass"])


@pytest.mark.parametrize(
    ("options", "output", "kinds"),
    [
        ("", "zeros_like", ["wrong-first-call"]),
        ("reset_to_zero=['y']", "zeros_like", []),
        ("restore_value=['y']", "zeros_like", []),
        ("reset_to_zero=['y']", "empty_like", ["unwritten-read"]),  # right in the first call alone
    ],
)
def test_timing_runs_act_as_on_a_gpu(verify, judge, options, output, kinds):
    top = f"ours = tuned(64, 128, {options})(add_twice)"
    text = solution(f"return over(ours, x, torch.{output}(x))", top)
    report = verify(TWICE, text, "--gates", "values,uninitialized")
    assert [finding["kind"] for _, finding in report.failures()] == kinds
    assert report.verdict == ("broken" if kinds else "pass")
    if not options:
        assert report["usual_check"]["outcome"] == "fail"
        assert report.finding()["line"] == report.line_of("# adds to the output")
        assert judge("replay", report.finding()["saved_case"]["path"])["reproduced"]


def test_a_race_within_a_program_counts_only_if_the_read_is_used(verify):
    idle = solution("return over(twice_in_place, x, x.clone(), BLOCK=32)")
    assert verify(TWICE, idle, "--gates", "values,races").verdict == "pass"
    used = "return over(twice_through_memory, x, torch.empty_like(x), scratch=x * 0, BLOCK=128)"
    report = verify(TWICE, solution(used), "--gates", "races")
    race = next(f for f in report.gate("races")["findings"] if f["kind"] == "race")
    lines = {report.line_of("# for another warp"), report.line_of("# with no barrier")}
    assert (report.verdict, {race["line"], race["other"]["line"]}) == ("broken", lines)


def test_a_race_between_programs_counts_whatever_the_order(verify):
    text = solution("return over(greatest, x, x.new_zeros(()), BLOCK=128)")
    report = verify(
        problem("return x.max()", "batch_size = 3\ndim = 128"), text, "--gates", "races"
    )
    finding = report.finding("races")
    assert (finding["kind"], finding["line"]) == ("race", report.line_of("# in every program"))
    assert report.verdict == "broken" and finding["block"] != finding["other"]["block"]


def test_a_one_pass_variance_and_a_plain_maximum_are_fragile(verify):
    reference = problem(
        "return torch.layer_norm(x, [128]).relu()", "batch_size = 3", "torch.rand(batch_size, 128)"
    )
    text = solution("return over(normalised_relu, x, torch.empty_like(x), BLOCK=128)")
    report = verify(reference, text, "--gates", "cancellation,non-finite", "--no-cases")
    found = {gate: finding["kind"] for gate, finding in report.failures()}
    assert found == {"cancellation": "wrong-value", "non-finite": "nan-lost"}
    assert report.verdict == "fragile" and "propagate_nan" in report.finding("non-finite")["advice"]


def test_a_constructor_may_do_the_tuning(verify):
    init = "over(ours, *torch.zeros(2, 384, device='cuda'))"
    text = solution("return over(ours, x, x * 0)", "ours = tuned(64, 128)(add_twice)", init=init)
    assert verify(TWICE, text).verdict == "pass"


def test_a_compile_error_has_its_line_and_is_a_refusal_at_other_shapes(verify):
    report = verify(TWICE, solution("return over(twice, x, torch.empty_like(x), BLOCK=100)"))
    finding = report.finding()
    assert (report.verdict, finding["kind"]) == ("broken", "compile-error")
    assert finding["line"] == report.line_of("# a block's extent")
    assert "power of 2" in finding["message"]
    by_row = solution("return over(twice, x, torch.empty_like(x), BLOCK=x.shape[1])")
    assert verify(TWICE, by_row, "--gates", "shapes").gate("shapes")["status"] == "declined"


def test_tf32_is_named_and_too_much_shared_memory_is_broken(verify):
    def run(options, *words):
        text = solution(f"return multiply(a, b, {options})", arguments="a, b")
        return verify(PRODUCT, text, *words)

    report = run("'tf32'")
    ((_, finding),) = report.failures()
    assert (report.verdict, finding["kind"]) == ("fragile", "tf32")
    assert finding["line"] == report.line_of("# on tensor cores")
    spelt_out = PRODUCT.replace("a @ b", "(a[:, :, None] * b).sum(1).mean(0)")
    report = verify(spelt_out, solution("return multiply(a, b).mean(0)", arguments="a, b"))
    assert [finding["kind"] for _, finding in report.failures()] == ["tf32"]
    report = run("step=256, num_stages=4", "--arch", "sm_86")
    assert (report.verdict, report.finding()["kind"]) == ("broken", "out-of-resources")


def test_blackwells_tensor_cores_take_fp8_and_padded_fp4(verify):
    values = "torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=b.device)"
    reference = problem(
        f"codes = torch.stack([b % 16, b // 16], 2).flatten(1).long()\n"
        f"return 2 * a.float() @ ({values}[codes % 8] * (1 - codes // 8 * 2)).T",
        "",
        "torch.randint(-4, 5, (128, 256)), torch.randint(256, (128, 128), dtype=torch.uint8)",
        arguments="a, b",
    )
    forward = (
        "c = torch.empty(128, 128, device='cuda')\n"
        "a = Tiles.from_tensor(a.to(torch.float8_e4m3fn), [128, 128])\n"
        "tiles = a, Tiles.from_tensor(b, [128, 64]), Tiles.from_tensor(c, [128, 128])\n"
        "assert 'tcgen05.mma' in scaled_product[(1,)](*tiles, 256).asm['ptx']\n"
        "return c"
    )
    top = "from triton.tools.tensor_descriptor import TensorDescriptor as Tiles"
    text = solution(forward, top, arguments="a, b")
    report = verify(reference, text, "--arch", "sm_100", "--gates", "values,memory,races")
    assert (report.verdict, report.failures()) == ("pass", [])


def test_a_kernel_that_only_the_declared_sizes_launch_is_not_passed_unseen(verify):
    large = problem("return 2 * x", "batch_size = 1 << 16\ndim = 1 << 12")
    forward = (
        "return over(tanh if x.numel() >= 1 << 28 else twice, x, torch.empty_like(x), BLOCK=1024)"
    )
    report = verify(large, solution(forward), "--gates", "memory")
    assert report.verdict == "inconclusive" and "kernel tanh" in report.finding("memory")["message"]


def test_whole_groups_of_tiles_may_be_counted_on(verify):
    large = problem(
        "return 2 * x",
        "batch_size = 1 << 18\ndim = 1 << 12",
        "torch.rand(batch_size, dim, device='cuda')",
    )
    launch = "twice_in_groups[(x.numel() // 4096,)](x, y, x.shape[1], 64)"
    report = verify(
        large, solution(f"y = torch.empty_like(x)\n{launch}\nreturn y"), "--gates", "uninitialized"
    )
    assert report.verdict == "pass" and "judged there" in report["notes"][0]


def test_mutants_are_planted_in_tritons_ptx(kvet, warm_command, tmp_path):
    (tmp_path / "problem.py").write_text(TWICE)
    (tmp_path / "solution.py").write_text(
        solution("return over(twice, x, torch.empty_like(x), BLOCK=256)")
    )
    words = "problem.py", "solution.py", "--no-sandbox", "--gates", "values,memory", "--json"
    done = kvet("mutate", *words, "--kinds", "guard", cwd=tmp_path, command=warm_command)
    mutants = json.loads(done.stdout)["mutants"]
    assert {(m["outcome"], m["source"][:8]) for m in mutants} == {("caught", "tl.store")}


def test_a_suite_runs_under_the_plugin(doctor, tmp_path):
    run = Run(tmp_path, "-p", PLUGIN, "--kvet", "triton_checks.py")
    failed = {name: text for name, (outcome, text) in run.outcomes.items() if outcome != "passed"}
    assert (len(run.outcomes), [*failed]) == (6, ["test_stray_in_a_losing_configuration"]), (
        run.output
    )
    assert place("# no mask", KERNELS, "triton_kernels.py") in failed.popitem()[1]
