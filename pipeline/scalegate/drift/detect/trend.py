"""Slow drift: a shift too small for any one batch, but there in batch after batch."""

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import number
from scalegate.drift.baseline.model import Baseline, Watched
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.baseline.wander import MAX_LEVEL, recency_weights
from scalegate.drift.baseline.wander import WINDOW as WINDOW
from scalegate.drift.cause import Cause

MIN_BATCHES = 10
BEYOND_TRAINING = 1.15  # a trend must pass the furthest run of training periods by so much
MOST_BATCHES = 0.6  # and have this share of the batches on its side
Levels = Mapping[str, float]
"""One batch's level in each column."""


def trends(baseline: Baseline, levels: Levels, past: Sequence[Levels], chance: float) -> Iterator[Finding]:
    """A weighted mean of the latest levels, the newest counting most, against what chance would give."""
    # A batch that was processed twice counts once.
    distinct = {frozenset(batch.items()): batch for batch in past if not levels.items() <= batch.items()}
    recent = list(distinct.values())[1 - WINDOW :]
    periods = baseline.calendar.periods if baseline.calendar else 0
    for name, level in levels.items():
        run = np.array([*(batch[name] for batch in recent if name in batch), level])
        watched = baseline.columns[name]
        if len(run) < MIN_BATCHES or not isinstance(watched.reference, Numbers):
            continue
        weights = recency_weights(len(run))
        mean = float(weights @ np.clip(run, -MAX_LEVEL, MAX_LEVEL))
        on_its_side = int(np.sum(np.sign(run) == np.sign(mean)))
        if on_its_side <= MOST_BATCHES * len(run):
            continue
        if abs(mean) > _limit(watched, watched.reference, periods, weights, chance / len(levels)):
            way, side = ("up", "above") if mean > 0 else ("down", "below")
            fact = (
                f"has been creeping {way}: {on_its_side} of the last {len(run)} batches were {side} its training level "
                f"(median {number(watched.reference.median)}), "
                f"lately by {abs(mean):.1f} times the usual difference between batches"
            )
            yield Cause(Kind.TREND, fact, False, {"deviations": round(mean, 3), "batches": len(run)}).finding(name)


def _limit(watched: Watched, reference: Numbers, periods: int, weights: Floats, chance: float) -> float:
    if not (wander := watched.wander):
        return _student(chance, _freedom(reference)) * sqrt(weights @ weights)
    error = sqrt(wander.memory * (weights @ weights + 1 / periods))
    return max(_student(chance, periods) * error, BEYOND_TRAINING * wander.furthest)


def _student(chance: float, freedom: float) -> float:
    """The two-sided quantile of Student's t, to first order (Fisher, 1925). Importing scipy would slow every batch."""
    z = NormalDist().inv_cdf(1 - chance / 2)
    return z * (1 + (z * z + 1) / (4 * freedom))


def _freedom(reference: Numbers) -> float:
    """The degrees of freedom of the level's variance, which are few if a few rows carry it (Satterthwaite, 1946)."""
    counts, levels = reference.training, reference.cells.levels
    squares = (levels - counts @ levels / counts.sum()) ** 2
    return float((counts @ squares) ** 2 / (counts @ squares**2)) if counts @ squares**2 else 1
