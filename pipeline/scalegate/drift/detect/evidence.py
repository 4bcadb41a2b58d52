"""Whether a difference in the mean of a score is large enough to matter, and too large for chance."""

from math import log, log1p

import numpy as np

from scalegate.core.chunk import Floats

SMALL_EFFECT = 0.2
"""Cohen's (1988) "small". A difference below it never warns, however many rows show it."""
TESTS = 3
"""The statistics of a column overlap, and the bound on each is loose: they err like this many exact tests."""
TILTS = np.geomspace(2e-3, 60, 64)
"""Chernoff's bound holds at any tilt. These are tried, over the largest score."""
NEAR_NORMAL = 4 * TILTS[:32] / TILTS[31]
"""And these, in multiples of the tilt that would be best for a normal score."""
SPARSE_TABLES = 1.2  # whose G statistic runs above chi-square by up to a fifth
TINY = 1e-12


def threshold(chance: float) -> float:
    """The surprise that one of a column's statistics must pass, if the column may alarm with this chance."""
    return log(TESTS / chance)


def effects(scores: Floats, batch: Floats, training: Floats) -> Floats:
    """Cohen's d for each row of `scores`, given counts by cell. Its sign is that of batch less training."""
    shares = np.stack([batch / batch.sum(), training / training.sum()], axis=1)
    means = scores @ shares
    spread = np.sqrt(np.maximum((scores**2 @ shares - means**2).mean(axis=1), TINY))
    return np.asarray((means[:, 0] - means[:, 1]) / spread)


def surprise(score: Floats, batch: Floats, training: Floats) -> float:
    """Minus the log of Chernoff's bound on so large a difference, were both drawn from their pool.

    For a score of 0 or 1 this is half the G-test's statistic. Unlike a normal approximation, it holds for
    rare events and small batches.
    """
    used = batch + training > 0
    score, sides = score[used], (batch[used], training[used])
    pool = (sides[0] + sides[1]) / (sides[0].sum() + sides[1].sum())
    centred = score - pool @ score
    if (spread := np.sqrt(pool @ centred**2)) < TINY:
        return 0.0
    total = 0.0
    for counts in sides:
        mean = centred @ counts / counts.sum()
        tilts = np.sign(mean) * np.concatenate([TILTS / np.abs(centred).max(), NEAR_NORMAL * abs(mean) / spread**2])
        exponents = np.outer(tilts, centred - mean)
        peak = exponents.max(axis=1)
        total += counts.sum() * max(-(peak + np.log(np.exp(exponents - peak[:, None]) @ pool)).min(), 0)
    return float(total)


def share_effect(count: int, rows: int, usual: float, training_rows: float, least: float) -> float:
    """The effect size of a share against its usual one, if it matters and is more surprising than this; else 0."""
    score, batch = np.array([1.0, 0.0]), np.array([count, rows - count], float)
    training = training_rows * np.array([usual, 1 - usual])
    effect = float(effects(score[None], batch, training)[0])
    return effect if abs(effect) >= SMALL_EFFECT and surprise(score, batch, training) > least else 0


def bounded_surprise(difference: float, variance: float, bound: float, rows: float) -> float:
    """The same for a mean of values of which only the variance and a bound are known (Bennett, 1962)."""
    excess = bound * difference / variance
    return rows * variance / bound**2 * ((1 + excess) * log1p(excess) - excess)


def mix_surprise(batch: Floats, training: Floats) -> float:
    """The same for the whole table of counts: the G statistic, through Chernoff's bound on chi-square."""
    table = np.stack([batch, training])[:, batch + training > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    g, freedom = 2 * float(np.sum(table * np.log(np.maximum(table, 1) / expected))), table.shape[1] - 1
    ratio = g / SPARSE_TABLES / max(freedom, 1)
    return freedom * (ratio - 1 - float(np.log(ratio))) / 2 if ratio > 1 else 0.0
