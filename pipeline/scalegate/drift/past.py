"""The earlier batches that bear on one, and the episodes that they raised. All goes by the batches' own times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scalegate.core.finding import Finding, Kind
from scalegate.core.memory import Memory, Segment
from scalegate.core.periods import Period, period_numbers
from scalegate.core.verdict import Trace, Verdict
from scalegate.drift.baseline.wander import WINDOW
from scalegate.drift.forecast.margins import RECENT

Earlier = Verdict | Trace
LOOK_AHEAD = 3  # periods. A late batch may be the start of an episode that the next ones have already raised
FAMILIES = {
    "values": (
        *(Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED, Kind.SENTINEL, Kind.STUCK, Kind.PRECISION, Kind.CAPPED),
        *(Kind.SHIFT, Kind.SPREAD, Kind.SHAPE, Kind.OUTLIER_RATE, Kind.TREND, Kind.NEW_LABELS, Kind.LABEL_MIX),
    ),
    "rows": (Kind.VOLUME, Kind.CUT_SHORT),
}
"""Kinds that one event can take in turn. Any other kind is a family by itself."""
_FAMILY = {kind: family for family, kinds in FAMILIES.items() for kind in kinds}


@dataclass(frozen=True)
class Subject:
    """What a finding is about."""

    column: str | None
    segment: Segment | None
    family: str

    @classmethod
    def of(cls, finding: Finding) -> Subject:
        kind = Kind(finding.details["was"]) if finding.kind == Kind.ENDED else finding.kind
        return cls(finding.column, tuple(finding.details.get("segment", {}).values()) or None, _FAMILY.get(kind, kind))


def overlap(one: Segment | None, other: Segment | None) -> bool:
    """None is the whole batch, which has every segment's rows."""
    return one == other or None in (one, other)


@dataclass(frozen=True, eq=False)
class Batch:
    """`first` and `last` number its periods. A batch without times stands in the order that it came in."""

    report: Earlier
    first: int
    last: int

    @property
    def name(self) -> str:
        return self.report.memory.name if self.report.memory else self.report.source

    @property
    def is_unread(self) -> bool:
        return self.report.status == "fail" and not (self.report.memory and self.report.memory.digests)

    @cached_property
    def segments(self) -> frozenset[Segment]:
        return frozenset(self.report.memory.segments if self.report.memory else ())

    def shares_segments(self, segments: frozenset[Segment]) -> bool:
        return not segments or not self.segments or not segments.isdisjoint(self.segments)


@dataclass(eq=False)
class Episode:
    """One event, through the batches that raised it."""

    subject: Subject
    since: str
    finding: Finding
    """The latest."""
    batches: list[Batch] = field(default_factory=list)
    is_open: bool = True
    ends: int = 0
    """How often its end was told, since it may have come back."""

    @property
    def is_fault(self) -> bool:
        return self.finding.cause == "fault"

    @property
    def is_accepted(self) -> bool:
        return "accepted" in self.finding.details


