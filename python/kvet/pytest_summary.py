"""What the plugin shows in the terminal. It sees only reports, so it works with pytest-xdist."""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_COLOURS = {"failure": {"red": True}, "gap": {"yellow": True}, "note": {}}


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


class Summary:
    def __init__(self, arch: str) -> None:
        self._arch = arch
        self._launches: dict[str, int] = {}
        self._verdicts: dict[str, set[str]] = {"broken": set(), "inconclusive": set()}
        self._tests_by_finding: dict[tuple[str, str], dict[str, None]] = {}

    def pytest_report_header(self) -> str:
        return f"kvet: a virtual {self._arch}, with checks of memory, races and barriers"

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if report.failed and getattr(report, "kvet", {}).get("verdict") == "inconclusive":
            return "inconclusive", "?", ("INCONCLUSIVE", {"yellow": True})
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (judgement := getattr(report, "kvet", None)) is None:
            return
        test = report.nodeid
        if launches := judgement["launches"]:
            self._launches[test] = self._launches.get(test, 0) + launches
        self._verdicts.get(judgement["verdict"], set()).add(test)
        for finding in judgement["findings"]:
            key = finding["severity"], finding["headline"]
            self._tests_by_finding.setdefault(key, {})[test] = None

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if terminalreporter.config.option.collectonly:
            return
        write = terminalreporter.write_line
        terminalreporter.section("kvet")
        for severity, colour in _COLOURS.items():
            for (own, headline), tests in self._tests_by_finding.items():
                if own == severity:
                    first, *others = tests
                    write(f"{first} and {len(others)} more" if others else first, **colour)
                    write(f"    {headline}")
        launches = _counted(sum(self._launches.values()), "launch", "launches")
        tests_run = _counted(len(self._launches), "test", "tests")
        write(
            f"On a virtual {self._arch}: {launches} in {tests_run}; "
            f"{len(self._verdicts['broken'])} with faults, "
            f"{len(self._verdicts['inconclusive'])} inconclusive."
        )
        if not self._launches:
            write("No test launched a kernel in pytest's own process.", yellow=True)
