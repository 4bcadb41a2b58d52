"""The few figures of a batch, or of a segment in it, that are followed from period to period."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import is_multiple
from scalegate.drift.forecast.groups import SOME_VALUES, STILL, Groups
from scalegate.drift.statistics import arcsine

END = 0.05  # of the values make each end
LONE_VALUE = 4  # about the level of a value that stands alone beside a pile
FAR_END = 0.5  # in levels: the least move of an end that matters
SHARE = 0.3  # on the arcsine scale: from 0% to 2%, or from 50% to 65%
LEAD = 2 * SHARE  # from 0% to 9%. Some value always leads by a little

ROWS_COLUMN = "\0"
"""The first column of all, which no table has, stands for the rows themselves."""
# What a column holds.
ROWS, NUMBERS, LABELS, TEXTS, OTHER = "rows", "numbers", "labels", "formats", "other"
COLUMNS = (NUMBERS, LABELS, TEXTS, OTHER)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    """Under which a version stores what it learned."""
    words: str
    measure: Callable[[Groups], Floats]
    least: float
    """The smallest error that matters."""
    of: Sequence[str] = (NUMBERS,)
    min_values: int = 1
    is_share: bool = False
    """It is followed on the arcsine scale, and must also be more than chance."""
    rises_only: bool = False
    needs_periods: bool = True
    """Without them, the comparison with training already sees all that this would in a whole batch."""


def _share(
    name: str, words: str, measure: Callable[[Groups], Floats], of: Sequence[str], min_values: int, least: float = SHARE
) -> Metric:
    return Metric(name, words, lambda groups: arcsine(measure(groups)), least, of, min_values, True, True)


def _capped(groups: Groups) -> Floats:
    """Values may rest at zero, or at the highest that training had, by nature. So may small counts, at any number."""
    largest = np.fmax.reduceat(groups.marks.values, groups.starts, axis=1)
    may_rest = (largest == 0) | (largest == groups.grids[2][:, None]) | (groups.step > FAR_END)
    return np.where(may_rest, 0, groups.piles[1])


def _spread(groups: Groups) -> Floats:
    """Values that are mostly zero are often all zero. One other value is counted in, so that no single row decides."""
    other = np.maximum(groups.step, LONE_VALUE * groups.piles[0])
    return np.log(np.hypot(groups.level_moments[1], other / np.sqrt(groups.counts)) + STILL)


def _jumps(groups: Groups) -> Floats:
    """Likewise, counts that rest at one value, and amounts that rest at zero, get a move away and back counted in."""
    there_and_back = 2 * np.maximum(groups.step * groups.piles[0], LONE_VALUE * groups.zeros)
    return np.asarray(np.log(groups.mean_step(groups.levels) + there_and_back / groups.counts + STILL))


def _rhythm(name: str, wave: int) -> Metric:
    return Metric(name, "the rhythm over the day", lambda g: g.rhythm[wave], 0.5, [ROWS, NUMBERS], 3 * SOME_VALUES)


def _round(groups: Groups) -> Floats:
    """Zero is round at any precision, so it does not count."""
    values, step = groups.marks.values, groups.grids[1][:, None]
    is_other = groups.is_present & (values != 0)
    count = groups.sum(is_other)
    shares = groups.sum(is_multiple(values, step) & is_other) / count
    return arcsine(np.where(np.isnan(step) | (count < SOME_VALUES), np.nan, shares))


def _with_more_digits(groups: Groups) -> Floats:
    step = groups.grids[0][:, None]
    return np.where(np.isnan(step), np.nan, groups.share(~is_multiple(groups.marks.values, step)))


VOLUME = Metric("rows", "the number of rows", lambda groups: np.log(groups.volume), log(1.4), [ROWS], 0)
PAUSE = Metric(
    "pause", "the longest time without a row", lambda groups: groups.longest_pause, 0.25, [ROWS], 2, rises_only=True
)
MISSING = Metric(
    "missing", "the missing share", lambda g: arcsine(1 - g.counts / g.rows), SHARE, COLUMNS, 0, True, rises_only=True
)
ALONE = _share(
    "alone", "the share missing without its companion", lambda g: g.sum(g.marks.is_alone) / g.rows, COLUMNS, 0
)
FLICKER = _share("flicker", "how often values come and go", lambda g: g.mean_step(g.is_present / 2), COLUMNS, 0)
LEVEL = Metric("level", "the level", lambda groups: groups.level_moments[0], 0.25, [NUMBERS, LABELS])
SPREAD = Metric("spread", "the spread", _spread, log(1.4), min_values=SOME_VALUES)
LOW = Metric("low", "the low end", lambda groups: groups.end(-END), FAR_END, min_values=SOME_VALUES)
HIGH = Metric("high", "the high end", lambda groups: groups.end(END), FAR_END, min_values=SOME_VALUES)
JUMPS = Metric(
    "jumps", "the steps from one time to the next", _jumps, log(1.4), min_values=SOME_VALUES, rises_only=True
)
RHYTHM = _rhythm("night and noon", 0), _rhythm("morning and evening", 1)
ODD = _share("odd", "the share of values unlike any in training", lambda g: g.share(g.marks.is_odd), COLUMNS[:3], 1)
ZEROS = _share("zeros", "the share of zeros", lambda groups: groups.zeros, [NUMBERS], SOME_VALUES, LEAD)
LONE_ZEROS = _share(
    "lone zeros", "the share zero without its companion", lambda g: g.share(g.marks.is_lone_zero), [NUMBERS], 1, LEAD
)
PILE = _share("pile", "the share of one value", lambda groups: groups.piles[0], [NUMBERS, LABELS], SOME_VALUES, LEAD)
CAP = _share("cap", "the share at the maximum", _capped, [NUMBERS], SOME_VALUES, LEAD)
ROUND = Metric("round", "the share of round values", _round, 3 * SHARE, [NUMBERS], SOME_VALUES, True, True, False)
DIGITS = _share("digits", "the share of values with more digits", _with_more_digits, [NUMBERS], 1)
OFFSET = Metric("offset", "the level against its partners", lambda groups: groups.residual_moments[0], 0.15)
SCATTER = Metric(
    "scatter",
    "the scatter about its partners",
    lambda groups: np.log(groups.residual_moments[1] + STILL),
    log(1.4),
    min_values=SOME_VALUES,
    rises_only=True,
)
OF_TIMES = (PAUSE, FLICKER, JUMPS, *RHYTHM)
OF_VALUES = (LEVEL, SPREAD, LOW, HIGH, ODD, ZEROS, PILE, CAP, ROUND, DIGITS)
OF_GAPS = (MISSING, ALONE, FLICKER)
OF_PARTNERS = (OFFSET, SCATTER, ALONE, LONE_ZEROS)
METRICS = {metric.name: metric for metric in (VOLUME, *OF_GAPS, *OF_VALUES, *OF_PARTNERS, *OF_TIMES)}
IN_A_MIXTURE = {LOW: 1, HIGH: -1, SPREAD: -1, ZEROS: 1, PILE: 1, CAP: 1}
"""The side to which a batch of several periods can go only if its single periods do. Mixing them only widens it."""


def on_their_side(errors: Floats, metrics: Sequence[Metric]) -> Floats:
    """With zero for a fall in a metric of which only a rise matters."""
    return np.maximum(
        errors, np.array([0 if each.rises_only else -np.inf for each in metrics], errors.dtype)[:, None, None]
    )


def holds(names: Sequence[str], columns: Mapping[str, Watched]) -> list[str]:
    references = (columns[name].reference if name in columns else ROWS for name in names)
    return [ROWS if each == ROWS else getattr(each, "kind", OTHER) for each in references]


@np.errstate(all="ignore")
def measure(groups: Groups, metrics: Sequence[Metric], kinds: Sequence[str]) -> Floats:
    """By metric, column and group. NaN where a metric does not apply. `kinds` say what each column holds."""
    table = np.full((len(metrics), *groups.counts.shape), np.nan)
    for index, metric in enumerate(metrics):
        applies = np.array([kind in metric.of for kind in kinds])[:, None] & (groups.counts >= metric.min_values)
        if applies.any():
            table[index] = np.where(applies, metric.measure(groups), np.nan)
    return table
