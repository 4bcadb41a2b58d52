"""When a likely fault is a sure one. That holds its batch, so no real change may pass for one."""

import re
from dataclasses import replace

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Kind
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import Numbers, is_multiple
from scalegate.drift.baseline.tails import FREAK_GAP
from scalegate.drift.cause import Cause

FEW_VALUES, MANY_VALUES = 3, 20
TENFOLD, BEYOND_ANY_CHANGE = 9, 50
EXACT_STEPS = 1e9
FAR_SHARE = 0.25  # of the converted values
MARKED_SHARE = 0.01
MARK = re.compile(r"-?9{2,}(\.9+)?|-9(\.9+)?")
"""Such as -99, 9999 and -999.9, which loggers write for a missing value."""
OFTEN_STILL = 0.2  # of the training values, at the one that a column is stuck at


def judged(cause: Cause, values: Floats, watched: Watched, is_far: bool = False, in_clumps: bool = False) -> Cause:
    """`is_far` says that the values are far from those expected, even if they are inside the training range.

    `in_clumps` says that their rows usually come so.
    """
    reference = watched.reference
    if not cause.is_fault or not isinstance(reference, Numbers):
        return cause
    return replace(cause, is_sure=bool(_is_sure(cause, values, reference, is_far, in_clumps)))


def _is_sure(cause: Cause, values: Floats, reference: Numbers, is_far: bool, in_clumps: bool) -> bool:
    if cause.kind == Kind.UNIT_CHANGE:
        return _is_converted(values, cause.details["factor"], cause.details["share"], reference, is_far)
    if cause.kind == Kind.SENTINEL:
        return is_mark(cause.details["value"], reference) and cause.details["share"] >= MARKED_SHARE
    if cause.kind == Kind.STUCK:
        return _is_stuck(cause.details["value"], len(values), reference, in_clumps)
    if cause.kind == Kind.SIGN_FLIP:
        return len(np.unique(values)) > FEW_VALUES and np.mean(~reference.covers(values[values != 0])) >= FAR_SHARE
    return cause.kind == Kind.SWAPPED and np.mean(~reference.covers(values)) >= FAR_SHARE


def is_mark(value: float, reference: Numbers) -> bool:
    """Whether a value that piles up can only stand for a missing one. Zero may be a closed shop."""
    if reference.covers(value):
        return False
    reach = max(reference.edges[-1] - reference.median, reference.median - reference.edges[0])
    return bool(MARK.fullmatch(f"{value:g}")) or (value != 0 and abs(value - reference.median) > FREAK_GAP * reach)


def restores_digits(values: Floats, factor: float, reference: Numbers) -> bool:
    """Whether the values are written as training's were only once the factor is undone, which is seldom luck.

    They then had more digits than training's, or all ended in the zeros that a power of ten adds.
    """
    distinct = np.unique(values[values != 0])
    if reference.decimals is None or len(distinct) < FEW_VALUES:
        return False
    step = 10.0**-reference.decimals
    # Dividing by a tiny factor makes numbers so large that all are whole.
    if not is_multiple(distinct / factor, step).all() or np.abs(distinct).max() / factor > EXACT_STEPS * step:
        return False
    return (factor >= TENFOLD and not _was_as_round(factor, reference)) or not is_multiple(distinct, step).all()


def _was_as_round(factor: float, reference: Numbers) -> bool:
    """Whether training's values had those zeros already, as amounts in whole thousands do."""
    if reference.decimals is None:
        return False
    return bool(is_multiple(np.array(reference.edges) / factor, 10.0**-reference.decimals).mean() > 0.5)


def _is_converted(values: Floats, factor: float, share: float, reference: Numbers, is_far: bool) -> bool:
    """Demand can grow tenfold overnight, but it then keeps its last digits. Hardly anything grows fiftyfold."""
    values = values[values != 0]
    if share < 1:
        sizes = np.abs(values) if factor < 1 else -np.abs(values)
        values = values[np.argsort(sizes)[: round(share * len(sizes))]]
    if restores_digits(values, factor, reference):
        return True
    # A column that is mostly zero, such as rain, has no usual size to be far from.
    has_size = reference.cells.shares @ reference.cells.is_zero < OFTEN_STILL
    is_outside = np.mean(~reference.covers(values)) >= FAR_SHARE
    is_exact = reference.decimals is None or is_multiple(values / factor, 10.0**-reference.decimals).all()
    is_tenfold = factor >= TENFOLD and np.log10(factor) % 1 == 0 and is_exact and not _was_as_round(factor, reference)
    is_far = bool(is_outside or (has_size and (is_far or factor < 1)))
    return bool(is_far and (is_tenfold or max(factor, 1 / factor) >= BEYOND_ANY_CHANGE))


def _is_stuck(value: float, count: int, reference: Numbers, in_clumps: bool) -> bool:
    """A shop closes, a gauge rests at its limit, and one clump of rows may be all there is."""
    usual = reference.cells.shares[reference.cell_of(np.array([value]))[0]]
    may_rest = in_clumps or value in (0, reference.edges[0], reference.edges[-1]) or usual > OFTEN_STILL
    return is_mark(value, reference) or (count >= MANY_VALUES and not may_rest and len(reference.edges) > MANY_VALUES)
