"""The faults that, once undone, leave a column as the forecast had it."""

from collections.abc import Sequence

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.finding import Kind
from scalegate.core.wording import number
from scalegate.drift.baseline.numbers import Numbers, at_level
from scalegate.drift.cause import Cause
from scalegate.drift.detect.breaks import Break
from scalegate.drift.detect.comparison import MIN_PILE
from scalegate.drift.explain import causes, certainty
from scalegate.drift.explain.factors import FACTORS, is_natural
from scalegate.drift.explain.upstream_faults import STUCK
from scalegate.drift.forecast.metrics import HIGH, LEVEL, PILE

# Misfits, in margins.
FAR = 1.5
WITH_DIGITS = 2  # by which values may still miss, once a factor that restores their digits is undone
NO_POWER_OF_TEN = 0.3  # added to that of any other factor
NEAR = 0.4  # the share by which a factor may miss the ratio of the levels, or of the high ends
GAP = 0.25  # in the column's units, between a filled value and the nearest real one


@np.errstate(all="ignore")
def fault(found: Break, reference: Numbers, others: Sequence[Break], against: str) -> Cause | None:
    """`against` sets its typical value beside the expected one."""
    return _swapped(found, others) or _marked(found, reference) or _converted(found, reference, against)


def commonest(values: Floats) -> tuple[float, int]:
    distinct, counts = np.unique_counts(values)
    return float(distinct[counts.argmax()]), int(counts.max())


def _swapped(found: Break, others: Sequence[Break]) -> Cause | None:
    for other in others:
        if other.name and other.column != found.column and (before := min(found.misfit, other.misfit)) > 1:
            after = max(found.misfits(other.values[None])[0], other.misfits(found.values[None])[0])
            if after < min(FAR, before / 2) and isinstance(other.outlook.now.columns[other.name].reference, Numbers):
                return causes.swapped(other.name)
    return None


def _marked(found: Break, reference: Numbers) -> Cause | None:
    """One value fills the column, or stands outside the training range by itself."""
    values = found.values
    value, count = commonest(values)
    if PILE in found.fired and count >= STUCK * len(values):
        return Cause(Kind.STUCK, f"is stuck at {number(value)}", True, {"value": value})
    if not len(outside := values[~reference.covers(values)]):
        return None
    value, count = commonest(outside)
    gap = np.abs(values[values != value] - value).min(initial=np.inf)
    stands_apart = gap > GAP * reference.unit or reference.is_far_out(np.array([value]))[0]
    if certainty.MARK.fullmatch(f"{value:g}") or (count >= max(MIN_PILE, STUCK * len(outside)) and stands_apart):
        return causes.filled(value, count / len(values))
    return None


def _is_near(values: Floats, expected: Floats) -> bool:
    return bool((np.abs(values - expected) < NEAR * np.abs(expected)).any())


def _converted(found: Break, reference: Numbers, against: str) -> Cause | None:
    """A factor that restores training's digits wins. Without one, it must be more than the world could bring about."""
    before, flipped, *misfits = found.misfits(found.values / np.array([1, -1, *FACTORS])[:, None]).tolist()
    restoring, likely = {}, {}
    now, usual = at_level(
        np.array([(found.observed(each), found.expected(each)) for each in (LEVEL, HIGH)]), *found.scale
    ).T
    for factor, misfit in zip(FACTORS, misfits, strict=True):
        is_nearer, score = misfit < before / 2, misfit + (NO_POWER_OF_TEN if np.log10(factor) % 1 else 0)
        is_whole = round(max(factor, 1 / factor), 6) % 1 == 0  # which puts values on the grid by luck
        if (
            misfit < WITH_DIGITS
            and (is_nearer or not is_whole)
            and certainty.restores_digits(found.values, factor, reference)
        ):
            restoring[factor] = score
        elif misfit < 1 and is_nearer and before > FAR and not is_natural(factor) and _is_near(now, factor * usual):
            likely[factor] = score
    if not restoring and flipped < min(1, before / 2, 2 * min(misfits)) and before > 1:
        return Cause(Kind.SIGN_FLIP, f"has the opposite sign of its usual values ({against})", True)
    if not (scores := restoring or likely):
        return None
    factor = min(scores, key=scores.__getitem__)
    fact = f"is about {causes.amount(factor)} its usual values ({against})"
    return Cause(Kind.UNIT_CHANGE, fact, True, {"factor": factor, "share": 1.0})
