"""Whether a batch has as many rows as the time that it covers should bring, by the bands of a version's baseline."""

from math import exp, log

from scalegate.core.finding import Kind
from scalegate.core.wording import counted
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.model import Calendar
from scalegate.drift.cause import Cause
from scalegate.drift.detect.coverage import Coverage
from scalegate.drift.statistics import VOLUME

SMALL_CHANGE = log(1.4)  # in the number of rows, which never warns


def volume(calendar: Calendar | None, coverage: Coverage, seen: int, chance: float) -> Cause | None:
    if not calendar or not calendar.volume or (periods := coverage.periods) is None:
        return None
    low, high = Bands({VOLUME.name: calendar.volume}, calendar.periods, chance).limits(VOLUME)
    low, high = min(low, log(calendar.rows) - SMALL_CHANGE), max(high, log(calendar.rows) + SMALL_CHANGE)
    rows = seen / max(periods, 1)
    if log(rows) <= high and (coverage.is_part or log(seen / periods) >= low):
        return None
    usual = " to ".join(dict.fromkeys(f"{exp(end):,.0f}" for end in calendar.volume[::2]))
    fact = f"has {counted(round(rows), 'row')} a {calendar.period}, against {usual} in training"
    return Cause(Kind.VOLUME, fact, True, {"rows": round(rows)})
