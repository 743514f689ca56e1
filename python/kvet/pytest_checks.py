"""Tells the judge what the device saw in each test, and turns its word into the test's outcome."""

import sys
from collections.abc import Generator
from typing import Any

import pytest

from kvet import virtual_gpu
from kvet.errors import InputError
from kvet.workers import user_code

Json = dict[str, Any]

_IMPORTS = pytest.StashKey[list[Json]]()
_JUDGEMENT = pytest.StashKey[Json]()


def _whole_number(text: str) -> int:
    try:
        if 0 <= (number := float(text)) < 2**63:
            return int(number)
    except ValueError:
        pass
    raise InputError(f"the budget must be a number of instructions, such as 1e10, and is {text}")


def _has_findings(episode: Json) -> bool:
    return bool(episode["events"]["findings"] or episode["failed_builds"])


def _failure(message: str) -> pytest.ExceptionInfo[BaseException]:
    try:
        raise pytest.fail.Exception(message, pytrace=False) from None
    except pytest.fail.Exception:
        return pytest.ExceptionInfo.from_current()


class FailedImport(pytest.Item):
    """Stands for the tests of a module that kvet cannot import, so that other modules still run."""

    def runtest(self) -> None:
        raise AssertionError("the gap in its import ends it at setup")

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


class Checks:
    def __init__(
        self, arch: str | None, budget: str | None, gaps: str | None, allowed: list[str]
    ) -> None:
        if gaps not in (None, "fail", "skip"):
            raise InputError(f"gaps must be fail or skip, and is {gaps}")
        instructions = None if budget is None else _whole_number(budget)
        virtual_gpu.use_virtual_gpu(arch)
        gpu = virtual_gpu.active()
        assert gpu is not None
        self._gpu = gpu
        self.arch = gpu.arch
        checks = gpu.server.ask("checks", allow=allowed, budget=instructions)
        gpu.runtime.configure(**checks["settings"])
        self._allowed = allowed
        self._skips_gaps = gaps == "skip"
        self._episodes: list[Json] = []  # since the last report
        self._fixtures: dict[pytest.FixtureDef[Any], Json] = {}  # live ones that had findings

    def _take(self, stage: str) -> Json:
        """Also makes the device usable again after a fault."""
        failed, self._gpu.failed_builds = self._gpu.failed_builds, []
        episode = {"stage": stage, "events": self._gpu.runtime.take_events()}
        self._gpu.runtime.bar_host_access()
        return episode | {"failed_builds": failed}

    def _judge(self, episodes: list[Json], error: BaseException | None, allowed: list[str]) -> Json:
        described = error and user_code.describe(error, "")
        return self._gpu.server.ask(
            "judge", episodes=episodes, error=described, allow=self._allowed + allowed
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        imported = "conftest.py" if isinstance(collector, pytest.Session) else collector.name
        episode = self._take(f"while importing {imported}")
        if not _has_findings(episode):
            return report
        collector.stash.setdefault(_IMPORTS, []).append(episode)
        if report.passed:
            return report
        judgement = self._judge([episode], None, [])
        if judgement["verdict"] == "inconclusive":
            stand_in = FailedImport.from_parent(collector, name="import")
            return pytest.CollectReport(collector.nodeid, "passed", None, [stand_in])
        if judgement["verdict"] == "broken" and report.skipped:
            return pytest.CollectReport(collector.nodeid, "failed", judgement["text"], [])
        report.sections.append(("kvet", judgement["text"]))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        self._episodes.append(self._take(""))
        try:
            return (yield)
        finally:
            self._episodes.append(episode := self._take(f"in the fixture {fixturedef.argname}"))
            if _has_findings(episode):
                self._fixtures[fixturedef] = episode

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self._fixtures.pop(fixturedef, None)

    def _inherited(self, item: pytest.Item, when: str) -> list[Json]:
        """What went wrong earlier, in something that this test relies on."""
        names = set(getattr(item, "fixturenames", ()))
        earlier = [episode for node in item.listchain() for episode in node.stash.get(_IMPORTS, [])]
        if when != "setup":  # only what it has asked for with getfixturevalue is new
            names = set(getattr(vars(item).get("_request"), "fixturenames", ())) - names
            earlier = []
        earlier += [episode for known, episode in self._fixtures.items() if known.argname in names]
        return [episode for episode in earlier if episode not in self._episodes]

    # After unittest's plugin has given the call its error, and before the report is made.
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        own = [*self._episodes, self._take("in teardown" if call.when == "teardown" else "")]
        is_skipped = call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception)
        inherited = [] if call.when == "teardown" else self._inherited(item, call.when)
        if is_skipped:  # it has used nothing, but a failed build may be the reason
            inherited = [episode for episode in inherited if episode["failed_builds"]]
        self._episodes = []
        if call.when == "teardown":
            sys.modules["torch"].cuda.synchronize()  # the next test cannot race with this one

        judgement = self._judge_phase(item, call, inherited + own)
        verdict = judgement["verdict"]
        # A failure of the test's own keeps its traceback, unless it may follow from a gap.
        if verdict == "inconclusive" or (verdict == "broken" and (is_skipped or not call.excinfo)):
            call.excinfo = _failure(judgement.pop("text"))
        launches = sum(n["count"] for episode in own for n in episode["events"]["launches"])
        item.stash[_JUDGEMENT] = judgement | {"launches": launches}

    def _judge_phase(
        self, item: pytest.Item, call: pytest.CallInfo[None], episodes: list[Json]
    ) -> Json:
        allowed = [str(kind) for mark in item.iter_markers("kvet_allow") for kind in mark.args]
        try:
            if call.excinfo or any(map(_has_findings, episodes)):
                return self._judge(episodes, call.excinfo and call.excinfo.value, allowed)
            if allowed and call.when == "setup":
                self._gpu.server.ask("checks", allow=allowed)
        except InputError as error:
            call.excinfo = _failure(f"kvet_allow: {error}")
        return {"verdict": "pass", "findings": [], "text": ""}

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_makereport")
    def pytest_amend_report(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        judgement = item.stash.get(_JUDGEMENT, None)
        if judgement is None:
            return report
        if (text := judgement.pop("text", "")) and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("kvet", text)  # type: ignore[union-attr]
        if judgement["verdict"] == "inconclusive":
            vars(report).pop("wasxfail", None)  # a gap is not the failure that was expected
            report.outcome = "skipped" if self._skips_gaps else "failed"
            if self._skips_gaps:
                reason = f"kvet: {judgement['findings'][0]['headline']}"
                report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)
        vars(report)["kvet"] = judgement  # pytest-xdist passes it on
        return report
