"""The factors by which a column may have been converted, each with its penalty. See upstream_faults.py."""

from collections.abc import Iterator
from math import log, log10

import numpy as np

from scalegate.core.chunk import Mask
from scalegate.drift.baseline.numbers import on_grid
from scalegate.drift.detect.comparison import MIN_PILE, NumberComparison
from scalegate.drift.statistics import LEVEL

# Miles, pounds, inches, feet, metres a second, gallons, calories, psi, months, hours, inches again, ounces, minutes.
CONVERSIONS = (1.609344, 2.20462, 2.54, 3.28084, 3.6, 3.78541, 4.184, 6.89476, 12, 24, 25.4, 28.3495, 60, 1024, 3600)
UPWARD = (*CONVERSIONS, *(10.0**power for power in range(1, 13)))
FACTORS = (*UPWARD, *(1 / factor for factor in UPWARD))
NEAR = 1.2  # the logarithm of how far a factor may be from the observed ratio
BEYOND_NATURE = 5  # real quantities double or treble; they seldom grow more than this
NEARLY_ALL = 0.9
LARGEST_LOG = 600

# Penalties.
NO_POWER_OF_TEN = 2
SOME_ROWS_ONLY = 4
UNKNOWN_FACTOR, DOUBT_OF_UNKNOWN = 5, 3  # the latter multiplies the doubts
DOUBT_OF_A_SWING = 4  # where whole periods swing, a busy one is easily taken for a conversion
DOUBT_OF_BOTH_SIGNS = 3
# Converted numbers gain digits. Numbers that merely grew keep the training's precision.
DIGITS_RESTORED, DIGITS_SPOILT, DIGITS_SPOILT_OF_A_REAL_CHANGE = -8, 2, 12


def candidates(column: NumberComparison) -> Iterator[tuple[Mask, float, float]]:
    """Rows, a factor and a penalty. The rows are all, or only those that are far too large or too small."""
    reference, sizes = column.reference, np.abs(column.values)
    smallest, largest = sorted([abs(reference.edges[0]), abs(reference.edges[-1])])
    parts = [sizes > 2 * largest]
    if not reference.has_both_signs:
        parts.append((sizes < smallest / 2) & (sizes > 0))
    for factor, penalty in _factors(column):
        yield np.ones(len(sizes), bool), factor, penalty
    for rows in parts:
        if rows.mean() < NEARLY_ALL and len(np.unique(column.values[rows])) >= MIN_PILE:
            for factor, penalty in _factors(column.of(column.values[rows])):
                yield rows, factor, penalty + SOME_ROWS_ONLY


def ratio(column: NumberComparison) -> float:
    """Of the batch's geometric mean size to training's, without zeros; 0 if either side has nothing else."""
    now, then = (np.abs(values[values != 0]) for values in (column.values, column.training_quantiles))
    if not len(now) or not len(then):
        return 0
    return float(np.exp(np.clip(np.log(now).mean() - np.log(then).mean(), -LARGEST_LOG, LARGEST_LOG)))


def is_natural(growth: float) -> bool:
    return 1 / BEYOND_NATURE < growth < BEYOND_NATURE


def _factors(column: NumberComparison) -> Iterator[tuple[float, float]]:
    """Known conversions near the observed ratio, and the ratio itself if no real change could be so large."""
    reference, values = column.reference, column.values
    if not (observed := ratio(column)):
        return
    in_range = np.mean((values >= reference.edges[0]) & (values <= reference.edges[-1])) > 0.5
    swings, natural = LEVEL in column.bands, is_natural(observed)
    doubt = 0
    if swings and (natural or in_range):
        doubt += DOUBT_OF_A_SWING
    if natural and reference.has_both_signs:
        doubt += DOUBT_OF_BOTH_SIGNS
    for factor in FACTORS:
        if abs(log(factor / observed)) < NEAR:
            penalty = _of_digits(column, factor, doubt, could_be_real=bool(natural or (swings and in_range)))
            yield factor, penalty + (NO_POWER_OF_TEN if log10(factor) % 1 else 0)
    if not natural:
        yield float(f"{observed:.3g}"), UNKNOWN_FACTOR + DOUBT_OF_UNKNOWN * doubt


def _of_digits(column: NumberComparison, factor: float, doubt: float, could_be_real: bool) -> float:
    """If undoing the factor gives the training's precision, that settles the doubts."""
    decimals, values = column.reference.decimals, column.values
    if decimals is None or len(np.unique(values)) < MIN_PILE:
        return doubt
    had_precision = on_grid(values, decimals)
    if on_grid(values / factor, decimals):
        return 0 if had_precision else DIGITS_RESTORED
    return doubt + (DIGITS_SPOILT_OF_A_REAL_CHANGE if had_precision and could_be_real else DIGITS_SPOILT)
