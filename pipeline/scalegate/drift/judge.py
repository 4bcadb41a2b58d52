"""How a batch differs from training, from its profile and the baseline alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from scalegate.config.models import Drift, Limits, lookup, matches
from scalegate.core.evidence import Evidence
from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Figures
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.cause import Cause
from scalegate.drift.detect.column import Compared, compare
from scalegate.drift.detect.comparison import FormatComparison, LabelComparison, NumberComparison
from scalegate.drift.explain import causes, certainty
from scalegate.drift.explain.causes import extreme
from scalegate.drift.explain.figures import figures_of
from scalegate.drift.explain.fired import against_training
from scalegate.drift.explain.upstream_faults import diagnose
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import Profile

FEW_ROWS = 20
SWAP_SEARCHES = 50
GAPS_FIRST = 2
"""When values go missing the rest look odd too, so gaps win unless the values' effect is this much larger."""
BUDGET = {
    "columns": 0.3,
    "forecasts": 0.15,
    "segments": 0.15,
    "trends": 0.3,
    "segment trends": 0.05,
    "extremes": 0.025,
    "rows": 0.025,
}
"""How the false-alarm rate is shared out."""
LIMITS = {"missing": "the missing share", "mean_shift": "the mean shift", "psi": "PSI", "ks": "the KS distance"}


@dataclass(frozen=True)
class Assessment:
    """Each column's comparison, its figures and at most one cause. Faults come first, then the largest moves."""

    columns: dict[str, Compared]
    figures: dict[str, Figures]
    causes: dict[str, Cause]


@dataclass(frozen=True)
class Judge:
    baseline: Baseline
    settings: Drift

    def held_out(self, profile: Profile) -> tuple[list[Finding], dict[str, Figures]]:
        """How the held-out rows of a fit already differ from its training rows."""
        found = self.assess(profile, {})
        template = "in the held-out rows, {} {}. Batches like them will warn"
        return [cause.finding(name, template) for name, cause in found.causes.items()], found.figures

    def freaks(self, training: Profile) -> list[Finding]:
        """The extreme values among the training rows themselves."""
        template = (
            "{} {}. Such values distort what is learned: reject them with a rule in the schema, "
            "or if they mark a missing value, list it in read.na_values"
        )
        reasons = {name: self.extreme(name, training) for name in self._names(training)}
        return [cause.finding(name, template) for name, cause in reasons.items() if cause]

    def _names(self, profile: Profile) -> list[str]:
        rows = profile.sample.rows
        present = (profile.extents.keys() | profile.labels.keys()) & rows.arrays.keys()
        return [name for name in self.baseline.columns if name in present and not matches(self.settings.ignore, name)]

    def chance(self, purpose: str, shared_by: int = 1) -> float:
        return self.settings.false_alarm_rate * BUDGET[purpose] / max(shared_by, 1)

    def assess(self, profile: Profile, outliers: Mapping[str, int]) -> Assessment:
        names = self._names(profile)
        columns = compare(self.baseline, profile, names, self.chance("columns", len(names)))
        figures = {name: figures_of(column, outliers.get(name)) for name, column in columns.items()}
        likeliest = sorted(names, key=lambda name: (not columns[name].alarms, -_weight(figures[name])))
        numeric = {name: values for name in likeliest if isinstance(values := columns[name].values, NumberComparison)}
        reasons = {}
        for rank, name in enumerate(likeliest):
            swaps = numeric if rank < SWAP_SEARCHES else {}
            if cause := self._cause(name, columns[name], figures[name], swaps, profile):
                reasons[name] = _with_statistics(_with_certainty(cause, columns[name]), columns[name], figures[name])
        for name, cause in list(reasons.items()):
            if cause.kind == Kind.SWAPPED:
                reasons[cause.details["other"]] = replace(causes.swapped(name), is_sure=cause.is_sure)
        reasons |= _strays(
            columns, figures, {*reasons, *(name for name in names if lookup(self.settings.limits, name))}
        )
        names.sort(
            key=lambda name: (
                name not in reasons,
                name in reasons and not reasons[name].is_fault,
                -_weight(figures[name]),
            )
        )
        return Assessment(
            columns, {name: figures[name] for name in names}, {name: reasons[name] for name in names if name in reasons}
        )

    def _cause(
        self, name: str, column: Compared, figures: Figures, swaps: Mapping[str, NumberComparison], profile: Profile
    ) -> Cause | None:
        """The user's own limits replace the learned ones for the missing share, and for the values, separately."""
        given = (lookup(self.settings.limits, name) or Limits()).model_dump(exclude_none=True)
        limits = {key: limit for key, limit in given.items() if getattr(figures, key) is not None}
        if cause := _over_limit(limits, figures, column):
            return cause
        learned = not limits.keys() - {"missing"} and not column.continues
        alarms = column.alarms if learned else {}
        gaps = 0 if "missing" in limits else column.missing_alarm
        if gaps and (not alarms or GAPS_FIRST * gaps > max(map(abs, alarms.values()))):
            return causes.missing(column)
        if alarms and isinstance(column.values, LabelComparison):
            return causes.of_labels(column.values)
        if alarms and isinstance(column.values, FormatComparison):
            return causes.of_format(column.values)
        if alarms and isinstance(column.values, NumberComparison):
            follows_partners = bool(column.residuals and column.residuals.are_ordinary)
            cause = diagnose(name, {**swaps, name: column.values}, follows_partners)
            if cause.is_fault or cause.kind == Kind.SHIFT or causes.has_wider_middle(column.values):
                return cause
            return self.extreme(name, profile) or cause  # a few wild values may be all that widened it
        return self.extreme(name, profile) if learned else None

    def extreme(self, name: str, profile: Profile) -> Cause | None:
        return extreme(name, self.baseline.columns[name], profile, self.chance("extremes", len(profile.extents)))

    def caveats(self, profile: Profile, columns: Mapping[str, Compared]) -> Iterator[Finding]:
        if (fewest := min(profile.rows, self.baseline.rows)) < FEW_ROWS:
            few = counted(profile.rows, "row") if profile.rows < FEW_ROWS else counted(fewest, "training row")
            yield Kind.FEW_ROWS.info(f"with only {few}, nothing but gross drift can show")
        if empty := [name for name, column in columns.items() if _is_quietly_empty(column)]:
            yield Kind.NOT_JUDGED.info(f"no values to judge in {listed(empty)}")
        stirred = [
            f"{name} ({number(extent.min)} to {number(extent.max)})"
            for name, column in columns.items()
            if (extent := profile.extents.get(name)) and _has_stirred(column, extent)
        ]
        if stirred:
            yield Kind.NO_LONGER_CONSTANT.info(
                f"constant in training, so without fences, but not here: {listed(stirred)}"
            )
        if counters := listed(name for name, column in columns.items() if column.continues):
            yield Kind.NOT_JUDGED.info(f"taken for a running number, since it goes on from training: {counters}")


