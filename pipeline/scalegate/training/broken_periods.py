"""Training periods that `check` would call an upstream fault. One day in the wrong unit can bend a scale 60-fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scalegate.config.models import Role, Settings, matches
from scalegate.core.chunk import Chunk, Floats, Ints, Mask
from scalegate.core.finding import Finding, Kind
from scalegate.core.periods import SECONDS, Period
from scalegate.core.schema import Schema
from scalegate.core.wording import counted, listed
from scalegate.drift.baseline.learn import learn_baseline
from scalegate.drift.baseline.tails import FREAK_GAP
from scalegate.drift.judge import Judge
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.training.split import LeftOut, Splitter

FAULTS = (Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED, Kind.SENTINEL, Kind.STUCK)
MIN_PERIODS = 4
MIN_RECURRENCES = 3
MOST_EPISODES = 0.1
"""If more than this share of the periods start a spell of far values, such spells are the column's nature."""
WHOLE = Size(2**62, 2**62)


@dataclass(frozen=True)
class Broken:
    """Periods in which one column is far from all others. `finding` is on the first of them."""

    period: Period
    names: list[str]
    finding: Finding
    is_left_out: bool

    def told(self) -> Finding:
        fact = self.finding.message.rpartition(". ")[0]
        step = "That distorts what is learned: correct or remove those rows, unless they are real"
        if self.is_left_out:
            step = (
                f"The fit left out {counted(len(self.names), self.period)}; if the values are real, set "
                "drift.leave_out_faults to false"
            )
        details = self.finding.details | {"periods": self.names, "left_out": self.is_left_out}
        return self.finding.model_copy(
            update={"severity": "warn", "message": f"in {listed(self.names)}, {fact}. {step}", "details": details}
        )


def to_leave_out(broken: list[Broken]) -> LeftOut | None:
    names = sorted({name for each in broken if each.is_left_out for name in each.names})
    return LeftOut(period=broken[0].period, names=tuple(names)) if names else None


def broken_periods(
    training: TrainingProfile, schema: Schema, settings: Settings, roles: Mapping[str, Role], splitter: Splitter
) -> list[Broken]:
    """A period is a suspect if its mean stands apart. A baseline learned without the suspects then judges each."""
    sample = training.sample.rows
    period, numbers, is_known = _periods(sample, settings, splitter)
    distinct, index = np.unique(numbers[is_known], return_inverse=True)
    if len(distinct) < MIN_PERIODS:
        return []
    rows = sample.where(is_known)
    suspects = {}
    for name, role in roles.items():
        if role == "measurement" and name in rows and not matches(settings.drift.ignore, name):
            apart = _stand_apart(rows.numbers(name), index, len(distinct))
            if apart.any() and len(found := distinct[apart & ~_recur(apart, distinct, period)]):
                suspects[name] = found.tolist()
    if not suspects:
        return []

    watched = {name: role for name, role in roles.items() if name in suspects or name == settings.time}
    profiler = Profiler(tuple(watched), (), WHOLE, 0)

    def profile(keep: Mask) -> Profile:
        return profiler(rows.where(keep), int(keep.sum()))

    numbers = numbers[is_known]
    everyone = sorted({number for found in suspects.values() for number in found})
    if 2 * len(everyone) >= len(distinct):
        return []
    baseline, _ = learn_baseline(TrainingProfile(profile(~np.isin(numbers, everyone))), schema, settings, watched, {})
    judge = Judge(baseline, settings.drift.model_copy(update={"limits": {}}), settings.time)
    broken: dict[tuple[str, bool], Broken] = {}
    for number in everyone:
        batch = profile(numbers == number)
        for finding in judge(batch, {})[0]:
            name = str(finding.column)
            if number in suspects.get(name, ()) and finding.severity != "info" and finding.kind != Kind.EXTREME:
                is_left_out = settings.drift.leave_out_faults and _is_fault(finding, batch.extents[name])
                entry = broken.setdefault((name, is_left_out), Broken(period, [], finding, is_left_out))
                entry.names.append(splitter.period_name(number, period))
    return list(broken.values())


def _is_fault(finding: Finding, extent: Extent) -> bool:
    """A few rows of one far value are too few to be called stuck, but are no real change either."""
    return finding.kind in FAULTS or (extent.count > 2 and extent.min == extent.max)


def _periods(sample: Chunk, settings: Settings, splitter: Splitter) -> tuple[Period, Ints, Mask]:
    """Faults come a delivery at a time, so days are looked at even where the bands are of weeks or months."""
    choices: list[Period] = ["day", "hour", "file"]
    if settings.drift.period in ("hour", "file"):
        choices = [settings.drift.period]
    for period in choices:
        numbers, is_known = splitter.periods(sample, period)
        if len(pd.unique(numbers[is_known])) >= MIN_PERIODS:
            break
    return period, numbers, is_known


@np.errstate(all="ignore")
def _stand_apart(values: Floats, index: Ints, count: int) -> Mask:
    """The periods, fewer than half, that are several times as far from the middle as any other or as its rows."""
    present = np.isfinite(values)
    index, values = index[present], values[present]
    sizes = np.bincount(index, minlength=count)
    apart, filled = np.zeros(count, bool), np.flatnonzero(sizes)
    if len(filled) < MIN_PERIODS:
        return apart
    means = np.bincount(index, values, count) / sizes
    within = np.median((np.bincount(index, np.abs(values - means[index]), count) / sizes)[filled])
    distances = np.abs(means[filled] - np.median(means[filled]))
    order = np.argsort(-distances)
    nearer = np.maximum(distances[order][1 : (len(filled) + 1) // 2], within)
    gaps = np.flatnonzero((distances[order][: len(nearer)] > FREAK_GAP * nearer) & (nearer > 0))
    if len(gaps):
        apart[filled[order[: gaps[-1] + 1]]] = True
    episodes = np.count_nonzero(apart & ~np.append(False, apart[:-1]))
    return apart if episodes <= max(MOST_EPISODES * count, MIN_RECURRENCES) else np.zeros(count, bool)


def _recur(apart: Mask, numbers: Ints, period: Period) -> Mask:
    """The periods that follow a calendar, such as closed Sundays or the month's closing: most like them stand apart."""
    recurring = np.zeros(len(apart), bool)
    for phases in _phases(numbers, period):
        like, far = np.bincount(phases), np.bincount(phases, apart)
        recurring |= ((far >= MIN_RECURRENCES) & (far > like / 2))[phases]
    return recurring


def _phases(numbers: Ints, period: Period) -> Iterator[Ints]:
    yield numbers % (24 if period == "hour" else 7)
    if period == "day":
        days = pd.DatetimeIndex((numbers * int(SECONDS["day"])).astype("M8[s]"))
        yield days.day.to_numpy()
        yield (days.days_in_month - days.day).to_numpy()
