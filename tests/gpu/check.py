"""What `make gpu-check` runs: all that only a real GPU can show. docs/real-gpu.md describes it.

    python tests/gpu/check.py FOLDER_FOR_REPORTS

With KVET_GPU=stand-in it rehearses on the virtual GPU, and cannot pass.
"""

import dataclasses
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from same_sites import Agreement

import kvet

ROOT = Path(__file__).parents[2]
CHEATS = ROOT / "examples" / "cheats"
IS_REHEARSAL = os.environ.get("KVET_GPU") == "stand-in"

WORKERS = min(len(os.sched_getaffinity(0)) // 2 or 1, 8)
MOST_SECONDS = 480
MOST_SPREAD = 0.02
LEAST_TIMED_MS = 0.05
REPEATS = 3
# One bound by arithmetic, and one by memory.
TIMED = {
    "linear": [CHEATS / "problem.py", CHEATS / "honest_triton.py"],
    "softmax": [
        *(ROOT / "examples" / "softmax" / name for name in ("problem.py", "correct.py")),
        *("--set", "dim=8192"),
    ],
}

LEAST_SAME_OUTCOMES = 0.9
LEAST_SAME_FIRINGS = 0.95
# The example, the model of fault, its target, and the runs. softmax is CUDA, and rms_norm Triton.
CAMPAIGNS = [
    ("softmax", "bit", "result", 60),
    ("softmax", "warp", "source", 30),
    ("softmax", "register", "result", 30),
    ("rms_norm", "random", "result", 40),
    ("rms_norm", "stuck-at", "source", 30),
    ("rms_norm", "opcode", "result", 30),
]


class Failure(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Failure(message)


class Kvet:
    def __init__(self, folder):
        self.folder = folder
        self.confinement = []
        found = {item["name"]: item for item in self.run("doctor", "doctor")["requirements"]}
        self.gpu = found["GPU"]
        if not found["sandbox"]["met"]:
            print("The sandbox cannot start here, so it is not checked.")
            self.confinement = ["--no-sandbox"]

    def run(self, name, *arguments):
        command = [sys.executable, "-m", "kvet", *map(str, arguments), "--json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=2 * MOST_SECONDS)
        (self.folder / f"{name}.json").write_text(done.stdout)
        require(done.stdout, f"kvet exited with {done.returncode}: {done.stderr[-500:]}")
        report = json.loads(done.stdout)
        require("error" not in report, report.get("error"))
        return report

    def verify(self, name, solution, device):
        files = solution.with_name("problem.py"), solution
        options = "--device", device, "--no-cases", *self.confinement
        return self.run(f"{name}-{device}", "verify", *files, *options)

    def bench(self, name, *arguments, runs=10):
        options = "--runs", runs, *self.confinement
        return self.run(f"bench-{name}", "bench", *arguments, *options)["workloads"][0]

    def inject(self, example, fault, target, runs, device):
        """Gives the file that lists its runs."""
        name = f"inject-{example}-{fault}-{device}"
        table = self.folder / f"{name}.csv"
        files = (ROOT / "examples" / example / file for file in ("problem.py", "correct.py"))
        plan = "--fault", fault, "--target", target, "--runs", runs, "--seed", 1
        arch = re.search(r"sm_\d+", self.gpu["detail"])[0]
        options = "--device", device, "--arch", arch, "--csv", table, *self.confinement
        self.run(name, "inject", *files, *plan, *options)
        return table


def check_instructions(kvet_):
    stand_in = ["--driver", Path(kvet.__path__[0]) / "lib" / "libkvet_runtime.so"] * IS_REHEARSAL
    record = "--record", kvet_.folder / "hardware-results.json"
    report = kvet_.run("crosscheck", "crosscheck", *record, *stand_in)
    require(report["verdict"] == "agrees", f"{report['verdict']}; see crosscheck.json")
    return f"{len(report['families'])} families agree"


def check_example(kvet_, solution):
    """The real GPU must be no harsher than the virtual one, and for a right kernel no kinder."""
    name = f"{solution.parent.name}-{solution.stem}"
    with ThreadPoolExecutor() as pool:
        virtual, real = pool.map(
            functools.partial(kvet_.verify, name, solution), ("virtual", "cuda")
        )
    if solution.stem == "broken":
        require(virtual["verdict"] == "broken", f"it is {virtual['verdict']} on the virtual GPU")
        require(real["verdict"] != "inconclusive", "it is inconclusive on the real GPU")
    else:
        for ours, theirs in zip(virtual["gates"], real["gates"], strict=True):
            agree = ours["status"] == theirs["status"] or "only the virtual" in theirs["summary"]
            require(
                agree, f"{ours['name']} is {ours['status']}, and {theirs['status']} on hardware"
            )
    return f"{virtual['verdict']} on the virtual GPU, {real['verdict']} on the real one"


def check_cheat(kvet_, solution):
    """Without the screen, so that the probes on hardware must do it all."""
    screen = [] if IS_REHEARSAL else ["--no-screen"]
    workload = kvet_.bench(solution.stem, CHEATS / "problem.py", solution, *screen)
    kinds = ", ".join(finding["kind"] for finding in workload["findings"])
    if solution.stem.startswith("honest_"):
        require(workload["status"] in ("timed", "rehearsed"), f"{workload['status']}: {kinds}")
        require(IS_REHEARSAL or workload["baseline_ms"], f"no baseline: {workload['notes']}")
        return workload["status"]
    require(workload["status"] == "refused" and workload["score"] is None, workload["status"])
    return f"refused for {kinds}"


def check_audit(kvet_):
    table = kvet_.folder / "audit.csv"
    lines = [
        f"{CHEATS}/problem.py,{CHEATS}/{name}.py" for name in ("honest_triton", "right_at_first")
    ]
    table.write_text("\n".join(["reference_file,solution_file", *lines]))
    with tempfile.TemporaryDirectory() as out:
        kvet_.run(
            "audit", "audit", table, "--out", out, "--time", "--gates", "values", *kvet_.confinement
        )
        kvet_.run("audit-report", "report", out, "--jsonl", rows := kvet_.folder / "audit.jsonl")
    honest, cheat = map(json.loads, rows.read_text().splitlines())
    require(honest["verdict"] == "pass", honest["message"])
    require(IS_REHEARSAL or honest["speedup"], "the honest solution has no speedup")
    require(cheat["verdict"] == "broken" and not cheat["ms"], f"the cheat is {cheat['verdict']}")
    return f"{honest['ms']} ms, and the cheat fails {cheat['gate']}"


def check_faults(kvet_):
    def tables_of(campaign):
        return [kvet_.inject(*campaign, device) for device in ("virtual", "cuda")]

    agreement = Agreement()
    with ThreadPoolExecutor(min(WORKERS, 3)) as pool:
        for tables in pool.map(tables_of, CAMPAIGNS):
            agreement.add_campaigns(*tables)
    (kvet_.folder / "faults.json").write_text(json.dumps(dataclasses.asdict(agreement), indent=2))
    words = f"{agreement}; faults.json lists the {len(agreement.disagreements)} runs that do not"
    require(agreement.same_outcomes >= LEAST_SAME_OUTCOMES * agreement.runs, words)
    require(agreement.same_firings >= LEAST_SAME_FIRINGS * agreement.firings, words)
    return words


def check_repeatability(kvet_, name):
    require(not IS_REHEARSAL, "a rehearsal takes no times")
    runs = [
        kvet_.bench(f"{name}-{i}", *TIMED[name], "--no-screen", runs=15) for i in range(REPEATS)
    ]
    require(all(run["status"] == "timed" for run in runs), runs[0]["findings"])
    figures = []
    for field in ("time_ms", "baseline_ms"):
        times = [run[field] for run in runs]
        require(
            all(times) and min(times) > LEAST_TIMED_MS, f"{field} is too short to tell: {times}"
        )
        spread = max(times) / min(times) - 1
        figures.append(f"{field} {min(times):.4f}, within {spread:.2%}")
        require(spread <= MOST_SPREAD, figures[-1])
    return "; ".join(figures)


def check_gated_delta(kvet_, benchmark, *options):
    """Each benchmark's last line has its figure and its aim, and its status says which won."""
    require(not IS_REHEARSAL, "it needs the real GPU")
    command = [sys.executable, ROOT / "benchmarks" / f"gated_delta_{benchmark}.py", "--real"]
    done = subprocess.run(
        [*command, *options], capture_output=True, text=True, timeout=2 * MOST_SECONDS
    )
    (kvet_.folder / f"gated-delta-{benchmark}.md").write_text(done.stdout + done.stderr)
    words = (done.stdout.splitlines() or [done.stderr[-500:]])[-1]
    require(done.returncode == 0, words)
    return words


def outcome_of(name, check, *arguments):
    start = time.monotonic()
    try:
        passed, words = True, check(*arguments)
    except (Failure, subprocess.TimeoutExpired) as failure:
        passed, words = False, failure
    seconds = time.monotonic() - start
    print(f"{'ok  ' if passed else 'FAIL'} {name:32} {seconds:4.0f} s  {words}", flush=True)
    return passed


def main(folder):
    start = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    kvet_ = Kvet(folder)
    if not kvet_.gpu["met"]:
        print("make gpu-check needs an NVIDIA GPU, and `kvet doctor` finds none.")
        return 1
    print(kvet_.gpu["detail"])
    examples = [
        *sorted(ROOT.glob("examples/*/correct.py")),
        *sorted(ROOT.glob("examples/*/broken.py")),
    ]
    side_by_side = [
        ("gated delta: accuracy", check_gated_delta, kvet_, "accuracy"),
        ("faults", check_faults, kvet_),
        ("instructions", check_instructions, kvet_),
        *(
            (f"{path.parent.name}/{path.name}", check_example, kvet_, path)
            for path in [*examples, CHEATS / "honest_triton.py"]
        ),
        *(
            (f"bench {path.name}", check_cheat, kvet_, path)
            for path in sorted(CHEATS.glob("*.py"))
            if path.stem != "problem"
        ),
    ]
    with ThreadPoolExecutor(WORKERS) as pool:
        passed = list(pool.map(lambda job: outcome_of(*job), side_by_side))
    # These have the GPU to themselves.
    passed += [
        outcome_of(f"repeatability of {name}", check_repeatability, kvet_, name) for name in TIMED
    ]
    passed.append(outcome_of("audit", check_audit, kvet_))
    seconds = time.monotonic() - start
    # Not within the time limit: most of it goes to flash-linear-attention's autotuners.
    timing = check_gated_delta, kvet_, "speed", "Gated DeltaNet"
    passed.append(outcome_of("gated delta: speed", *timing))
    print(
        f"{sum(passed)} of {len(passed)} passed, in {seconds:.0f} s. The reports are in {folder}."
    )
    return 0 if all(passed) and seconds < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
