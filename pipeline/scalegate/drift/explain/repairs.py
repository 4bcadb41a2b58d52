"""Finding a numeric column's fault by undoing each likely one, and seeing which leaves it ordinary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log, log1p, log10, sqrt

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Kind
from scalegate.core.wording import number, percent
from scalegate.drift.baseline.numbers import on_grid
from scalegate.drift.detect.comparison import GRID, NumberComparison
from scalegate.drift.explain import causes
from scalegate.drift.explain.causes import Cause

# Pounds, inches, feet, metres a second, gallons, calories, psi, months, hours, inches again, ounces, minutes.
CONVERSIONS = (2.20462, 2.54, 3.28084, 3.6, 3.78541, 4.184, 6.89476, 12, 24, 25.4, 28.3495, 60, 1024, 3600)
UPWARD = (*CONVERSIONS, *(10.0**power for power in range(1, 13)))
FACTORS = (*UPWARD, *(1 / factor for factor in UPWARD))
BEYOND_NATURE = 5
"""Real quantities double or treble; they seldom grow more than this."""
SWAP_CANDIDATES = 40
JUDGED_VALUES = 2000


@dataclass(frozen=True)
class _Repair:
    """`handicap` is in units of misfit: a rare fault, or one with a free parameter, must fit that much better."""

    cause: Cause
    undone: NumberComparison
    handicap: float = 0


@np.errstate(all="ignore")
def diagnose(name: str, columns: Mapping[str, NumberComparison], in_step: bool) -> Cause:
    """`columns` are itself and those that it might have been swapped with, the likeliest first.

    `in_step` says that it still follows its partners, so whatever moved it moved them too.
    """
    whole = columns[name]
    value, count = whole.mode
    edges = whole.reference.edges
    # A column that often sits still, now at a value it never had, has moved and not stuck.
    stands_out = "repeats" in whole.alarms or (whole.pile_up and edges[0] <= value <= edges[-1])
    if count >= 0.98 * len(whole.values) and stands_out and not whole.reference.is_constant:
        fact = f"is stuck at {number(value)}; its training median is {number(whole.reference.median)}"
        return Cause(Kind.STUCK, fact, True, {"value": value})
    column = _thinned(whole)
    repairs = [*_changes(whole, column), *_sentinel(whole)]
    if not in_step:
        repairs += [_sign_flip(whole, column), *_rescalings(whole, column), *_swaps(name, columns)]
    best = min(repairs, key=lambda repair: repair.handicap + _misfit(repair.undone))
    explains = not best.undone.alarms or _misfit(best.undone) < 0.6 * _misfit(column)
    return causes.with_unseen(best.cause if explains else causes.described(whole), whole)


def _misfit(column: NumberComparison) -> float:
    """How far the statistics are from ordinary, summed so that no single one decides."""
    noise, total = sqrt(1 / len(column.values) + 0.003), 0.0
    for name, value in column.statistics.items():
        if name in column.bands:
            low, low_length, high, high_length = column.bands.by_statistic[name]
            usual, scale = (low + high) / 2, max((high - low) / 4, (low_length + high_length) / 2, noise)
        else:
            usual, scale = column.reference.own_statistics[name], noise
        # An offset that is only estimated cannot put values back on the training's exact ones.
        total += log(1 + ((value - usual) / scale) ** 2 / 2) * (name not in ("unseen", "repeats"))
    return total if total == total else np.inf


def _changes(whole: NumberComparison, column: NumberComparison) -> Iterator[_Repair]:
    reference, x = column.reference, column.values
    own, usual = column.quantiles, reference.quantiles(GRID)
    for offset in (float(np.median(own - usual)), float(np.mean(own - usual))):
        # The further the shift, the less likely that it is one.
        yield _Repair(
            causes.shift(whole), column.of(_snapped(column, x - offset)), 2 * log1p(abs(offset) / reference.unit)
        )
    growth = _ratio(x, usual)
    if 1 / BEYOND_NATURE < growth < BEYOND_NATURE and not reference.has_both_signs:
        yield _Repair(causes.shift(whole), column.of(x / growth), 4)
    ratio = causes.width(own) / (causes.width(usual) or 1)
    if ratio > 1.35 and min(own[-11] - usual[-11], usual[10] - own[10]) > 0:
        # Noise widens both sides and cannot be taken out again, so match the values to training's by rank.
        yield _Repair(causes.spread(whole), column.of(reference.quantiles((np.arange(len(x)) + 0.5) / len(x))), 6)
    if ratio > 0 and abs(log(ratio)) > 0.3 and abs(column.median - reference.median) < causes.width(own):
        narrowed = reference.median + (x - column.median) / ratio
        lopsided = not reference.has_both_signs and own[10] > usual[10] and ratio > 1
        yield _Repair(causes.spread(whole), column.of(narrowed), 3 + 6 * (ratio < 1 or lopsided))


def _sign_flip(whole: NumberComparison, column: NumberComparison) -> _Repair:
    """Where both signs are usual, a cold day looks much like a warm one flipped."""
    fact = f"has the opposite sign of its training values ({_medians(whole)})"
    handicap = 3 * ("level" in column.bands) if column.reference.has_both_signs else -4
    return _Repair(Cause(Kind.SIGN_FLIP, fact, True), column.of(-column.values), handicap)


def _snapped(column: NumberComparison, values: Floats) -> Floats:
    """Values within a hair of a common training value, moved onto it."""
    edges = np.array(column.reference.edges)
    common = edges[np.array(column.reference.counts[::2]) > 0.02 * sum(column.reference.counts)]
    if not len(common):
        return values
    nearest = common[np.abs(values[:, None] - common).argmin(axis=1)]
    return np.where(np.abs(values - nearest) < 1e-6 * column.reference.unit, nearest, values)


def _rescalings(whole: NumberComparison, column: NumberComparison) -> Iterator[_Repair]:
    """Of every value, or of only those that are far too large or too small."""
    reference, x = column.reference, column.values
    size, (low, *_, high) = np.abs(x), np.abs([reference.edges[0], reference.edges[-1]])
    smallest = min(low, high) * (not reference.has_both_signs)
    parts = [size > 2 * max(low, high), (size < smallest / 2) & (size > 0)]
    for odd in (size >= 0, *(part for part in parts if part.mean() < 0.9 and len(np.unique(x[part])) > 2)):
        share = float(odd.mean())
        for factor, handicap in _factors(column.of(x[odd])):
            amount = f"{number(factor, 3)} times" if factor > 1 else f"1/{number(1 / factor, 3)} of"
            fact = f"is about {amount} its training values " + (
                f"({_medians(whole)})" if share == 1 else f"in {percent(share)} of rows"
            )
            cause = Cause(Kind.UNIT_CHANGE, fact, True, {"factor": factor, "share": share})
            yield _Repair(cause, column.of(np.where(odd, x / factor, x)), handicap + 4 * (share < 1))


def _factors(column: NumberComparison) -> Iterator[tuple[float, float]]:
    """Known conversions near the observed ratio, and the ratio itself if no real change could be so large."""
    reference, x = column.reference, column.values
    if not (ratio := _ratio(x, reference.quantiles(GRID))):
        return
    in_range = np.mean((x >= reference.edges[0]) & (x <= reference.edges[-1])) > 0.5
    natural = abs(log(ratio)) < log(BEYOND_NATURE)
    # Where whole periods swing, a busy one is easily taken for a conversion.
    doubt = 4 * ("level" in column.bands and (natural or in_range)) + 3 * (natural and reference.has_both_signs)
    for factor in FACTORS:
        if abs(log(factor / ratio)) < 1.2:
            handicap = doubt + (0 if abs(log10(factor)) % 1 == 0 else 2)
            if reference.decimals is not None and len(np.unique(x)) > 2:
                # Converted numbers gain digits. Numbers that merely grew keep the training's precision.
                before, after = (on_grid(each, reference.decimals) for each in (x, x / factor))
                suspect = before and (natural or (in_range and "level" in column.bands))
                handicap += (-doubt if before else -doubt - 8) if after else 12 if suspect else 2
            yield factor, handicap
    if not natural:
        yield float(f"{ratio:.3g}"), 5 + 3 * doubt


def _ratio(values: Floats, usual: Floats) -> float:
    """Of the geometric means of the sizes that are not zero; 0 if either side has none."""
    sizes = [np.abs(each[each != 0]) for each in (values, usual)]
    if not all(map(len, sizes)):
        return 0
    return float(np.exp(np.clip(np.log(sizes[0]).mean() - np.log(sizes[1]).mean(), -600, 600)))


def _sentinel(column: NumberComparison) -> Iterator[_Repair]:
    (value, count), reference, x = column.mode, column.reference, column.values
    usual = float(reference.training[reference.cells(np.array([value]))[0]] / reference.training.sum())
    is_flag = len(reference.edges) == 2 and value in reference.edges
    if not is_flag and 2 < count < len(x) and usual < 1 and count / len(x) > 2 * usual * (1 - usual) + usual * usual:
        rest = x[x != value]
        kept = round(len(rest) * usual / (1 - usual)) if value in reference.edges else 0
        fact = f"is exactly {number(value, 9)} in {percent(count / len(x))} of its values, as if that were filled in"
        cause = Cause(Kind.SENTINEL, fact, True, {"value": value, "share": count / len(x)})
        unheard_of = not reference.edges[0] <= value <= reference.edges[-1]
        handicap = 5 if not column.pile_up else -8 if unheard_of and np.abs(rest - value).min() > reference.unit else -1
        yield _Repair(cause, _thinned(column.of(np.append(rest, [value] * kept))), handicap)


def _swaps(name: str, columns: Mapping[str, NumberComparison]) -> Iterator[_Repair]:
    """Exchanging two columns must mend both. Two that hardly vary fit each other by luck."""
    column = _thinned(columns[name])
    for other_name, whole in list(columns.items())[:SWAP_CANDIDATES]:
        other = _thinned(whole)
        if other_name == name or max(len(np.unique(each.values)) for each in (column, other)) < (
            2 if whole.alarms else 5
        ):
            continue
        here, there = column.of(other.values), other.of(column.values)
        if not there.alarms and not here.alarms and (gain := _misfit(other) - _misfit(there)) > 3 * (not whole.alarms):
            yield _Repair(causes.swapped(other_name), here, 4 * (not whole.alarms) - gain)


def _thinned(column: NumberComparison) -> NumberComparison:
    step = len(column.values) // JUDGED_VALUES
    return column.of(column.ordered[step // 2 :: step]) if step > 1 else column


def _medians(column: NumberComparison) -> str:
    if column.median == column.reference.median:
        return f"mean {number(float(np.mean(column.values)))} against {number(column.reference.mean)}"
    return f"median {number(column.median)} against {number(column.reference.median)}"
