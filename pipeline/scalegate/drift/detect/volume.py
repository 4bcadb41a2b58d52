"""Whether a batch has as many rows as the time that it covers should bring."""

from math import exp, log

import numpy as np

from scalegate.core.finding import Finding, Kind
from scalegate.core.periods import SECONDS, clock, period_numbers
from scalegate.core.wording import counted
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.model import Calendar
from scalegate.drift.cause import Cause
from scalegate.drift.statistics import VOLUME
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite

SMALL_CHANGE = log(1.4)  # in the number of rows, which never warns
NEARLY_WHOLE, SLACK = 0.75, 0.1  # in periods


def volume(calendar: Calendar | None, profile: Profile, time: str | None, chance: float) -> list[Finding]:
    if not calendar or not calendar.volume or (periods := _periods_covered(calendar, profile, time)) is None:
        return []
    low, high = Bands({VOLUME.name: calendar.volume}, calendar.periods, chance).limits(VOLUME)
    low, high = min(low, log(calendar.rows) - SMALL_CHANGE), max(high, log(calendar.rows) + SMALL_CHANGE)
    rows = profile.sample.seen / max(periods, 1)
    if log(rows) > high or (periods >= NEARLY_WHOLE and log(profile.sample.seen / periods) < low):
        usual = " to ".join(dict.fromkeys(f"{exp(end):,.0f}" for end in calendar.volume[::2]))
        fact = f"has {counted(round(rows), 'row')} a {calendar.period}, against {usual} in training"
        return [Cause(Kind.VOLUME, fact, True, {"rows": round(rows)}).finding(None)]
    if periods < NEARLY_WHOLE:
        message = f"the batch covers only part of a {calendar.period}, so wider limits apply and its size is not judged"
        return [Kind.PART_PERIOD.info(message)]
    return []


def _periods_covered(calendar: Calendar, profile: Profile, time: str | None) -> float | None:
    if calendar.period == "file":
        return len(profile.rows_by_file)
    seconds = clock(profile.sample.rows, time)
    if seconds is None or calendar.period is None or not len(seconds := finite(seconds)):
        return None
    length = SECONDS[calendar.period]
    idle = length - calendar.span  # such as the night, or the whole day if times are only dates
    spanned = (seconds.max() - seconds.min() + idle) / length
    numbers = period_numbers(seconds, calendar.period)
    touched = len(np.unique(numbers))
    # Rows picked from all over the calendar make no whole periods, and have no usual size.
    if touched > 2 and touched < (numbers.max() - numbers.min()) / 2:
        return None
    return touched if spanned > touched - SLACK else max(float(spanned), 0)
