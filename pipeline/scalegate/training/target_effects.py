"""Target encoding: how far each label moves the target, learned so that no training row sees its own.

A label's effect is its rows' mean target, less the overall mean, shrunk by `rows / (rows + smooth)` (Micci-Barreca,
2001), and divided by the target's standard deviation. A training row takes all of that from other folds. Leaving the
overall mean in would mark each fold with a mean that is low just where the fold's own targets are high.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from math import ldexp
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalegate.config.models import Encode
from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.core.packed import Packed
from scalegate.steps.label_encoders import Frequency, LabelEncoder, Target
from scalegate.steps.labels import Label, in_order
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Additive
from scalegate.summaries.moments import BITS, FixedPoint, Sums
from scalegate.training.split import Splitter, TrainingScanner


@dataclass(frozen=True)
class Outcome:
    """The target as rows of numbers: itself, or an indicator for each of `classes`. Two classes need only the last."""

    name: str
    grid: FixedPoint
    classes: LabelEncoder | None = None

    @classmethod
    def of_numbers(cls, name: str, extent: Extent) -> "Outcome":
        return cls(name, FixedPoint.around(extent.min / 2 + extent.max / 2, extent))

    @classmethod
    def of_classes(cls, name: str, counts: Counter[Label]) -> "Outcome":
        present = Counter[Label]({label: count for label, count in counts.items() if label is not None})
        return cls(name, FixedPoint(0, 1), Frequency.learn(present))

    @property
    def named_classes(self) -> tuple[Label, ...]:
        return self.classes.labels if self.classes and len(self.classes.labels) > 2 else ()

    def known(self, rows: Chunk) -> Chunk:
        """The rows that have a target."""
        if self.classes:
            return rows.where(self.classes.codes(rows.column(self.name)) < len(self.classes.labels))
        return rows.where(np.isfinite(rows.numbers(self.name)))

    def values(self, rows: Chunk) -> Floats:
        if self.classes is None:
            return rows.numbers(self.name)[None]
        every = np.arange(len(self.classes.labels))
        wanted = every if self.named_classes else every[-1:]
        return np.asarray(self.classes.codes(rows.column(self.name)) == wanted[:, None], float)


@dataclass(frozen=True)
class _Totals(Additive):
    """By fold, output and code. The sums are whole steps of the outcome's grid, as Python's integers, so exact."""

    rows: Ints
    sums: NDArray[Any]


@dataclass(frozen=True)
class _Summary(Additive):
    by_column: dict[str, _Totals]
    moments: dict[tuple[int, int], Sums]
    """Of the outcome, by fold and output."""


def learn_effects(
    scan: TrainingScanner, splitter: Splitter, outcome: Outcome, counts: Mapping[str, Counter[Label]], settings: Encode
) -> dict[str, Target]:
    coders = {name: Frequency.learn(labels) for name, labels in counts.items()}
    summary = scan(partial(_summarise, splitter, outcome, coders))
    teachers = [*map(splitter.folds.teachers, range(splitter.folds.count)), list(range(splitter.folds.count))]
    encoders = {}
    for name, totals in summary.by_column.items():
        tables = [_effects(totals, summary, folds, outcome.grid, settings.of(name).smooth) for folds in teachers]
        effects = Packed.of(np.array(tables), "<f8")
        encoders[name] = Target(labels=tuple(in_order(counts[name])), classes=outcome.named_classes, effects=effects)
    return encoders


def _summarise(splitter: Splitter, outcome: Outcome, coders: Mapping[str, LabelEncoder], chunk: Chunk) -> _Summary:
    rows, grid, count = outcome.known(chunk), outcome.grid, splitter.folds.count
    if not len(rows):
        return _Summary({}, {})
    folds, values = splitter.fold_of(rows), outcome.values(rows)
    steps = np.rint((values - grid.center) * ldexp(1, BITS - grid.exponent))  # a chunk of these adds up exactly
    by_column = {}
    for name, coder in coders.items():
        width = len(coder.labels) + 1
        cells = folds * width + coder.codes(rows.column(name))
        sums = np.stack([np.bincount(cells, each, count * width).reshape(count, width) for each in steps], axis=1)
        tally = np.bincount(cells, minlength=count * width).reshape(count, 1, width)
        by_column[name] = _Totals(tally, sums.astype(np.int64).astype(object))
    moments = {
        (fold, output): grid.sums(each[folds == fold]) for fold in range(count) for output, each in enumerate(values)
    }
    return _Summary(by_column, moments)


def _effects(totals: _Totals, summary: _Summary, folds: list[int], grid: FixedPoint, smooth: float) -> Floats:
    """By output and code, from these folds alone."""
    rows, sums = totals.rows[folds].sum(axis=0)[0], totals.sums[folds].sum(axis=0)
    effects, count = np.zeros(sums.shape), int(rows.sum())
    for output, by_code in enumerate(sums if count else ()):
        _, std = grid.mean_and_std(reduce(add, (summary.moments[fold, output] for fold in folds)), count)
        excess = ((by_code * count - rows.astype(object) * by_code.sum()) / count).astype(float)
        spread = (rows + smooth) * ldexp(std, BITS - grid.exponent)
        np.divide(excess, spread, out=effects[output], where=spread > 0)
    return effects
