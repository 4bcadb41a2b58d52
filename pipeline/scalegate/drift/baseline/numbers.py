"""A numeric column's training distribution, as counts in cells."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from scalegate.core.chunk import Floats, Ints, Mask, mix
from scalegate.drift.baseline.reference import Reference
from scalegate.drift.cells import Measured, NumberCells, by_window, sums_by_window
from scalegate.drift.statistics import OF_NUMBERS, Statistic

TAIL_CUTS = (0, 0.001, 0.005, 0.01)
CUTS = np.concatenate([TAIL_CUTS, np.linspace(0.025, 0.975, 39), 1 - np.array(TAIL_CUTS[::-1])])
OUTER_CUTS = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 4, 16, 100])  # past the training range, in its widths
MAX_CODES, ROWS_PER_CODE = 100, 4  # a column with so few values, each so common, has a cell for each
DEVIATION = 1.25  # a normal distribution's, in mean absolute deviations: the root of pi / 2
CONSTANT_UNIT = 0.1  # for a column without spread, as a share of its value
MAX_DECIMALS = 6
BUCKETS = 2**6  # values are hashed into these, and the fullest stands for the most repeated value
SINGLE_ROUNDING = 1.2e-7  # float32's
NEAR_CODE, NEAR_EDGE = 1 / 50, 1 / 20  # what still counts as at a cut: of the unit, and at most of the next gap
HAIR = 0.01  # of a step
LARGE, LARGEST = 1e100, 1e308


class Numbers(Reference):
    """`counts` alternate between the values strictly between edges and those at an edge, from the first edge."""

    kind: Literal["numbers"] = "numbers"
    edges: tuple[float, ...]
    counts: tuple[int, ...]
    median: float
    unit: float
    mean: float
    std: float
    decimals: int | None
    fences: tuple[float, float] | None

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.counts) != 2 * len(self.edges) - 1:
            raise ValueError("counts do not match edges")
        return self

    @classmethod
    @np.errstate(all="ignore")
    def learn(cls, ordered: Floats, ordinary: Floats, fences: tuple[float, float] | None) -> Numbers:
        """`ordinary` is `ordered` without its freak values, which would stretch every scale."""
        distinct = cuts = ordinary[np.flatnonzero(np.diff(ordinary, prepend=-np.inf))]
        if len(distinct) > min(MAX_CODES, len(ordinary) / ROWS_PER_CODE):
            cuts = ordinary[np.rint(CUTS * (len(ordinary) - 1)).astype(int)]
        landmarks = [value for value in (0.0, *(fences or ())) if ordinary[0] < value < ordinary[-1]]
        edges = np.unique(np.append(cuts, landmarks))
        positions = np.stack([ordered.searchsorted(edges), ordered.searchsorted(edges, "right")], axis=1).ravel()
        median = float(ordinary[len(ordinary) // 2])
        distance = float(np.mean(np.abs(ordinary - median) / len(ordinary)) * len(ordinary))  # which cannot overflow
        unit = distance * DEVIATION or abs(median) * CONSTANT_UNIT or 1.0
        scaled, some = (ordinary - median) / unit, distinct[:: len(distinct) // (2 * MAX_CODES) + 1]
        return cls(
            edges=tuple(edges.tolist()),
            counts=tuple(np.diff(positions).tolist()),
            median=median,
            unit=unit,
            mean=median + unit * float(scaled.mean()),
            std=unit * float(scaled.std()),
            decimals=next((places for places in range(MAX_DECIMALS + 1) if on_grid(some, places)), None),
            fences=fences,
        )

    @property
    def statistics(self) -> Sequence[Statistic]:
        return OF_NUMBERS

    @property
    def is_constant(self) -> bool:
        return len(self.edges) == 1

    @property
    def has_both_signs(self) -> bool:
        return self.edges[0] < 0 < self.edges[-1]

    @property
    def novelty(self) -> float:
        return self.cells.novelty

    def covers(self, values: Any) -> Any:
        """Whether values are within the training range."""
        return (self._boundaries[len(OUTER_CUTS)] < values) & (values <= self._boundaries[-1 - len(OUTER_CUTS)])

    def is_far_out(self, values: Floats) -> Mask:
        """Beyond the training range by half its width, or on a side of zero that it never was."""
        low, high = self.edges[0], self.edges[-1]
        margin = max(high / 2 - low / 2, self.unit)
        lower, upper = (
            (max(low - margin, 0) if low >= 0 else low - margin),
            (min(high + margin, 0) if high < 0 else high + margin),
        )
        return (values < lower) | (values > upper)

    def level(self, values: Floats) -> Floats:
        return level(values, self.median, self.unit)

    def at_level(self, levels: Floats) -> Floats:
        return at_level(levels, self.median, self.unit)

    def cell_of(self, values: Floats) -> Ints:
        return self._boundaries.searchsorted(values)

    def measure(self, values: Floats, window: Ints, windows: int) -> Measured:
        level = self.level(values)
        bucket = (mix((values + 0.0).view(np.uint64)) & np.uint64(BUCKETS - 1)).view(np.int64)
        return Measured(
            by_window(window, windows, self.cell_of(values), len(self.training)),
            self.training,
            level_sums=sums_by_window(window, windows, level),
            square_sums=sums_by_window(window, windows, level * level),
            most_repeated=by_window(window, windows, bucket, BUCKETS).max(axis=1),
        )

    def quantiles(self, shares: Floats) -> Floats:
        return np.asarray(np.interp(shares, *self._steps))

    def shares_below(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, *self._steps[::-1]))

    @cached_property
    def in_training(self) -> dict[Statistic, float]:
        values = self.quantiles(evenly(1000))
        measured = self.measure(values, np.zeros(len(values), np.int64), 1)
        return {statistic: float(value[0]) for statistic, value in self.evaluate(measured).items()}

    @cached_property
    def cells(self) -> NumberCells:
        bounds, reaches = self._boundaries, np.append(OUTER_CUTS, np.inf)
        points = np.concatenate([bounds[:1], bounds[:-1] / 2 + bounds[1:] / 2, bounds[-1:]])
        index, outer = np.arange(len(points)), (0,) * len(reaches)
        lower, upper = self.fences or (-np.inf, np.inf)
        return NumberCells(
            counts=np.array(outer + self.counts + outer, float),
            levels=self.level(points),
            beyond=np.concatenate([-reaches[::-1], np.zeros(len(self.counts)), reaches]),
            is_tie=(index - len(outer)) % 2 == 0,
            is_zero=(index == self.cell_of(np.zeros(1))[0]) & (0 in self.edges),
            outside_fences=(points < lower) | (points > upper),
        )

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        return np.cumsum([0, *self.counts]) / sum(self.counts), np.repeat(self.edges, 2)

    @cached_property
    @np.errstate(over="ignore")
    def _boundaries(self) -> Floats:
        """A value is still at its edge after a trip through float32, or a hair off a code with no neighbours."""
        edges = np.array(self.edges)
        gaps = np.concatenate([[np.inf], np.diff(edges), [np.inf]])
        is_empty = np.array([self.is_constant, *self.counts[1::2], self.is_constant]) == 0
        rounding = np.where(edges % 1 != 0, SINGLE_ROUNDING * np.abs(edges), 0)
        hair = np.where(is_empty[:-1] & is_empty[1:], NEAR_CODE * self.unit, 0)
        slack = np.minimum(np.maximum(rounding, hair), NEAR_EDGE * np.minimum(gaps[:-1], gaps[1:]))
        around = np.stack([np.nextafter(edges - slack, -np.inf), edges + slack], axis=1).ravel()
        outer = OUTER_CUTS * max(edges[-1] - edges[0], self.unit)
        return np.concatenate([around[0] - outer[::-1], around, around[-1] + outer]).clip(-LARGEST, LARGEST)


@np.errstate(over="ignore")
def level(values: Floats, median: Floats | float, unit: Floats | float) -> Floats:
    """Distance from the median: linear near it and logarithmic far off, so no one value dominates."""
    return 2 * np.arcsinh(np.clip((values - median) / (2 * unit), -LARGE, LARGE))


@np.errstate(over="ignore")
def at_level(levels: Floats, median: Floats | float, unit: Floats | float) -> Floats:
    return np.asarray(median + 2 * unit * np.sinh(levels / 2))


def is_multiple(values: Floats, step: Floats | float) -> Mask:
    """Even after a trip through float32."""
    steps = values / step
    return np.asarray(np.abs(steps - np.rint(steps)) <= np.minimum(SINGLE_ROUNDING * np.abs(steps), HAIR))


def evenly(count: int) -> Floats:
    """The middles of so many equal shares."""
    return (np.arange(count) + 0.5) / count


def on_grid(values: Floats, decimals: int) -> bool:
    """Whether all these values can be written with so many decimal places."""
    steps = np.abs(values) * 10.0**decimals
    return bool((np.abs(steps - np.rint(steps)) <= 1e-12 * steps).all())


def counts_up(values: Floats) -> bool:
    return len(values) > 2 and bool((values[1:] > values[:-1]).all()) and not (values % 1).any()
