"""The outcome of a verification. docs/reports.md explains the fields, which are the JSON's."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

from kvet.errors import VerificationError

Verdict = Literal["pass", "fragile", "broken", "inconclusive"]
Status = Literal["pass", "fail", "declined", "not-applicable", "inconclusive"]
Severity = Literal["failure", "consequence", "gap", "note"]
FailOn = Literal["fragile", "broken"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    gate: str
    severity: Severity
    kind: str
    message: str
    count: int
    tolerance_free: bool
    own_terms: bool
    detail: str | None = None
    advice: str | None = None
    file: str | None = None
    line: int | None = None
    source: str | None = None
    kernel: str | None = None
    tensor: str | None = None
    case: str | None = None
    where: str | None = None
    caused_by: str | None = None
    json: Mapping[str, Any] = field(repr=False, hash=False)


@dataclass(frozen=True, kw_only=True)
class Gate:
    name: str
    id: str | None
    status: Status
    summary: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True, kw_only=True)
class UsualCheck:
    outcome: Literal["pass", "fail", "not-run"]
    draws: int
    tolerance: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Precision:
    delivered: str | None = None
    required: str | None = None
    oracle: str | None = None


_Record = TypeVar("_Record", Finding, Gate, UsualCheck, Precision)


def _decoded(record: type[_Record], given: Mapping[str, Any], **others: Any) -> _Record:
    names = {known.name for known in dataclasses.fields(record)}
    return record(**{name: value for name, value in given.items() if name in names} | others)


def _gate(given: Mapping[str, Any]) -> Gate:
    findings = (_decoded(Finding, f, gate=given["name"], json=f) for f in given["findings"])
    return _decoded(Gate, given, findings=tuple(findings))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """True if the command would exit with 0. `str` gives the report that it would print."""

    verdict: Verdict
    gates: Mapping[str, Gate]
    usual_check: UsualCheck
    precision: Precision | None
    sizes: Mapping[str, int]
    notes: tuple[str, ...]
    json: Mapping[str, Any]
    _text: str
    _passed: bool

    @classmethod
    def _from_report(cls, report: Mapping[str, Any], text: str, passed: bool) -> Self:
        precision = report.get("precision")
        return cls(
            verdict=report["verdict"],
            gates={gate["name"]: _gate(gate) for gate in report["gates"]},
            usual_check=_decoded(UsualCheck, report["usual_check"]),
            precision=_decoded(Precision, precision) if precision else None,
            sizes=report["sizes"],
            notes=tuple(report["notes"]),
            json=report,
            _text=text.rstrip(),
            _passed=passed,
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for gate in self.gates.values() for finding in gate.findings)

    @property
    def failures(self) -> tuple[Finding, ...]:
        """The root causes alone."""
        return tuple(finding for finding in self.findings if finding.severity == "failure")

    def raise_for_verdict(self) -> None:
        """Raises VerificationError unless this is true."""
        __tracebackhide__ = True
        if not self:
            raise VerificationError(self)

    def __bool__(self) -> bool:
        return self._passed

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        causes = self.failures or [f for f in self.findings if f.severity == "gap"]
        if not causes:
            return f"<kvet.Result {self.verdict}>"
        place = f" at {causes[0].file}:{causes[0].line}" if causes[0].line else ""
        return f"<kvet.Result {self.verdict}, {causes[0].kind}{place}: {causes[0].message}>"