class Past:
    def __init__(self, reports: Sequence[Earlier], now: Memory, period: Period | None) -> None:
        self.now, self.segments = now, frozenset(now.segments)
        *spans, (self.first, self.last) = _spans([*(report.memory for report in reports), now], period)
        order = sorted(range(len(reports)), key=lambda index: spans[index][1])
        lasts = sorted({last for _, last in spans if last <= self.last})
        # With a file for each segment and no times, each takes its own place in the order.
        window = WINDOW if now.times or not now.segments else len(lasts)
        earliest = lasts[-window:][0] if lasts else self.last
        self.everything = reports
        self.is_latest = all(last <= self.last for _, last in spans)
        self.near = [
            Batch(reports[index], *spans[index])
            for index in order
            if earliest <= spans[index][1] and spans[index][0] <= self.last + LOOK_AHEAD
        ]

    def is_replaced(self, report: Earlier) -> bool:
        """Whether this batch is that one again, as when a job is run twice or a file is corrected."""
        if not (memory := report.memory) or not memory.has_source_of(self.now):
            return False
        if memory.times and self.now.times:
            return self.now.overlaps(memory)
        return memory.digests == self.now.digests

    @cached_property
    def before(self) -> list[Batch]:
        """Of all segments, the latest first. A batch that was processed twice counts once."""
        latest: dict[object, Batch] = {}
        for batch in reversed(self.near):
            if batch.last <= self.last and not self.is_replaced(report := batch.report):
                memory = report.memory
                identity = memory and (report.source, memory.times, memory.segments, memory.times or memory.digests)
                latest.setdefault(identity or tuple(report.levels.items()) or batch, batch)
        return list(latest.values())

    @cached_property
    def own(self) -> list[Batch]:
        """Those of `before` that have one of this batch's segments."""
        return [batch for batch in self.before if batch.shares_segments(self.segments)][:WINDOW]

    @cached_property
    def meanwhile(self) -> list[Batch]:
        """The accepted batches of this one's segments whose times overlap its own, the latest first."""
        overlapping = (each for each in reversed(self.near) if self.now.overlaps(each.report.memory))
        accepted = (each for each in overlapping if each.report.status != "fail" and not self.is_replaced(each.report))
        return [each for each in accepted if each.shares_segments(self.segments)]

    @property
    def has_late_rows(self) -> bool:
        """Whether this batch reaches back over shorter ones, and so has only what those left out."""
        return any(self.first <= batch.first and batch.last < self.last for batch in self.meanwhile)

    def quiet_levels(self) -> list[dict[str, float]]:
        """For trends: an accepted batch of each earlier period, latest first, less the columns that stood out."""
        by_period = {}
        for batch in self.before:
            report = batch.report
            if (
                batch.last < self.last
                and report.status != "fail"
                and (not report.memory or report.memory.fit == self.now.fit)
            ):
                loud = {
                    finding.column
                    for finding in report.findings
                    if stands_out(finding) and "segment" not in finding.details
                }
                by_period[batch.last] = {name: level for name, level in report.levels.items() if name not in loud}
        return list(by_period.values())

    @cached_property
    def is_usual_part(self) -> bool:
        """Whether this batch covers part of a period, and those before it did not usually cover a whole one."""
        memories = [batch.report.memory for batch in self.own[:RECENT] if batch.report.memory]
        return self.now.is_part and 2 * sum(memory.is_part for memory in memories) >= len(memories)

    def has_seen(self, episode: Episode) -> bool:
        """Whether this batch has the episode's segment, or one of those in the batch that last raised it."""
        segment = episode.subject.segment
        return segment in self.segments if segment else episode.batches[-1].shares_segments(self.segments)

    def episodes_of(self, column: str | None) -> list[Episode]:
        return self._by_column.get(column, [])

    @cached_property
    def _by_column(self) -> dict[str | None, list[Episode]]:
        by_column: dict[str | None, list[Episode]] = {}
        for episode in self.episodes:
            by_column.setdefault(episode.subject.column, []).append(episode)
        return by_column

    @cached_property
    def episodes(self) -> list[Episode]:
        """The one that was raised last comes first."""
        episodes: dict[tuple[Subject, str], Episode] = {}
        for batch in self.near:
            for finding in batch.report.findings:
                if finding.severity == "info" and finding.kind != Kind.ENDED and "accepted" not in finding.details:
                    continue
                key = Subject.of(finding), finding.details.get("since", batch.name)
                if finding.kind != Kind.ENDED:
                    episode = episodes[key] = episodes.pop(key, Episode(*key, finding))
                    episode.finding, episode.is_open = finding, True
                    episode.batches.append(batch)
                elif key in episodes and batch.last <= self.last:
                    episodes[key].is_open = False
                    episodes[key].ends += 1
        return list(episodes.values())[::-1]


def open_episodes(reports: Sequence[Earlier], period: Period | None) -> list[Episode]:
    """As the next batch would find them."""
    times = max((each.memory.times for each in reports if each.memory and each.memory.times), default=None)
    return [each for each in Past(reports, Memory(name="", source=None, times=times), period).episodes if each.is_open]


def stands_out(finding: Finding) -> bool:
    """Whether it is drift that one batch shows by itself. A trend is made of the batches that do not."""
    return finding.cause is not None and "deviations" not in finding.details


def _spans(memories: Sequence[Memory | None], period: Period | None) -> list[tuple[int, int]]:
    """A batch without times, such as one that could not be read, stands with the one before it."""
    now = memories[-1]
    if period is None or period == "file" or not now or not now.times:
        return [(index, index) for index in range(len(memories))]
    timed = [memory.times if memory else None for memory in memories]
    times = [next(filter(None, timed))]
    for span in timed:
        times.append(span or times[-1])
    return [(first, last) for first, last in period_numbers(np.array(times[1:]), period).tolist()]
