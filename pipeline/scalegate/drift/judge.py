"""The drift verdict on a batch, from its profile and the baseline alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import exp, log

import numpy as np

from scalegate.config import Drift, Limits, lookup, matches
from scalegate.drift.bands import limits
from scalegate.drift.baseline import Baseline, Calendar
from scalegate.drift.causes import Cause, label_cause, missing_cause, number_cause
from scalegate.drift.comparison import Comparison
from scalegate.drift.figures import figures
from scalegate.drift.learn import observed
from scalegate.drift.periods import SECONDS, clock, period_numbers
from scalegate.drift.reference import Labels, Numbers
from scalegate.drift.trend import Levels, trends
from scalegate.report import Figures, Finding
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite
from scalegate.wording import counted, listed, number, percent

FEW_ROWS = 20
DIAGNOSED_COLUMNS = 50
SMALL_VOLUME_CHANGE = log(1.5)
# How the false-alarm budget is spent. The rest goes to the columns' distributions.
TREND_SHARE, EXTREME_SHARE, VOLUME_SHARE = 0.4, 0.05, 0.05


@dataclass(frozen=True)
class Judge:
    baseline: Baseline
    settings: Drift
    time: str | None

    def __call__(
        self, profile: Profile, outliers: Mapping[str, int], past: Sequence[Levels] = ()
    ) -> tuple[list[Finding], dict[str, Figures]]:
        """Findings, the most important first, and each column's figures in the same order."""
        if not profile.rows:
            return [_info("not_judged", "drift was not judged, since no row was accepted")], {}
        columns = self._compare(profile)
        found = {name: figures(column, outliers.get(name)) for name, column in columns.items()}
        causes = self._causes(columns, found, profile)
        ranked = sorted(
            causes,
            key=lambda name: (
                causes[name].finding(name).details["cause"] != "fault",
                -_weight(found[name]),
            ),
        )
        findings = [
            causes[name].finding(name, "outliers" if causes[name].kind == "extreme" else "drift") for name in ranked
        ]
        levels = {
            name: own.level
            for name, own in found.items()
            if own.level is not None and name not in causes and not lookup(self.settings.limits, name)
        }
        findings += trends(self.baseline, levels, past, TREND_SHARE * self.settings.false_alarm_rate)
        findings += self._volume(profile)
        findings += self._caveats(profile, columns)
        order = [*ranked, *sorted(found.keys() - causes, key=lambda name: (-_weight(found[name]), name))]
        return findings, {name: found[name] for name in order}

    def freaks(self, training: Profile) -> list[Finding]:
        """The extreme values among the training rows themselves."""
        names = [
            name
            for name in self.baseline.columns
            if name in training.extents and not matches(self.settings.ignore, name)
        ]
        chance = EXTREME_SHARE * self.settings.false_alarm_rate / max(len(names), 1)
        found = []
        for name in names:
            if cause := self._extreme(
                name, training.extents[name], training.sample.rows.numbers(name), training.sample.rate, chance
            ):
                message = f"{name} {cause.message}. They distort what is learned: reject them with a rule in the schema"
                found.append(cause.finding(name, "outliers").model_copy(update={"message": message}))
        return found

    def _extreme(self, name: str, extent: Extent, values: np.ndarray, rate: float, chance: float) -> Cause | None:
        """`values` are a sample at this rate, and `extent` is exact."""
        watched = self.baseline.columns[name]
        reference = watched.reference
        if not isinstance(reference, Numbers) or not extent.count:
            return None
        expected = extent.count / sum(reference.counts)
        low, high = (tail.limit(expected, chance) if tail else np.inf for tail in watched.tails)
        low, high = reference.median - low, reference.median + high
        ends = [end for end in dict.fromkeys((extent.min, extent.max)) if not low <= end <= high]
        if not ends:
            return None
        count = max(round(np.count_nonzero((values < low) | (values > high)) / rate), len(ends))
        how_many = f"{'about ' * (rate < 1)}{counted(count, 'value')}"
        usual = f"{number(reference.edges[0])} to {number(reference.edges[-1])}"
        message = f"has {how_many} far outside its usual range of {usual}, reaching {' and '.join(map(number, ends))}"
        return Cause("extreme", message, {"values": ends, "count": count})

    def _compare(self, profile: Profile) -> dict[str, Comparison]:
        baseline, sample = self.baseline, profile.sample.rows
        names = [name for name in baseline.columns if name in sample and not matches(self.settings.ignore, name)]
        chance = self.settings.false_alarm_rate * (1 - TREND_SHARE - EXTREME_SHARE - VOLUME_SHARE) / max(len(names), 1)
        share = profile.rows / baseline.calendar.rows if baseline.calendar else 1
        columns = {}
        for name in names:
            watched = baseline.columns[name]
            present = (profile.labels.get(name) or profile.extents[name]).count
            # A part of a period strays further than a whole one, so it is held to the bands of such parts.
            parts = min(
                (parts for parts in watched.bands if share * parts >= 0.6),
                default=max(watched.bands, default=1),
            )
            columns[name] = Comparison(
                watched,
                observed(sample, name, watched.reference)[0],
                profile.rows,
                profile.rows - present,
                baseline.rows,
                watched.bands.get(parts, {}),
                baseline.calendar.periods * parts if baseline.calendar else 0,
                chance,
            )
        return columns

    def _causes(
        self, columns: Mapping[str, Comparison], found: Mapping[str, Figures], profile: Profile
    ) -> dict[str, Cause]:
        numeric = {name: own for name, own in columns.items() if isinstance(own.watched.reference, Numbers)}
        numeric = dict(sorted(numeric.items(), key=lambda item: (not item[1].alarms, -_weight(found[item[0]]))))
        worst = set(list(numeric)[:DIAGNOSED_COLUMNS])
        chance = EXTREME_SHARE * self.settings.false_alarm_rate / max(len(numeric), 1)
        causes = {}
        for name, column in columns.items():
            cause: Cause | None = None
            if (own := lookup(self.settings.limits, name)) is not None:
                cause = _over_limit(own, found[name], column)
            elif _continues(column):
                continue
            elif (
                column.missing_alarm > 0 and column.missing_alarm * 2 > max(map(abs, column.alarms.values()), default=0)
            ) or (column.missing_alarm and not column.alarms):
                cause = missing_cause(column)
            elif column.alarms:
                cause = (
                    label_cause(column)
                    if isinstance(column.watched.reference, Labels)
                    else number_cause(name, numeric if name in worst else {name: column})
                )
            elif name in numeric:
                cause = self._extreme(name, profile.extents[name], column.values, profile.sample.rate, chance)
            if cause:
                causes[name] = cause
        return causes

    def _volume(self, profile: Profile) -> Iterator[Finding]:
        calendar = self.baseline.calendar
        if not calendar or not calendar.volume or not calendar.period:
            return
        periods = self._periods_covered(profile, calendar)
        if periods is None:
            return
        low, high = limits(calendar.volume, calendar.periods, VOLUME_SHARE * self.settings.false_alarm_rate)
        low, high = (
            min(low, log(calendar.rows) - SMALL_VOLUME_CHANGE),
            max(high, log(calendar.rows) + SMALL_VOLUME_CHANGE),
        )
        rows = profile.sample.seen / max(periods, 1)
        if log(rows) > high or (log(profile.sample.seen / periods) < low and periods >= 0.75):
            usual = f"{exp(calendar.volume[0]):,.0f} to {exp(calendar.volume[2]):,.0f}"
            message = f"has {rows:,.0f} rows a {calendar.period}, against {usual} in training"
            yield Cause("volume", message, {"rows": round(rows)}).finding(None)
        elif periods < 0.75:
            yield _info(
                "part_period",
                f"the batch covers only part of a {calendar.period}, so wider limits apply and its size is not judged",
            )

    def _periods_covered(self, profile: Profile, calendar: Calendar) -> float | None:
        if calendar.period == "file":
            return len(profile.rows_by_file)
        seconds = clock(profile.sample.rows, self.time)
        if seconds is None or calendar.period is None or not len(seconds := finite(seconds)):
            return None
        length = SECONDS[calendar.period]
        idle = length - calendar.span  # such as the night, or the whole day if times are only dates
        spanned = (seconds.max() - seconds.min() + idle) / length
        touched = len(np.unique(period_numbers(seconds, calendar.period)))
        return touched if spanned > touched - 0.1 else max(float(spanned), 1e-9)

    def _caveats(self, profile: Profile, columns: Mapping[str, Comparison]) -> Iterator[Finding]:
        if min(profile.rows, self.baseline.rows) < FEW_ROWS:
            whose = (
                f"only {counted(profile.rows, 'row')}"
                if profile.rows < FEW_ROWS
                else f"only {counted(self.baseline.rows, 'training row')}"
            )
            yield _info("few_rows", f"with {whose}, nothing but gross drift can show")
        elif sparse := [
            name
            for name, own in columns.items()
            if own.watched.reference and not len(own.values) and not own.missing_alarm
        ]:
            yield _info("not_judged", f"no values to judge in {listed(sparse)}")
        if counters := [name for name, column in columns.items() if _continues(column)]:
            yield _info(
                "not_judged",
                f"taken for a running number, since it goes on from training: {listed(counters)}",
            )


def _continues(column: Comparison) -> bool:
    """Whether values that only counted up in training carry on from where they stopped."""
    reference = column.watched.reference
    if not column.watched.counts_up or not isinstance(reference, Numbers) or len(column.values) < 2 or column.missing:
        return False
    first, last = reference.edges[0], reference.edges[-1]
    return bool(
        last < column.values[0] <= last + (last - first) / 2
        and (np.diff(column.values) > 0).all()
        and not (column.values % 1).any()
    )


def _over_limit(own: Limits, found: Figures, column: Comparison) -> Cause | None:
    for name, limit in own.model_dump(exclude_none=True).items():
        if (value := getattr(found, name)) is not None and abs(value) > limit:
            shown = percent if name == "missing" else number
            kind = {"missing": "missing", "mean_shift": "shift"}.get(
                name, "label_mix" if isinstance(column.watched.reference, Labels) else "shape"
            )
            return Cause(kind, f"has {name} {shown(value)}, over your limit of {shown(limit)}", {"limit": limit})
    return None


def _weight(found: Figures) -> float:
    return (found.psi or 0) + abs(found.mean_shift or 0) + found.missing / 1000


def _info(kind: str, message: str) -> Finding:
    return Finding(check="drift", kind=kind, severity="info", message=message)
