"""Hours, days, weeks and months on the wall clock."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import Chunk, Floats, Ints

Period = Literal["hour", "day", "week", "month", "file"]
SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30.44 * 86_400}
DAYS_SINCE_MONDAY = 3  # 1970 began on a Thursday


def clock(chunk: Chunk, time: str | None) -> Floats | None:
    """Seconds since 1970 on the wall clock of the column's zone, if the column holds times."""
    if time is None or time not in chunk or not pa.types.is_temporal((times := chunk.column(time)).type):
        return None
    local = pc.local_timestamp(times) if getattr(times.type, "tz", None) else times
    return Chunk({time: local}, chunk.positions).numbers(time)


def period_numbers(seconds: Floats, period: Period) -> Ints:
    """Consecutive periods have consecutive numbers. Weeks start on Monday. No time may be NaN."""
    whole = np.floor(seconds).astype(np.int64)
    if period == "month":
        return whole.astype("M8[s]").astype("M8[M]").astype(np.int64)
    if period == "week":
        whole += DAYS_SINCE_MONDAY * 86_400
    return whole // int(SECONDS[period])


def period_name(number: int, period: Period) -> str:
    """When the period starts.

    >>> period_name(0, "week"), period_name(13, "month")
    ('1969-12-29', '1971-02')
    """
    if period == "week":
        return str(np.datetime64(7 * number - DAYS_SINCE_MONDAY, "D"))
    if period == "hour":
        return str(np.datetime64(number * 60, "m"))
    return str(np.datetime64(number, "M" if period == "month" else "D"))
