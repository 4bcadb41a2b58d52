"""Learning each column's steps, from passes over the training rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import isfinite

import numpy as np

from scalegate.config.models import Scaling, Settings, matches
from scalegate.core.chunk import Chunk, Floats, Mask
from scalegate.core.wording import number, quoted
from scalegate.errors import ConfigError, ScalingError
from scalegate.steps.chain import Chain
from scalegate.steps.fences import Fences
from scalegate.steps.fill import Fill
from scalegate.steps.parameters import Parameters
from scalegate.steps.scalers import SCALERS, Scaler
from scalegate.steps.step import Step, TrainingColumn, TrainingStats
from scalegate.storage.spill import Spill
from scalegate.summaries.extent import Extent
from scalegate.summaries.profile import TrainingProfile
from scalegate.summaries.stats import Stats, Streams, columns, describe, extents, finite
from scalegate.training.split import TrainingScanner

LARGEST = 1e300
NO_SAMPLE = np.empty(0)


def learn_parameters(
    scan: TrainingScanner, profile: TrainingProfile, names: Sequence[str], settings: Settings
) -> tuple[dict[str, Parameters], int]:
    """For the named columns, and how many rows their outliers took away. `scan` is of the profile's rows."""
    passes, known = _Passes(scan, profile), {name: profile.extents[name] for name in names}
    _require_values(known, "is missing in every training row")
    training = {
        name: TrainingColumn(settings.outliers.of(name), settings.scaling.of(name), stats, NO_SAMPLE)
        for name, stats in passes.describe(columns, known).items()
    }
    fences = {name: Fences.learn(column) for name, column in training.items()}
    drops_rows = any(each.drops_rows for each in fences.values())
    changed = {name: [name] for name in names if drops_rows or fences[name].changes_values}
    for name, stats in passes.describe_treated(_Treated(fences, changed)).items():
        training[name] = replace(training[name], stats=stats)

    parameters = {}
    for name, scaler in _scalers(passes, fences, training, settings.scaling).items():
        if fill := Fill.learn(training[name]):
            scaler = scaler.model_copy(update={"fill": fill.value})
        parameters[name] = Parameters(stats=training[name].stats, fences=fences[name], scaler=scaler)
        if fill and np.isinf(parameters[name].chain.apply(np.array([np.nan]))).any():
            raise ScalingError(
                "scaling", f'the fill of "{name}", {number(fill.value)}, cannot be scaled', "Choose another"
            )
    dropped = scan(partial(_count_dropped, fences)) if drops_rows else 0
    return {name: parameters[name] for name in names}, dropped


def _count_dropped(fences: Mapping[str, Fences], chunk: Chunk) -> int:
    return int(dropped_rows(fences, chunk).sum())


def dropped_rows(fences: Mapping[str, Fences], chunk: Chunk) -> Mask:
    """The rows with an outlier whose action is `quarantine`."""
    dropped = np.zeros(len(chunk), bool)
    for name, column_fences in fences.items():
        if column_fences.drops_rows and name in chunk:
            dropped |= column_fences.outside(chunk.numbers(name))
    return dropped


@dataclass(frozen=True)
class _Treated:
    """Streams of values after the outlier action. Each pools some columns, and may pass through a curve."""

    fences: Mapping[str, Fences]
    members: Mapping[str, Sequence[str]]
    curves: Mapping[str, Step | None] = field(default_factory=dict)

    def __call__(self, chunk: Chunk, names: Iterable[str]) -> Iterator[tuple[str, Floats]]:
        rows = chunk.where(~dropped_rows(self.fences, chunk))
        for name in names:
            parts = [self._of(rows, member, self.curves.get(name)) for member in self.members[name] if member in rows]
            yield name, parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])

    def _of(self, rows: Chunk, name: str, curve: Step | None) -> Floats:
        fences, values = self.fences[name], rows.numbers(name)
        steps = [fences if fences.changes_values else None, curve]
        return Chain([steps]).apply(values) if any(steps) else values


@dataclass(frozen=True)
class _Passes:
    """The only maker of `TrainingStats`."""

    scan: TrainingScanner
    profile: TrainingProfile

    def describe(self, streams: Streams, known: Mapping[str, Extent]) -> dict[str, TrainingStats]:
        described = describe(self.scan, streams, self.profile.sample.rows, known, Spill)
        return {name: TrainingStats(stats) for name, stats in described.items()}

    def describe_treated(self, streams: _Treated) -> dict[str, TrainingStats]:
        if not streams.members:
            return {}
        known = self.scan(partial(extents, streams, list(streams.members)))
        _require_values(known, "has no training value left after the outlier action")
        return self.describe(streams, known)


def _scalers(
    passes: _Passes, fences: Mapping[str, Fences], training: Mapping[str, TrainingColumn], settings: Scaling
) -> dict[str, Scaler]:
    """Only a shared scale, or one that is learned after a curve, needs another pass."""
    _require_logarithms(training)
    groups = _groups(training, settings.shared)
    kinds = {first: SCALERS[training[first].scaling.method] for first in groups}
    curves = {}
    for first, members in groups.items():
        if curve_type := kinds[first].curve_type:
            [(_, values)] = _Treated(fences, groups)(passes.profile.sample.rows, [first])
            sample = _with_ends(values, [training[name].stats for name in members])
            curves[first] = curve_type.learn(replace(training[first], sample=sample))
    pooled = {
        first: members for first, members in groups.items() if len(members) > 1 or kinds[first].learns_after_curve
    }
    pooled_stats = passes.describe_treated(_Treated(fences, pooled, curves))
    scalers = {}
    for first, members in groups.items():
        for name in members:
            column = replace(training[name], stats=pooled_stats.get(first, training[name].stats))
            scalers[name] = kinds[first].learn(column).model_copy(update={"curve": curves.get(first)})
    return scalers


def _with_ends(sample: Floats, stats: Sequence[Stats]) -> Floats:
    """A sample may miss the least and greatest values, and a curve must span them."""
    values = finite(sample)
    ends = {min(each.min for each in stats), max(each.max for each in stats)}
    return np.append(values, sorted(end for end in ends if not (values == end).any()))


def _groups(training: Mapping[str, TrainingColumn], shared: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """The columns that share each scale, under the first of them."""
    groups: dict[int | str, list[str]] = {}
    for name in training:
        key = next((index for index, patterns in enumerate(shared) if matches(patterns, name)), name)
        groups.setdefault(key, []).append(name)
    for members in groups.values():
        rules = [training[name].scaling for name in members]
        if len({(rule.method, rule.distribution) for rule in rules}) > 1:
            raise ScalingError("scaling.shared", f"{quoted(members)} share a scale but not a method", "Give them one")
    return {members[0]: members for members in groups.values()}


def _require_logarithms(training: Mapping[str, TrainingColumn]) -> None:
    for name, column in training.items():
        fill = column.scaling.fill
        least = min(column.stats.min, fill if isinstance(fill, float) else 0)
        if column.scaling.method == "log1p" and least <= -1:
            raise ScalingError(
                "scaling", f'log1p needs values above -1, and "{name}" has {number(least)}', "Use power for it"
            )


def _require_values(known: Mapping[str, Extent], fact: str) -> None:
    for name, extent in known.items():
        if not extent.count:
            raise ConfigError(f'column "{name}" {fact}, so it cannot be scaled. List it under passthrough.')
        if not isfinite(extent.max - extent.min) or max(extent.max, -extent.min) > LARGEST:
            raise ConfigError(
                f'column "{name}" has values beyond {LARGEST:g}, too large to scale. '
                "Reject them with a rule in the schema."
            )
