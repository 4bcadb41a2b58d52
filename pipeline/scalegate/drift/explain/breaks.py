"""Naming the cause where a column, or the rows, are not as the forecast had them."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp, sin

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.labels import Labels, present_labels
from scalegate.drift.baseline.numbers import Numbers, at_level, is_multiple
from scalegate.drift.cause import CHECK_THE_JOB, Cause
from scalegate.drift.detect.breaks import Break
from scalegate.drift.detect.comparison import LabelComparison
from scalegate.drift.explain import causes, certainty, undoing
from scalegate.drift.explain.undoing import FAR, commonest
from scalegate.drift.forecast import metrics
from scalegate.drift.forecast.metrics import CAP, HIGH, LEVEL, LOW, MISSING, PAUSE, PILE, SPREAD, VOLUME, Metric
from scalegate.drift.statistics import arcsine

ONE_SIDED = 3  # an end that moved so many times as far as the level moved by itself
CLUMPY = float(arcsine(0.1))  # with such a usual lead, rows come in clumps, as a coach party's do


def explain(found: Break, others: Sequence[Break] = ()) -> Cause:
    """`others` are the same group's breaks, with one of which it may have been swapped."""
    cause = _of_column(found, found.name, others) if found.name else _of_rows(found)
    return replace(
        cause, details=cause.details | {"unusual": list(dict.fromkeys(metric.words for metric in found.fired))}
    )


def _of_rows(found: Break) -> Cause:
    lost = 1 - exp(found.observed(VOLUME) - found.expected(VOLUME)) if VOLUME in found.fired else 0
    if PAUSE in found.fired and found.observed(PAUSE) - found.expected(PAUSE) > lost / 2:
        now, usual = (
            percent(round(min(share, 1), 2)) for share in (found.observed(PAUSE), max(found.expected(PAUSE), 0))
        )
        fact = f"seems to be cut short: it has no rows for {now} of its period on end, against {usual} {_when(found)}"
        return Cause(Kind.CUT_SHORT, fact, True, advice=CHECK_THE_JOB)
    if VOLUME not in found.fired and PAUSE not in found.fired:
        fact = f"has its rows at other times of day than was {_when(found)}; the times may be in another zone"
        return Cause(Kind.SHAPE, fact, True)
    rows, expected = round(exp(found.observed(VOLUME))), exp(found.expected(VOLUME))
    fact = f"has {counted(rows, 'row')} a period, against {expected:,.0f} {_when(found)}"
    return Cause(Kind.VOLUME, fact, True, {"rows": rows}, advice=CHECK_THE_JOB)


def _of_column(found: Break, name: str, others: Sequence[Break]) -> Cause:
    watched = found.outlook.now.columns[name]
    # When values go missing the rest look odd too.
    if found.fired[0] in metrics.OF_GAPS or (MISSING in found.fired and found.size < FAR * found.excess[MISSING]):
        share, against = _share(found, MISSING)
        how = {metrics.ALONE: ", and not where its companion is", metrics.FLICKER: ", here and there"}
        fact = f"is missing in {percent(share)} of rows{how.get(found.fired[0], '')}, {against}"
        return Cause(Kind.MISSING, fact, True, {"share": share})
    if isinstance(reference := watched.reference, Numbers):
        cause = undoing.fault(found, reference, others, _typical(found, LEVEL)) or _reshaped(found)
        cause = cause or _unrelated(found, list(watched.relation.weights if watched.relation else ())) or _moved(found)
        return certainty.judged(cause, found.values, watched, found.misfit > FAR, found.expected(PILE) > CLUMPY)
    if isinstance(reference, Labels):
        return _of_labels(found, name, reference)
    share, against = _share(found, metrics.ODD)
    fact = f"has changed its format: {percent(share)} of its values are not written as training's were, {against}"
    return Cause(Kind.FORMAT, fact, True, {"share": share})


def _of_labels(found: Break, name: str, reference: Labels) -> Cause:
    rows = found.outlook.now.rows
    column = LabelComparison(reference, present_labels(rows.at(np.arange(len(rows))[found.span]), name), Bands())
    if metrics.ODD in found.fired:
        return causes.new_labels(column)
    top = int(column.shares.argmax())
    value = reference.names(column.values).get(top)
    label = f'"{value}"' if value else "one label"
    if column.shares[top] == 1 and PILE in found.fired:
        return Cause(Kind.STUCK, f"is {label} in every row, unlike what was {_when(found)}", True, {"value": value})
    fact = f"has another mix of labels than was {_when(found)}: {label} leads with {percent(column.shares[top])}"
    return Cause(Kind.LABEL_MIX, fact, False)


