"""The coordinator's memory at 1,000 and 10,000 rows, and the pauses of a report of 10,000.

python benchmarks/audit_scale.py [--report FOLDER]

Every row is another solution of 6 KB, which does not parse, so that its verdict is quick. With
--report, that audit's page is measured, and nothing is judged.
"""

import argparse
import contextlib
import re
import subprocess
import tempfile
import time
from pathlib import Path

from audit_support import KVET, QUICK, finish, quick_rows, start_audit, write_rows
from browser import chromium

PADDING = "\n".join(f"# line {number:3} {'of a kernel ' * 4}" for number in range(100))

# From an action to the frame after it.
TIME_ACTION = """
const [script, done] = arguments;
const start = performance.now();
const element = (id) => document.getElementById(id);
const choose = (id, index) => { element(id).selectedIndex = index; element(id).onchange(); };
const type = (text) => { element("search").value = text; element("search").oninput(); };
const opened = async (link) => {
  link.click();
  while (!document.querySelector("dialog[open] .listing")) await new Promise(requestAnimationFrame);
};
const actions = {
  "filter by verdict": () => choose("verdict", 1),
  "filter by gate": () => choose("failed_gates", 1),
  "reset": () => element("reset").click(),
  "search": () => type("e 1"),
  "clear the search": () => type(""),
  "sort by name": () => document.querySelector("#rows th button").click(),
  "open a kernel": () => opened(document.querySelector("#rows td a")),
};
if (!script) done(Object.keys(actions));
else Promise.resolve(actions[script]()).then(() =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))));
"""


def peak_mebibytes(rows: int, out: Path) -> float:
    padded = (row | {"solution": f"{row['solution']}{PADDING}\n)"} for row in quick_rows(rows, 50))
    audit = start_audit([write_rows(out.with_suffix(".jsonl"), padded), *QUICK], out)
    peak = 0
    while audit.poll() is None:
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{audit.pid}/status").read_text()
            if re.match(r"Name:\s+kvet\n", status) and (
                found := re.search(r"HWM:\s+(\d+)", status)
            ):
                peak = int(found[1])
        time.sleep(0.02)
    report = finish(audit)
    assert report["judged"] == rows
    print(f"{rows} rows in {report['seconds']:.0f} s: at most {peak / 1024:.1f} MiB", flush=True)
    return peak / 1024


def measure_report(folder: Path, page: Path) -> None:
    start = time.perf_counter()
    subprocess.run([*KVET, "report", folder, "--out", page], check=True, stdout=subprocess.DEVNULL)
    print(f"a page of {page.stat().st_size / 2**20:.1f} MiB in {time.perf_counter() - start:.1f} s")
    with chromium() as browser:
        browser.get(page.as_uri())
        print("rows", browser.find_element("id", "range").text)
        painted, loaded = browser.execute_async_script("""
            new PerformanceObserver((list) => arguments[0]([
              list.getEntries()[0].startTime,
              performance.getEntriesByType("navigation")[0].duration,
            ])).observe({type: "largest-contentful-paint", buffered: true});""")
        print(f"drawn after {painted:.0f} ms, and wholly read after {loaded:.0f} ms")
        for action in browser.execute_async_script(TIME_ACTION, ""):
            print(f"{action}: {browser.execute_async_script(TIME_ACTION, action):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--report", type=Path)
    folder = parser.parse_args().report
    with tempfile.TemporaryDirectory() as name:
        if folder is None:
            folder = Path(name, "large")
            small, large = peak_mebibytes(1000, Path(name, "small")), peak_mebibytes(10_000, folder)
            print(f"ten times the rows take {large / small:.2f} times the memory")
        measure_report(folder, Path(name, "report.html"))


if __name__ == "__main__":
    main()
