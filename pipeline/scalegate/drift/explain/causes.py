"""What a finding says: the kind of drift, in the column's own units, and what to do about it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from math import log
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Floats
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.baseline.labels import may_be_shown
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.detect.column import Compared
from scalegate.drift.detect.comparison import GRID, LabelComparison, NumberComparison, Straying
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile

WILD_SECONDS = 25 * 365 * 86_400
ADVICE = {
    "fault": "This looks like an upstream fault: fix it at the source",
    "change": "This looks like a real change: refit if it lasts",
}


@dataclass(frozen=True)
class Cause:
    """`fact` follows the column's name in a sentence."""

    kind: Kind
    fact: str
    is_fault: bool
    details: dict[str, Any] = field(default_factory=dict)

    def finding(self, column: str | None, template: str = "{} {}. {}") -> Finding:
        """The template takes the column, the fact and the advice."""
        cause = "fault" if self.is_fault else "change"
        return self.kind.warn(
            template.format(column or "the batch", self.fact, ADVICE[cause]), column, **{"cause": cause} | self.details
        )


def missing(column: Compared) -> Cause:
    share, alone, companion = column.missing, column.missing_alone, column.watched.companion
    fact = f"is missing in {percent(share.value)} of rows, against {percent(share.usual)} in training"
    if companion and alone and alone.alarm("alone", column.bands) > 0:
        fact += f", and mostly where {companion.name} is not, though they used to go missing together"
    return Cause(Kind.MISSING, fact, share.value > share.usual, {"share": share.value})


def extreme(name: str, watched: Watched, profile: Profile, chance: float) -> Cause | None:
    """The profile's extent is exact, so one wild value is seen among any number of rows."""
    reference, extent = watched.reference, profile.extents.get(name)
    if extent and extent.count and watched.times:
        return _wild_time(watched.times, extent)
    if not isinstance(reference, Numbers) or not extent or not extent.count:
        return None
    expected = extent.count / sum(reference.counts)
    down, up = (tail.limit(expected, chance) if tail else np.inf for tail in watched.tails)
    low, high = reference.median - down, reference.median + up
    ends = [end for end in dict.fromkeys((extent.min, extent.max)) if not low <= end <= high]
    if not ends:
        return None
    values = profile.sample.rows.numbers(name)
    count = counted(max(int(np.count_nonzero((values < low) | (values > high))), len(ends)), "value")
    usual = f"{number(reference.edges[0])} to {number(reference.edges[-1])}"
    fact = f"has {'at least ' * (profile.sample.rate < 1)}{count} far outside its usual range of {usual}"
    return Cause(Kind.EXTREME, f"{fact}, reaching {' and '.join(map(number, ends))}", True, {"values": ends})


def _wild_time(training: tuple[float, float], extent: Extent) -> Cause | None:
    """Such as 1970, where a missing time became zero."""
    margin = max(training[1] - training[0], WILD_SECONDS)
    wild = [end for end in (extent.min, extent.max) if not training[0] - margin <= end <= training[1] + margin]
    if not wild:
        return None
    found, first, last = (np.datetime64(int(each), "s").astype("M8[D]") for each in (wild[0], *training))
    return Cause(Kind.EXTREME, f"reaches {found}, decades from its training dates of {first} to {last}", True)


def strayed(straying: Straying, column: NumberComparison, alarms: dict[str, float]) -> Cause:
    partners = listed(straying.relation.weights)
    details = {"partners": list(straying.relation.weights)}
    if alarms.get("offset", 0) < 0.7 * alarms.get("scatter", 0):
        return Cause(
            Kind.SHAPE, f"no longer follows {partners} as it did in training; its rows may be misaligned", True, details
        )
    way, size = "higher" if straying.offset > 0 else "lower", abs(straying.offset) * column.reference.unit
    return Cause(
        Kind.SHIFT, f"is about {number(size, 2)} {way} than training would predict from {partners}", True, details
    )


def swapped(other: str) -> Cause:
    return Cause(
        Kind.SWAPPED, f"seems to be swapped with {other}: each has the other's training values", True, {"other": other}
    )


