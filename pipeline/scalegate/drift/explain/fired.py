"""Which test fired, with its figures. A finding's words must not rest on a test that passed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import exp, pi, sin
from typing import Any

import numpy as np

from scalegate.core.evidence import ROWS, TYPICAL, Evidence
from scalegate.core.finding import Kind
from scalegate.core.verdict import Figures
from scalegate.core.wording import number, percent
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.numbers import Numbers, at_level
from scalegate.drift.cause import Cause
from scalegate.drift.detect.breaks import Break
from scalegate.drift.detect.column import Compared, Gaps, Residuals
from scalegate.drift.detect.comparison import Comparison, FormatComparison, LabelComparison, NumberComparison
from scalegate.drift.detect.outlook import HALF
from scalegate.drift.forecast import metrics
from scalegate.drift.statistics import BEYOND, LEVEL, OFFSET, OTHERS, REPEATS, SPREAD, Statistic

BORNE_OUT_BY = {
    Kind.SHIFT: ("level", "rank"),
    Kind.SPREAD: ("spread", "dispersion", "middle"),
    Kind.OUTLIER_RATE: ("outliers",),
    Kind.SHAPE: (),
}
"""For each kind of change, the statistics that its usual words are about."""
SHOWN_BY = BORNE_OUT_BY | {
    **dict.fromkeys((Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED), ("level",)),
    **dict.fromkeys((Kind.SENTINEL, Kind.STUCK, Kind.CAPPED), ("repeats", "cap", "pile", "zeros")),
    Kind.MISSING: ("missing",),
    Kind.PRECISION: ("round",),
    Kind.VOLUME: ("rows",),
    Kind.CUT_SHORT: ("pause",),
}
LEVEL_WORDS = "the distance from training's level, in usual steps between batches"
LEADS = {
    metrics.PILE: "the lead of the commonest value's share over the next one's",
    metrics.CAP: "the lead of the highest value's share over any other's",
}
OF_ITS_VALUES = "the share of its values "
TAILS = ("low", "lowest", "high", "highest")


@np.errstate(all="ignore")
def against_training(cause: Cause, column: Compared, figures: Figures) -> Cause:
    """With its test. If the median or the width is in its band, the words are of what is not."""
    if "limit" in cause.details or not (test := _test(cause, column, figures)):
        return cause
    cause = replace(cause, details=cause.details | test.details)
    if cause.is_fault or test.usual is None or test.name in BORNE_OUT_BY.get(cause.kind, [test.name]):
        return cause
    if test.words.startswith(OF_ITS_VALUES):
        if cause.kind == Kind.SHIFT and test.value > 1 / 2:  # then its median is out there too
            return cause
        where = test.words.removeprefix(OF_ITS_VALUES)
        fact = f"has {percent(test.value)} of its values {where}, against {percent(test.usual)} in training"
        return replace(cause, fact=fact)
    return replace(cause, fact=f"differs from training in {_compared(test)}")


def against_forecast(cause: Cause, found: Break, segment: str) -> Cause:
    """With its test, which the words name if they are not already of it."""
    metric = next((each for each in found.fired if each.name in SHOWN_BY.get(cause.kind, ())), found.fired[0])
    if found.name and not metric.is_share and not isinstance(found.outlook.now.columns[found.name].reference, Numbers):
        return cause  # the level of labels is no figure to show
    value, usual, margin = found.observed(metric), found.expected(metric), found.margin(metric)
    # An episode goes on for as long as it is half as far out.
    if abs(value - usual) <= margin or (found.persists and not found.is_sudden):
        margin *= HALF
    ends = (-np.inf if metric.rises_only and metric.is_share else usual - margin, usual + margin)
    name, words, convert = _in_own_units(found, metric)
    value, usual, low, high = _rounded(map(convert, (value, usual, *ends)))
    is_share = metric.is_share or metric is metrics.PAUSE
    test = Evidence(
        name=name, words=words, value=value, usual=usual, normal=(low, high), is_share=is_share, segment=segment
    )
    is_told = metric.name in SHOWN_BY.get(cause.kind, ()) or metric.words in cause.fact
    if not cause.is_fault and not is_told and cause.kind in BORNE_OUT_BY:
        cause = replace(cause, fact=f"{cause.fact}; what stands out is {_compared(test)}")
    return replace(cause, details=cause.details | test.details)


def share(angle: float) -> float:
    """From the arcsine scale."""
    return sin(min(max(angle, 0), pi) / 2) ** 2


def _compared(test: Evidence) -> str:
    return f"{test.words}: {test.shown(test.value)} against {test.shown(test.usual or 0)}"


def _test(cause: Cause, column: Compared, figures: Figures) -> Evidence | None:
    values = column.values
    if cause.kind == Kind.MISSING:
        return _of_gaps(column.alone if column.alone and not column.missing.alarm else column.missing)
    if cause.kind == Kind.EXTREME or values is None:
        return None
    if "partners" in cause.details and column.residuals and isinstance(values, NumberComparison):
        return _of_residuals(column.residuals, values.reference.unit)
    if isinstance(values, LabelComparison):
        return _of_share(values, OTHERS) if cause.kind == Kind.NEW_LABELS and OTHERS in values.alarms else None
    preferred = SHOWN_BY.get(cause.kind, ())
    fired = sorted(
        values.alarms, key=lambda each: (each.name not in preferred, each is not LEVEL, -abs(values.alarms[each]))
    )
    if not fired or isinstance(values, FormatComparison):
        return _of_share(values, fired[0]) if fired else None
    if fired[0] is LEVEL:
        normal = figures.normal["level"] if LEVEL in values.bands else None
        return Evidence(name="level", words=LEVEL_WORDS, value=figures.level or 0, usual=0, normal=normal)
    if fired[0] is SPREAD:
        usual = values.reference.in_training[SPREAD]
        ratio, low, high = _rounded(
            exp(each - usual) for each in (values.statistics[SPREAD], *values.bands.limits(SPREAD))
        )
        return Evidence(
            name="spread", words="the spread, where training's is 1", value=ratio, usual=1, normal=(low, high)
        )
    return _of_share(values, fired[0], _own_words(values.reference, fired[0]))


def _of_gaps(gaps: Gaps) -> Evidence:
    statistic, normal = gaps.statistic, _normal_shares(gaps.bands, gaps.statistic)
    return Evidence(
        name=statistic.name, words=statistic.words, value=gaps.share, usual=gaps.usual, normal=normal, is_share=True
    )


def _of_share(values: Comparison[Any], statistic: Statistic, words: str | None = None) -> Evidence:
    reference = values.reference
    usual = round(float(reference.score(statistic) @ reference.cells.shares), 4) if statistic.score else None
    return Evidence(
        name=statistic.name,
        words=words or statistic.words,
        value=round(share(values.statistics[statistic]), 4),
        usual=usual,
        normal=_normal_shares(values.bands, statistic),
        is_share=True,
    )


def _of_residuals(residuals: Residuals, unit: float) -> Evidence | None:
    if not residuals.alarms:
        return None
    statistic = max(residuals.alarms, key=residuals.alarms.__getitem__)
    is_offset = statistic is OFFSET
    now, then = (residuals.offset, 0) if is_offset else (np.abs(residuals.values).mean(), residuals.relation.scatter)
    ends = residuals.bands.limits(statistic) if statistic in residuals.bands else ()
    value, usual, *normal = _rounded(unit * each for each in (now, then, *ends))
    band = (normal[0] if is_offset else 0, normal[1]) if normal else None
    return Evidence(name=statistic.name, words=statistic.words, value=value, usual=usual, normal=band)


def _own_words(reference: Numbers, statistic: Statistic) -> str | None:
    """A tail is told by the value at which it begins."""
    if statistic is REPEATS:
        return "the share of values that repeat an earlier, common one"
    low, high = reference.edges[0], reference.edges[-1]
    margin = BEYOND * max(high - low, reference.unit)
    if cut := {"below": low - margin, "above": high + margin}.get(statistic.name):
        return f"{OF_ITS_VALUES}{statistic.name} {number(cut, 4)}"
    if statistic.name not in TAILS:
        return None
    beyond = float(reference.score(statistic) @ reference.cells.shares)
    side, at = ("below", beyond) if statistic.name.startswith("low") else ("above", 1 - beyond)
    return f"{OF_ITS_VALUES}{side} {number(float(reference.quantiles(np.array(at))), 4)}"


def _normal_shares(bands: Bands, statistic: Statistic) -> tuple[float, float] | None:
    if statistic not in bands:
        return None
    low, high = (round(share(end), 4) for end in bands.limits(statistic))
    return 0 if statistic.rises_only else low, high


def _in_own_units(found: Break, metric: metrics.Metric) -> tuple[str, str, Callable[[float], float]]:
    """The test's name, its words, and what turns the metric's scale into one that people know."""
    name = metric.name if metric is metrics.MISSING else f"forecast {metric.name}"
    if metric.is_share:
        return name, LEADS.get(metric, metric.words), share
    if metric is metrics.PAUSE:
        return name, metric.words, lambda value: min(max(value, 0), 1)
    if metric is metrics.VOLUME:
        return ROWS, "the rows in a period", np.exp
    if metric in (metrics.LEVEL, metrics.LOW, metrics.HIGH):
        name, words = (TYPICAL, "the typical value") if metric is metrics.LEVEL else (name, metric.words)
        return name, words, lambda value: float(at_level(np.array(value), *found.scale))
    if metric in (metrics.SPREAD, metrics.JUMPS, metrics.SCATTER):
        return name, f"{metric.words}, where 1 was expected", lambda value: np.exp(value - found.expected(metric))
    return name, metric.words, float


@np.errstate(all="ignore")
def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
