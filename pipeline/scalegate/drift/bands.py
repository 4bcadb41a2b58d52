"""The range in which a statistic falls in ordinary periods, learned from its own tails."""

from __future__ import annotations

import os
from math import log, sqrt

import numpy as np

from scalegate.chunk import Floats

Band = tuple[float, float, float, float]
"""The low anchor and its tail's decay length, then the high anchor and its."""


def K(name: str, default: float) -> float:
    return float(os.environ.get(name, default))


def learn_band(values: Floats, noise: float) -> Band:
    """Fit an exponential tail to each side (Breiman, Stone and Kooperberg, 1990).

    The most extreme periods are not looked at, so a freak among them moves nothing. `noise` is the
    sampling error of one period, below which no tail is believed.
    """
    ordered = np.sort(values)
    anchor, inner = _ranks(len(values))
    steps = log((inner + 0.5) / (anchor + 0.5))
    low, high = ordered[anchor], ordered[-1 - anchor]
    lengths = [max(gap / steps, K("NOISE", 0.4) * noise) for gap in (ordered[inner] - low, high - ordered[-1 - inner])]
    rounded = [float(f"{value:.4g}") for value in (low, lengths[0], high, lengths[1])]
    return rounded[0], rounded[1], rounded[2], rounded[3]


def limits(band: Band, periods: int, chance: float) -> tuple[float, float]:
    """Each limit is passed by about this share of ordinary periods. A short history earns wider ones."""
    anchor, inner = _ranks(periods)
    lengths = max(log((anchor + 0.5) / (periods * chance)), 1) * K("C", 1) * (1 + K("S", 1) / (inner - anchor))
    return band[0] - lengths * band[1], band[2] + lengths * band[3]


def _ranks(count: int) -> tuple[int, int]:
    """How many periods lie beyond the anchor, and beyond the inner point that gives the tail's slope."""
    anchor = 1 + count // int(K("A", 100))
    return anchor, min(max(anchor + 6, round(K("I", 2) * sqrt(count))), count // 2)
