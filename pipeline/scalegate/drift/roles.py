"""Numbers that are no measurements. New values are what they are for, so those never warn."""

import re

import numpy as np
import pandas as pd

from scalegate.chunk import Chunk, Floats
from scalegate.drift.periods import clock

KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|idx|no|nr|seq|serial|row|row_?n\w+))$|[a-z]I[Dd]$")
DATE_PARTS = {"year": "", "month": "mo|mn", "day": "day|dom", "quarter": "q", "day_of_year": "day|doy"}
LOOKED_AT = 1000


def counts_up(values: Floats) -> bool:
    return len(values) > 2 and bool((values[1:] > values[:-1]).all()) and not (values % 1).any()


def is_key(name: str, values: Floats, unique: bool, in_time_order: bool) -> bool:
    """Distinct whole numbers that are called a key or declared unique, or that only ever rise with time."""
    if (unique or KEY_NAME.search(name)) and len(values) > 2 and not (values % 1).any():
        return len(np.unique(values)) > 0.9 * len(values)
    return in_time_order and counts_up(values)


def tells_the_date(sample: Chunk, name: str, time: str | None) -> bool:
    """Whether a column repeats the time's year, month or day. Some rows may differ, as zones do."""
    if time is None or not len(sample):
        return False
    rows = sample.at(np.arange(0, len(sample), len(sample) // LOOKED_AT + 1))
    values = rows.numbers(name)
    if np.any(values != np.rint(values)) or values.min() < 1 or (seconds := clock(rows, time)) is None:
        return False
    times = pd.DatetimeIndex(np.nan_to_num(seconds).astype(np.int64).astype("M8[s]"))
    for part, called in DATE_PARTS.items():
        expected = getattr(times, part).to_numpy()
        agree = np.mean(values == expected)
        # A column that is always 1 also agrees with the month, all through January.
        by_luck = agree < np.unique_counts(expected).counts.max() / len(expected) + 0.2
        if agree > 0.7 and (not by_luck or re.search(called, name.lower())):
            return True
    return False
