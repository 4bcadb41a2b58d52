"""The range in which a statistic falls in ordinary periods, learned from its own tails."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf, log, sqrt

import numpy as np

from scalegate.chunk import Floats, Mask

Band = tuple[float, float, float, float]
"""The low anchor and its tail's decay length, then the high anchor and its."""
CAUTION = 1.2
"""A column has many statistics, and real tails are somewhat heavier than exponential ones."""
LEAST_LENGTH = 0.8


def learn_bands(table: Floats, noise: Floats | float, may_be_short: Mask | bool = False) -> list[Band]:
    """Fit an exponential tail to each side of each row of statistics (Breiman, Stone and Kooperberg, 1990).

    The most extreme periods are not looked at, so a freak among them moves nothing. `noise` is the sampling
    error of one period, and no tail is believed to be much shorter than that. A level that swings with the
    seasons has a wide body and short tails: if it `may_be_short`, its outer part alone may halve the length.
    """
    anchor, inner = _ranks(table.shape[1])
    ordered, found = np.sort(table.astype(np.float32)).astype(np.float64), []
    for side in (ordered.T, ordered.T[::-1]):
        whole, outer = (
            np.abs(side[at] - side[anchor]) / log((at + 0.5) / (anchor + 0.5))
            for at in (inner, anchor + 1 + inner // 2)
        )
        length = np.where(may_be_short, np.minimum(whole, np.maximum(outer, whole / 2)), whole)
        found += [side[anchor].round(3).tolist(), np.maximum(length, LEAST_LENGTH * noise).round(4).tolist()]
    return list(zip(*found, strict=True))


@dataclass(frozen=True)
class Bands:
    """A column's bands, learned from so many `periods`, for a batch that may pass each with this `chance`."""

    by_statistic: Mapping[str, Band] = field(default_factory=dict)
    periods: int = 0
    chance: float = 0

    def __contains__(self, name: str) -> bool:
        return name in self.by_statistic

    def limits(self, name: str) -> tuple[float, float]:
        """A short history earns wider limits."""
        if name not in self:
            return inf, -inf
        low, low_length, high, high_length = self.by_statistic[name]
        anchor, inner = _ranks(self.periods)
        lengths = max(log((anchor + 0.5) / (self.periods * self.chance)), 1) * CAUTION * (1 + 1 / (inner - anchor))
        return low - lengths * low_length, high + lengths * high_length

    def exceeded(self, name: str, value: float, two_sided: bool = True) -> bool:
        """With no band for a statistic, every value counts as outside, and the other tests decide."""
        low, high = self.limits(name)
        return value > high or (two_sided and value < low)


def _ranks(count: int) -> tuple[int, int]:
    """How many periods lie beyond the anchor, and beyond the inner point that gives the tail's slope."""
    anchor = 1 + count // 100
    return anchor, min(round(4 * sqrt(count)), count // 2)
