"""The range in which a statistic falls in ordinary periods, learned from its own tails."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import log, pi, sqrt
from statistics import NormalDist

import numpy as np

from scalegate.core.chunk import Floats, Mask
from scalegate.drift.statistics import Statistic

Band = tuple[float, float, float, float]
"""The low anchor and its tail's decay length, then the high anchor and its."""
PERIODS_PER_FREAK = 100
TAIL_PERIODS = 4  # times the root of their number, as the authors below advise
CAUTION = 1.2  # a column has many statistics, and real tails are somewhat heavier than exponential ones
LEAST_LENGTH = 0.8  # in sampling errors
SPACINGS = 5  # a few periods can bunch at one end by luck, so no tail is shorter than so many average gaps
WHOLE, FAR_FROM_WHOLE = pi, 2 * pi / 3  # shares of 100% and 75%, on the arcsine scale
TOWARDS_WHOLE = 0.75


def learn_bands(table: Floats, periods: int, noise: Floats | float, may_be_short: Mask | bool = False) -> list[Band]:
    """Fit an exponential tail to each side of each row of statistics (Breiman, Stone and Kooperberg, 1990).

    The most extreme periods are not looked at, so a freak among them moves nothing. `noise` is the sampling
    error of one period, and no tail is believed to be much shorter than that. A level that swings with the
    seasons has a wide body and short tails: if it `may_be_short`, its outer part alone may halve the length.
    The table's columns are whole `periods`, or parts of them.
    """
    anchor, inner = ranks(table.shape[1])
    ordered, fields = np.sort(table.astype(np.float32)).astype(np.float64), []
    width = ordered[:, -1 - anchor] - ordered[:, anchor]
    width_of_noise = -2 * NormalDist().inv_cdf((anchor + 0.5) / table.shape[1]) * noise
    swing = np.sqrt(np.maximum(width**2 - width_of_noise**2, 0))
    least = np.maximum(LEAST_LENGTH * noise, SPACINGS * swing / periods)
    for side in (ordered.T, ordered.T[::-1]):
        whole, outer = (
            np.abs(side[at] - side[anchor]) / log((at + 0.5) / (anchor + 0.5))
            for at in (inner, anchor + 1 + inner // 2)
        )
        length = np.where(may_be_short, np.minimum(whole, np.maximum(outer, whole / 2)), whole)
        fields += [side[anchor].round(3).tolist(), np.maximum(length, least).round(4).tolist()]
    return list(zip(*fields, strict=True))


@dataclass(frozen=True)
class Bands:
    """A column's bands, learned from so many `periods`, for a batch that may pass each with this `chance`.

    With no periods there are no bands, and sampling error alone decides.
    """

    by_name: Mapping[str, Band] = field(default_factory=dict)
    periods: int = 0
    chance: float = 0

    def __contains__(self, statistic: Statistic) -> bool:
        return statistic.name in self.by_name

    def __getitem__(self, statistic: Statistic) -> Band:
        return self.by_name[statistic.name]

    def limits(self, statistic: Statistic) -> tuple[float, float]:
        low, low_length, high, high_length = self[statistic]
        lengths = tail_lengths(self.periods, self.chance)
        upper = high + lengths * high_length
        # A tail may run on past 100%, where no batch could leave it. If history stayed far from that, so does the band.
        if statistic.fills_column and high < FAR_FROM_WHOLE:
            upper = min(upper, high + TOWARDS_WHOLE * (WHOLE - high))
        return low - lengths * low_length, upper

    def exceeded(self, statistic: Statistic, value: float) -> bool:
        """A statistic that was not learned from the periods is not judged by them, as when it is newer than they."""
        if statistic not in self:
            return not self.periods
        low, high = self.limits(statistic)
        return value > high or (value < low and not statistic.rises_only)


def tail_lengths(periods: int, chance: float) -> float:
    """How many decay lengths beyond its anchor a limit stands. A short history earns wider limits."""
    anchor, inner = ranks(periods)
    return max(log((anchor + 0.5) / (periods * chance)), 1) * CAUTION * (1 + 1 / (inner - anchor))


def ranks(count: int) -> tuple[int, int]:
    """How many periods lie beyond the anchor, and beyond the inner point that gives the tail's slope."""
    return 1 + count // PERIODS_PER_FREAK, min(round(TAIL_PERIODS * sqrt(count)), count // 2)
