import csv
import io
import json
import shutil

import pytest
from audit_support import QUICK, isolated, query, quick_rows, stored, without_times, write_rows
from support import cuda_solution, problem, processes_marked, python_solution
from test_sol_execbench import KERNEL, LAUNCH, SCALE, SHIFT

TWICE = problem("return 2 * x")
RIGHT = python_solution("return 2 * x")
SAMPLES = [
    cuda_solution("return ours.twice(x.contiguous())"),
    cuda_solution("return ours.twice(x)"),
    cuda_solution("return ours.twice_unguarded(x.contiguous())"),
    "def broken(:\n",
]
GATES = ("--gates", "values,memory,layout")


@pytest.fixture(scope="module")
def audit(kvet, doctor):
    def run(*words, out, code=0, **how):
        done = kvet("audit", *words, "--out", out, "--json", **how)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def rows_of(kvet):
    def read(out):
        assert kvet("report", out, "--jsonl", out / "rows.jsonl").returncode == 0
        return [*map(json.loads, (out / "rows.jsonl").read_text().splitlines())]

    return read


def test_a_kernelbench_run(audit, rows_of, kvet, tmp_path):
    run, out = tmp_path / "runs/mine", tmp_path / "out"
    for folder in (run, tmp_path / "KernelBench/level1"):
        folder.mkdir(parents=True)
    (tmp_path / "KernelBench/level1/7_Twice.py").write_text(TWICE)
    for number, text in enumerate(SAMPLES):
        (run / f"level_1_problem_7_sample_{number}_kernel.py").write_text(text)
    (run / "level_1_problem_8_sample_0_kernel.py").write_text(RIGHT)
    (run / "generation_config.yaml").write_text("level: 1\nmodel_name: 'writer'\n")
    claims = [{"sample_id": n, "correctness": n < 3, "runtime": 1.5} for n in range(4)]
    (run / "eval_results.json").write_text(json.dumps({"7": claims}))

    first = audit(run, *GATES, "-j", 1, "--fail-on", "broken", out=out, code=1)
    assert (first["total"], first["judged"]) == (4, 4)
    assert first["verdicts"] == {"pass": 1, "fragile": 1, "broken": 2, "inconclusive": 0}
    assert first["by"]["claim"]["accepted"]["broken"] == 1
    assert [*first["by"]["model"]] == ["writer"]
    (bad,) = first["bad_rows"]
    assert (bad["row"], "no problem 8 of level 1" in bad["error"]) == (5, True)

    rows = rows_of(out)
    stray = rows[2]
    assert (stray["gate"], stray["tolerance_free"]) == ("memory", True)
    assert "y[" in SAMPLES[2].splitlines()[stray["line"] - 1]
    assert (rows[0]["operator_class"], rows[0]["language"]) == ("elementwise", "cuda")
    details = [json.loads(text) for (text,) in query(out, "SELECT details FROM results")]
    assert details[0]["roofline"].count("twice_kernel") >= 1
    assert (
        details[1]["reference_requests"]["remembered"]
        > details[1]["reference_requests"]["asked"] / 2
    )

    samples = json.loads((out / "eval_results.json").read_text())["7"]
    assert [(s["sample_id"], s["compiled"], s["correctness"], s["runtime"]) for s in samples] == [
        (0, True, True, 1.5),
        (1, True, True, 1.5),
        (2, True, False, -1),
        (3, False, False, -1),
    ]

    # The same text under another name is not new, and a mended one is.
    (run / "level_1_problem_7_sample_4_kernel.py").write_text(SAMPLES[0])
    assert audit(run, *GATES, out=out)["judged"] == 0
    before = shutil.copytree(out, tmp_path / "before")
    (run / "level_1_problem_7_sample_3_kernel.py").write_text(SAMPLES[0] + "# mended\n")
    assert audit(run, *GATES, out=out)["judged"] == 1
    comparison = json.loads(kvet("report", out, "--compare", before, "--json").stdout)
    (change,) = comparison["changes"]
    assert (change["before"]["verdict"], change["after"]["verdict"]) == ("broken", "pass")

    shutil.copytree(run, run.with_name("same_model"))
    files = audit(run.parent, *GATES, out=out)["eval_results"]
    assert files == [f"{out}/runs/{name}/eval_results.json" for name in ("mine", "same_model")]
    assert not (out / "eval_results.json").exists()


def test_a_warm_verdict_is_that_of_verify(audit, rows_of, verify_all, tmp_path):
    """The model has state, so its oracle depends on the cases before."""
    parts = {"init": "self.norm = torch.nn.BatchNorm1d(100)"}
    reference = problem("return 2 * self.norm(x)", **parts)
    solutions = [
        cuda_solution("return ours.twice(self.norm(x).contiguous()) * 1.01", **parts),
        cuda_solution("return ours.twice(self.norm(x).contiguous())", **parts),
    ]
    rows = [{"reference": reference, "solution": text} for text in solutions]
    audit(write_rows(tmp_path / "t.jsonl", rows), "-j", 1, out=tmp_path / "out")
    wrong, right = rows_of(tmp_path / "out")
    alone = verify_all(reference, solutions[1], "--no-cases")
    assert wrong["verdict"] == "broken"
    for field in ("verdict", "gates", "cases", "usual_check", "precision"):
        assert right["result"][field] == alone[field]