def _with_certainty(cause: Cause, column: Compared) -> Cause:
    if not isinstance(column.values, NumberComparison):
        return cause
    return certainty.judged(cause, column.values.values, column.watched)


def _with_statistics(cause: Cause, column: Compared, figures: Figures) -> Cause:
    """With the words for each statistic that was out of the ordinary, and the figures of the one that tells most."""
    cause = against_training(cause, column, figures)
    gaps = [gaps.statistic for gaps in (column.missing, column.alone) if gaps and gaps.alarm]
    statistics = [*gaps, *column.alarms, *(column.residuals.alarms if column.residuals else ())]
    return replace(cause, details=cause.details | {"unusual": [statistic.words for statistic in statistics]})


def _is_quietly_empty(column: Compared) -> bool:
    return bool(column.watched.reference and not column.values and not column.missing_alarm)


def _has_stirred(column: Compared, extent: Extent) -> bool:
    reference = column.watched.reference
    return isinstance(reference, Numbers) and reference.is_constant and extent.min < extent.max


def _strays(columns: Mapping[str, Compared], figures: Mapping[str, Figures], explained: set[str]) -> dict[str, Cause]:
    """A fault in one column breaks the relations of all its partners, so only the likeliest is named."""
    suspects = []
    for name, column in columns.items():
        if (residuals := column.residuals) and residuals.alarms and isinstance(column.values, NumberComparison):
            # Of two partners, blame the one that is further from its own usual level.
            rank = max(residuals.alarms.values()) + abs(figures[name].level or 0)
            cause = _with_statistics(causes.strayed(residuals, column.values.reference), column, figures[name])
            suspects.append((rank, name, {name, *residuals.relation.weights}, cause))
    reasons, blamed = {}, set(explained)
    for _, name, involved, cause in sorted(suspects, key=lambda suspect: -suspect[0]):
        if not involved & blamed:
            reasons[name] = cause
            blamed |= involved
    return reasons


def _over_limit(limits: Mapping[str, float], figures: Figures, column: Compared) -> Cause | None:
    for name, limit in limits.items():
        if abs(value := getattr(figures, name)) > limit:
            shown = percent if name == "missing" else number
            other = Kind.LABEL_MIX if isinstance(column.values, LabelComparison) else Kind.SHAPE
            fact = f"has {name} {shown(value)}, over your limit of {shown(limit)}"
            kind = {"missing": Kind.MISSING, "mean_shift": Kind.SHIFT}.get(name, other)
            normal = (-limit if name == "mean_shift" else 0, limit)
            test = Evidence(name=name, words=LIMITS[name], value=value, normal=normal, is_share=name == "missing")
            return Cause(kind, fact, kind == Kind.MISSING, {"limit": limit} | test.details)
    return None


def _weight(figures: Figures) -> float:
    """How far a column is from training, for ordering. The missing share only settles ties."""
    return (figures.psi or 0) + abs(figures.mean_shift or 0) + figures.missing / 1000
