"""Naming the cause of a numeric column's drift, by penalised model selection.

Each hypothesis, such as "the values were negated", is undone. What is left has a misfit: minus the log likelihood of
its statistics, if each were Student's t about its ordinary value. The hypothesis has a penalty: minus the log of its
prior odds, in the same units. The least sum wins, if it leaves the column ordinary or much nearer to that.

The penalties were chosen on real tables with known faults. A small shift, the commonest cause, has about none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log, log1p, sqrt

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Kind
from scalegate.core.wording import number, percent
from scalegate.drift.baseline.numbers import evenly
from scalegate.drift.cause import Cause
from scalegate.drift.detect.comparison import MIN_PILE, NumberComparison
from scalegate.drift.explain import causes, factors
from scalegate.drift.explain.causes import HIGH, LOW, OTHER_WIDTH
from scalegate.drift.statistics import LEVEL, REPEATS, UNSEEN

# Penalties. Those of a change of unit are in factors.py.
SHIFT = 2  # for each e-fold of its size
GROWTH = 4
ADDED_NOISE = 6  # matching values by rank fits anything
WIDENING, ODD_WIDENING = 3, 9  # the latter narrows, or leaves a column's floor behind
FLIP_OF_ONE_SIGN = -4  # no real change crosses zero so neatly
FLIP_OF_A_SWING = 3  # a cold day looks much like a warm one flipped
FILLER_FAR_OFF, FILLER, FILLER_BY_CHANCE = -8, -1, 5
SWAP_WITH_A_QUIET_COLUMN = 4

MUCH_NEARER = 0.6  # of the misfit before the repair
STUCK = 0.98  # of the values
NOISY = 1.35  # times the training width
MIN_VARIANCE = 0.003  # of a statistic, since no repair is exact however many rows there are
COMMON_VALUE, HAIR = 0.02, 1e-6  # a share of training; a share of the column's unit
QUIET_GAIN, QUIET_VALUES = 3, 5  # what a column that raised no alarm must gain from a swap, and the values it needs
SWAP_CANDIDATES = 40
JUDGED_VALUES = 2000


@dataclass(frozen=True)
class Hypothesis:
    cause: Cause
    undone: NumberComparison
    penalty: float


@np.errstate(all="ignore")
def diagnose(name: str, columns: Mapping[str, NumberComparison], follows_partners: bool) -> Cause:
    """`columns` are itself and those that it might have been swapped with, the likeliest first.

    If it still follows its partners, whatever moved it moved them too, so the fault is not its own.
    """
    whole = columns[name]
    if cause := _stuck(whole):
        return cause
    column = _thinned(whole)
    hypotheses = [*_shifts(whole, column), *_widenings(whole, column), *_filler(whole)]
    if not follows_partners:
        hypotheses += [_sign_flip(whole, column), *_other_units(whole, column), *_swaps(name, columns)]
    best = min(hypotheses, key=lambda hypothesis: hypothesis.penalty + misfit(hypothesis.undone))
    explains = not best.undone.alarms or misfit(best.undone) < MUCH_NEARER * misfit(column)
    return causes.with_unseen(best.cause if explains else causes.described(whole), whole)


def misfit(column: NumberComparison) -> float:
    """The heavy tails of Student's t keep any one statistic from deciding."""
    noise, total = sqrt(1 / len(column.values) + MIN_VARIANCE), 0.0
    for statistic, value in column.statistics.items():
        if statistic in (UNSEEN, REPEATS):  # an estimated offset cannot put values back on training's exact ones
            continue
        if statistic in column.bands:
            low, low_length, high, high_length = column.bands[statistic]
            # The anchors stand about two deviations from the middle.
            usual, deviation = (low + high) / 2, max((high - low) / 4, (low_length + high_length) / 2, noise)
        else:
            usual, deviation = column.reference.in_training[statistic], noise
        total += log(1 + ((value - usual) / deviation) ** 2 / 2)
    return np.inf if np.isnan(total) else total


def _stuck(column: NumberComparison) -> Cause | None:
    """A column that often sits still, now at a value that it never had, has moved and not stuck."""
    (value, count), reference = column.mode, column.reference
    stands_out = REPEATS in column.alarms or (column.pile_up and reference.covers(value))
    if count < STUCK * len(column.values) or not stands_out or reference.is_constant:
        return None
    fact = f"is stuck at {number(value)}; its training median is {number(reference.median)}"
    return Cause(Kind.STUCK, fact, True, {"value": value})


def _shifts(whole: NumberComparison, column: NumberComparison) -> Iterator[Hypothesis]:
    """Something was added to every value, or each grew by the same ordinary factor."""
    reference, cause = column.reference, causes.shift(whole)
    differences = column.quantiles - column.training_quantiles
    for offset in (float(np.median(differences)), float(np.mean(differences))):
        undone = column.of(_snapped(column, column.values - offset))
        yield Hypothesis(cause, undone, SHIFT * log1p(abs(offset) / reference.unit))
    growth = factors.ratio(column)
    if factors.is_natural(growth) and not reference.has_both_signs:
        yield Hypothesis(cause, column.of(column.values / growth), GROWTH)


