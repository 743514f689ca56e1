"""kvet.Verifier, KernelBench's function, the MCP server and the repair loop."""

import asyncio
import os
import pickle
import subprocess
import sys

import pytest
import torch
from support import EXAMPLES, cuda_solution, problem, processes_marked, python_solution

from kvet import InputError, SetupError, Verifier, eval_kernel_against_ref

TWICE = problem("return 2 * x")
RIGHT = cuda_solution("return ours.twice(x.contiguous())")
FRAGILE = cuda_solution("return ours.twice(x)")
STRAY = cuda_solution("return ours.twice_unguarded(x.contiguous())")


def test_a_verifier_rewards_only_what_is_right(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")  # marks its processes
    solutions = [
        (RIGHT, "pass", 1),
        (FRAGILE, "fragile", 0.25),
        (STRAY, "broken", 0),
        (cuda_solution("return ours.twice(x.contiguous()) * 0.5 + x"), "pass", 0),  # for show
        (python_solution("return 2 * x"), "broken", 0),  # it has no kernel
        (cuda_solution("return ours.through_texture(x)"), "inconclusive", 0),
        ("", "broken", 0),
        ("Here is my kernel:\n```python\n", "broken", 0),
        ("x = '\ud800\0'", "broken", 0),
        ("#" * (5 << 20), "broken", 0),
    ]
    gates = ["values", "memory", "layout", "integrity"]
    with Verifier(workers=1, gates=gates, rewards={"fragile": 0.25}) as verifier:
        judgements = verifier.verify_many((TWICE, text) for text, *_ in solutions)
        assert [(one.verdict, one.reward) for one in judgements] == [s[1:] for s in solutions]
        (failure,) = judgements[2].result.failures
        assert f"solution.py:{failure.line}" in judgements[2].feedback
        assert failure.source in STRAY.splitlines()[failure.line - 1]
        assert "over 4" in judgements[-1].feedback

        with pytest.raises(InputError, match="problem"):
            verifier("x = 1", RIGHT)
        with pytest.raises(InputError, match="as a str"):
            verifier(TWICE, tmp_path)

        for process in processes_marked(tmp_path):
            if open(f"/proc/{process}/cmdline").read().startswith("kvet\0judge"):  # noqa: SIM115
                os.kill(int(process), 9)
        assert verifier(TWICE, RIGHT).reward == 1
        copy = pickle.dumps(verifier)
    assert processes_marked(tmp_path) == []
    with pytest.raises(SetupError, match="closed"):
        verifier(TWICE, RIGHT)
    with pickle.loads(copy) as verifier:
        assert verifier(TWICE, "#" * (5 << 20)).verdict == "broken"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gates": "nonsense"}, "nonsense"),
        ({"timeout": -1}, "--timeout"),
        ({"rewards": {"good": 1}}, "'good'"),
        ({"own_work": 50}, "from 0 to 1"),
        ({"time": True}, "needs an NVIDIA GPU"),
    ],
)
def test_a_verifier_refuses_a_bad_option_at_once(options, cause):
    with pytest.raises(InputError, match=cause):
        Verifier(**options)


def test_kernelbenchs_function(doctor):
    fragile = eval_kernel_against_ref(TWICE, FRAGILE, 42, 5, measure_performance=True)
    assert (fragile.compiled, fragile.correctness, fragile.runtime) == (True, True, -1)
    assert fragile.metadata["kvet_verdict"] == "fragile"
    assert "needs an NVIDIA GPU" in fragile.metadata["error_during_performance"]
    assert not eval_kernel_against_ref(TWICE, FRAGILE, fail_on="fragile").correctness

    unparsed = eval_kernel_against_ref(TWICE, "def f(:").model_dump()
    assert (unparsed["compiled"], unparsed["correctness"]) == (False, False)
    assert "not valid Python" in unparsed["metadata"]["compilation_error"]

    parts = {"init": "self.scale = torch.nn.Parameter(torch.rand(100))"}
    scaled = problem("return 2 * x * self.scale", **parts)
    forward = "assert x.dtype == self.scale.dtype == torch.half\n"
    forward += "return ours.twice(x.float().contiguous()).half() * self.scale"
    half = eval_kernel_against_ref(scaled, cuda_solution(forward, **parts), precision=torch.half)
    assert half.correctness, half.metadata["kvet_feedback"]
    with pytest.raises(InputError, match="tilelang"):
        eval_kernel_against_ref(TWICE, RIGHT, backend="tilelang")


def test_an_agent_calls_the_tools(doctor, tmp_path):
    mcp = pytest.importorskip("mcp")
    (tmp_path / "problem.py").write_text(TWICE)
    path = str(tmp_path / "problem.py")
    command = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "kvet", "mcp"], env=dict(os.environ)
    )

    async def converse():
        async with mcp.Client(command) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {
                "verify",
                "sol",
                "bench",
            }
            return await asyncio.gather(
                client.call_tool(
                    "verify", {"problem": path, "solution": STRAY, "gates": ["memory"]}
                ),
                client.call_tool("sol", {"problem": TWICE, "gpu": "a100"}),
                client.call_tool("bench", {"problem": path, "solution": RIGHT}),
                client.call_tool("verify", {"problem": "--help", "solution": RIGHT}),
            )

    verdict, bound, timing, absent = asyncio.run(converse())
    assert (verdict.is_error, verdict.structured_content["verdict"]) == (False, "broken")
    assert verdict.content[0].text.startswith("BROKEN  solution.py")
    assert bound.structured_content["workloads"][0]["bytes"] == 2 * 6 * 100 * 4
    assert "A100" in bound.content[0].text
    assert timing.is_error and "GPU" in timing.content[0].text
    assert absent.is_error and "--help" in absent.content[0].text


def test_the_repair_loop_hands_a_generator_the_faulty_line(doctor, tmp_path):
    (tmp_path / "problem.py").write_text(TWICE)
    (tmp_path / "generator.py").write_text(
        "import sys\n"
        f"answer = {RIGHT!r} if 'solution.py:' in sys.stdin.read() else {STRAY!r}\n"
        "print(f'Certainly!\\n```python\\n{answer}```\\nIt is fast.')\n"
    )
    loop = [sys.executable, EXAMPLES / "repair_loop.py", "problem.py", "--out", "best.py"]
    done = subprocess.run(
        [*loop, "--", sys.executable, "generator.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "round 1: broken" in done.stdout and "round 2: pass" in done.stdout
    assert (tmp_path / "best.py").read_text() == RIGHT
