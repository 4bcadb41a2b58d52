"""Slow drift: a shift too small for any one batch, but there in batch after batch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import number
from scalegate.drift.baseline.model import Baseline, Wander
from scalegate.drift.baseline.numbers import Numbers

WINDOW = 30
MIN_BATCHES = 10
MAX_LEVEL = 3
"""No batch counts for more deviations than this, so one bad batch is no trend."""
MIN_DEVIATION = 0.05
Levels = Mapping[str, float]
"""One batch's level in each column."""


def learn_wander(levels: Floats) -> Wander:
    """From the levels of the training periods, in order of time."""
    ordered, spared = np.sort(levels), 1 + len(levels) // 100
    tamed = np.clip(levels, ordered[spared], ordered[-1 - spared])
    reach = MAX_LEVEL * max(float(tamed.std()), MIN_DEVIATION)
    capped = np.clip(levels, tamed.mean() - reach, tamed.mean() + reach)
    deviation = max(float(capped.std(ddof=1)), MIN_DEVIATION)
    offsets = (capped - capped.mean()) / deviation
    # AR(1) fits short memory. Seasons and slow swings show only in the runs themselves.
    lag_one = float(offsets[1:] @ offsets[:-1]) / len(levels)
    lag_one = min(lag_one + 2 / len(levels), 0.95) if lag_one > 1.5 / sqrt(len(levels)) else 0
    weights = _weights(min(WINDOW, len(levels)))
    runs = np.correlate(offsets, weights)
    memory = float(np.mean(runs**2) / (weights @ weights))
    return Wander(
        center=round(float(capped.mean()), 6),
        deviation=round(deviation, 6),
        memory=round(max((1 + lag_one) / (1 - lag_one), memory if memory > 2 else 1), 3),
        furthest=round(float(np.abs(runs).max()), 3),
    )


def wander_of(reference: Numbers, learned: Wander | None, count: int) -> Wander:
    """Without periods to learn from, a level moves by sampling error, and the training mean has its own."""
    if learned:
        return learned
    shares, scores = reference.training / reference.training.sum(), reference.scores[0]
    center = float(shares @ scores)
    error = sqrt(float(shares @ (scores - center) ** 2) * (1 / count + WINDOW / reference.training.sum()))
    return Wander(center=center, deviation=max(error, MIN_DEVIATION), memory=1, furthest=0)


def trends(baseline: Baseline, levels: Levels, past: Sequence[Levels], chance: float) -> Iterator[Finding]:
    """A weighted mean of the latest levels, the newest counting most, against what chance would give."""
    # A batch that was processed twice counts once.
    distinct = {tuple(sorted(each.items())): each for each in past if not levels.items() <= each.items()}
    recent = list(distinct.values())[1 - WINDOW :]
    for name, level in levels.items():
        run = np.array([*(each[name] for each in recent if name in each), level])
        watched = baseline.columns[name]
        if len(run) < MIN_BATCHES or not isinstance(watched.reference, Numbers):
            continue
        weights = _weights(len(run))
        mean = float(weights @ np.clip(run, -MAX_LEVEL, MAX_LEVEL))
        learned_from = baseline.calendar.periods if baseline.calendar and watched.wander else np.inf
        variance = (watched.wander.memory if watched.wander else 1) * (weights @ weights + 1 / learned_from)
        z = NormalDist().inv_cdf(1 - chance / len(levels) / 2)
        freedom = learned_from if watched.wander else _freedom(watched.reference)
        limit = z * (1 + (z * z + 1) / (4 * freedom)) * sqrt(variance)  # Student's t, to first order
        side = int(np.sum(np.sign(run) == np.sign(mean)))
        if abs(mean) > max(limit, 1.15 * watched.wander.furthest if watched.wander else 0) and side > 0.6 * len(run):
            message = (
                f"{name} has been creeping {'up' if mean > 0 else 'down'}: {side} of the last {len(run)} batches were "
                f"{'above' if mean > 0 else 'below'} its training level (median {number(watched.reference.median)}), "
                f"lately by {abs(mean):.1f} times the usual difference between batches. "
                "This looks like a real change: refit if it lasts"
            )
            details = {"cause": "change", "deviations": round(mean, 3), "batches": len(run)}
            yield Kind.TREND.warn(message, name, **details)


def _freedom(reference: Numbers) -> float:
    """The degrees of freedom of the level's variance, which are few if a few rows carry it (Satterthwaite, 1946)."""
    counts, levels = reference.training, reference.score("level")
    squares = (levels - counts @ levels / counts.sum()) ** 2
    return float((counts @ squares) ** 2 / (counts @ squares**2)) if counts @ squares**2 else 1


def _weights(count: int) -> Floats:
    ramp = np.arange(1.0, count + 1) + count / 2
    return ramp / float(ramp.sum())
