"""Training values that are no measurements: a mark for missing such as -200, or a group in another unit."""

import re

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import number, percent
from scalegate.drift.baseline.tails import without_freaks

MOST_MARKS = 3
"""A survey may have a code each for "refused", "unknown" and "not asked"."""
MIN_MARKED = 2
MANY_VALUES = 20
"""Among fewer, such as the prices of a few plans, any value may stand apart."""
NINES = re.compile(r"-?9{2,}(\.9+)?")
FAR, VERY_FAR, CLEAR = 1.5, 4, 0.25
"""Gaps, in widths of the other values' range."""
MOST_IN_A_GROUP = 0.1


@np.errstate(all="ignore")
def odd_values(name: str, ordered: Floats) -> Finding | None:
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
    marks = [*_marks(distinct, counts), *_marks(distinct[::-1], counts[::-1])]
    if marks:
        return _marked(name, marks, ordered)
    ordinary = without_freaks(ordered, MOST_IN_A_GROUP)
    if len(ordered) - len(ordinary) < MIN_MARKED or len(ordinary) == len(without_freaks(ordered)):
        return None
    share = 1 - len(ordinary) / len(ordered)
    far = ordered[0] if ordered[0] < ordinary[0] else ordered[-1]
    message = (
        f"{name} has {percent(share)} of its values far from the rest, reaching {number(far)} against "
        f"{number(ordinary[0])} to {number(ordinary[-1])}, as if in another unit. They distort what is learned: "
        "correct them, or reject them with a rule in the schema"
    )
    return Kind.EXTREME.warn(message, name, values=[float(far)], share=share, cause="fault")


def _marks(distinct: Floats, counts: Ints) -> list[float]:
    """The values at the start of this order that stand for something else."""
    for count in range(min(MOST_MARKS, len(distinct) - 2), 0, -1):
        if counts[:count].min() >= MIN_MARKED and _are_marks(distinct, counts, count):
            return [float(value) for value in distinct[:count]]
    return []


def _are_marks(distinct: Floats, counts: Ints, count: int) -> bool:
    nearest, rest = distinct[count - 1], distinct[count:]
    gap, width = abs(rest[0] - nearest), abs(rest[-1] - rest[0])
    spacing = np.abs(np.diff(rest[:10])).max()
    has_nines = any(NINES.fullmatch(f"{value:.12g}") for value in distinct[:count])
    is_only_negative = nearest < 0 <= rest.min() and nearest % 1 == 0
    if len(rest) < MANY_VALUES:
        return bool((has_nines or is_only_negative) and gap > VERY_FAR * width)
    if nearest == 0:  # it is often real, and surely so where it is common
        return bool(gap > CLEAR * width and counts[count - 1] < MOST_IN_A_GROUP * counts.sum())
    if is_only_negative:
        return bool(gap > 1.5 * spacing or counts[count - 1] > 3 * counts[count:][:3].max())
    if has_nines and count == 1:
        return bool(gap > max(3 * spacing, abs(nearest) / 10))
    return bool(gap > FAR * width)


def _marked(name: str, marks: list[float], ordered: Floats) -> Finding:
    is_mark = np.isin(ordered, marks)
    share, rest = float(is_mark.mean()), ordered[~is_mark]
    written = [f"{mark:.15g}" for mark in marks]
    message = (
        f"{name} is exactly {' or '.join(written)} in {percent(share)} of its values, apart from the rest "
        f"({number(rest.min(initial=np.inf))} to {number(rest.max(initial=-np.inf))}), and that distorts what is "
        f"learned. If it marks a missing value, set read.na_values: [{', '.join(written)}]"
    )
    return Kind.SENTINEL.warn(message, name, value=marks[0], values=marks, share=share, cause="fault")
