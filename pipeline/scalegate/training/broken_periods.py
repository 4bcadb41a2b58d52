"""Training periods that `check` would call an upstream fault. One day in the wrong unit can bend a scale 60-fold."""

from collections.abc import Iterator, Mapping, Sequence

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
from scalegate.drift.cause import Cause
from scalegate.drift.judge import Judge
from scalegate.summaries.profile import Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.training.periods import NO_PERIOD, Periods
from scalegate.training.split import LeftOut

NEVER_REAL = (Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED)
FAULTS = (*NEVER_REAL, Kind.SENTINEL, Kind.STUCK)
MIN_PERIODS = 3
MIN_RECURRENCES = 3
LONGEST_SPELL, MOST_PERIODS = 0.1, 0.2
"""Shares of the periods. Far values that last longer or come more often, like a season, are part of the data."""
FALSE_ALARM_RATE = 0.05
"""For all the periods together, since the suspects are the farthest of them."""
WHOLE = Size(2**62, 2**62)


def broken_periods(
    training: TrainingProfile, schema: Schema, settings: Settings, roles: Mapping[str, Role], files: Sequence[str]
) -> tuple[list[Finding], LeftOut | None]:
    """A period is a suspect if its mean stands apart. A baseline learned without the suspects then judges each."""
    if not (periods := _periods(training.sample.rows, settings, files)):
        return [], None
    rows = training.sample.rows.where(periods.numbers(training.sample.rows) != NO_PERIOD)
    numbers, index = np.unique(periods.numbers(rows), return_inverse=True)
    suspects: dict[str, Mask] = {}
    for name, role in roles.items():
        if role == "measurement" and name in rows and not matches(settings.drift.ignore, name):
            apart = _stand_apart(rows.numbers(name), index, len(numbers))
            if apart.any() and (apart := apart & ~_recur(apart, numbers, periods.period)).any():
                suspects[name] = apart
    if not suspects or (is_ordinary := ~np.any(list(suspects.values()), axis=0)).mean() <= 0.5:
        return [], None

    watched = {name: role for name, role in roles.items() if name in suspects or name == settings.time}

    def profile(keep: Mask) -> Profile:
        return Profiler(tuple(watched), (), WHOLE, 0)(rows.where(keep), int(keep.sum()))

    baseline, _ = learn_baseline(TrainingProfile(profile(is_ordinary[index])), schema, settings, watched, {})
    judge = Judge(baseline, Drift(false_alarm_rate=FALSE_ALARM_RATE / len(numbers)))
    # By column and by whether they are left out: the first period's finding, and the periods' names.
    broken: dict[tuple[str, bool], tuple[Cause, list[str]]] = {}
    for name, apart in suspects.items():
        suspect_periods = np.flatnonzero(apart)
        names = [periods.name(number) for number in numbers[suspect_periods].tolist()]
        if _is_brief(apart):
            for period, period_name in zip(suspect_periods, names, strict=True):
                cause, is_fault = _verdict(judge, profile(index == period), name)
                if cause:
                    fate = name, is_fault and settings.drift.leave_out_faults
                    broken.setdefault(fate, (cause, []))[1].append(period_name)
        else:
            cause, _ = _verdict(judge, profile(index == suspect_periods[0]), name)
            if cause and cause.kind in NEVER_REAL:
                broken[name, False] = cause, names
    findings = [_about_periods(*fate, *case, periods.period) for fate, case in broken.items()]
    left_out = {name for (_, is_left_out), (_, names) in broken.items() if is_left_out for name in names}
    return findings, LeftOut(period=periods.period, names=tuple(sorted(left_out))) if left_out else None


def _about_periods(column: str, is_left_out: bool, cause: Cause, names: list[str], period: Period) -> Finding:
    step = "That distorts what is learned: correct or remove those rows, unless they are real"
    if is_left_out:
        step = f"The fit left out {counted(len(names), period)}; if they are real, set drift.leave_out_faults to false"
    message = f"in {listed(names)}, {column} {cause.fact}. {step}"
    return cause.kind.warn(message, column, **cause.finding(column).details, periods=names, left_out=is_left_out)


def _verdict(judge: Judge, batch: Profile, name: str) -> tuple[Cause | None, bool]:
    """What is wrong with a column in one period, and whether it is a fault. One wild value is not the period's."""
    extent, extreme = batch.extents[name], judge.extreme(name, batch)
    is_all_extreme = bool(extreme and {extent.min, extent.max} <= set(extreme.details["values"]))
    cause = judge.assess(batch, {}).causes.get(name)
    if cause and (cause.kind != Kind.EXTREME or is_all_extreme):
        return cause, cause.kind in FAULTS or is_all_extreme
    return None, False


def _is_brief(apart: Mask) -> bool:
    starts, ends = np.flatnonzero(np.diff(apart, prepend=False, append=False)).reshape(-1, 2).T
    longest, most = (max(share * len(apart), 1) for share in (LONGEST_SPELL, MOST_PERIODS))
    return bool((ends - starts).max() <= longest and apart.sum() <= most)


def _periods(sample: Chunk, settings: Settings, files: Sequence[str]) -> Periods | None:
    """Faults come a delivery at a time, so days are looked at even where the bands are of weeks or months."""
    choices: list[Period] = ["day", "hour", "file"]
    if settings.drift.period in ("hour", "file"):
        choices = [settings.drift.period]
    for periods in (Periods(period, settings.time, files) for period in choices):
        if np.count_nonzero(pd.unique(periods.numbers(sample)) != NO_PERIOD) >= MIN_PERIODS:
            return periods
    return None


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
