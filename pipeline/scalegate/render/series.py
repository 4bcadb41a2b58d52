"""What to draw for a finding: the statistic that was tested, and its value in each batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from scalegate.core.evidence import ROWS, TYPICAL, Evidence
from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Verdict
from scalegate.core.wording import number, percent
from scalegate.drift.cause import segment_name
from scalegate.drift.explain.fired import LEVEL_WORDS
from scalegate.drift.past import FAMILIES
from scalegate.render import grids

T = TypeVar("T")
TIME_POINTS = 60
READ, BROKEN = "read", "broken "
WORDS = {
    "median": "the median",
    "level": LEVEL_WORDS,
    "psi": "the change in the mix of labels (PSI)",
    "missing": "the missing share",
    TYPICAL: "the typical value",
    ROWS: "the rows in a period",
    READ: "the rows in a batch",
}
FIGURES = ("median", "level", "missing", "psi", "ks", "mean_shift")
OWN_UNITS = ("median", TYPICAL, "extreme", "forecast low", "forecast high", "offset", "scatter")
UNITS = {"level": "usual steps", "psi": "PSI", "ks": "KS", "mean_shift": "deviations", ROWS: "rows", READ: "rows"}


@dataclass(frozen=True)
class Point:
    """One batch's value of a statistic, the range that would have passed, and the severity of any finding on it.

    If it stands for several batches, `reach` has the least and the greatest of their values.
    """

    batch: int
    value: float | None
    normal: tuple[float, float] | None = None
    severity: str | None = None
    reach: tuple[float, float] | None = None
    is_rejected: bool = False


@dataclass(frozen=True)
class Series:
    """`name` is that of a test. With no column, it is of the rows."""

    column: str | None
    name: str
    segment: str = ""
    words: str = ""
    is_share: bool = False

    @classmethod
    def named(cls, column: str | None, name: str, segment: str = "") -> "Series":
        return cls(column, name, segment, WORDS[name], name == "missing")

    @classmethod
    def of(cls, finding: Finding, report: Verdict) -> "Series | None":
        """None if no figure tells of it, as for a missing column."""
        column, segment = finding.column, segment_name(finding.details.get("segment", {}))
        if test := evidence_of(finding):
            of_column = None if test.name == ROWS else column
            return cls(of_column, test.name, test.segment or segment, test.words, test.is_share)
        if finding.check == "schema" and "count" in finding.details:
            return cls(column, BROKEN + finding.kind, "", f"the rows affected ({finding.kind.words})")
        if finding.kind in FAMILIES["rows"] or finding.kind == Kind.ABSENT_SEGMENT:
            return cls.named(None, ROWS if segment else READ, segment)
        if finding.kind == Kind.MISSING and not segment:
            return cls.named(column, "missing")
        if finding.kind not in FAMILIES["values"] or not (figures := report.columns.get(column or "")):
            return None
        if figures.median is None:
            return None if segment else cls.named(column, "psi")
        return cls.named(column, TYPICAL if segment else "median" if figures.level is None else "level", segment)

    @property
    def caption(self) -> str:
        return f"In {self.segment}, {self.words}" if self.segment else self.words[:1].upper() + self.words[1:]

    @property
    def unit(self) -> str:
        """The title of its axis."""
        if self.is_share:
            return "share"
        if self.name in OWN_UNITS:
            return self.column or ""
        return "rows" if self.name.startswith(BROKEN) else UNITS.get(self.name, "score")

    def shown(self, value: float) -> str:
        return percent(value) if self.is_share else number(value, 5 if self.name == "median" else 4)

    def points(self, reports: Sequence[Verdict], raised: Mapping[int, Finding]) -> list[Point]:
        """One for each batch."""
        tests = {
            index: test for index, each in raised.items() if (test := evidence_of(each)) and test.name == self.name
        }
        # Where a share is cut off, and its band, hold for one fit. Only a finding says what they are.
        bands = {_fit(reports[index]): test.normal for index, test in tests.items()}
        points = []
        for index, report in enumerate(reports):
            finding, figures = raised.get(index), report.columns.get(self.column or "")
            value, normal = self._value(report, finding), None
            if test := tests.get(index):
                value, normal = test.value, test.normal
            elif figures and not self.segment and value is not None:
                normal = figures.normal.get(self.name)
            elif figures and not self.segment and self.name in figures.shares and _fit(report) in bands:
                value, normal = figures.shares[self.name], bands[_fit(report)]
            severity = finding.severity if finding else None
            points.append(Point(index, value, normal, severity, is_rejected=report.fails()))
        return points

    def _value(self, report: Verdict, finding: Finding | None) -> float | None:
        if self.name == READ:
            return report.rows.read
        if self.name.startswith(BROKEN):
            return finding.details["count"] if finding else 0
        if finding and finding.kind == Kind.ABSENT_SEGMENT and self.name == ROWS:
            return 0
        if self.name in (TYPICAL, ROWS):
            pairs = (each.of(self.column) for each in report.readings if self.segment in each.segments)
            return next((each[self.segment][0] for each in pairs if self.segment in each), None)
        if self.segment or not (figures := report.columns.get(self.column or "")):
            return None
        return getattr(figures, self.name) if self.name in FIGURES else None


def neighbours(items: Sequence[T]) -> list[Sequence[T]]:
    """As many runs of batches as a chart has room for. The latest batch stands alone."""
    return [*grids.runs(items[:-1], TIME_POINTS - 1), items[-1:]] if items else []


def thinned(points: Sequence[Point], focus: int | None) -> list[Point]:
    """In a long history, the most unusual of each few batches stands for them, unless one is the `focus`."""
    middle = float(np.median([point.value for point in points if point.value is not None] or [0]))

    def weight(point: Point) -> tuple[bool, bool, bool, float]:
        return point.value is not None, point.batch == focus, bool(point.severity), abs((point.value or 0) - middle)

    def standing_for(run: Sequence[Point]) -> Point:
        values = [point.value for point in run if point.value is not None]
        return replace(max(run, key=weight), reach=(min(values), max(values)) if len(values) > 1 else None)

    return list(map(standing_for, neighbours(points)))


def _fit(report: Verdict) -> str | None:
    return report.memory.fit if report.memory else report.version


def evidence_of(finding: Finding) -> Evidence | None:
    """The level of the whole batch says nothing of one segment's."""
    test = Evidence.of(finding)
    return None if test and test.name == "level" and "segment" in finding.details else test