def of_labels(column: LabelComparison) -> Cause:
    reference = column.reference
    now, then = column.counts / column.counts.sum(), reference.training / reference.training.sum()
    if column.alarms.get("others", 0) > 0 or now[-1] - then[-1] > np.abs(now - then).sum() / 4:
        return _new_labels(column, float(now[-1]))
    names = {cell: f'"{label}"' for cell, label in reference.names(column.values).items()}
    if now.max() == 1:
        top = int(now.argmax())
        fact = f"is {names.get(top, 'one label')} in every row, against {percent(then[top])} in training"
        return Cause(Kind.STUCK, fact, True, {"value": reference.names(column.values).get(top)})
    changes = listed(
        f"{names.get(cell, 'another label')} is {percent(now[cell])} (was {percent(then[cell])})"
        for cell in np.argsort(-np.abs(now - then)[:-1], kind="stable")[:3].tolist()
    )
    return Cause(Kind.LABEL_MIX, f"has a different mix of labels: {changes}", False)


def _new_labels(column: LabelComparison, share: float) -> Cause:
    reference = column.reference
    unlisted = column.values.filter(pa.array(reference.cells(column.values) == len(reference.training) - 1))
    counts = Counter(unlisted.cast(pa.string()).to_pylist())
    respelt = 2 * sum(count for label, count in counts.items() if reference.is_respelt(label)) > counts.total()
    shown = [label for label, count in counts.most_common(5) if may_be_shown(label, count, len(column.values))]
    age = "rare or absent in training" if reference.others else "never seen in training"
    fact = f"has labels {age} in {percent(share)} of its values"
    if shown:
        fact += ": " + listed((f'"{one}" ({percent(counts[one] / len(column.values))})' for one in shown), len(counts))
    if respelt:
        fact += "; they are known labels, respelt in case, spacing, accents or digits"
    is_fault = respelt or (share > 0.9 and not shown)
    return Cause(Kind.NEW_LABELS, fact, is_fault, {"share": share, "labels": shown, "respelt": respelt})


def described(column: NumberComparison) -> Cause:
    """When no single fault explains a column, say what moved most."""
    reference, own, usual = column.reference, column.quantiles, column.reference.quantiles(GRID)
    change = reference.level(own) - reference.level(usual)
    if np.abs(change[len(GRID) // 5 : -len(GRID) // 5]).mean() < 0.2 and column.alarms.get("outliers", 0) > 0:
        outside = reference.score("outliers")
        now, then = (float(outside @ counts / counts.sum()) for counts in (column.counts, reference.training))
        fact = f"is outside its fences in {percent(now)} of its values, against {percent(then)} in training"
        return Cause(Kind.OUTLIER_RATE, fact, False, {"share": now})
    if abs(change.mean()) > 0.8 * np.abs(change).mean():
        return shift(column)
    if abs(log(max(width(own) / (width(usual) or 1), 1e-9))) > 0.3:
        return spread(column)
    now_text, then_text = (" / ".join(number(q, 4) for q in each[[50, 100, 150]]) for each in (own, usual))
    return Cause(Kind.SHAPE, f"has a different shape: quartiles {now_text}, against {then_text} in training", False)


def with_unseen(cause: Cause, column: NumberComparison) -> Cause:
    """Where new codes alone raised the alarm, a move in the median would not explain it."""
    if cause.is_fault or set(column.alarms) - {"repeats"} != {"unseen"}:
        return cause
    unseen = column.values[column.reference.score("unseen")[column.reference.cells(column.values)] > 0]
    values, counts = np.unique(unseen, return_counts=True)
    examples = listed(map(number, values[np.argsort(-counts, kind="stable")[:3]]))
    share = percent(len(unseen) / len(column.values))
    return replace(
        cause, fact=f"{cause.fact}; {share} of its values were rare or absent in training, such as {examples}"
    )


def shift(column: NumberComparison) -> Cause:
    what, now, then = "median", column.median, column.reference.median
    if now == then or len(column.reference.edges) == 2:
        what, now, then = "mean", float(np.sum(column.values / len(column.values))), column.reference.mean
    way = "higher" if now > then else "lower"
    return Cause(Kind.SHIFT, f"is {way} than in training: {what} {number(now)} against {number(then)}", False)


def spread(column: NumberComparison) -> Cause:
    own, usual = column.quantiles, column.reference.quantiles(GRID)
    now, then = (f"{number(each[10], 4)} to {number(each[-11], 4)}" for each in (own, usual))
    way = "more" if width(own) > width(usual) else "less"
    return Cause(
        Kind.SPREAD, f"varies {way} than in training: nine values in ten lie from {now}, against {then}", False
    )


def width(quantiles: Floats) -> float:
    """The mean distance from the median."""
    return float(np.abs(quantiles / len(quantiles) - quantiles[len(quantiles) // 2] / len(quantiles)).sum())
