"""Cutting the training rows into the batches that they might have arrived in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import ROW_BITS, Chunk, Floats, Ints
from scalegate.config import Period

SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30.44 * 86_400}
MIN_PERIODS = 8
MAX_PERIODS = 500
GOOD_ROWS = 20
MIN_ROWS = 4
STAND_INS = 12
FINEST = 16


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
    return (whole + 3 * 86_400 * (period == "week")) // int(SECONDS[period])


def period_name(number: int, period: Period) -> str:
    """When the period starts.

    >>> period_name(0, "week"), period_name(13, "month")
    ('1969-12-29', '1971-02')
    """
    if period == "week":
        return str(np.datetime64(7 * number - 3, "D"))
    return str(
        np.datetime64(number * 60, "m")
        if period == "hour"
        else np.datetime64(number, "M" if period == "month" else "D")
    )


def choose_period(seconds: Floats, rate: float) -> Period:
    """Days if there are enough of them with enough rows, else the nearest period that has.

    `rate` is the share of the table's rows that these are.
    """
    choices: tuple[Period, ...] = ("day", "week", "month", "hour")
    sizes = {period: np.unique_counts(period_numbers(seconds, period)).counts for period in choices}
    enough = [period for period in choices if len(sizes[period]) >= MIN_PERIODS]
    return max(enough or choices[:1], key=lambda period: min(np.median(sizes[period]) / rate, GOOD_ROWS))


@dataclass(frozen=True)
class Windows:
    """Each period cut into `cuts` runs of consecutive rows, so that bands exist for parts of a period too."""

    rows: Chunk
    window: Ints
    cuts: int
    sizes: Ints
    """Rows in each period, in order of time."""
    spans: Floats
    found: int
    """How many real periods there were. With too few, equal stretches of time stand in for them."""

    @classmethod
    def of(cls, sample: Chunk, time: str | None, period: Period | None) -> Windows | None:
        seconds = clock(sample, time)
        if period == "file":
            order_key, numbers = sample.positions.astype(np.float64), sample.positions >> ROW_BITS
        elif time is not None and time in sample and not pa.types.is_dictionary(sample.column(time).type):
            order_key = sample.numbers(time) if seconds is None else seconds
            sample, order_key = sample.where(known := np.isfinite(order_key)), order_key[known]
            numbers = period_numbers(order_key, period) if period else np.zeros(len(sample), np.int64)
        else:
            return None
        order = np.argsort(order_key, kind="stable")
        sizes = np.diff(np.flatnonzero(np.diff(numbers[order], prepend=-(2**62), append=2**62)))
        usable = sizes >= max(np.median(sizes) / 4, 1) if len(sizes) else sizes > 0
        if (found := int(usable.sum())) < MIN_PERIODS:
            if len(sample) < STAND_INS * MIN_ROWS:
                return None
            sizes = np.diff(np.linspace(0, len(sample), STAND_INS + 1).astype(np.int64))
            usable = sizes > 0
        # An odd stride keeps every weekday and hour in a long history.
        stride = -(-int(usable.sum()) // MAX_PERIODS)
        while stride > 1 and np.gcd(stride, 2 * 3 * 7) > 1:
            stride += 1
        usable &= (np.cumsum(usable) - 1) % stride == 0
        ends = np.cumsum(sizes)
        cuts = next(cuts for cuts in (FINEST, 4, 1) if cuts == 1 or np.median(sizes[usable]) >= cuts * MIN_ROWS / 2)
        own = np.repeat(np.arange(len(sizes)), sizes)
        window = np.empty(len(sample), np.int64)
        within = (np.arange(len(sample)) - (ends - sizes)[own]) * cuts // sizes[own]
        window[order] = np.where(usable[own], (np.cumsum(usable) - 1)[own] * cuts + within, -1)
        spans = order_key[order[ends - 1]] - order_key[order[ends - sizes]]
        return cls(sample.where(window >= 0), window[window >= 0], cuts, sizes[usable], spans[usable], found)

    @property
    def count(self) -> int:
        return len(self.sizes) * self.cuts

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.window, minlength=self.count)

    @property
    def scales(self) -> list[int]:
        """Into how many parts a period is cut, for each set of bands."""
        return [parts for parts in (1, 4, FINEST) if parts <= self.cuts]