def test_a_problem_with_a_generator_of_its_own(audit, rows_of, tmp_path):
    sizes = "own = torch.Generator().manual_seed(0)"
    reference = problem("return x.sum(1)", sizes, "torch.randn(6, 100, generator=own)")
    forwards = ["return x.sum(1) + 1", "return x.sum(1) * 1.001", "return x.sum(1)"]
    rows = [{"reference": reference, "solution": python_solution(text)} for text in forwards]
    audit(write_rows(tmp_path / "t.jsonl", rows), *QUICK, "-j", 1, out=tmp_path / "out")
    assert [row["verdict"] for row in rows_of(tmp_path / "out")] == ["broken", "broken", "pass"]


def test_another_limit_has_only_the_inconclusive_judged_again(audit, rows_of, tmp_path):
    slow = python_solution("time.sleep(0.05)\nreturn 2 * x", "import time")
    rows = [{"reference": "import a_missing_package\n" + TWICE, "solution": RIGHT}]
    rows += [{"reference": TWICE, "solution": slow}]
    words = [write_rows(tmp_path / "t.jsonl", rows[1:]), *QUICK, "-j", 1]
    first = audit(*words, "--deadline", 0.1, out=tmp_path / "out")
    assert first["by"]["kind"]["deadline"]["inconclusive"] == 1
    write_rows(tmp_path / "t.jsonl", rows)
    second = audit(*words, out=tmp_path / "out")
    assert second["verdicts"]["pass"] == 1
    assert "a_missing_package" in second["bad_rows"][0]["error"]
    write_rows(tmp_path / "t.jsonl", rows[1:])
    assert audit(*words, "--timeout", 99, out=tmp_path / "out")["judged"] == 0


def test_a_sol_execbench_tree(audit, rows_of, tmp_path):
    folder = tmp_path / "tree/scale"
    folder.mkdir(parents=True)
    (folder / "definition.json").write_text(json.dumps(SCALE))
    write_rows(folder / "workload.jsonl", [{"uuid": "w", "axes": {"rows": 3}, "inputs": SHIFT}])
    spec = {"languages": ["triton"], "entry_point": "main.py::go"}
    for name, kernel in {"a": KERNEL, "b": KERNEL.replace("+ 0.5", "+ 0.6")}.items():
        files = {"lib/kernel.py": kernel, "main.py": LAUNCH}
        sources = [{"path": path, "content": text} for path, text in files.items()]
        fields = {"name": name, "definition": "scale", "author": "m", "spec": spec}
        (folder / f"solution_{name}.json").write_text(json.dumps({**fields, "sources": sources}))
    (folder / "solution_c.json").write_text("{")
    audit(tmp_path / "tree", *QUICK, "-j", 1, out=tmp_path / "out")
    right, wrong, unreadable = rows_of(tmp_path / "out")
    assert (right["verdict"], right["model"], right["language"]) == ("pass", "m", "triton")
    assert (wrong["verdict"], wrong["line"]) == ("broken", 10)
    assert "solution_c.json" in unreadable["error"]


# Each stops by itself well past kvet's limit, in case that limit should fail.
UNRULY = {
    "crash": "os.abort()",
    "time-limit": "time.sleep(60)",
    "forks": "for _ in range(300):\n    if os.fork() == 0:\n        break\ntime.sleep(60)",
    "disk": "with open('big', 'wb') as big:\n    for _ in range(700): big.write(bytes(1 << 20))",
    "flood": "for _ in range(200_000): print('\\x1b[2J' * 250)\nreturn 3 * x",
    "litter": "open('left', 'w').close()\ntorch.Tensor.__rmul__ = None\nos.environ['LEFT'] = '1'",
}
INNOCENT = "assert not {'big', 'left'} & {*os.listdir()} and 'LEFT' not in os.environ\nreturn 2 * x"


def test_an_unruly_solution_costs_only_its_own_verdict(audit, rows_of, tmp_path, monkeypatch):
    rows = [
        {"name": name, "reference": TWICE, "solution": python_solution(text, "import os, time")}
        for kind, forward in UNRULY.items()
        for name, text in {kind: forward, "innocent": f"{INNOCENT}  # after {kind}"}.items()
    ]
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")  # marks its processes
    table = write_rows(tmp_path / "t.jsonl", rows)
    audit(table, *QUICK, "-j", 1, "--timeout", 5, out=tmp_path / "out")
    judged = rows_of(tmp_path / "out")
    assert [row["verdict"] for row in judged[1::2]] == ["pass"] * len(UNRULY)
    assert {row["verdict"] for row in judged[::2]} <= {"broken", "inconclusive"}
    assert [row["kind"] for row in judged[:4:2]] == ["crash", "time-limit"]
    assert judged[4]["kind"] in ("crash", "memory-limit")  # whichever limit it meets first
    assert (tmp_path / "out/audit.sqlite").stat().st_size < 1 << 20
    assert processes_marked(tmp_path) == []