def _widenings(whole: NumberComparison, column: NumberComparison) -> Iterator[Hypothesis]:
    """Noise was added, or the values were stretched about their median."""
    reference, cause, ratio = column.reference, causes.spread(whole), causes.widening(column)
    now, then = column.quantiles, column.training_quantiles
    if ratio > NOISY and now[LOW] < then[LOW] and now[HIGH] > then[HIGH]:
        # Noise cannot be taken out again, so the values are matched to training's by rank.
        yield Hypothesis(cause, column.of(reference.quantiles(evenly(len(column.values)))), ADDED_NOISE)
    if ratio > 0 and abs(log(ratio)) > OTHER_WIDTH and abs(column.median - reference.median) < causes.width(now):
        undone = column.of(reference.median + (column.values - column.median) / ratio)
        is_odd = ratio < 1 or (not reference.has_both_signs and now[LOW] > then[LOW])
        yield Hypothesis(cause, undone, ODD_WIDENING if is_odd else WIDENING)


def _sign_flip(whole: NumberComparison, column: NumberComparison) -> Hypothesis:
    penalty = FLIP_OF_ONE_SIGN
    if column.reference.has_both_signs:
        penalty = FLIP_OF_A_SWING if LEVEL in column.bands else 0
    fact = f"has the opposite sign of its training values ({causes.medians(whole)})"
    return Hypothesis(Cause(Kind.SIGN_FLIP, fact, True), column.of(-column.values), penalty)


def _other_units(whole: NumberComparison, column: NumberComparison) -> Iterator[Hypothesis]:
    for rows, factor, penalty in factors.candidates(column):
        share = float(rows.mean())
        extent = f"({causes.medians(whole)})" if share == 1 else f"in {percent(share)} of rows"
        details = {"factor": factor, "share": share}
        cause = Cause(Kind.UNIT_CHANGE, f"is about {causes.amount(factor)} its training values {extent}", True, details)
        yield Hypothesis(cause, column.of(np.where(rows, column.values / factor, column.values)), penalty)


def _filler(column: NumberComparison) -> Iterator[Hypothesis]:
    """Gaps were filled with one value. Undoing it leaves that value as common as it was in training."""
    (value, count), reference = column.mode, column.reference
    share, usual = count / len(column.values), float(reference.cells.shares[reference.cell_of(np.array([value]))[0]])
    is_flag = len(reference.edges) == 2 and value in reference.edges
    twice_as_likely = 1 - (1 - usual) ** 2
    if is_flag or count < MIN_PILE or not twice_as_likely < share < 1:
        return
    rest = column.values[column.values != value]
    kept = round(len(rest) * usual / (1 - usual)) if value in reference.edges else 0
    if not column.pile_up:
        penalty = FILLER_BY_CHANCE
    elif not reference.covers(value) and np.abs(rest - value).min() > reference.unit:
        penalty = FILLER_FAR_OFF
    else:
        penalty = FILLER
    is_cap = value == column.ordered[-1] and value < reference.edges[-1] and len(np.unique(rest)) >= MIN_PILE
    cause = causes.capped(value, share) if is_cap else causes.filled(value, share)
    yield Hypothesis(cause, _thinned(column.of(np.append(rest, [value] * kept))), penalty)


def _swaps(name: str, columns: Mapping[str, NumberComparison]) -> Iterator[Hypothesis]:
    """Exchanging two columns must mend both, and what the other gains counts in its favour."""
    column = _thinned(columns[name])
    for other_name, whole in list(columns.items())[:SWAP_CANDIDATES]:
        if other_name == name:
            continue
        other = _thinned(whole)
        least_values, least_gain, penalty = (
            (2, 0, 0) if whole.alarms else (QUIET_VALUES, QUIET_GAIN, SWAP_WITH_A_QUIET_COLUMN)
        )
        if max(len(np.unique(column.values)), len(np.unique(other.values))) < least_values:
            continue  # two columns that hardly vary fit each other by luck
        here, there = column.of(other.values), other.of(column.values)
        if not there.alarms and not here.alarms and (gain := misfit(other) - misfit(there)) > least_gain:
            yield Hypothesis(causes.swapped(other_name), here, penalty - gain)


def _snapped(column: NumberComparison, values: Floats) -> Floats:
    """Values within a hair of a common training value, moved onto it."""
    reference = column.reference
    common = np.array(reference.edges)[np.array(reference.counts[::2]) > COMMON_VALUE * sum(reference.counts)]
    if not len(common):
        return values
    nearest = common[np.abs(values[:, None] - common).argmin(axis=1)]
    return np.where(np.abs(values - nearest) < HAIR * reference.unit, nearest, values)


def _thinned(column: NumberComparison) -> NumberComparison:
    step = len(column.values) // JUDGED_VALUES
    return column.of(column.ordered[step // 2 :: step]) if step > 1 else column
