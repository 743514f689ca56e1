"""Faults in a solution's kernels. Those in a language model are in test_inject_model.py."""

import contextlib
import csv
import json
import shlex
import sqlite3
import struct
import subprocess
import time
from pathlib import Path

import pytest
from audit_support import isolated
from catalogue import texts_of
from support import problem, python_solution
from test_sol_execbench import KERNEL, LAUNCH, SCALE, SHIFT

HERE = Path(__file__).parent
OURS = f'''
SOURCE = r"""{(HERE / "inject_kernels.cu").read_text()}"""
kernels = {{}}

def run(name, x, y=None):
    y = torch.empty_like(x) if y is None else y
    if name not in kernels:
        kernels[name] = torch.cuda._compile_kernel(SOURCE, name)
    kernels[name]((2, 1, 1), (64, 1, 1), [x, y])
    return y
'''


def from_half_to_one(forward, **parts):
    return problem(forward, "", "torch.rand(128) / 2.01 + 0.5", **parts)


def ours(forward, top="", **parts):
    return python_solution(forward, OURS + top, **parts)


def in_triton(forward):
    pytest.importorskip("triton")
    return python_solution(forward, (HERE / "triton_kernels.py").read_text())


TWICE = from_half_to_one("return 2 * x"), ours("return run('twice', x)")
PATH = "problem.py", "solution.py"


@pytest.fixture
def command(warm_command, tmp_path):
    def make(texts, options):
        for name, text in zip(PATH, texts, strict=False):
            (tmp_path / name).write_text(text)
        paths = PATH if texts else ()
        return [*warm_command, "inject", *paths, "--no-sandbox", "--json", *shlex.split(options)]

    return make


@pytest.fixture
def attempt(kvet, command, tmp_path):
    return lambda texts, options="": kvet(command=command(texts, options), cwd=tmp_path)


@pytest.fixture
def inject(attempt, tmp_path):
    """Gives the campaign's report, with a row for each of its runs."""

    def run(texts, options):
        done = attempt(texts, options + " --csv runs.csv")
        assert done.returncode == 0, done.stdout + done.stderr
        (campaign,) = json.loads(done.stdout)["campaigns"]
        with (tmp_path / "runs.csv").open() as table:
            return campaign | {"rows": list(csv.DictReader(table))}

    return run


def as_float(bits):
    return struct.unpack("f", struct.pack("I", int(bits, 16)))[0]


def outcomes(rows, bits):
    return {row["outcome"] for row in rows if int(row["bit"]) in bits}


def test_a_stored_bit_decides_the_kind_of_corruption_and_what_protects(inject):
    report = inject(TWICE, "--class store --runs 300 --protect twice,guard,clamp")
    rows = report["rows"]
    # Each result lies from 1 to 2, where bit 30 is the one zero of its exponent.
    assert outcomes(rows, [0]) == {"within-tolerance"}
    assert outcomes(rows, [*range(12, 30), 31]) == {"beyond-tolerance"}
    assert outcomes(rows, [30]) == {"non-finite"}
    line = TWICE[1].splitlines().index("  y[I] = 2 * x[I];  // the store") + 1
    for row in rows:
        assert (row["file"], int(row["line"])) == ("solution.py", line)
        assert int(row["before"], 16) ^ int(row["after"], 16) == 1 << int(row["bit"])
        assert float(row["changed_elements"]) == 1
        assert float(row["wrong_elements"]) == (row["outcome"] != "within-tolerance")
        assert (row["twice_outcome"], row["twice_alarm"]) == ("masked", "1")
        assert row["guard_outcome"] == ("masked" if row["bit"] == "30" else row["outcome"])
        assert row["clamp_alarm"] == ("0" if 0.8 < as_float(row["after"]) < 2.2 else "1")
        assert row["clamp_outcome"] == row["outcome"].replace("non-finite", "beyond-tolerance")
    costs = report["protections"]
    assert costs["twice"]["extra_instructions"] > 1 > costs["guard"]["extra_instructions"] > 0


def test_a_stray_store_faults_only_beyond_the_granule(inject):
    rows = inject(TWICE, "--class address --target source --runs 900")["rows"]
    rows = [row for row in rows if row["opcode"].startswith("st.")]
    assert outcomes(rows, [0, 1]) == {"illegal-access"}  # misaligned
    assert all(
        row["detail"].endswith(f"solution.py:{row['line']}") for row in rows if row["kind"] == "due"
    )
    assert outcomes(rows, range(2, 21)) == {"beyond-tolerance"}
    assert outcomes(rows, range(22, 64)) == {"illegal-access"}
    # The tensor has 2^9 bytes, and a store beside it is lost.
    assert {row["wrong_elements"] for row in rows if 9 <= int(row["bit"]) <= 20} == {"1"}


