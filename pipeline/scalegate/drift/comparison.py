"""One column of a batch against its baseline: which statistics are out of the ordinary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log
from typing import Any

import numpy as np

from scalegate.chunk import Floats
from scalegate.drift.bands import Band, K, limits
from scalegate.drift.baseline import Watched
from scalegate.drift.evidence import effects, mix_surprise, surprise
from scalegate.drift.reference import Measured, Numbers, arcsine

SMALL_EFFECT = 0.2
"""Cohen's (1988) "small". A difference below it never warns, however many rows show it."""
SMALL_MOVE = 0.1
"""Nor does one that moves the values by less than this on average, in the column's own spread."""
TESTS = K("T", 6)
"""The statistics of a column overlap so much that they err about as often as this many independent ones."""
GRID = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Comparison:
    """`values` are a sample of the batch's, without nulls. `chance` is this column's share of the budget."""

    watched: Watched
    values: Any
    rows: int
    missing: int
    training_rows: int
    bands: dict[str, Band]
    periods: int
    chance: float

    def of(self, values: Floats) -> Comparison:
        return replace(self, values=values)

    @cached_property
    def measured(self) -> Measured:
        assert self.watched.reference
        return self.watched.reference.measure(self.values, np.zeros(len(self.values), np.int64), 1)

    @cached_property
    def statistics(self) -> dict[str, float]:
        assert self.watched.reference
        return {name: float(value[0]) for name, value in self.watched.reference.statistics(self.measured).items()}

    @property
    def has_values(self) -> bool:
        return self.watched.reference is not None and len(self.values) > 0

    @cached_property
    def missing_alarm(self) -> float:
        """The effect size if the missing share is out of the ordinary, else 0."""
        batch = np.array([self.missing, self.rows - self.missing], float)
        training = np.array([self.watched.missing, self.training_rows - self.watched.missing], float)
        if not self.missing and not self.watched.missing:
            return 0
        score = np.array([1.0, 0.0])
        effect = float(effects(score[None], batch, training)[0])
        unusual = abs(effect) >= SMALL_EFFECT and self._outside("missing", float(arcsine(self.missing / self.rows)))
        return effect if unusual and surprise(score, batch, training) > self._threshold else 0

    @cached_property
    def alarms(self) -> dict[str, float]:
        """The statistics that matter, beat chance and leave their band, each with its effect size."""
        reference = self.watched.reference
        if reference is None or not len(self.values):
            return {}
        counts, training = self.measured.counts[0], reference.training
        sizes = dict(zip(reference.score_names, effects(reference.scores, counts, training).tolist(), strict=True))
        scores = dict(zip(reference.score_names, reference.scores, strict=True))

        def beats_chance(name: str) -> bool:
            return abs(sizes[name]) >= SMALL_EFFECT and surprise(scores[name], counts, training) > self._threshold

        found = {
            name: sizes[name]
            for name in sizes
            if abs(sizes[name]) >= SMALL_EFFECT and self._outside(name) and beats_chance(name)
        }
        if not isinstance(reference, Numbers):
            moved = float(np.abs(counts / counts.sum() - training / training.sum()).sum())
            if (
                moved > SMALL_EFFECT
                and self._outside("mix", upper=True)
                and mix_surprise(counts, training) > self._threshold
            ):
                found["mix"] = self.statistics["mix"]
            return found
        if "spread" in self.bands and self._outside("spread") and any(map(beats_chance, sizes)):
            found["spread"] = self.statistics["spread"] - self.bands["spread"][0]
        if self.statistics["repeats"] > 0.4 and self._outside("repeats", upper=True) and self.pile_up:
            found["repeats"] = self.pile_up
        return found if found and ("repeats" in found or self.movement >= SMALL_MOVE) else {}

    @cached_property
    def mode(self) -> tuple[float, int]:
        """The value that is most over-represented, and its count."""
        reference = self.watched.reference
        assert isinstance(reference, Numbers)
        values, counts = np.unique(self.values, return_counts=True)
        usual = reference.training[reference.cells(values)] / reference.training.sum()
        best = np.argmax(counts / len(self.values) - usual)
        return float(values[best]), int(counts[best])

    @cached_property
    def pile_up(self) -> float:
        """The effect size if one value is commoner than its whole cell was in training, else 0."""
        reference = self.watched.reference
        assert isinstance(reference, Numbers)
        value, count = self.mode
        cell = reference.cells(np.array([value]))[0]
        near = (
            reference.training[cell - 1 : cell + 2]
            if self.movement < SMALL_MOVE / 4
            else reference.training[cell : cell + 1]
        )
        batch = np.array([count, len(self.values) - count], float)
        training = np.array([near.sum(), reference.training.sum() - near.sum()])
        score = np.array([1.0, 0.0])
        effect = float(effects(score[None], batch, training)[0])
        sure = effect >= SMALL_EFFECT and count > 2 and surprise(score, batch, training) > self._threshold + 2
        return effect if sure else 0

    @cached_property
    def movement(self) -> float:
        """The earth mover's distance between the two distributions of levels."""
        reference = self.watched.reference
        assert isinstance(reference, Numbers)
        return float(np.abs(reference.level(self.quantiles) - reference.level(reference.quantiles(GRID))).mean())

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values)

    @property
    def quantiles(self) -> Floats:
        return self.ordered.take((GRID * len(self.values)).astype(np.int64))

    def limits(self, name: str) -> tuple[float, float]:
        return limits(self.bands[name], self.periods, self.chance / K("TB", 1)) if name in self.bands else (inf, -inf)

    def _outside(self, name: str, value: float | None = None, upper: bool = False) -> bool:
        """With no band for it, any value counts as outside, and the other two tests decide."""
        low, high = self.limits(name)
        value = self.statistics[name] if value is None else value
        return value > high or (value < low and not upper)

    @property
    def _threshold(self) -> float:
        return log(TESTS / self.chance)
