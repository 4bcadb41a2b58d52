"""The verdict on one table. Every rendering shows this, and computes nothing of its own."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, Literal, Self, TypeVar

from scalegate.core.evidence import Readings
from scalegate.core.finding import Check, Finding, Severity
from scalegate.core.frozen import Frozen
from scalegate.core.memory import Memory
from scalegate.core.wording import counted, printable

T = TypeVar("T")
Status = Literal["pass", "warn", "fail"]
SEVERITIES: tuple[Severity, ...] = ("fail", "warn", "info")
VERDICTS: dict[Status, str] = {"fail": "Rejected", "warn": "Passed with warnings", "pass": "Passed"}
"""Gravest first."""
FAILED_STRICTLY = "Failed the strict check"
PRINTED_FINDINGS = 40
FOR_CHARTS: dict[str, Any] = {"readings": True, "columns": {"__all__": {"shares"}}}


class Rows(Frozen):
    read: int = 0
    accepted: int = 0
    quarantined: int = 0
    outliers: int = 0


class Figures(Frozen):
    """How one column compares with training. None means that the figure does not apply."""

    missing: float
    outliers: int | None = None
    median: float | None = None
    mean_shift: float | None = None
    psi: float | None = None
    ks: float | None = None
    level: float | None = None
    """Where the column sits, in deviations of one ordinary batch from the next. Trends are found in this."""
    normal: dict[str, tuple[float, float]] = {}
    """The range of `level` and `missing` that would not have warned."""
    bins: tuple[float, ...] | tuple[str, ...] = ()
    """Histogram edges, or labels. The shares have one more entry at each open end: below, above, other."""
    training_shares: tuple[float, ...] = ()
    batch_shares: tuple[float, ...] = ()
    fences: tuple[float, float] | None = None
    shares: dict[str, float] = {}
    """The shares that were tested, by the name that a finding's `details.test` would have."""


class Verdict(Frozen):
    source: str
    version: str | None = None
    rows: Rows = Rows()
    findings: tuple[Finding, ...] = ()
    columns: dict[str, Figures] = {}
    """Each column that drift was judged on, worst first."""
    checked: dict[str, tuple[Check, ...]] = {}
    """The checks that each column went through."""
    encoded: dict[str, str] = {}
    """The method of each column that has an encoder."""
    readings: tuple[Readings, ...] = ()
    memory: Memory | None = None

    @property
    def status(self) -> Status:
        severities = {finding.severity for finding in self.findings}
        return next((status for status in VERDICTS if status in severities), "pass")

    @property
    def problems(self) -> list[Finding]:
        """The findings that warn or fail."""
        return [finding for finding in self.findings if finding.severity != "info"]

    @property
    def alerts(self) -> list[Finding]:
        """The problems that no earlier batch raised."""
        return [finding for finding in self.findings if finding.alerts]

    @property
    def is_held(self) -> bool:
        """Whether it failed for an upstream fault alone, with rows that would otherwise have been published."""
        return {finding.cause for finding in self.findings if finding.severity == "fail"} == {"fault"}

    @property
    def levels(self) -> dict[str, float]:
        return {name: figures.level for name, figures in self.columns.items() if figures.level is not None}

    @property
    def headline(self) -> str:
        rows = self.rows
        facts = [counted(rows.read, "row")]
        if rows.quarantined:
            facts.append(f"{rows.quarantined:,} {'rejected' if self.status == 'fail' else 'quarantined'}")
        if rows.outliers:
            facts.append(f"{rows.outliers:,} with outliers")
        return f"{self.source}: {', '.join(facts)}" + (f" ({self.version})" if self.version else "")

    def problems_of(self, column: str) -> list[Finding]:
        return [finding for finding in self.problems if finding.column == column]

    def worst_first(self, columns: Iterable[str]) -> list[str]:
        """Those with a problem, then the others by how far they are from training."""
        order = dict.fromkeys([*(finding.column for finding in self.problems), *self.columns])
        ranks = {name: rank for rank, name in enumerate(order)}
        return sorted(columns, key=lambda name: ranks.get(name, len(ranks)))

    def fails(self, strict: bool = False) -> bool:
        """Whether the data failed or, when strict, warned."""
        return gated(self.status, strict) == "fail"

    def adding(self, *findings: Finding) -> Self:
        """A copy with more findings, the gravest first."""
        ordered = sorted((*self.findings, *findings), key=lambda finding: SEVERITIES.index(finding.severity))
        return self.model_copy(update={"findings": tuple(ordered)})

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON values: no NaN, no infinity."""
        return {"status": self.status} | self.model_dump(mode="json", exclude=FOR_CHARTS | {"memory": True})

    def __str__(self) -> str:
        lines = [f"  {finding.severity}: {finding.message}" for finding in self.findings[:PRINTED_FINDINGS]]
        if hidden := len(self.findings) - len(lines):
            lines.append(f"  and {hidden:,} more, which --json and to_dict() list")
        return "\n".join(map(printable, [f"{self.status.upper()} {self.headline}", *lines]))

    __repr__ = __str__


class Trace(Frozen):
    """All that later batches need of a report, which for a wide table is far larger."""

    source: str
    version: str | None
    status: Status
    findings: tuple[Finding, ...]
    levels: dict[str, float]
    memory: Memory | None

    @classmethod
    def of(cls, report: Verdict) -> "Trace":
        return cls(**{name: getattr(report, name) for name in cls.model_fields})


def gated(status: Status, strict: bool) -> Status:
    """As the exit code has it."""
    return "fail" if strict and status == "warn" else status


def in_words(status: Status, strict: bool = False) -> str:
    return FAILED_STRICTLY if strict and status == "warn" else VERDICTS[status]


def worst(reports: Iterable[Verdict]) -> Status:
    return min((report.status for report in reports), key=list(VERDICTS).index, default="pass")


def in_order_of_time(items: Sequence[T], report_of: Callable[[T], Verdict]) -> list[T]:
    """By the rows' own times. A batch without any, such as one that could not be read, stays after the one before.

    No batch comes after its own correction.
    """
    reports, starts, start = list(map(report_of, items)), [], -inf
    for report in reports:
        starts.append(start := report.memory.times[0] if report.memory and report.memory.times else start)
    later: dict[str, float] = {}
    for index, report in reversed(list(enumerate(reports))):
        starts[index] = later[report.source] = min(starts[index], later.get(report.source, inf))
    return [items[index] for index in sorted(range(len(items)), key=starts.__getitem__)]
