"""Training values that are no measurements: a mark for missing such as -200, or a group in another unit."""

from __future__ import annotations

import re

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import number, percent
from scalegate.drift.baseline.tails import without_freaks

MOST_MARKS = 3
"""A survey may have a code each for "refused", "unknown" and "not asked"."""
MIN_MARKED = 2
MIN_OTHER_VALUES = 5
NINES = re.compile(r"-?9{2,}(\.9+)?")
FAR, FAR_FOR_ZERO = 1.5, 8
"""In widths of the other values' range. Zero is often real, so it must lie much further off."""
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
        if counts[:count].min() >= MIN_MARKED and _is_mark(distinct, counts, count - 1):
            return [float(value) for value in distinct[:count]]
    return []


def _is_mark(distinct: Floats, counts: Ints, place: int) -> bool:
    value, rest = distinct[place], distinct[place + 1 :]
    gap, width, spacing = abs(rest[0] - value), abs(rest[-1] - rest[0]), np.abs(np.diff(rest[:10])).max()
    if NINES.fullmatch(f"{value:.12g}") and gap > max(3 * spacing, abs(value) / 10):
        return True
    if len(rest) < MIN_OTHER_VALUES:
        return False
    is_only_negative = value < 0 <= rest.min() and value % 1 == 0
    if is_only_negative and (gap > 1.5 * spacing or counts[place] > 3 * counts[place + 1 :][:3].max()):
        return True
    return bool(gap > (FAR if value else FAR_FOR_ZERO) * width)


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
