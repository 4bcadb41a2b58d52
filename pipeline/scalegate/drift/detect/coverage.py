"""The time that a batch covers."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from scalegate.core.chunk import NO_ROWS, Floats, Ints
from scalegate.core.periods import SECONDS, Period, clock, period_name, period_numbers
from scalegate.drift.baseline.model import Baseline, Calendar
from scalegate.summaries.profile import Profile

NEARLY_WHOLE, SLACK, SEVERAL = 0.75, 0.1, 1.5  # in periods
STRAGGLERS = 0.05  # of the fullest period's rows. A few late rows do not stretch a batch over their periods


@dataclass(frozen=True)
class Coverage:
    periods: float | None
    """How many it amounts to. None if that is unknown, as for rows picked from all over the calendar."""
    period: Period | None = None
    times: tuple[float, float] | None = None
    numbers: Ints = field(default_factory=NO_ROWS.copy)
    """Of the periods that it has rows of."""
    weights: Floats = field(default_factory=lambda: np.empty(0))
    """The share of its rows in each."""

    @classmethod
    def of(cls, baseline: Baseline, profile: Profile, time: str | None) -> Coverage:
        calendar, period, seconds = baseline.calendar, baseline.period, clock(profile.sample.rows, time)
        if calendar and calendar.period == "file":
            return cls(len(profile.rows_by_file))
        if seconds is None or period is None or period == "file" or np.isnan(seconds).all():
            return cls(None)
        seconds = seconds[~np.isnan(seconds)]
        numbers, index, counts = np.unique(period_numbers(seconds, period), return_inverse=True, return_counts=True)
        is_main = counts >= STRAGGLERS * counts.max()
        times = float(seconds[is_main[index]].min()), float(seconds[is_main[index]].max())
        numbers, counts = numbers[is_main], counts[is_main]
        periods = _periods(calendar, period, times, numbers) if calendar and calendar.period else None
        return cls(periods, period, times, numbers, counts / counts.sum())

    @property
    def is_part(self) -> bool:
        return self.periods is not None and self.periods < NEARLY_WHOLE

    @property
    def is_several(self) -> bool:
        return self.periods is None or self.periods > SEVERAL

    @property
    def longer_period(self) -> str | None:
        """The one that it amounts to, as five or seven days do to a week."""
        if not self.period or self.period == "file" or not self.is_several:
            return None
        seconds = (self.periods or 0) * SECONDS[self.period]
        return next((name for name, length in SECONDS.items() if 2 / 3 < seconds / length < 1 + 2 * SLACK), None)

    @property
    def name(self) -> str | None:
        """When it starts."""
        if not self.times or not self.period:
            return None
        if self.is_part:
            return str(np.datetime64(int(self.times[0] // 60), "m"))
        return period_name(int(self.numbers[0]), self.period)


def _periods(calendar: Calendar, period: Period, times: tuple[float, float], numbers: Ints) -> float | None:
    length, touched = SECONDS[period], len(numbers)
    idle = length - calendar.span  # such as the night, or the whole day if times are only dates
    spanned = (times[1] - times[0] + idle) / length
    if touched > 2 and touched < np.ptp(numbers) / 2:
        return None
    return touched if spanned > touched - SLACK else max(spanned, 0)