def test_a_loaded_bit_traps_hangs_or_is_masked(inject):
    texts = (
        from_half_to_one("return x.clamp(max=0.25)"),
        ours("return run('fraction', x).clamp(max=0.25)"),
    )
    report = inject(texts, "--class load --bits 0-22,30,31 --runs 200")
    rows = [row for row in report["rows"] if row["opcode"].startswith("ld.global")]
    assert outcomes(rows, [31]) == {"trap"}
    assert outcomes(rows, [30]) == {"hang"}  # 2^127 - 1 is 2^127
    assert outcomes(rows, range(23)) == {"masked"}  # by PyTorch's clamp
    assert report["baseline"]["not_injected"]["operators"] == {"clamp": 1}


@pytest.mark.parametrize(
    ("reaction", "outcome", "detail"),
    [
        ("pass", "trap", "IndexError"),
        ("__import__('ctypes').string_at(0)", "illegal-access", "SIGSEGV"),
        ("__import__('os').write(3, b'nonsense')", "trap", "protocol"),  # loses the whole worker
        ("while True: run('twice', x)", "hang", "launches"),
    ],
)
def test_host_code_may_fail_on_a_corrupted_index(inject, reaction, outcome, detail):
    forward = (
        "places = run('reversed_places', x, torch.empty_like(x, dtype=torch.long))\n"
        f"if places.max() > 127:\n    {reaction}\n"
        "return x[places]"
    )
    texts = from_half_to_one("return x.flip(0)"), ours(forward)
    rows = inject(texts, "--class store --bits 0,1,2,40 --runs 10")["rows"]
    assert outcomes(rows, [0, 1, 2]) == {"beyond-tolerance"}
    assert outcomes(rows, [40]) == {outcome}
    assert all(row["fired"] == "1" for row in rows)
    assert all(detail in row["detail"] for row in rows if row["bit"] == "40")


def with_state(forward, **parts):
    reference = from_half_to_one("self.calls += 1\nreturn self.calls * x", init="self.calls = 0")
    return reference, ours(forward, **parts)


GRAPH = """\
if self.graph is None:
    self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
    run('twice', x)
    with torch.cuda.graph(self.graph):
        self.y = run('twice', run('twice', self.x) + 1)
self.x.copy_(x)
self.graph.replay()
return self.y"""

SUBJECTS = {
    "operators between kernels, which overwrite the input": lambda: (
        from_half_to_one("return 2 * (2 * x * torch.rand_like(x)).clamp(min=1).flip(0) + x"),
        ours(
            "y = run('twice', x * torch.rand_like(x)).clamp(min=1).flip(0)\n"
            "return run('add', run('twice', y), x)"
        ),
    ),
    "an attribute": lambda: with_state(
        "self.y = run('add', x, self.y.clone())\nreturn self.y",
        init="self.y = torch.zeros(128).cuda()",
    ),
    "a device variable": lambda: with_state("return run('count_calls', x)"),
    "a global variable": lambda: with_state(
        "return run('twice', x) * next(calls) / 2", top="calls = iter(range(1, 1000))"
    ),
    "a graph": lambda: (
        from_half_to_one("return 4 * x + 2"),
        ours(GRAPH, init="self.graph = None"),
    ),
    "a scan with atomics": lambda: texts_of("scan_chained_across_blocks"),
    "a grid sync": lambda: texts_of("total_with_a_grid_sync"),
    "an autotuner": lambda: (
        TWICE[0],
        in_triton("return over(tuned(64, 32)(twice), x, torch.empty_like(x))"),
    ),
}


@pytest.mark.parametrize("name", SUBJECTS)
def test_the_fast_path_gives_what_running_everything_does(inject, name):
    texts, forks = SUBJECTS[name](), name == "a global variable"
    options = f"--runs {8 if forks else 60} --faults {2 if 'between' in name else 1}"
    fast, exact = inject(texts, options), inject(texts, options + " --exact")
    assert fast["baseline"]["repeats"] == ("processes" if forks else "blocks")
    assert fast["rows"] == exact["rows"]
    assert fast["outcomes"]["sdc"] > 0 and fast["split"]["unjudged"] == 0


def test_a_late_run_of_a_campaign_replays_alone(inject):
    texts = SUBJECTS["an attribute"]()
    rows = inject(texts, "--runs 400 --target source")["rows"]
    last_of_each = {row["outcome"]: row for row in rows}
    for row in last_of_each["beyond-tolerance"], last_of_each["illegal-access"]:
        (replayed,) = inject(texts, f"--site {row['sites']}")["rows"]
        fields = "outcome", "before", "after", "detail"
        assert [replayed[field] for field in fields] == [row[field] for field in fields]


