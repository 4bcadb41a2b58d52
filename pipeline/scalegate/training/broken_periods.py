"""Training periods that `check` would call an upstream fault. One day in the wrong unit can bend a scale 60-fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scalegate.config.models import Drift, Role, Settings, matches
from scalegate.core.chunk import Chunk, Floats, Ints, Mask
from scalegate.core.finding import Finding, Kind
from scalegate.core.periods import SECONDS, Period
from scalegate.core.schema import Schema
from scalegate.core.wording import counted, listed
from scalegate.drift.baseline.learn import learn_baseline
from scalegate.drift.baseline.tails import FREAK_GAP
from scalegate.drift.judge import Judge
from scalegate.summaries.profile import Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.training.split import LeftOut, Splitter

NEVER_REAL = (Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED)
FAULTS = (*NEVER_REAL, Kind.SENTINEL, Kind.STUCK)
MIN_PERIODS = 3
MIN_RECURRENCES = 3
LONGEST_SPELL, MOST_PERIODS = 0.1, 0.2
"""Shares of the periods. Far values that last longer or come more often, like a season, are part of the data."""
FALSE_ALARM_RATE = 0.05
"""For all the periods together, since the suspects are the farthest of them."""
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
    rows, numbers = sample.where(is_known), numbers[is_known]
    suspects: dict[str, Mask] = {}
    for name, role in roles.items():
        if role == "measurement" and name in rows and not matches(settings.drift.ignore, name):
            apart = _stand_apart(rows.numbers(name), index, len(distinct))
            if apart.any() and (apart := apart & ~_recur(apart, distinct, period)).any():
                suspects[name] = apart
    ordinary = ~np.logical_or.reduce([np.zeros(len(distinct), bool), *suspects.values()])
    if not suspects or ordinary.mean() <= 0.5:
        return []

    watched = {name: role for name, role in roles.items() if name in suspects or name == settings.time}
    profiler = Profiler(tuple(watched), (), WHOLE, 0)

    def profile(keep: Mask) -> Profile:
        return profiler(rows.where(keep), int(keep.sum()))

    baseline, _ = learn_baseline(TrainingProfile(profile(ordinary[index])), schema, settings, watched, {})
    judge = Judge(baseline, Drift(false_alarm_rate=min(FALSE_ALARM_RATE / len(distinct), 0.01)), settings.time)
    broken = []
    for name, apart in suspects.items():
        by_name = {splitter.period_name(number, period): number for number in distinct[apart].tolist()}
        if not _is_brief(apart):
            finding, _ = _verdict(judge, profile(numbers == distinct[apart][0]), name)
            if finding and finding.kind in NEVER_REAL:
                broken.append(Broken(period, list(by_name), finding, is_left_out=False))
            continue
        by_fate: dict[bool, Broken] = {}
        for period_name, number in by_name.items():
            finding, is_fault = _verdict(judge, profile(numbers == number), name)
            if finding:
                is_left_out = is_fault and settings.drift.leave_out_faults
                by_fate.setdefault(is_left_out, Broken(period, [], finding, is_left_out)).names.append(period_name)
        broken += by_fate.values()
    return broken


def _verdict(judge: Judge, batch: Profile, name: str) -> tuple[Finding | None, bool]:
    """What is wrong with a column in one period, and whether it is a fault. One wild value is not the period's."""
    extent = batch.extents[name]
    extremes = (finding.details["values"] for finding in judge.freaks(batch) if finding.column == name)
    is_all_extreme = {extent.min, extent.max} <= set(next(extremes, ()))
    for finding in judge(batch, {})[0]:
        if finding.column == name and finding.severity != "info" and (finding.kind != Kind.EXTREME or is_all_extreme):
            return finding, finding.kind in FAULTS or is_all_extreme
    return None, False


def _is_brief(apart: Mask) -> bool:
    starts, ends = np.flatnonzero(np.diff(apart, prepend=False, append=False)).reshape(-1, 2).T
    return bool(
        (ends - starts).max() <= max(LONGEST_SPELL * len(apart), 1) and apart.sum() <= max(MOST_PERIODS * len(apart), 1)
    )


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
    return apart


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
