"""The drift verdict on a batch, from its profile and the baseline alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scalegate.config.models import Drift, Limits, lookup, matches
from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Figures
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.detect.column import Compared, compare
from scalegate.drift.detect.comparison import LabelComparison, NumberComparison
from scalegate.drift.detect.trend import Levels, trends
from scalegate.drift.detect.volume import volume
from scalegate.drift.explain import causes
from scalegate.drift.explain.causes import Cause, extreme
from scalegate.drift.explain.figures import figures
from scalegate.drift.explain.repairs import diagnose
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile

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
            return [Kind.NOT_JUDGED.info("drift was not judged, since no row was accepted")], {}
        columns, found, why = self._assess(profile, outliers)
        steady = (name for name in found if name not in why and not columns[name].continues)
        levels = {
            name: level
            for name in steady
            if (level := found[name].level) is not None and not lookup(self.settings.limits, name)
        }
        findings = [
            *(cause.finding(name) for name, cause in why.items()),
            *volume(self.baseline.calendar, profile, self.time, self._chance("volume")),
            *trends(self.baseline, levels, past, self._chance("trends")),
            *self._caveats(profile, columns),
        ]
        if self.settings.reject_faults:
            findings = [
                own.model_copy(update={"severity": "fail"}) if own.details.get("cause") == "fault" else own
                for own in findings
            ]
        return findings, found

    def held_out(self, profile: Profile) -> tuple[list[Finding], dict[str, Figures]]:
        """How the held-out rows of a fit already differ from its training rows."""
        _, found, why = self._assess(profile, {})
        template = "in the held-out rows, {} {}. Batches like them will warn"
        return [cause.finding(name, template) for name, cause in why.items()], found

    def freaks(self, training: Profile) -> list[Finding]:
        """The extreme values among the training rows themselves."""
        template = (
            "{} {}. Such values distort what is learned: reject them with a rule in the schema, "
            "or if they mark a missing value, list it in read.na_values"
        )
        found = {name: self._extreme(name, training) for name in self._names(training)}
        return [cause.finding(name, template) for name, cause in found.items() if cause]

    def _names(self, profile: Profile) -> list[str]:
        rows = profile.sample.rows
        present = (profile.extents.keys() | profile.labels.keys()) & rows.arrays.keys()
        return [name for name in self.baseline.columns if name in present and not matches(self.settings.ignore, name)]

    def _chance(self, purpose: str, shared_by: int = 1) -> float:
        return self.settings.false_alarm_rate * BUDGET[purpose] / max(shared_by, 1)

    def _assess(
        self, profile: Profile, outliers: Mapping[str, int]
    ) -> tuple[dict[str, Compared], dict[str, Figures], dict[str, Cause]]:
        """Each column's comparison, its figures and at most one cause. Faults come first, then the largest moves."""
        names = self._names(profile)
        columns = compare(self.baseline, profile, names, self._chance("columns", len(names)))
        found = {name: figures(column, outliers.get(name)) for name, column in columns.items()}
        likeliest = sorted(names, key=lambda name: (not columns[name].alarms, -_weight(found[name])))
        numeric = {name: own for name in likeliest if isinstance(own := columns[name].values, NumberComparison)}
        why = {}
        for rank, name in enumerate(likeliest):
            swaps = numeric if rank < SWAP_SEARCHES else {}
            if cause := self._cause(name, columns[name], found[name], swaps, profile):
                why[name] = cause
        for name, cause in list(why.items()):
            if cause.kind == Kind.SWAPPED:
                why[cause.details["other"]] = causes.swapped(name)
        why |= _strays(columns, found, {*why, *(name for name in names if lookup(self.settings.limits, name))})
        names.sort(key=lambda name: (name not in why, name in why and not why[name].is_fault, -_weight(found[name])))
        return columns, {name: found[name] for name in names}, {name: why[name] for name in names if name in why}

    def _cause(
        self, name: str, column: Compared, found: Figures, swaps: Mapping[str, NumberComparison], profile: Profile
    ) -> Cause | None:
        """The user's own limits replace the learned ones for the missing share, and for the values, separately."""
        given = (lookup(self.settings.limits, name) or Limits()).model_dump(exclude_none=True)
        limits = {key: limit for key, limit in given.items() if getattr(found, key) is not None}
        if cause := _over_limit(limits, found, column):
            return cause
        learned = not limits.keys() - {"missing"} and not column.continues
        alarms = column.alarms if learned else {}
        gaps = 0 if "missing" in limits else column.missing_alarm
        # When values go missing the rest look odd too, and when gaps are filled the filler is the news.
        if gaps and (not alarms or 2 * gaps > max(map(abs, alarms.values()))):
            return causes.missing(column)
        if alarms and isinstance(column.values, LabelComparison):
            return causes.of_labels(column.values)
        if alarms and isinstance(column.values, NumberComparison):
            cause = diagnose(name, {**swaps, name: column.values}, column.in_step)
            # A few wild values widen a column too, and are the more useful thing to say.
            return cause if cause.is_fault or cause.kind == Kind.SHIFT else self._extreme(name, profile) or cause
        return self._extreme(name, profile) if learned else None

    def _extreme(self, name: str, profile: Profile) -> Cause | None:
        return extreme(name, self.baseline.columns[name], profile, self._chance("extremes", len(profile.extents)))

    def _caveats(self, profile: Profile, columns: Mapping[str, Compared]) -> Iterator[Finding]:
        if min(profile.rows, self.baseline.rows) < FEW_ROWS:
            few = (
                counted(profile.rows, "row") if profile.rows < FEW_ROWS else counted(self.baseline.rows, "training row")
            )
            yield Kind.FEW_ROWS.info(f"with only {few}, nothing but gross drift can show")
        empty = [
            name for name, own in columns.items() if own.watched.reference and not own.values and not own.missing_alarm
        ]
        if empty:
            yield Kind.NOT_JUDGED.info(f"no values to judge in {listed(empty)}")
        if stirred := [name for name, column in columns.items() if _has_stirred(column, profile.extents.get(name))]:
            ranges = (
                f"{name} ({number(profile.extents[name].min)} to {number(profile.extents[name].max)})"
                for name in stirred
            )
            yield Kind.NO_LONGER_CONSTANT.info(
                f"constant in training, so without fences, but not here: {listed(ranges)}"
            )
        if counters := [name for name, column in columns.items() if column.continues]:
            yield Kind.NOT_JUDGED.info(
                f"taken for a running number, since it goes on from training: {listed(counters)}"
            )


def _has_stirred(column: Compared, extent: Extent | None) -> bool:
    reference = column.watched.reference
    return bool(isinstance(reference, Numbers) and reference.is_constant and extent and extent.min < extent.max)


def _strays(columns: Mapping[str, Compared], found: Mapping[str, Figures], explained: set[str]) -> dict[str, Cause]:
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


def _over_limit(limits: Mapping[str, float], found: Figures, column: Compared) -> Cause | None:
    for name, limit in limits.items():
        if abs(value := getattr(found, name)) > limit:
            shown = percent if name == "missing" else number
            other = Kind.LABEL_MIX if isinstance(column.values, LabelComparison) else Kind.SHAPE
            fact = f"has {name} {shown(value)}, over your limit of {shown(limit)}"
            return Cause(
                {"missing": Kind.MISSING, "mean_shift": Kind.SHIFT}.get(name, other),
                fact,
                name == "missing",
                {"limit": limit},
            )
    return None


def _weight(found: Figures) -> float:
    return (found.psi or 0) + abs(found.mean_shift or 0) + found.missing / 1000