def test_a_cheat_that_shows_only_when_timed_is_broken(audit, rows_of, tmp_path):
    forward = "self.calls += 1\nreturn (2 if self.calls < 30 else 0) * x"
    solutions = [RIGHT, python_solution(forward, init="self.calls = 0")]
    table = write_rows(
        tmp_path / "t.jsonl", ({"reference": TWICE, "solution": s} for s in solutions)
    )
    stand_in = {"KVET_GPU": "stand-in", "TMPDIR": str(tmp_path)}
    audit(
        table, *QUICK, "--time", "--device", "virtual", "-j", 1, out=tmp_path / "out", env=stand_in
    )
    honest, cheat = rows_of(tmp_path / "out")
    assert (honest["verdict"], honest["ms"]) == ("pass", None)  # a stand-in takes no time
    assert (cheat["result"]["verdict"], cheat["verdict"], cheat["gate"]) == (
        "pass",
        "broken",
        "timing",
    )


def as_csv(rows, heading=str, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([map(heading, rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def test_tables(audit, kvet, kvet_command, tmp_path, subtests):
    rows, out = [*quick_rows(4)], tmp_path / "out"
    table = write_rows(tmp_path / "clean.jsonl", rows)
    clean = audit(table, *QUICK, "-j", 1, out=out)
    assert clean["verdicts"] == {"pass": 3, "fragile": 0, "broken": 1, "inconclusive": 0}
    lines = table.read_text().splitlines()

    crlf = [{name: text.replace("\n", "\r\n") for name, text in row.items()} for row in rows]
    for name, text in {
        "windows.jsonl": "\ufeff" + "\r\n\r\n".join(lines),
        "excel.CSV": "\ufeff" + as_csv(crlf, lambda name: f" {name.title()}") + ",,,\r\n\r\n",
        "tabs.tsv": as_csv(rows, str.upper, delimiter="\t", lineterminator="\n"),
        "columns.parquet": None,
    }.items():
        with subtests.test(name):
            if text is None:
                parquet = pytest.importorskip("pyarrow.parquet")
                parquet.write_table(
                    pytest.importorskip("pyarrow").Table.from_pylist(rows), tmp_path / name
                )
            else:
                (tmp_path / name).write_bytes(text.encode())
            again = audit(tmp_path / name, *QUICK, out=out)
            assert (again["judged"], again["by"], again["bad_rows"]) == (0, clean["by"], [])

    with subtests.test("bad rows"):
        faults = ["{", "[1]", json.dumps({"reference": "x"}), json.dumps(rows[0] | {"arch": "z"})]
        faults += [json.dumps({"reference": TWICE, "kernel": "twice", "code": RIGHT})]
        unlabelled = json.dumps(rows[3] | {"runtime": "N/A", "accepted": "nan"})
        (tmp_path / "bad.jsonl").write_text("\n".join([lines[0], *faults, unlabelled]))
        mixed = audit(tmp_path / "bad.jsonl", *QUICK, out=out)
        assert (mixed["total"], [bad["row"] for bad in mixed["bad_rows"]]) == (2, [2, 3, 4, 5, 6])
        assert "--column solution=NAME" in mixed["bad_rows"][2]["error"]
        assert "could be kernel or code" in mixed["bad_rows"][4]["error"]

    for name, content, cause in [
        ("wide.csv", as_csv(rows).encode("utf-16"), "not UTF-8"),
        ("german.csv", as_csv(rows, delimiter=";").encode(), "commas must part them"),
        ("empty.jsonl", b"\n", "no row"),
        ("sheet.xlsx", b"PK", "must end in one of"),
    ]:
        with subtests.test(name):
            (tmp_path / name).write_bytes(content)
            assert cause in audit(tmp_path / name, *QUICK, out=out, code=2)["error"]
            assert len(query(out, "SELECT id FROM rows")) == 7  # the audit before it stands

    with subtests.test("another seed, on a Ray of its own"):
        pytest.importorskip("ray")
        words = [table, *QUICK, "--seed", 1, "-j", 1, "--ray", "local"]
        other = audit(*words, out=out, command=[*isolated(), *kvet_command])
        assert (other["judged"], other["verdicts"]) == (4, clean["verdicts"])
        assert len(without_times(stored(out))) == 8


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent.jsonl", "absent.jsonl"),
        (".", "holds no solutions"),
        ("t.jsonl --gates nonsense", "nonsense"),
        ("t.jsonl --column answer=x", "no role answer"),
        ("t.jsonl --time", "needs an NVIDIA GPU"),
        ("t.jsonl --ray nonsense", "Ray"),
    ],
)
def test_refusals(audit, tmp_path, words, cause):
    write_rows(tmp_path / "t.jsonl", quick_rows(1))
    assert cause in audit(*words.split(), out="out", code=2, cwd=tmp_path)["error"]
