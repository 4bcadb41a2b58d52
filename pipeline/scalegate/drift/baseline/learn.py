"""From a profile of the training rows to a baseline."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.config.models import Role, Settings
from scalegate.core.chunk import Chunk
from scalegate.core.finding import Finding, Kind
from scalegate.core.periods import Period, clock
from scalegate.core.schema import Schema
from scalegate.core.wording import counted, listed, number
from scalegate.drift.baseline.bands import learn_bands
from scalegate.drift.baseline.calibrate import calibrated
from scalegate.drift.baseline.formats import Formats
from scalegate.drift.baseline.labels import Labels, present_labels
from scalegate.drift.baseline.model import Baseline, Calendar, Watched, level_of
from scalegate.drift.baseline.numbers import Numbers, counts_up
from scalegate.drift.baseline.relations import MAX_COLUMNS, learn_companions, learn_relations
from scalegate.drift.baseline.tails import learn_tails, without_freaks
from scalegate.drift.baseline.windows import MIN_PERIODS, Windows, choose_period
from scalegate.summaries.labels import LabelCounts
from scalegate.summaries.profile import Profile, TrainingProfile
from scalegate.summaries.sample import some_of
from scalegate.summaries.stats import finite

REFERENCE_VALUES = 50_000
RELATION_ROWS = 20_000
PARALLEL_ROWS = 5000  # with fewer, threads only queue for the interpreter
Mapper = Callable[[Callable[[str], Watched], Iterable[str]], Iterable[Watched]]


def learn_baseline(
    profile: TrainingProfile,
    schema: Schema,
    settings: Settings,
    roles: Mapping[str, Role],
    fences: Mapping[str, tuple[float, float] | None],
    map_columns: Mapper = map,
) -> tuple[Baseline, list[Finding]]:
    """`map_columns` may work in parallel."""
    sample = profile.sample.rows
    if len(sample) < PARALLEL_ROWS:
        map_columns = map
    period = _period(profile, settings)
    windows = Windows.of(sample, settings.time, period)
    learner = _Learner(profile, schema, settings, roles, fences, windows)
    names = [
        name for name in roles if name in sample and (name != settings.split.column or settings.split.by == "group")
    ]
    columns = _related(dict(zip(names, map_columns(learner.column, names), strict=True)), sample)
    if windows:
        columns = dict(zip(names, map_columns(partial(calibrated, columns, windows), names), strict=True))
    baseline = Baseline(
        rows=profile.rows, period=period, calendar=_calendar(windows, period, profile, settings), columns=columns
    )
    return baseline, [_calibration(baseline, windows, settings), *_unwatched(baseline, settings)]


@dataclass(frozen=True)
class _Learner:
    profile: Profile
    schema: Schema
    settings: Settings
    roles: Mapping[str, Role]
    fences: Mapping[str, tuple[float, float] | None]
    windows: Windows | None

    def column(self, name: str) -> Watched:
        column, profile = self.schema.columns[name], self.profile
        present = profile.present(name)
        learned: dict[str, Any] = {"missing": profile.rows - present}
        if (role := self.roles[name]) in ("time", "identifier"):
            learned["reason"] = role
            if column.is_time and name == self.settings.time and present:
                learned["times"] = profile.extents[name].min, profile.extents[name].max
        elif not present:
            learned["reason"] = "no training values"
        else:
            learned |= self._labels(name) if role == "label" else self._numbers(name)
        if "reason" in learned and column.is_label:
            learned["reference"] = Formats.learn(present_labels(profile.sample.rows, name))
        return Watched(**learned)

    def _numbers(self, name: str) -> dict[str, Any]:
        values = finite(self.profile.sample.rows.numbers(name))
        if not len(values):
            return {"reason": "too few training values"}
        ordered = np.sort(some_of(values, REFERENCE_VALUES))
        ordinary = without_freaks(ordered)
        reference = Numbers.learn(ordered, ordinary, self.fences.get(name))
        return {"reference": reference, "tails": learn_tails(ordinary), "counts_up": counts_up(values)}

    def _labels(self, name: str) -> dict[str, Any]:
        """Numeric codes were not counted as labels in the pass, so the sample stands for them."""
        counted = self.profile.labels.get(name) or LabelCounts.of(present_labels(self.profile.sample.rows, name))
        counts, passing = counted.counts, set()
        if counts and self.windows and self.windows.found >= MIN_PERIODS and len(counts) > 2:
            passing = _passing(self.windows, name)
            if 2 * sum(counts[label] for label in passing) < counts.total():
                passing = set()
        column = self.schema.columns[name]
        public = {"true", "false"} if column.dtype == "bool" else column.listed_labels
        reference = Labels.learn(counts, passing, public) if counts else None
        return {"reference": reference} if reference else {"reason": "free text"}


def _passing(windows: Windows, name: str) -> set[str]:
    """The labels that came and went within one period."""
    whole = windows.window < len(windows.sizes)
    coded = windows.rows.where(whole).column(name).dictionary_encode()
    labels, codes = coded.dictionary.cast(pa.string()).to_pylist(), coded.indices.fill_null(-1).to_numpy()
    first, last = np.full(len(labels) + 1, len(windows.sizes)), np.full(len(labels) + 1, -1)
    np.minimum.at(first, codes, windows.window[whole])
    np.maximum.at(last, codes, windows.window[whole])
    return {labels[index] for index in np.flatnonzero((first == last)[:-1])}


def _related(columns: dict[str, Watched], sample: Chunk) -> dict[str, Watched]:
    numeric = [name for name, watched in columns.items() if isinstance(watched.reference, Numbers)]
    gappy = [name for name, watched in columns.items() if watched.missing]
    rows = sample.where(np.arange(len(sample)) % (len(sample) // RELATION_ROWS + 1) == 0)
    relations = learn_relations({name: level_of(columns, rows, name) for name in numeric[:MAX_COLUMNS]})
    companions = learn_companions({name: sample.missing(name) for name in gappy[:MAX_COLUMNS]})
    at_zero = learn_companions({name: rows.numbers(name) == 0 for name in numeric[:MAX_COLUMNS]})
    found: dict[str, Mapping[str, Any]] = {"relation": relations, "companion": companions, "zero_companion": at_zero}
    return {
        name: watched.model_copy(update={key: by_column.get(name) for key, by_column in found.items()})
        for name, watched in columns.items()
    }


def _period(profile: Profile, settings: Settings) -> Period | None:
    seconds = clock(profile.sample.rows, settings.time)
    if settings.drift.period == "file" or (settings.time is None and len(profile.rows_by_file) >= MIN_PERIODS):
        return "file"
    if seconds is None or not len(seconds := finite(seconds)):
        return None
    return settings.drift.period or choose_period(seconds, profile.sample.rate)


def _calendar(windows: Windows | None, period: Period | None, profile: Profile, settings: Settings) -> Calendar | None:
    if windows is None:
        return None
    is_real = windows.found >= MIN_PERIODS
    rows = windows.sizes / profile.sample.rate
    # Files that merely happen to be many, as a Spark job leaves them, say nothing about a batch's size.
    sizes_matter = is_real and (period != "file" or settings.drift.period == "file")
    return Calendar(
        period=period if is_real else None,
        periods=len(rows),
        rows=float(np.median(rows)),
        span=float(np.median(windows.spans)),
        volume=learn_bands(np.log([rows]), len(rows), 1 / sqrt(np.median(windows.sizes)))[0] if sizes_matter else None,
    )


def _calibration(baseline: Baseline, windows: Windows | None, settings: Settings) -> Finding:
    calendar, period = baseline.calendar, baseline.period or "period"
    if calendar and calendar.period and windows:
        size = "1 row" if calendar.rows == 1 else f"{number(calendar.rows, 3)} rows"
        message = f"drift is calibrated on {counted(windows.found, period)} of about {size}"
    elif calendar and windows:
        had = (
            f"{counted(windows.found, period)} of history is too little (it takes {MIN_PERIODS})"
            if baseline.period
            else f"{settings.time} holds no dates"
        )
        message = (
            f"{had}, so drift is calibrated on {calendar.periods} equal stretches of the rows; refit with more history"
        )
    elif settings.time or baseline.period:
        message = "there is too little history to learn how periods differ, so drift is judged by sampling error alone"
    else:
        message = (
            'drift is judged by sampling error; if batches come from different times, set "time" to learn how they vary'
        )
    return Kind.CALIBRATION.info(message)


def _unwatched(baseline: Baseline, settings: Settings) -> list[Finding]:
    columns = baseline.columns.items()
    reasons = [f"{name} ({watched.reason})" for name, watched in columns if watched.reason and name != settings.time]
    message = f"only the missing share, and the format of text, are watched in {listed(reasons)}"
    return [Kind.UNWATCHED.info(message)] if reasons else []