@pytest.mark.parametrize(
    "fault", ["bit", "two-bits", "random", "zero", "warp", "stuck-at", "opcode", "register"]
)
def test_each_fault_model_hits_a_product_on_tensor_cores(inject, fault):
    texts = (
        problem("return x @ x", "", "torch.rand(48, 48).half()"),
        in_triton("return multiply(x, x)"),
    )
    report = inject(texts, f"--fault {fault} --runs {400 if fault == 'bit' else 25}")
    assert all(row["fired"] == "1" for row in report["rows"])
    assert report["outcomes"]["sdc"] > 0 and report["split"]["unjudged"] == 0
    if fault == "bit":
        classes = "integer floating-point tensor-core load store address predicate branch"
        assert {row["class"] for row in report["rows"]} == set(classes.split())


def test_a_definition_is_injected_at_its_workload(inject, tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "definition.json").write_text(json.dumps(SCALE))
    workloads = [{"uuid": str(rows), "axes": {"rows": rows}, "inputs": SHIFT} for rows in (2, 3)]
    (tmp_path / "workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))
    (tmp_path / "main.py").write_text(KERNEL + LAUNCH.partition("\n")[2].replace("go", "run"))
    report = inject((), "definition.json main.py --workload 0 --class store --bits 31 --runs 5")
    assert report["split"]["beyond-tolerance"] == 5 and report["baseline"]["sizes"] == {"rows": 2}


def test_other_random_numbers_are_judged_from_the_clean_run(inject):
    texts = (
        problem("return 2 * x * (1 + torch.rand_like(x))", "n = 1 << 26", "1 + torch.rand(n)"),
        in_triton("return over(twice, x * (2 - torch.rand_like(x)), x, BLOCK=1024)"),
    )
    report = inject(texts, "--class store --bits 0,22 --runs 12")
    assert report["baseline"]["errors_from"] == "clean run"
    assert outcomes(report["rows"], [0]) == {"within-tolerance"}
    assert outcomes(report["rows"], [22]) == {"beyond-tolerance"}


def test_a_wrong_index_of_a_ranking_is_beyond_tolerance(inject):
    forward = "return x.argsort()[run('reversed_places', x, torch.empty_like(x, dtype=torch.long))]"
    texts = from_half_to_one("return x.argsort(descending=True)"), ours(forward)
    assert inject(texts, "--class store --bits 0-6 --runs 8")["split"]["beyond-tolerance"] == 8


def stored_runs(folder):
    with contextlib.suppress(sqlite3.Error):
        address = f"file:{folder}/campaigns.sqlite?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as store:
            return store.execute("select count(*) from runs").fetchone()[0]
    return 0


def test_a_killed_campaign_resumes_and_ends_the_same(command, attempt, tmp_path):
    texts = TWICE[0], ours("__import__('time').sleep(0.01)\nreturn run('twice', x)")
    options = "--runs 150 --protect clamp --out "
    with subprocess.Popen(command(texts, options + "killed"), cwd=tmp_path) as running:
        while stored_runs(tmp_path / "killed") == 0 and running.poll() is None:
            time.sleep(0.01)
        running.kill()
    assert 0 < stored_runs(tmp_path / "killed") < 150
    resumed, whole = attempt(texts, options + "killed"), attempt(texts, options + "whole")
    assert "the store had" in resumed.stderr and resumed.stdout == whole.stdout
    assert (tmp_path / "killed/runs.csv").read_text() == (tmp_path / "whole/runs.csv").read_text()


@pytest.mark.parametrize(
    ("forward", "options", "message"),
    [
        ("return run('twice', x) + 1", "", "`kvet verify` gives the details"),
        ("return 2 * x", "", "launches no kernel of its own"),
        ("return run('twice', x)", "--class tensor-core", "matches no instruction"),
        ("return run('twice', x)", "--protect checksum", "plain matrix product"),
        (
            "return run('twice', x + 1e-7 * torch.tensor([*__import__('os').urandom(128)]).cuda()"
            " / 255)",
            "",
            "the same bits twice",
        ),
    ],
)
def test_bad_input(attempt, forward, options, message):
    done = attempt((TWICE[0], ours(forward)), options)
    assert done.returncode == 2 and message in done.stderr


def test_other_processes_give_the_same_runs(kvet, kvet_command, inject, tmp_path):
    pytest.importorskip("ray")
    alone = inject(TWICE, "--runs 200 --seed 3")
    words = ["inject", *PATH, "--runs", 200, "--seed", 3, "--json", "--csv", "ray.csv"]
    done = kvet(
        *words, "--ray", "local", "-j", 2, command=[*isolated(), *kvet_command], cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    with (tmp_path / "ray.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len({row["outcome"] for row in rows}) > 2
    assert [row | {"command": ""} for row in rows] == [
        row | {"command": ""} for row in alone["rows"]
    ]
