"""One column of a batch against its baseline: which statistics are out of the ordinary.

A statistic alarms only if its difference from training is large enough to matter, too large for sampling
error, and outside the band of ordinary periods.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Any, Generic, Self, TypeVar

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.labels import Labels
from scalegate.drift.baseline.numbers import Measured, Numbers, arcsine
from scalegate.drift.baseline.relations import MAX_RESIDUAL, Relation
from scalegate.drift.detect.evidence import (
    SMALL_EFFECT,
    bounded_surprise,
    effects,
    mix_surprise,
    share_effect,
    surprise,
)

R = TypeVar("R", Numbers, Labels)
SMALL_MOVE = 0.1
"""Values that moved by less than this on average, in the column's own spread, never warn."""
SMALL_STRAY = 0.25
TESTS = 3
"""The statistics of a column overlap, and the bound on each is loose: they err like this many exact tests."""
PICKED = ("commonest", "label")
"""These watch the cells that training filled most, which it did partly by luck."""
FOLLOW_THE_LEVEL = {"rank", "dispersion", "middle", "low", "high", "lowest", "highest", "outliers"}
CLUMP = 3
"""The share of new values is estimated from rare ones that come in twos and threes, so from that many fewer rows."""
GRID = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Share:
    """How many rows of the batch, and what share of the training rows, are of some kind."""

    count: int
    rows: int
    usual: float
    training_rows: int

    @property
    def value(self) -> float:
        return self.count / self.rows

    def alarm(self, name: str, bands: Bands) -> float:
        """The effect size if this is out of the ordinary, else 0."""
        if self.value == self.usual or not bands.exceeded(name, float(arcsine(self.value))):
            return 0
        return share_effect(self.count, self.rows, self.usual, self.training_rows, log(TESTS / bands.chance))


@dataclass(frozen=True)
class Comparison(Generic[R]):
    """`values` are a sample of the batch's, without nulls, and there is at least one."""

    reference: R
    values: Any
    bands: Bands

    def of(self, values: Any) -> Self:
        return replace(self, values=values)

    @cached_property
    def measured(self) -> Measured:
        return self.reference.measure(self.values, np.zeros(len(self.values), np.int64), 1)

    @property
    def counts(self) -> Floats:
        return np.asarray(self.measured.counts[0])

    @cached_property
    def statistics(self) -> dict[str, float]:
        return {name: float(value[0]) for name, value in self.reference.statistics(self.measured).items()}

    @cached_property
    def _effects(self) -> dict[str, float]:
        """Of the scores whose mean differs enough to matter."""
        sizes = effects(self.reference.scores, self.counts, self.reference.training).tolist()
        named = zip(self.reference.score_names, sizes, strict=True)
        return {name: size for name, size in named if abs(size) >= SMALL_EFFECT}

    def _score_alarms(self) -> dict[str, float]:
        return {name: size for name, size in self._effects.items() if self._exceeds(name) and self._beats_chance(name)}

    def _exceeds(self, name: str, two_sided: bool = True) -> bool:
        return self.bands.exceeded(name, self.statistics[name], two_sided)

    def _beats_chance(self, name: str) -> bool:
        score, training = self.reference.scores[self.reference.score_names.index(name)], self.reference.training
        if name in ("unseen", "others"):
            count, rows = int(score @ self.counts), len(self.values)
            return share_effect(count, rows, self.reference.novelty, training.sum() / CLUMP, self._threshold) > 0
        candidates = np.count_nonzero(training) if name.startswith(PICKED) else 1
        return surprise(score, self.counts, training) > self._threshold + log(candidates)

    @property
    def _threshold(self) -> float:
        return log(TESTS / self.bands.chance)


class LabelComparison(Comparison[Labels]):
    @cached_property
    def alarms(self) -> dict[str, float]:
        """The statistics that are out of the ordinary, each with its effect size."""
        counts, training, found = self.counts, self.reference.nearest_training(self.counts), self._score_alarms()
        moved = np.abs(counts / counts.sum() - training / training.sum()).sum() > SMALL_EFFECT
        if moved and self._exceeds("mix", two_sided=False) and mix_surprise(counts, training) > self._threshold:
            found["mix"] = self.statistics["mix"]
        return found


