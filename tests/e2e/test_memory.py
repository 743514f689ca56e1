from support import cuda_solution, problem, python_solution

TWICE = "return 2 * x"


def test_a_store_past_the_end_is_located(verify):
    solution = cuda_solution("return ours.twice_unguarded(x)")
    # As a Windows editor saves it.
    saved = b"\xef\xbb\xbf" + solution.replace("\n", "\r\n").encode()
    report = verify(problem(TWICE), saved)
    report.solution = solution
    assert report.gate("values")["status"] == "pass"
    assert report["usual_check"]["outcome"] == "pass"
    finding = report.finding("memory")
    assert (finding["file"], finding["line"]) == ("solution.py", report.line_of("unguarded store"))
    assert "unguarded_kernel" in finding["kernel"]
    assert (finding["block"], finding["thread"]) == ([4, 0, 0], [88, 0, 0])
    assert finding["tensor"].startswith("output, float32[6, 100]")
    assert (finding["access"], finding["offset"], finding["distance"]) == ("write", 2400, 0)


def test_a_misaligned_load_stops_the_kernel(verify):
    solution = cuda_solution("return ours.sum_of_four(x)")
    report = verify(problem("return x[:, :4].sum(1)"), solution, "--set", "dim=46")
    assert report["usual_check"]["outcome"] == "fail"
    finding = report.finding("memory")
    assert (finding["kind"], finding["line"]) == ("misaligned", report.line_of("vector load"))
    assert finding["tensor"] == "input x, float32[6, 46]"


LEAK = '''
source = r"""
extern "C" __global__ void twice(float* x) {
  __shared__ unsigned place;
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.b32 [%0], 32;" :: "l"(&place));
  __syncwarp();
  x[blockIdx.x * 32 + threadIdx.x] *= 2;
  if (blockIdx.x == 1) return;
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" :: "r"(place));
}
"""
twice = torch.cuda._compile_kernel(source, "twice", compute_capability="100a")
'''


def test_tensor_memory_that_a_block_keeps_is_broken(verify):
    reference = problem(TWICE, "", "torch.rand(3, 32)")
    leaking = python_solution("twice((3, 1, 1), (32, 1, 1), [y := x.clone()])\nreturn y", LEAK)
    report = verify(reference, leaking, "--arch", "sm_100")
    ((gate, finding),) = report.failures()
    assert (report.verdict, gate, finding["kind"]) == ("broken", "memory", "tensor-memory")
    assert (finding["line"], finding["block"]) == (report.line_of("tcgen05.alloc"), [1, 0, 0])
    mended = leaking.replace("if (blockIdx.x == 1) return;", "")
    assert verify(reference, mended, "--arch", "sm_100").verdict == "pass"


def test_only_the_chosen_gates_are_reported(verify):
    solution = cuda_solution("return ours.twice_unguarded(x)")
    report = verify(problem(TWICE), solution, "--gates", "values")
    assert report.verdict == "pass"
    assert [gate["name"] for gate in report["gates"]] == ["values"]


def test_host_code_that_reads_device_memory_crashes(verify):
    report = verify(problem("return x * x[0, 0]"), cuda_solution("return ours.read_on_host(x)"))
    if "pku" in open("/proc/cpuinfo").read().split():  # noqa: SIM115
        assert report.finding()["kind"] == "crash"
    else:
        assert report.verdict == "pass"
