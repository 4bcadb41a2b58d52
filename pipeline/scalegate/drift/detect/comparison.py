"""One column's values against its baseline: which statistics are out of the ordinary.

A statistic alarms only if its difference from training is large enough to matter, too large for sampling
error, and outside the band of ordinary periods.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Any, Generic, Self, TypeVar

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.formats import Formats
from scalegate.drift.baseline.labels import Labels
from scalegate.drift.baseline.numbers import Numbers, evenly
from scalegate.drift.cells import Measured
from scalegate.drift.detect.evidence import SMALL_EFFECT, effects, mix_surprise, share_effect, surprise, threshold
from scalegate.drift.statistics import LEVEL, MIX, REPEATS, SPREAD, Noise, Statistic, arcsine

R = TypeVar("R", Numbers, Labels, Formats)
Alarms = dict[Statistic, float]
"""The statistics that are out of the ordinary, each with its effect size."""
SMALL_MOVE = 0.1  # values that moved by less on average, in the column's own spread, never warn
CLUMP = 3  # the share of new values is estimated from rare ones that come in twos and threes: from that many fewer rows
SOME_REPEATS, NEARLY_SMALL = 0.4, 0.8 * SMALL_EFFECT  # on the arcsine scale. Below either, no value can have piled up
MIN_PILE = 3
QUANTILES = evenly(200)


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

    @property
    def shares(self) -> Floats:
        return self.counts / len(self.values)

    @cached_property
    def statistics(self) -> dict[Statistic, float]:
        return {statistic: float(value[0]) for statistic, value in self.reference.evaluate(self.measured).items()}

    @cached_property
    def _effects(self) -> Alarms:
        """Of the scores whose mean differs enough to matter."""
        sizes = effects(self.reference.scores, self.counts, self.reference.training).tolist()
        scored = zip(self.reference.scored, sizes, strict=True)
        return {statistic: size for statistic, size in scored if abs(size) >= SMALL_EFFECT}

    def _score_alarms(self) -> Alarms:
        return {each: size for each, size in self._effects.items() if self._exceeds(each) and self._beats_chance(each)}

    def _exceeds(self, statistic: Statistic) -> bool:
        return self.bands.exceeded(statistic, self.statistics[statistic])

    def _beats_chance(self, statistic: Statistic) -> bool:
        score, training, least = self.reference.score(statistic), self.reference.training, threshold(self.bands.chance)
        if statistic.noise is Noise.NOVELTY:
            count = int(score @ self.counts)
            return share_effect(count, len(self.values), self.reference.novelty, training.sum() / CLUMP, least) > 0
        if statistic.noise is Noise.PICKED:
            least += log(np.count_nonzero(training))
        return surprise(score, self.counts, training) > least


class FormatComparison(Comparison[Formats]):
    @cached_property
    def alarms(self) -> Alarms:
        return {each: size for each, size in self._score_alarms().items() if size > 0 or not each.rises_only}


class LabelComparison(Comparison[Labels]):
    @cached_property
    def alarms(self) -> Alarms:
        alarms, training = self._score_alarms(), self.reference.nearest_training(self.counts)
        matters = np.abs(self.shares - training / training.sum()).sum() > SMALL_EFFECT
        if matters and self._exceeds(MIX) and mix_surprise(self.counts, training) > threshold(self.bands.chance):
            alarms[MIX] = self.statistics[MIX]
        return alarms


class NumberComparison(Comparison[Numbers]):
    @cached_property
    def measured(self) -> Measured:
        """In order, values find their cells many times as fast."""
        return self.reference.measure(self.ordered, np.zeros(len(self.values), np.int64), 1)

    @cached_property
    def alarms(self) -> Alarms:
        if self._may_pile_up() and self._exceeds(REPEATS) and self.pile_up:
            return self._score_alarms() | {REPEATS: self.pile_up}
        if not self._effects or self.movement < SMALL_MOVE:
            return {}
        alarms = self._score_alarms()
        if alarms and LEVEL not in alarms:
            alarms = self._beyond_the_level(alarms)
        if SPREAD in self.bands and self._exceeds(SPREAD) and any(map(self._beats_chance, self._effects)):
            alarms[SPREAD] = 1
        return alarms

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values)

    @property
    def median(self) -> float:
        return float(self.ordered[(len(self.ordered) - 1) // 2] / 2 + self.ordered[len(self.ordered) // 2] / 2)

    @property
    def quantiles(self) -> Floats:
        return self.ordered.take((QUANTILES * len(self.values)).astype(np.int64))

    @property
    def training_quantiles(self) -> Floats:
        return self.reference.quantiles(QUANTILES)

    @cached_property
    def movement(self) -> float:
        """The earth mover's distance between the two distributions of levels."""
        level = self.reference.level
        return float(np.abs(level(self.quantiles) - level(self.training_quantiles)).mean())

    @cached_property
    def mode(self) -> tuple[float, int]:
        """The value that is most over-represented, and its count."""
        values, counts = np.unique(self.values, return_counts=True)
        best = np.argmax(counts / len(self.values) - self.reference.cells.shares[self.reference.cell_of(values)])
        return float(values[best]), int(counts[best])

    @cached_property
    def pile_up(self) -> float:
        """The effect size if one value is commoner than its whole cell was in training, else 0."""
        (value, count), training = self.mode, self.reference.training
        if count < MIN_PILE:
            return 0
        # A common value that moved by a hair is still that value.
        hair = SMALL_MOVE * self.reference.unit if self.movement < SMALL_MOVE / 2 else 0
        first, last = self.reference.cell_of(np.array([value - hair, value + hair]))
        usual = training[first : last + 1].sum() / training.sum()
        least = threshold(self.bands.chance) + log(np.count_nonzero(self.counts))  # it was picked from these cells
        return max(share_effect(count, len(self.values), usual, training.sum(), least), 0)

    def _may_pile_up(self) -> bool:
        """A value can be over-represented only if its cell is."""
        if self.statistics[REPEATS] <= SOME_REPEATS:
            return False
        return bool((arcsine(self.shares) - arcsine(self.reference.cells.shares)).max() > NEARLY_SMALL)

    def _beyond_the_level(self, alarms: Alarms) -> Alarms:
        """Without the alarms that a record level, still inside its band, accounts for.

        A day a little warmer than any other has far more values in the top 1%, and that is no second piece of news.
        """
        if LEVEL not in self.bands:
            return alarms
        low, _, high, _ = self.bands[LEVEL]
        level = self.statistics[LEVEL]
        if not (excess := level - min(max(level, low), high)):
            return alarms
        persisting = self.of(self.reference.at_level(self.reference.level(self.values) - excess))._score_alarms()
        return {each: size for each, size in alarms.items() if each in persisting or not each.follows_level}