class NumberComparison(Comparison[Numbers]):
    @cached_property
    def alarms(self) -> dict[str, float]:
        """The statistics that are out of the ordinary, each with its effect size."""
        if (
            self.statistics["repeats"] > 0.4
            and self._may_pile_up()
            and self._exceeds("repeats", two_sided=False)
            and self.pile_up
        ):
            return self._score_alarms() | {"repeats": self.pile_up}
        if not self._effects or self.movement < SMALL_MOVE:
            return {}
        found = self._score_alarms()
        if found and "level" not in found:
            explained = self._explained_by_level(found)
            found = {name: size for name, size in found.items() if name not in explained}
        if "spread" in self.bands and self._exceeds("spread") and any(map(self._beats_chance, self._effects)):
            found["spread"] = 1
        return found

    def _explained_by_level(self, alarms: dict[str, float]) -> set[str]:
        """The alarms that a record level, still inside its band, accounts for.

        A day a little warmer than any other has far more values in the top 1%, and that is no second piece of news.
        """
        if "level" not in self.bands:
            return set()
        low, _, high, _ = self.bands.by_statistic["level"]
        level = self.statistics["level"]
        if not (excess := level - min(max(level, low), high)):
            return set()
        moved_back = self.of(self.reference.at_level(self.reference.level(self.values) - excess))
        return (alarms.keys() & FOLLOW_THE_LEVEL) - moved_back._score_alarms().keys()

    def _may_pile_up(self) -> bool:
        """A value can be over-represented only if its cell is."""
        now, then = (arcsine(counts / counts.sum()) for counts in (self.counts, self.reference.training))
        return bool((now - then).max() > 0.8 * SMALL_EFFECT)

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values)

    @property
    def median(self) -> float:
        return float(self.ordered[(len(self.ordered) - 1) // 2] / 2 + self.ordered[len(self.ordered) // 2] / 2)

    @property
    def quantiles(self) -> Floats:
        return self.ordered.take((GRID * len(self.values)).astype(np.int64))

    @cached_property
    def movement(self) -> float:
        """The earth mover's distance between the two distributions of levels."""
        level = self.reference.level
        return float(np.abs(level(self.quantiles) - level(self.reference.quantiles(GRID))).mean())

    @cached_property
    def mode(self) -> tuple[float, int]:
        """The value that is most over-represented, and its count."""
        values, counts = np.unique(self.values, return_counts=True)
        usual = self.reference.training[self.reference.cells(values)] / self.reference.training.sum()
        best = np.argmax(counts / len(self.values) - usual)
        return float(values[best]), int(counts[best])

    @cached_property
    def pile_up(self) -> float:
        """The effect size if one value is commoner than its whole cell was in training, else 0."""
        (value, count), training = self.mode, self.reference.training
        # A common value that moved by a hair is still that value.
        hair = SMALL_MOVE * self.reference.unit * (self.movement < SMALL_MOVE / 2)
        first, last = self.reference.cells(np.array([value - hair, value + hair]))
        usual = training[first : last + 1].sum() / training.sum()
        threshold = self._threshold + log(np.count_nonzero(self.counts))  # the value was picked from among these cells
        return max(share_effect(count, len(self.values), usual, training.sum(), threshold), 0) * (count > 2)


@dataclass(frozen=True)
class Straying:
    """How a batch's values sit against what their partners predict."""

    relation: Relation
    residuals: Floats
    training_rows: int

    @property
    def offset(self) -> float:
        return float(self.residuals.mean())

    def alarms(self, bands: Bands) -> dict[str, float]:
        """In standard deviations of a training residual."""
        if len(self.residuals) < 5:
            return {}
        deviation, scatter = max(self.relation.deviation, 0.05), float(np.abs(self.residuals).mean())
        # The mismatches that training happened not to hold count as one of the largest size.
        variance = deviation**2 + MAX_RESIDUAL**2 / self.training_rows
        rows = 1 / (1 / len(self.residuals) + 1 / self.training_rows)
        least = SMALL_STRAY if len(self.residuals) >= 30 else 2 * SMALL_STRAY
        found = {"offset": (self.offset, abs(self.offset)), "scatter": (scatter, scatter - self.relation.scatter)}
        return {
            name: size / deviation
            for name, (value, size) in found.items()
            if size > least
            and bounded_surprise(size, variance, MAX_RESIDUAL, rows) > log(TESTS / bands.chance)
            and bands.exceeded(name, value, two_sided=name == "offset")
        }
