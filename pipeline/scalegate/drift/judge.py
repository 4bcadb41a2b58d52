"""The drift verdict on a batch, from its profile and the baseline alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scalegate.config import Drift, Limits, lookup, matches
from scalegate.drift import causes
from scalegate.drift.baseline import Baseline
from scalegate.drift.causes import Cause
from scalegate.drift.column import Column, compare
from scalegate.drift.comparison import LabelComparison, NumberComparison
from scalegate.drift.figures import figures
from scalegate.drift.reference import Numbers
from scalegate.drift.repairs import diagnose
from scalegate.drift.trend import Levels, trends
from scalegate.drift.volume import volume
from scalegate.report import Figures, Finding
from scalegate.summaries.profile import Profile
from scalegate.wording import counted, listed, number, percent

FEW_ROWS = 20
SWAP_SEARCHES = 50
BUDGET = {"columns": 0.45, "trends": 0.5, "extremes": 0.025, "volume": 0.025}
"""How the false-alarm rate is shared out."""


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
        why = self._causes(columns, found, profile)
        order = sorted(
            found, key=lambda name: (name not in why, name in why and not why[name].is_fault, -_weight(found[name]))
        )
        levels = {
            name: own.level
            for name, own in found.items()
            if own.level is not None
            and name not in why
            and not columns[name].continues
            and not lookup(self.settings.limits, name)
        }
        findings = [
            *(why[name].finding(name) for name in order if name in why),
            *volume(self.baseline.calendar, profile, self.time, self._chance("volume")),
            *trends(self.baseline, levels, past, self._chance("trends")),
            *self._caveats(profile, columns),
        ]
        return findings, {name: found[name] for name in order}

    def held_out(self, profile: Profile) -> tuple[list[Finding], dict[str, Figures]]:
        """How the held-out rows of a fit already differ from its training rows."""
        columns = self._compare(profile)
        found = {name: figures(column, None) for name, column in columns.items()}
        why = self._causes(columns, found, profile)
        order = sorted(found, key=lambda name: (name not in why, -_weight(found[name])))
        template = "in the held-out rows, {} {}. Batches like them will warn"
        return [why[name].finding(name, template) for name in order if name in why], {
            name: found[name] for name in order
        }

    def freaks(self, training: Profile) -> list[Finding]:
        """The extreme values among the training rows themselves."""
        template = "{} {}. Such values distort what is learned: reject them with a rule in the schema"
        found = {name: self._extreme(name, training) for name in self._names(training)}
        return [cause.finding(name, template) for name, cause in found.items() if cause]

    def _names(self, profile: Profile) -> list[str]:
        rows = profile.sample.rows
        return [name for name in self.baseline.columns if name in rows and not matches(self.settings.ignore, name)]

    def _chance(self, purpose: str, shared_by: int = 1) -> float:
        return self.settings.false_alarm_rate * BUDGET[purpose] / max(shared_by, 1)

    def _compare(self, profile: Profile) -> dict[str, Column]:
        names = self._names(profile)
        return compare(self.baseline, profile, names, self._chance("columns", len(names)))

    def _causes(
        self, columns: Mapping[str, Column], found: Mapping[str, Figures], profile: Profile
    ) -> dict[str, Cause]:
        """At most one for each column."""
        likeliest = sorted(columns, key=lambda name: (not columns[name].alarms, -_weight(found[name])))
        numeric = {name: own for name in likeliest if isinstance(own := columns[name].values, NumberComparison)}
        why: dict[str, Cause | None] = {}
        for rank, name in enumerate(likeliest):
            column = columns[name]
            if (limits := lookup(self.settings.limits, name)) is not None:
                why[name] = _over_limit(limits, found[name], column)
            elif column.continues:
                why[name] = None
            elif column.missing_alarm and 2 * max(column.missing_alarm, 1e-9) > max(
                map(abs, column.alarms.values()), default=0
            ):
                why[name] = causes.missing(column)
            elif column.alarms and isinstance(column.values, LabelComparison):
                why[name] = causes.of_labels(column.values)
            elif column.alarms:
                why[name] = diagnose(name, numeric if rank < SWAP_SEARCHES else {name: numeric[name]}, column.in_step)
            elif cause := self._extreme(name, profile):
                why[name] = cause
        for name, cause in list(why.items()):
            if cause and (other := cause.details.get("other")) and not lookup(self.settings.limits, other):
                why[other] = causes.swapped(name)
        why |= _strays(columns, found, set(why))
        return {name: cause for name, cause in why.items() if cause}

    def _extreme(self, name: str, profile: Profile) -> Cause | None:
        """The profile's extent is exact, so one wild value is seen among any number of rows."""
        watched, extent = self.baseline.columns[name], profile.extents.get(name)
        reference = watched.reference
        if not isinstance(reference, Numbers) or not extent or not extent.count:
            return None
        expected, chance = extent.count / sum(reference.counts), self._chance("extremes", len(profile.extents))
        down, up = (tail.limit(expected, chance) if tail else np.inf for tail in watched.tails)
        low, high = reference.median - down, reference.median + up
        ends = [end for end in dict.fromkeys((extent.min, extent.max)) if not low <= end <= high]
        if not ends:
            return None
        values, rate = profile.sample.rows.numbers(name), profile.sample.rate
        count = max(int(np.count_nonzero((values < low) | (values > high))), len(ends))
        usual = f"{number(reference.edges[0])} to {number(reference.edges[-1])}"
        fact = f"has {'at least ' * (rate < 1)}{counted(count, 'value')} far outside its usual range of {usual}"
        return Cause("extreme", f"{fact}, reaching {' and '.join(map(number, ends))}", True, {"values": ends})

    def _caveats(self, profile: Profile, columns: Mapping[str, Column]) -> Iterator[Finding]:
        if min(profile.rows, self.baseline.rows) < FEW_ROWS:
            few = (
                counted(profile.rows, "row") if profile.rows < FEW_ROWS else counted(self.baseline.rows, "training row")
            )
            yield _info("few_rows", f"with only {few}, nothing but gross drift can show")
        empty = [
            name for name, own in columns.items() if own.watched.reference and not own.values and not own.missing_alarm
        ]
        if empty:
            yield _info("not_judged", f"no values to judge in {listed(empty)}")
        if counters := [name for name, column in columns.items() if column.continues]:
            yield _info("not_judged", f"taken for a running number, since it goes on from training: {listed(counters)}")


