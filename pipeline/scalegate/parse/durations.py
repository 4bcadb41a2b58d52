"""Durations and times of day."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.parse import dates
from scalegate.parse.cells import only, where

DURATION = pa.duration("ns")


def durations(text: pa.Array) -> pa.Array:
    """Such as `1 days 02:00:00`, `90min` or `PT1H30M`. A bare number is none, since it has no unit."""
    with_unit = only(text, where(text, r"(?i)\d:\d|\d ?[a-df-zµ]"))
    # In Python's "-1 day, 23:00:00" the clock counts forward, which pandas marks with a plus.
    respelt = pc.replace_substring_regex(with_unit, r"^(-\d+ days?), ", r"\1 +")
    return dates.each(respelt, _nanoseconds, pa.int64()).cast(DURATION)


def times_of_day(text: pa.Array, target: pa.DataType) -> pa.Array:
    """Such as `15:04`, `15:04:05.25` or `3 pm`."""
    clocks = only(text, pc.and_(where(text, f"(?i)^{dates.CLOCK}$"), where(text, r"\D")))
    moments, _ = dates.parse(pc.binary_join_element_wise("2000-01-01", clocks, " "), pa.timestamp("ns"), None, None)
    return dates.exactly(moments.cast(pa.time64("ns")), target)


def _nanoseconds(written: str) -> int | None:
    with suppress(ValueError, OverflowError):
        return int(pd.Timedelta(written).as_unit("ns").value)
    return None
