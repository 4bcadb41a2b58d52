"""Slow drift: a shift too small for any one batch, but there in batch after batch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

from scalegate.chunk import Floats
from scalegate.drift.baseline import Baseline, Wander
from scalegate.drift.reference import Numbers
from scalegate.report import Finding
from scalegate.wording import number

WINDOW = 30
MIN_BATCHES = 10
MAX_LEVEL = 3
"""No batch counts for more deviations than this, so one bad batch is no trend."""
MIN_DEVIATION = 0.05
Levels = Mapping[str, float]
"""One batch's level in each column."""


def learn_wander(levels: Floats) -> Wander:
    """From the levels of the training periods, in order of time."""
    low, middle, high = np.quantile(levels, [0.1, 0.5, 0.9])
    reach = 1.5 * (high - low)
    tamed = np.clip(levels, middle - reach, middle + reach)
    offsets, deviation = tamed - tamed.mean(), float(tamed.std(ddof=1))
    memory = 1.0
    if deviation:
        # AR(1) fits short memory. Seasons and slow swings show only in the runs themselves.
        lag_one = float(offsets[1:] @ offsets[:-1] / (offsets @ offsets))
        lag_one = min(lag_one + 2 / len(levels), 0.95) if lag_one > 1 / sqrt(len(levels)) else 0
        weights = _weights(min(WINDOW, len(levels) // 3))
        runs = float(np.mean(np.correlate(offsets, weights) ** 2) / deviation**2 / (weights @ weights))
        memory = max((1 + lag_one) / (1 - lag_one), runs if runs > 2 else 1)
    return Wander(
        center=round(float(tamed.mean()), 6),
        deviation=round(max(deviation, MIN_DEVIATION), 6),
        memory=round(memory, 3),
    )


def wander_of(reference: Numbers, learned: Wander | None, count: int) -> Wander:
    """Without periods to learn from, a level moves by sampling error, and the training mean has its own."""
    if learned:
        return learned
    shares, scores = reference.training / reference.training.sum(), reference.scores[0]
    center = float(shares @ scores)
    error = sqrt(float(shares @ (scores - center) ** 2) * (1 / count + WINDOW / reference.training.sum()))
    return Wander(center=center, deviation=max(error, MIN_DEVIATION), memory=1)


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
        if abs(mean) > NormalDist(0, sqrt(variance)).inv_cdf(1 - chance / len(levels) / 2):
            side = int(np.sum(np.sign(run) == np.sign(mean)))
            message = (
                f"{name} has been creeping {'up' if mean > 0 else 'down'}: {side} of the last {len(run)} batches were "
                f"{'above' if mean > 0 else 'below'} its training level (median {number(watched.reference.median)}), "
                f"lately by {abs(mean):.1f} times the usual difference between batches. "
                "This looks like a real change: refit if it lasts"
            )
            details = {"cause": "change", "deviations": round(mean, 3), "batches": len(run)}
            yield Finding(check="drift", kind="trend", column=name, severity="warn", message=message, details=details)


def _weights(count: int) -> Floats:
    ramp = np.arange(1.0, count + 1) + count / 2
    return ramp / float(ramp.sum())
