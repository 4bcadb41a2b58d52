"""Where a batch is not as expected: one column of one group at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalegate.core.chunk import Floats, Mask
from scalegate.core.memory import Segment
from scalegate.drift.detect.outlook import HALF, Departure, Outlook
from scalegate.drift.forecast import metrics
from scalegate.drift.forecast.groups import Marks
from scalegate.drift.forecast.metrics import HIGH, LEVEL, LOW, SPREAD, Metric

PLACE = (LEVEL, SPREAD, LOW, HIGH)
"""The metrics that say where a column's values lie."""
OWN_PART = 0.2


def find_breaks(outlook: Outlook) -> list[Break]:
    """At most one for each column and group: a sudden one, else one that lasts, else a segment's own drift."""
    tests: list[tuple[Departure, Departure | None]] = [(outlook.sudden("own"), None), (outlook.persisting[0], None)]
    if outlook.now.segments[0]:
        tests[0] = tests[0][0], outlook.sudden("against peers")
        tests.append((outlook.departure("own", None), outlook.departure("against peers", None)))
    found: dict[tuple[int, int], Break] = {}
    for rank, (own, against_peers) in enumerate(tests):
        shown, is_apart = _beside_peers(own, against_peers)
        for column, group in np.argwhere(shown.fired.any(axis=0)).tolist():
            was_calm, persists = outlook.standing(column, group)
            is_sudden = None if was_calm is None else rank == 0
            found.setdefault(
                (column, group), Break(outlook, shown, column, group, is_sudden, persists, is_apart[column, group])
            )
    return list(found.values())


def _beside_peers(own: Departure, peers: Departure | None) -> tuple[Departure, Mask]:
    """The departure that shows each break, and whether the other segments did not move with it."""
    fired = np.asarray(own.fired.any(axis=0))
    if peers is None:
        return own, fired
    # If half of the segments move, the others stand out from the median too, though they did not move at all.
    peers = replace(peers, fired=peers.fired & (own.error * peers.error > OWN_PART * peers.error**2))
    is_apart = (peers.fired | (own.fired & ~(np.abs(peers.excess) < HALF))).any(axis=0)
    error, margin, shown = (
        np.where(fired, getattr(own, key), getattr(peers, key)) for key in ("error", "margin", "fired")
    )
    return Departure(error, margin, own.is_recent, shown), np.asarray(is_apart)


@dataclass(frozen=True)
class Break:
    """`is_sudden` and `persists` are as in a `Signal`."""

    outlook: Outlook
    departure: Departure
    column: int
    group: int
    is_sudden: bool | None
    persists: bool | None
    is_apart: bool

    @property
    def name(self) -> str | None:
        return self.outlook.now.names[self.column] if self.column else None

    @property
    def segment(self) -> Segment | None:
        return self.outlook.now.segments[self.group]

    @cached_property
    def excess(self) -> dict[Metric, float]:
        error, margin = (each[:, self.column, self.group] for each in (self.departure.error, self.departure.margin))
        return dict(zip(self.outlook.metrics, np.nan_to_num(error / margin).tolist(), strict=True))

    @cached_property
    def fired(self) -> list[Metric]:
        """The furthest out first."""
        flags = zip(self.outlook.metrics, self.departure.fired[:, self.column, self.group], strict=True)
        return sorted((metric for metric, flag in flags if flag), key=lambda metric: -abs(self.excess[metric]))

    @property
    def size(self) -> float:
        return max((abs(self.excess[metric]) for metric in self.fired), default=0)

    @property
    def misfit(self) -> float:
        return max(abs(self.excess[metric]) for metric in PLACE)

    @property
    def is_recent(self) -> bool:
        return bool(self.departure.is_recent[:, self.column, self.group].any())

    def observed(self, metric: Metric) -> float:
        return float(self.outlook.now.observed[self._at(metric)])

    def expected(self, metric: Metric) -> float:
        return self.observed(metric) - float(self.departure.error[self._at(metric)])

    def margin(self, metric: Metric) -> float:
        return float(self.departure.margin[self._at(metric)])

    @property
    def span(self) -> slice:
        groups = self.outlook.now.groups
        return slice(groups.starts[self.group], groups.starts[self.group] + groups.rows[self.group])

    @cached_property
    def values(self) -> Floats:
        values = self.outlook.now.groups.marks.values[self.column, self.span]
        return np.asarray(values[~np.isnan(values)])

    @property
    def scale(self) -> tuple[float, float]:
        """The median and the unit that its levels are measured by."""
        groups = self.outlook.now.groups
        return float(groups.median[self.column, self.group]), float(groups.unit[self.column, self.group])

    @np.errstate(all="ignore")
    def misfits(self, candidates: Floats) -> Floats:
        """For each row of values that might stand in its place, the largest error of `PLACE` over its margin."""
        none, (middle, unit) = np.zeros(candidates.shape, bool), np.array(self.scale)[:, None, None]
        groups = self.outlook.now.groups
        groups = replace(
            groups,
            marks=Marks(candidates, none, none, none, candidates, none[:, 0]),
            starts=np.zeros(1, np.int64),
            median=middle,
            unit=unit,
            grids=groups.grids[:, self.column, None],
        )
        observed = metrics.measure(groups, PLACE, [metrics.NUMBERS] * len(candidates))[..., 0]
        expected, margins = np.array([(self.expected(each), self.margin(each)) for each in PLACE]).T
        return np.asarray(np.fmax.reduce(np.abs(observed.T - expected) / margins, axis=1))

    def _at(self, metric: Metric) -> tuple[int, int, int]:
        return self.outlook.metrics.index(metric), self.column, self.group