def _strays(columns: Mapping[str, Column], found: Mapping[str, Figures], explained: set[str]) -> dict[str, Cause]:
    """A fault in one column breaks the relations of all its partners, so only the likeliest is named."""
    suspects = []
    for name, column in columns.items():
        if (
            column.straying
            and isinstance(column.values, NumberComparison)
            and (alarms := column.straying.alarms(column.bands))
        ):
            # Of two partners, blame the one that is further from its own usual level.
            rank = max(alarms.values()) + abs(found[name].level or 0)
            suspects.append(
                (
                    rank,
                    name,
                    {name, *column.straying.relation.weights},
                    causes.strayed(column.straying, column.values, alarms),
                )
            )
    why, blamed = {}, set(explained)
    for _, name, involved, cause in sorted(suspects, key=lambda suspect: -suspect[0]):
        if not involved & blamed:
            why[name] = cause
            blamed |= involved
    return why


def _over_limit(limits: Limits, found: Figures, column: Column) -> Cause | None:
    for name, limit in limits.model_dump(exclude_none=True).items():
        if (value := getattr(found, name)) is not None and abs(value) > limit:
            shown = percent if name == "missing" else number
            other = "label_mix" if isinstance(column.values, LabelComparison) else "shape"
            fact = f"has {name} {shown(value)}, over your limit of {shown(limit)}"
            return Cause(
                {"missing": "missing", "mean_shift": "shift"}.get(name, other),
                fact,
                name == "missing",
                {"limit": limit},
            )
    return None


def _weight(found: Figures) -> float:
    return (found.psi or 0) + abs(found.mean_shift or 0) + found.missing / 1000


def _info(kind: str, message: str) -> Finding:
    return Finding(check="drift", kind=kind, severity="info", message=message)
