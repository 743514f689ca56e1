"""The share of exposable mutants that kvet catches, beside that of KernelBench's check.

Run it with the Python that has kvet: python benchmarks/mutation_score.py [--help]
It gives each right kernel of tests/e2e/correct to `kvet mutate --deep`. docs/mutation.md has the
method.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import kvet

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "e2e"))
from catalogue import CORRECT, texts_of
from warm import warm_kvet

Json = dict[str, Any]


def device_libraries() -> tuple[str, str, str]:
    doctor = [sys.executable, "-m", "kvet", "doctor", "--prepare", "--json"]
    requirements = json.loads(subprocess.check_output(doctor))["requirements"]
    places = {item["name"]: item["detail"].partition(" at ")[2] for item in requirements}
    runtime = Path(kvet.__file__).parent / "lib" / "libkvet_runtime.so"
    return str(runtime), places["hooks"], places["device"]


def mutate(command: list[str], name: str, options: list[str]) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        files = ["problem.py", "solution.py"]
        for file, text in zip(files, texts_of(name), strict=True):
            Path(folder, file).write_text(text)
        done = subprocess.run(
            [*command, "mutate", *files, "--no-sandbox", "--json", "--deep", *options],
            capture_output=True,
            cwd=folder,
        )
    report: Json = json.loads(done.stdout)
    if "error" in report:
        sys.exit(f"{name}: {report['error']}")
    return report


def class_of(mutant: Json) -> str:
    """A hang is no pass, but it is no finding either, so it counts for neither side."""
    deep = mutant.get("deep", {}).get("outcome")
    if mutant["outcome"] == "caught":
        return "caught"
    if mutant["outcome"] == "hang":
        return "hang"
    if mutant["outcome"] == "inconclusive" or deep in ("caught", "hang"):
        return "missed"
    return "not reached" if deep == mutant["outcome"] == "not-reached" else "not exposed"


def row(label: str, mutants: list[Json]) -> str:
    counts = Counter(map(class_of, mutants))
    exposable = [m for m in mutants if class_of(m) in ("caught", "missed")]
    usual = sum(m["usual_check"] == "fail" for m in exposable)
    shares = "".join(f"{n:7} {n / max(len(exposable), 1):6.1%}" for n in (counts["caught"], usual))
    return f"{label:30}{len(mutants):8}{len(exposable):10}{shares}"


def summarise(reports: dict[str, Json]) -> None:
    mutants = [m | {"of": name} for name, report in reports.items() for m in report["mutants"]]
    print()
    for kind in sorted({m["kind"] for m in mutants}):
        print(row(kind, [m for m in mutants if m["kind"] == kind]))
    print(row(f"all, of {len(reports)} kernels", mutants), "(the aim is at least 98%)")
    print(", ".join(f"{n} {name}" for name, n in Counter(map(class_of, mutants)).most_common()))
    for part, label in (("original", "the contract"), ("deep", "the deep search")):
        cases = sum(report[part]["cases"] for report in reports.values()) / len(reports)
        print(f"{label} has {cases:.0f} cases on average")
    for m in mutants:
        if class_of(m) == "missed":
            finding = m.get("deep", m)["finding"]
            print(f"missed in {m['of']}, `{m['source'].strip()}`: {m['change']}")
            print(f"  {finding['kind']} in {finding['case']} at {finding['sizes']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(CORRECT), help="all, unless named")
    parser.add_argument("--mutants", default="70", help="at most, of each kernel")
    parser.add_argument("--seed", default="42")
    parser.add_argument("--reports", type=Path, help="a folder in which to keep each JSON report")
    arguments = parser.parse_args()

    start = time.perf_counter()
    reports = {}
    print(f"{'':30}{'mutants':>8}{'exposable':>10}{'kvet':>14}{'usual check':>14}")
    with warm_kvet(device_libraries()) as command:
        for name in arguments.kernels:
            options = ["--mutants", arguments.mutants, "--seed", arguments.seed]
            reports[name] = mutate(command, name, options)
            print(row(name, reports[name]["mutants"]), flush=True)
            if arguments.reports:
                arguments.reports.mkdir(parents=True, exist_ok=True)
                (arguments.reports / f"{name}.json").write_text(json.dumps(reports[name]))
    summarise(reports)
    print(f"{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
