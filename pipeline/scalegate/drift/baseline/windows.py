"""Cutting the training rows into the batches that they might have arrived in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk, Floats, Ints, uniform
from scalegate.core.periods import Period, clock, period_numbers

MIN_PERIODS, MAX_PERIODS = 8, 500
GOOD_ROWS = 20  # a period with so many needs no longer one
LONGER: dict[Period, Period | None] = {"day": "week", "week": "month", "month": None, "hour": "day"}
"""The periods in the order that they are tried, each with the next longer one."""
ONE_APIECE = 0.9  # with so many weeks for each day that has rows, a day only stands for its week
PARTIAL_PERIOD, SMALL_PERIODS = 0.25, 0.1
"""A period with under this share of a small one's rows is not learned from. A quiet Sunday is small, not partial."""
STAND_INS, STAND_IN_ROWS = 12, 4
QUARTERS, FINEST = 4, 16
PART_WINDOWS = 160
WINDOW_ROWS = 1024
HOURS_A_WEEK = 24 * 7
PART_STRIDE = 5  # shares no factor with the numbers of parts, so every part has its turn


def choose_period(seconds: Floats, rate: float) -> Period:
    """Days if there are enough of them with enough rows, else the nearest period that has.

    Rows that have one date in each week or month are not daily. `rate` is the share of the table's rows that these are.
    """

    @cache
    def sizes(period: Period) -> Ints:
        counts: Ints = pa.array(period_numbers(seconds, period)).value_counts().field("counts").to_numpy()
        return counts

    typical = {}
    for period, longer in LONGER.items():
        is_a_stamp = longer is not None and len(sizes(longer)) > ONE_APIECE * len(sizes(period))
        if len(sizes(period)) >= MIN_PERIODS and not is_a_stamp:
            typical[period] = np.median(sizes(period)) / rate
            if typical[period] >= GOOD_ROWS:
                break
    return max(typical, key=typical.__getitem__, default="day")


def windows_at(periods: int, parts: int) -> int:
    """How many windows are measured, when so many periods are each cut into so many parts."""
    return min(periods * parts, max(periods, PART_WINDOWS))


@dataclass(frozen=True)
class Windows:
    """Whole periods, and some quarters and sixteenths of them. A row appears once for each window that has it."""

    rows: Chunk
    window: Ints
    counts: Ints
    """Rows in each window. Those of whole periods come first, in order of time."""
    scales: dict[int, Ints]
    """The windows of each scale, by the number of parts that a period is cut into."""
    sizes: Ints
    """Rows of the sample in each period."""
    spans: Floats
    found: int
    """How many real periods there were. With too few, equal stretches of rows stand in for them."""

    @classmethod
    def of(cls, sample: Chunk, time: str | None, period: Period | None) -> Windows | None:
        if (ordered := _in_order(sample, time, period)) is None:
            return None
        order, keys, numbers = ordered
        edges = np.flatnonzero(np.diff(numbers, prepend=-(2**62), append=2**62))
        starts, sizes = edges[:-1], np.diff(edges)
        usable = sizes >= (PARTIAL_PERIOD * np.quantile(sizes, SMALL_PERIODS, method="higher") if len(sizes) else 0)
        if (found := int(usable.sum())) >= MIN_PERIODS:
            stride = -(-found // MAX_PERIODS)
            while stride > 1 and np.gcd(stride, HOURS_A_WEEK) > 1:  # or it would skip some hours and weekdays
                stride += 1
            starts, sizes = starts[usable][::stride], sizes[usable][::stride]
        elif len(order) >= STAND_INS * STAND_IN_ROWS:
            edges = np.linspace(0, len(order), STAND_INS + 1).astype(np.int64)
            starts, sizes = edges[:-1], np.diff(edges)
        else:
            return None
        scales = [1, *(parts for parts in (QUARTERS, FINEST) if np.median(sizes) >= 2 * parts)]
        cuts = {parts: _cut(starts, sizes, parts) for parts in scales}
        firsts, lengths = np.concatenate(list(cuts.values()), axis=1)
        counts = np.minimum(
            lengths, np.concatenate([np.full(cut.shape[1], WINDOW_ROWS // parts) for parts, cut in cuts.items()])
        )
        window = np.repeat(np.arange(len(counts)), counts)
        # A long window gives one row at random from each of `counts` equal stretches.
        within = np.arange(len(window)) - (np.cumsum(counts) - counts)[window]
        step = (lengths / counts.clip(1))[window]
        jitter = np.where(step > 1, uniform(np.arange(len(window)), 0), 0)
        offsets = (within + jitter) * step
        rows = sample.at(order[firsts[window] + offsets.astype(np.int64)])
        by_scale = np.split(np.arange(len(counts)), np.cumsum([cut.shape[1] for cut in cuts.values()])[:-1])
        spans = keys[starts + sizes - 1] - keys[starts]
        return cls(rows, window, counts, dict(zip(scales, by_scale, strict=True)), sizes, spans, found)


def _in_order(sample: Chunk, time: str | None, period: Period | None) -> tuple[Ints, Floats, Ints] | None:
    """The rows that have a time, earliest first, with their times and their periods' numbers."""
    if period == "file":
        return np.arange(len(sample)), sample.positions.astype(np.float64), sample.positions >> ROW_BITS
    if time is None or time not in sample:
        return None
    seconds = clock(sample, time)
    keys = sample.numbers(time) if seconds is None else seconds
    order = np.argsort(keys, kind="stable")
    order = order[np.isfinite(keys[order])]
    return order, keys[order], period_numbers(keys[order], period) if period else np.zeros(len(order), np.int64)


def _cut(starts: Ints, sizes: Ints, parts: int) -> Ints:
    """Where each window starts, and its length. They take the parts of the periods in turn."""
    turn = np.arange(windows_at(len(sizes), parts))
    period, part = turn * len(sizes) // len(turn), turn * PART_STRIDE % parts
    first, last = (sizes[period] * each // parts for each in (part, part + 1))
    return np.array([starts[period] + first, last - first])
