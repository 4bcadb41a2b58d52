"""How a column's level moves from one ordinary period to the next. Trends are judged against this."""

from __future__ import annotations

from math import sqrt

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.frozen import Frozen
from scalegate.drift.baseline.bands import ranks
from scalegate.drift.baseline.numbers import Numbers

WINDOW = 30  # the batches that a trend is looked for in
MAX_LEVEL = 3  # no batch counts for more deviations than this, so one bad batch is no trend
MIN_DEVIATION = 0.05
CLEAR_CORRELATION, MAX_CORRELATION = 1.5, 0.95  # the first in standard errors
CLEAR_MEMORY = 2


class Wander(Frozen):
    center: float
    deviation: float
    memory: float = 1
    """The variance of a long run's mean, over what it would be if periods were independent."""
    furthest: float = 0
    """The largest weighted mean level of any run of training periods, in deviations."""

    @classmethod
    def learn(cls, levels: Floats) -> Wander:
        """From the levels of the training periods, in order of time."""
        ordered, (spared, _) = np.sort(levels), ranks(len(levels))
        tamed = np.clip(levels, ordered[spared], ordered[-1 - spared])
        reach = MAX_LEVEL * max(float(tamed.std()), MIN_DEVIATION)
        capped = np.clip(levels, tamed.mean() - reach, tamed.mean() + reach)
        deviation = max(float(capped.std(ddof=1)), MIN_DEVIATION)
        offsets = (capped - capped.mean()) / deviation
        # AR(1) fits short memory. Seasons and slow swings show only in the runs themselves.
        memory = 1.0
        if (lag_one := float(offsets[1:] @ offsets[:-1]) / len(levels)) > CLEAR_CORRELATION / sqrt(len(levels)):
            lag_one = min(lag_one + 2 / len(levels), MAX_CORRELATION)  # the estimate is biased low
            memory = (1 + lag_one) / (1 - lag_one)
        weights = recency_weights(min(WINDOW, len(levels)))
        runs = np.correlate(offsets, weights)
        if (of_runs := float(np.mean(runs**2) / (weights @ weights))) > CLEAR_MEMORY:
            memory = max(memory, of_runs)
        return cls(
            center=round(float(capped.mean()), 6),
            deviation=round(deviation, 6),
            memory=round(memory, 3),
            furthest=round(float(np.abs(runs).max()), 3),
        )

    @classmethod
    def of_sampling(cls, reference: Numbers, rows: int) -> Wander:
        """Without periods to learn from, a level moves by sampling error, and the training mean has its own."""
        shares, levels = reference.cells.shares, reference.cells.levels
        center = float(shares @ levels)
        error = sqrt(float(shares @ (levels - center) ** 2) * (1 / rows + WINDOW / reference.training.sum()))
        return cls(center=center, deviation=max(error, MIN_DEVIATION))


def recency_weights(count: int) -> Floats:
    """The newest weighs about three times the oldest."""
    ramp = np.arange(1.0, count + 1) + count / 2
    return ramp / float(ramp.sum())
