"""What a finding says: the kind of drift, in the column's own units."""

from collections import Counter
from dataclasses import replace
from math import log

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Floats
from scalegate.core.evidence import Evidence
from scalegate.core.finding import Kind
from scalegate.core.periods import SECONDS
from scalegate.core.wording import LIST_LIMIT, counted, listed, number, percent
from scalegate.drift.baseline.labels import may_be_shown
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.cause import Cause
from scalegate.drift.detect.column import Compared, Residuals
from scalegate.drift.detect.comparison import QUANTILES, FormatComparison, LabelComparison, NumberComparison
from scalegate.drift.statistics import OFFSET, OTHERS, OUTLIERS, REPEATS, SCATTER, UNSEEN, UNSEEN_FORMAT
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile

WILD_SECONDS = 25 * 365 * SECONDS["day"]
EXAMPLES = 3
MOSTLY_OFFSET = 0.7  # of the scatter: the residuals lie on one side
ONE_WAY = 0.8  # of the quantiles' movement: it is a shift
STILL_MIDDLE = 0.2  # in levels
OTHER_WIDTH = 0.3  # the logarithm of a ratio of widths
REPLACED = 0.9  # a share of new labels
# Indices into a comparison's quantiles.
LOW, HIGH = len(QUANTILES) // 20, -1 - len(QUANTILES) // 20
QUARTILES = [len(QUANTILES) * quarter // 4 for quarter in (1, 2, 3)]
MIDDLE = slice(len(QUANTILES) // 5, -len(QUANTILES) // 5)


def missing(column: Compared) -> Cause:
    gaps, companion = column.missing, column.watched.companion
    fact = f"is missing in {percent(gaps.share)} of rows, against {percent(gaps.usual)} in training"
    if companion and column.alone and column.alone.alarm:
        fact += f", and mostly where {companion.name} is not, though they used to go missing together"
    return Cause(Kind.MISSING, fact, gaps.share > gaps.usual, {"share": gaps.share})


def extreme(name: str, watched: Watched, profile: Profile, chance: float) -> Cause | None:
    """The profile's extent is exact, so one wild value is seen among any number of rows."""
    reference, extent = watched.reference, profile.extents.get(name)
    if not extent or not extent.count:
        return None
    if watched.times:
        return _wild_time(watched.times, extent)
    if not isinstance(reference, Numbers):
        return None
    expected = extent.count / sum(reference.counts)
    down, up = (tail.limit(expected, chance) if tail else np.inf for tail in watched.tails)
    low, high = reference.median - down, reference.median + up
    ends = [end for end in dict.fromkeys((extent.min, extent.max)) if not low <= end <= high]
    if not ends:
        return None
    values = profile.sample.rows.numbers(name)
    count = counted(max(int(np.count_nonzero((values < low) | (values > high))), len(ends)), "value")
    if profile.sample.rate < 1:
        count = f"at least {count}"
    fact = f"has {count} far outside its usual range of {number(reference.edges[0])} to {number(reference.edges[-1])}"
    furthest, usual = max(ends, key=lambda end: abs(end - reference.median)), (reference.edges[0], reference.edges[-1])
    test = Evidence(name="extreme", words="the most extreme value", value=furthest, normal=usual)
    fact += f", reaching {' and '.join(map(number, ends))}"
    return Cause(Kind.EXTREME, fact, True, {"values": ends} | test.details)


def _wild_time(training: tuple[float, float], extent: Extent) -> Cause | None:
    """Such as 1970, where a missing time became zero."""
    margin = max(training[1] - training[0], WILD_SECONDS)
    wild = [end for end in (extent.min, extent.max) if not training[0] - margin <= end <= training[1] + margin]
    if not wild:
        return None
    reached, first, last = (np.datetime64(int(seconds), "s").astype("M8[D]") for seconds in (wild[0], *training))
    return Cause(Kind.EXTREME, f"reaches {reached}, decades from its training dates of {first} to {last}", True)


def strayed(residuals: Residuals, reference: Numbers) -> Cause:
    partners, alarms = list(residuals.relation.weights), residuals.alarms
    if alarms.get(OFFSET, 0) < MOSTLY_OFFSET * alarms.get(SCATTER, 0):
        return misaligned(partners)
    size, way = number(abs(residuals.offset) * reference.unit, 2), "higher" if residuals.offset > 0 else "lower"
    fact = f"is about {size} {way} than training would predict from {listed(partners)}"
    return Cause(Kind.SHIFT, fact, True, {"partners": partners})


def amount(factor: float) -> str:
    return f"{number(factor, 3)} times" if factor > 1 else f"1/{number(1 / factor, 3)} of"


def filled(value: float, share: float) -> Cause:
    fact = f"is exactly {number(value, 9)} in {percent(share)} of its values, as if that were filled in"
    return Cause(Kind.SENTINEL, fact, True, {"value": value, "share": share})


def capped(value: float, share: float) -> Cause:
    fact = f"seems to be capped: {percent(share)} of its values are exactly {number(value, 9)}, and none is higher"
    return Cause(Kind.CAPPED, fact, True, {"value": value, "share": share})


def misaligned(partners: list[str]) -> Cause:
    fact = f"no longer follows {listed(partners)} as it did in training; its rows may be misaligned"
    return Cause(Kind.SHAPE, fact, True, {"partners": partners})


def swapped(other: str) -> Cause:
    fact = f"seems to be swapped with {other}: each has the other's training values"
    return Cause(Kind.SWAPPED, fact, True, {"other": other})


def of_labels(column: LabelComparison) -> Cause:
    now, then = column.shares, column.reference.cells.shares
    shares_moved = np.abs(now - then).sum() / 2
    if column.alarms.get(OTHERS, 0) > 0 or now[-1] - then[-1] > shares_moved / 2:
        return new_labels(column)
    labels = column.reference.names(column.values)
    quoted = {cell: f'"{label}"' for cell, label in labels.items()}
    if now.max() == 1:
        top = int(now.argmax())
        fact = f"is {quoted.get(top, 'one label')} in every row, against {percent(then[top])} in training"
        return Cause(Kind.STUCK, fact, True, {"value": labels.get(top)})
    changes = listed(
        f"{quoted.get(cell, 'another label')} is {percent(now[cell])} (was {percent(then[cell])})"
        for cell in np.argsort(-np.abs(now - then)[:-1], kind="stable")[:EXAMPLES].tolist()
    )
    return Cause(Kind.LABEL_MIX, f"has a different mix of labels: {changes}", False)


def of_format(column: FormatComparison) -> Cause:
    """By the statistic that moved most, though any other says more than that the format is unseen."""
    statistic = max(
        column.alarms, key=lambda each: (each is not UNSEEN_FORMAT, column.alarms[each] > 0, abs(column.alarms[each]))
    )
    now, then = (
        float(column.reference.score(statistic) @ each) for each in (column.shares, column.reference.cells.shares)
    )
    fact = f"has changed its format: {statistic.words} is {percent(now)}, against {percent(then)} in training"
    return Cause(Kind.FORMAT, fact, True, {"share": now})


def new_labels(column: LabelComparison) -> Cause:
    reference, rows, share = column.reference, len(column.values), float(column.shares[-1])
    unlisted = column.values.filter(pa.array(reference.cell_of(column.values) == len(reference.training) - 1))
    counts = Counter(unlisted.cast(pa.string()).to_pylist())
    respelt = 2 * sum(count for label, count in counts.items() if reference.is_respelt(label)) > counts.total()
    shown = [label for label, count in counts.most_common(LIST_LIMIT) if may_be_shown(label, count, rows)]
    age = "rare or absent in training" if reference.others else "never seen in training"
    fact = f"has labels {age} in {percent(share)} of its values"
    if shown:
        fact += ": " + listed((f'"{label}" ({percent(counts[label] / rows)})' for label in shown), len(counts))
    if respelt:
        fact += "; they are known labels, respelt in case, spacing, accents or digits"
    is_fault = respelt or (share > REPLACED and not shown)
    return Cause(Kind.NEW_LABELS, fact, is_fault, {"share": share, "labels": shown, "respelt": respelt}, respelt)


def described(column: NumberComparison) -> Cause:
    """When no single fault explains a column, say what moved most."""
    reference, now, then = column.reference, column.quantiles, column.training_quantiles
    change = reference.level(now) - reference.level(then)
    if np.abs(change[MIDDLE]).mean() < STILL_MIDDLE and column.alarms.get(OUTLIERS, 0) > 0:
        outside = reference.score(OUTLIERS)
        share, usual = (float(outside @ counts / counts.sum()) for counts in (column.counts, reference.training))
        fact = f"is outside its fences in {percent(share)} of its values, against {percent(usual)} in training"
        return Cause(Kind.OUTLIER_RATE, fact, False, {"share": share})
    if abs(change.mean()) > ONE_WAY * np.abs(change).mean():
        return shift(column)
    if not (ratio := widening(column)) or abs(log(ratio)) > OTHER_WIDTH:
        return spread(column)
    ours, theirs = (" / ".join(number(value, 4) for value in side[QUARTILES]) for side in (now, then))
    return Cause(Kind.SHAPE, f"has a different shape: quartiles {ours}, against {theirs} in training", False)


def with_unseen(cause: Cause, column: NumberComparison) -> Cause:
    """Where new codes alone raised the alarm, a move in the median would not explain it."""
    if cause.is_fault or set(column.alarms) - {REPEATS} != {UNSEEN}:
        return cause
    unseen = column.values[column.reference.score(UNSEEN)[column.reference.cell_of(column.values)] > 0]
    values, counts = np.unique(unseen, return_counts=True)
    examples = listed(map(number, values[np.argsort(-counts, kind="stable")[:EXAMPLES]]))
    share = percent(len(unseen) / len(column.values))
    fact = f"{cause.fact}; {share} of its values were rare or absent in training, such as {examples}"
    return replace(cause, fact=fact)


def shift(column: NumberComparison) -> Cause:
    what, now, then = "median", column.median, column.reference.median
    if now == then or len(column.reference.edges) == 2:
        what, now, then = "mean", float(np.sum(column.values / len(column.values))), column.reference.mean
    way = "higher" if now > then else "lower"
    return Cause(Kind.SHIFT, f"is {way} than in training: {what} {number(now)} against {number(then)}", False)


def spread(column: NumberComparison) -> Cause:
    sides = column.quantiles, column.training_quantiles
    now, then = (f"{number(side[LOW], 4)} to {number(side[HIGH], 4)}" for side in sides)
    way = "more" if width(sides[0]) > width(sides[1]) else "less"
    fact = f"varies {way} than in training: nine values in ten lie from {now}, against {then}"
    return Cause(Kind.SPREAD, fact, False)


def medians(column: NumberComparison) -> str:
    if column.median == column.reference.median:
        return f"mean {number(float(np.mean(column.values)))} against {number(column.reference.mean)}"
    return f"median {number(column.median)} against {number(column.reference.median)}"


def widening(column: NumberComparison) -> float:
    """The batch's width over training's."""
    return width(column.quantiles) / (width(column.training_quantiles) or 1)


def has_wider_middle(column: NumberComparison) -> bool:
    """Whether its middle half has widened, which a few wild values cannot bring about."""
    now, then = (np.ptp(side[QUARTILES]) for side in (column.quantiles, column.training_quantiles))
    return bool(now > np.exp(OTHER_WIDTH) * then)


def width(quantiles: Floats) -> float:
    """The mean distance from the median."""
    return float(np.abs(quantiles / len(quantiles) - quantiles[len(quantiles) // 2] / len(quantiles)).sum())