def _reshaped(found: Break) -> Cause | None:
    """Rounded, capped or filled in. Each makes values pile up, and only the first makes them all round."""
    values, step = found.values, float(found.outlook.now.groups.grids[1][found.column])
    value, count = commonest(values)
    if metrics.ROUND in found.fired and is_multiple(values[values != value], step).sum() >= (len(values) - count) / 2:
        while len(np.unique(values)) > 2 and is_multiple(values, 10 * step).all():
            step *= 10
        share, against = _share(found, metrics.ROUND)
        fact = f"has lost precision: {percent(share)} of its values are multiples of {number(step)}, {against}"
        return Cause(Kind.PRECISION, fact, True, {"step": step})
    if {metrics.ZEROS, metrics.LONE_ZEROS}.intersection(found.fired) and found.fired[0] is not LEVEL:
        return causes.filled(0, float(np.mean(values == 0)))
    if CAP in found.fired and value != 0:
        return causes.capped(value, count / len(values))
    if (PILE in found.fired or CAP in found.fired) and found.fired[0] is not LEVEL:
        return causes.filled(value, count / len(values))
    return None


def _unrelated(found: Break, partners: list[str]) -> Cause | None:
    """Its values are as ever, but not beside its partners' or its own of a moment before."""
    if found.misfit > 1 or metrics.DIGITS in found.fired:
        return None
    if metrics.SCATTER in found.fired and (found.fired[0] is not metrics.OFFSET):
        return causes.misaligned(partners)
    if metrics.OFFSET in found.fired:
        way = "higher" if found.excess[metrics.OFFSET] > 0 else "lower"
        fact = f"is {way} than was {_when(found)}, given the values of {listed(partners)}"
        return Cause(Kind.SHIFT, fact, True, {"partners": partners})
    if metrics.JUMPS in found.fired:
        fact = f"jumps from one time to the next far more than was {_when(found)}; its rows may be misaligned"
        return Cause(Kind.SHAPE, fact, True)
    if found.fired[0] in metrics.RHYTHM:
        fact = f"has another rhythm over the day than was {_when(found)}; its rows or their times may be misaligned"
        return Cause(Kind.SHAPE, fact, True)
    return None


def _moved(found: Break) -> Cause:
    """No fault explains it, so say what moved most."""
    level, low, high = (found.observed(each) - found.expected(each) for each in (LEVEL, LOW, HIGH))
    has_digits = metrics.DIGITS in found.fired
    digits = "; its values also have more digits than training's" if has_digits else ""
    is_level = not ONE_SIDED * abs(level) < max(abs(low), abs(high))
    if (low * high < 0 and ONE_SIDED * abs(level) < abs(high - low)) or (found.fired[0] is SPREAD and not is_level):
        ratio = exp(found.observed(SPREAD) - found.expected(SPREAD))
        fact = (
            f"varies {'more' if ratio > 1 else 'less'} than was {_when(found)}, with {causes.amount(ratio)} the spread"
        )
        return Cause(Kind.SPREAD, fact + digits, has_digits)
    metric = LEVEL if is_level else LOW if abs(low) > abs(high) else HIGH
    way = "higher" if found.observed(metric) > found.expected(metric) else "lower"
    fact = f"{way} than was {_when(found)} ({_typical(found, metric)}){digits}"
    if is_level:
        return Cause(Kind.SHIFT, f"is {fact}", has_digits)
    return Cause(Kind.SHAPE, f"has {metric.words} {fact}", has_digits)


def _when(found: Break) -> str:
    return "expected from the recent batches" if found.is_recent else "expected from training"


def _share(found: Break, metric: Metric) -> tuple[float, str]:
    """The share, and words for the expected one."""
    angles = np.clip([found.observed(metric), found.expected(metric)], 0, np.pi).tolist()
    now, usual = (round(sin(angle / 2) ** 2, 4) for angle in angles)
    return now, f"against {percent(usual)} {_when(found)}"


def _typical(found: Break, metric: Metric) -> str:
    now, usual = at_level(np.array([found.observed(metric), found.expected(metric)]), *found.scale).tolist()
    return f"about {number(now, 4)} against {number(usual, 4)}"
