"""Slow drift: a shift too small for any one batch, but there in batch after batch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import sqrt
from statistics import NormalDist

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Kind
from scalegate.core.wording import number
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.baseline.wander import MAX_LEVEL, WINDOW, Wander, recency_weights
from scalegate.drift.cause import Cause, Signal
from scalegate.drift.detect.comparison import SMALL_MOVE
from scalegate.drift.detect.outlook import Outlook
from scalegate.drift.forecast.margins import common, median
from scalegate.drift.forecast.metrics import LEVEL
from scalegate.drift.forecast.model import Forecaster
from scalegate.summaries.stats import finite

MIN_BATCHES = 10
BEYOND_TRAINING = 1.15  # a trend must pass the furthest run of training periods by so much
MOST_BATCHES = 0.6  # and have this share of the batches on its side
Levels = Mapping[str, float]
"""One batch's level in each column."""


def trends(baseline: Baseline, levels: Levels, past: Sequence[Levels], chance: float) -> Iterator[Signal]:
    """`past` has the latest batch first."""
    recent = [batch for batch in past if not levels.items() <= batch.items()][WINDOW - 2 :: -1]
    periods = baseline.calendar.periods if baseline.calendar else 0
    for name, level in levels.items():
        run = np.array([*(batch[name] for batch in recent if name in batch), level])
        watched = baseline.columns[name]
        if len(run) >= MIN_BATCHES and isinstance(reference := watched.reference, Numbers):
            limit = partial(_limit, watched.wander, periods or _freedom(reference), chance / len(levels))
            matters = not watched.wander or abs(run.mean()) * watched.wander.deviation > SMALL_MOVE
            if matters and (cause := _creeping(run, limit, reference.median)):
                yield Signal(cause, name, is_sudden=False)


def segment_trends(outlook: Outlook, forecaster: Forecaster, chance: float, is_pooled: bool) -> Iterator[Signal]:
    """A segment's own level. If the batch `is_pooled`, what all segments share is left to the trend of the whole."""
    now, recent, at = outlook.now, outlook.recent, outlook.metrics.index(LEVEL)
    if len(recent.ages) + 1 < MIN_BATCHES:
        return
    past = np.where(recent.accepted & ~recent.stood_out, recent.residuals[:, at], np.nan)[WINDOW - 2 :: -1]
    runs = np.concatenate([past, now.residuals[at][None]])
    if is_pooled:
        runs -= np.nan_to_num(common(runs))
    scales = now.scale(now.norms.far["own"])[at]
    matters = (np.abs(median(runs)) > LEVEL.least) & ~np.isnan(runs[-1])
    for column, group in np.argwhere(matters & ~now.is_new).tolist():
        run, name = finite(runs[:, column, group] / scales[column, group]), now.names[column]
        if len(run) >= MIN_BATCHES and name in now.norms.wander and isinstance(now.columns[name].reference, Numbers):
            limit = partial(_limit, now.norms.wander[name], forecaster.periods, chance / runs[0].size)
            if cause := _creeping(run, limit, float(now.groups.median[column, group])):
                yield Signal(cause, name, forecaster.named(now.segments[group] or ()), is_sudden=False)


def _creeping(run: Floats, limit: Callable[[Floats], float], usual: float) -> Cause | None:
    """A weighted mean of the latest levels, the newest counting most, against what chance would give."""
    weights = recency_weights(len(run))
    mean = float(weights @ np.clip(run, -MAX_LEVEL, MAX_LEVEL))
    on_its_side = int(np.sum(np.sign(run) == np.sign(mean)))
    if on_its_side <= MOST_BATCHES * len(run) or abs(mean) <= limit(weights):
        return None
    way, side = ("up", "above") if mean > 0 else ("down", "below")
    fact = (
        f"has been creeping {way}: {on_its_side} of the last {len(run)} batches were {side} its training level "
        f"(median {number(usual)}), lately by {abs(mean):.1f} times the usual difference between batches"
    )
    return Cause(Kind.TREND, fact, False, {"deviations": round(mean, 3), "batches": len(run)})


def _limit(wander: Wander | None, periods: float, chance: float, weights: Floats) -> float:
    """Without periods to learn a `wander` from, `periods` are the degrees of freedom of the level's variance."""
    if not wander:
        return _student(chance, periods) * sqrt(weights @ weights)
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
