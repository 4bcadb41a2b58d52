"""A numeric column's training distribution as counts in cells, and the statistics that are watched on it.

Nearly every statistic is the mean of a score that each cell has, so one test serves them all.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from scalegate.core.chunk import Floats, Ints, mix
from scalegate.core.frozen import Frozen

TAIL_LEVELS = (0, 0.001, 0.005, 0.01)
LEVELS = np.concatenate([TAIL_LEVELS, np.linspace(0.025, 0.975, 39), 1 - np.array(TAIL_LEVELS[::-1])])
BEYOND = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 4, 16, 100])
"""Cells go on outside the training range, at these multiples of its width."""
MAX_CODES = 100
"""A column with no more distinct values than this has a cell for each."""
BUCKETS = 64


@dataclass(frozen=True)
class Measured:
    """Sums for each window of rows. A batch is one window."""

    counts: Floats
    buckets: Floats | None = None
    moments: Floats | None = None


class Numbers(Frozen):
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
        inside = [value for value in (0.0, *(fences or ())) if ordinary[0] < value < ordinary[-1]]
        distinct = ordinary[np.flatnonzero(np.diff(ordinary, prepend=-np.inf))]
        discrete = len(distinct) <= min(MAX_CODES, len(ordinary) / 4)
        edges = np.unique(
            np.append(distinct if discrete else ordinary[np.rint(LEVELS * (len(ordinary) - 1)).astype(int)], inside)
        )
        median = float(ordinary[len(ordinary) // 2])
        trimmed = np.abs(ordinary - median)
        unit = float(np.mean(trimmed / len(ordinary)) * len(ordinary) * 1.25) or abs(median) / 10 or 1.0
        marks = np.stack([ordered.searchsorted(edges), ordered.searchsorted(edges, "right")], axis=1).ravel()
        scaled = (ordinary - median) / unit
        return cls(
            edges=tuple(edges.tolist()),
            counts=tuple(np.diff(marks).tolist()),
            median=median,
            unit=unit,
            mean=median + unit * float(scaled.mean()),
            std=unit * float(scaled.std()),
            decimals=next(
                (places for places in range(7) if on_grid(distinct[:: len(distinct) // 200 + 1], places)), None
            ),
            fences=fences,
        )

    @property
    def is_constant(self) -> bool:
        return len(self.edges) == 1

    @property
    def has_both_signs(self) -> bool:
        return self.edges[0] < 0 < self.edges[-1]

    @property
    def novelty(self) -> float:
        """The share of a new batch that may fall in cells which training hardly filled.

        Training's own share is too low, since those cells were chosen for being empty. Leaving out one row at a time
        corrects it (Good, 1953).
        """
        return float(self.training[self.training <= self._few + 1].sum() / self.training.sum())

    @property
    def _few(self) -> float:
        """Values that training held only so often stand in for those that it never held."""
        return max(2, sum(self.counts) / 5000)

    def score(self, name: str) -> Floats:
        return self._scores[name]

    def level(self, values: Floats) -> Floats:
        """Distance from the median: linear near it and logarithmic far off, so no one value dominates."""
        with np.errstate(over="ignore"):
            return 2 * np.arcsinh(np.clip((values - self.median) / (2 * self.unit), -1e100, 1e100))

    def at_level(self, levels: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.median + 2 * self.unit * np.sinh(levels / 2)

    def cells(self, values: Floats) -> Ints:
        return self._boundaries.searchsorted(values)

    def measure(self, values: Floats, window: Ints, windows: int) -> Measured:
        level = self.level(values)
        bucket = (mix((values + 0.0).view(np.uint64)) % np.uint64(BUCKETS)).view(np.int64)
        moments: Any = np.stack([np.bincount(window, weights, windows) for weights in (level, level * level)], axis=1)
        return Measured(
            by_window(window, windows, self.cells(values), len(self.training)),
            by_window(window, windows, bucket, BUCKETS),
            moments,
        )

    def statistics(self, measured: Measured) -> dict[str, Floats]:
        """For each window, on a scale where sampling error is about one over the root of its rows."""
        assert measured.buckets is not None
        assert measured.moments is not None
        count = np.maximum(measured.counts.sum(axis=1), 1)
        sums = np.einsum("sc,wc->sw", self.scores, measured.counts)  # BLAS would start threads that fight ours
        shares = dict(zip(self.score_names, arcsine(sums / count), strict=True))
        level, square = measured.moments.T / count
        return shares | {
            "level": level,
            "spread": np.log(np.sqrt(np.maximum(square - level**2, 0)) + 0.01 + 0.3 / count),
            "repeats": arcsine((measured.buckets.max(axis=1) - 1) / (count + 1)),
        }

    def quantiles(self, shares: Floats) -> Floats:
        return np.asarray(np.interp(shares, *self._steps))

    def shares_below(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, *self._steps[::-1]))

    @cached_property
    def own_statistics(self) -> dict[str, float]:
        values = self.quantiles((np.arange(1000) + 0.5) / 1000)
        measured = self.measure(values, np.zeros(len(values), np.int64), 1)
        return {name: float(value[0]) for name, value in self.statistics(measured).items()}

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        return np.cumsum([0, *self.counts]) / sum(self.counts), np.repeat(self.edges, 2)

    @cached_property
    def training(self) -> Floats:
        outside = (0,) * (len(BEYOND) + 1)
        return np.array(outside + self.counts + outside, float)

    @cached_property
    def points(self) -> Floats:
        """A value that stands for each cell."""
        bounds = self._boundaries
        return np.concatenate([bounds[:1], bounds[:-1] / 2 + bounds[1:] / 2, bounds[-1:]])

    @cached_property
    def score_names(self) -> list[str]:
        return list(self._scores)

    @cached_property
    def scores(self) -> Floats:
        return np.array(list(self._scores.values()), float)

    @cached_property
    def _scores(self) -> dict[str, Floats]:
        shares = self.training / self.training.sum()
        through = np.cumsum(shares)
        before, rank = through - shares, through - shares / 2
        cell, outer = np.arange(len(shares)), len(BEYOND) + 1
        atoms = np.where((cell - outer) % 2 == 0, shares, 0)
        fences = self.fences or (-np.inf, np.inf)
        scores = {
            "level": self.level(self.points),
            "rank": rank,
            "dispersion": np.abs(2 * rank - 1),
            "middle": (rank > 0.3) & (rank < 0.7),
            "low": through <= 0.1,
            "high": before >= 0.9,
            "lowest": through <= 0.0101,
            "highest": before >= 0.9899,
            "below": cell < outer - 3,
            "above": cell >= len(cell) - outer + 3,
            "far": (cell < outer - 6) | (cell >= len(cell) - outer + 6),
            "unseen": (self.training <= self._few) & (cell >= outer) & (cell < len(cell) - outer),
            "outliers": (self.points < fences[0]) | (self.points > fences[1]),
            "zeros": (cell == self.cells(np.zeros(1))[0]) & (0 in self.edges),
            "commonest": (cell == atoms.argmax()) & (atoms.max() > 0.05),
        }
        return {name: np.asarray(score, float) for name, score in scores.items()}

    @cached_property
    @np.errstate(over="ignore")
    def _boundaries(self) -> Floats:
        """A value is still at its edge after a trip through float32, or a hair off a code with no neighbours."""
        edges = np.array(self.edges)
        gaps = np.concatenate([[np.inf], edges[1:] - edges[:-1], [np.inf]])
        empty = np.array([self.is_constant, *self.counts[1::2], self.is_constant]) == 0
        slack = np.maximum(1.2e-7 * np.abs(edges) * (edges % 1 != 0), self.unit / 50 * (empty[:-1] & empty[1:]))
        slack = np.minimum(slack, np.minimum(gaps[:-1], gaps[1:]) / 20)
        around = np.stack([np.nextafter(edges - slack, -np.inf), edges + slack], axis=1).ravel()
        outer = BEYOND * max(edges[-1] - edges[0], self.unit)
        return np.concatenate([around[0] - outer[::-1], around, around[-1] + outer]).clip(-1e308, 1e308)


def on_grid(values: Floats, decimals: int) -> bool:
    """Whether all these values can be written with so many decimal places."""
    steps = np.abs(values) * 10.0**decimals
    return bool(np.all(np.abs(steps - np.rint(steps)) <= 1e-12 * steps))


def arcsine(share: Floats | float) -> Floats:
    return np.asarray(2 * np.arcsin(np.sqrt(np.minimum(np.maximum(share, 0), 1))))


def by_window(window: Ints, windows: int, cell: Ints, cells: int) -> Floats:
    return np.bincount(window * cells + cell, minlength=windows * cells).reshape(windows, cells).astype(float)
