"""What the weekday and the time of year add to a series."""

from __future__ import annotations

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.frozen import Frozen
from scalegate.core.periods import SECONDS, Period

CYCLES = {"hour": 24, "day": 7, "month": 12}
MIN_CYCLES, MIN_YEARS = 3, 2  # to learn each hour of the day or day of the week; and each month of the year
YEAR = 365.2425 * SECONDS["day"]
NEARLY_A_YEAR = 0.95
HARMONICS = 2
CLEAR_CYCLE = 4  # an F statistic, which noise passes about once in a thousand series
CLEAR_SEASON = 0.5  # of the variance. A slow swing is taken for a season far more easily than noise is
RIDGE = 0.01  # in periods. It settles a phase that never came


class Seasons(Frozen):
    """A series is expected at a constant, plus a term for its phase in a short cycle, plus waves over the year."""

    cycle: int = 0
    year: float = 0
    """Both in periods, and 0 if training was too short to show them."""

    @classmethod
    def of(cls, period: Period | None, numbers: Ints) -> Seasons:
        if period is None or period == "file":
            return cls()
        span, cycle, year = int(np.ptp(numbers)) + 1, CYCLES.get(period, 0), YEAR / SECONDS[period]
        if period == "month" and span >= MIN_YEARS * cycle:
            return cls(cycle=cycle)
        return cls(cycle=cycle if span >= MIN_CYCLES * cycle else 0, year=year if span >= NEARLY_A_YEAR * year else 0)

    def phases(self, numbers: Ints) -> Floats:
        """A row for each period, with a one in the column of its phase. Without a cycle there is one phase."""
        return np.eye(max(self.cycle, 1))[numbers % max(self.cycle, 1)]

    def terms(self, numbers: Ints) -> Floats:
        """A row for each period."""
        phases = self.phases(numbers)[:, : self.cycle]
        angles = np.outer(numbers, 2 * np.pi * np.arange(1, HARMONICS + 1) / self.year if self.year else [])
        return np.hstack([np.ones((len(numbers), 1)), phases, np.sin(angles), np.cos(angles)])

    @np.errstate(all="ignore")
    def learn(self, numbers: Ints, series: Floats) -> tuple[Floats, Floats]:
        """The weight of each term for each column of `series`, in which NaN is a period with no value.

        By least squares beside a straight line, which is then dropped, so that growth is not taken for a season.
        Also how much larger errors will be on new periods than they are on these.
        """
        terms, is_known = self.terms(numbers), ~np.isnan(series)
        weights, count = np.zeros((terms.shape[1], series.shape[1])), is_known.sum(axis=0)
        values = np.where(is_known, series - np.nansum(series, axis=0) / count, 0)
        if terms.shape[1] > 1:
            design = np.column_stack([terms, (numbers - numbers.mean()) / np.ptp(numbers)])
            size = design.shape[1]
            products = is_known.T @ (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
            normal = products.reshape(-1, size, size) + RIDGE * np.eye(size)
            weights = np.linalg.solve(normal, (values.T @ design)[:, :, None])[:, :-1, 0].T.copy()
            cycle, year = slice(1, 1 + self.cycle), slice(1 + self.cycle, None)
            by_cycle, by_year = (np.where(is_known, terms[:, at] @ weights[at], 0) for at in (cycle, year))
            rest = values - by_cycle
            noise = (np.diff(rest, axis=0) ** 2).sum(axis=0) / (2 * (count - self.cycle))  # blind to slow swings
            weights[cycle] *= ((by_cycle**2).sum(axis=0) > CLEAR_CYCLE * self.cycle * noise) & (
                count > 1.5 * self.cycle
            )
            is_seasonal = ((rest - by_year) ** 2).sum(axis=0) < (1 - CLEAR_SEASON) * (rest**2).sum(axis=0)
            weights[year] *= is_seasonal & (count > len(numbers) / 2)
        weights[0] = 0
        weights[0] = np.nansum(series - terms @ weights, axis=0) / count
        used = np.count_nonzero(weights, axis=0)
        return weights, np.sqrt((count + used) / np.maximum(count - used, 1))
