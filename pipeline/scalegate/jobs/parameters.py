"""Learning each column's fences and scaler from passes over the training rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite

import numpy as np

from scalegate.artifact import Parameters
from scalegate.chunk import Chunk, Floats
from scalegate.config import Scaling, ScalingRule, Settings, matches
from scalegate.errors import ConfigError
from scalegate.outliers import Fences
from scalegate.scaling.curves import CURVES, Curve
from scalegate.scaling.scaler import Scaler
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Scanner
from scalegate.summaries.profile import TrainingProfile
from scalegate.summaries.stats import Stats, columns, describe, extents, finite
from scalegate.transform import Scale, Treatment
from scalegate.wording import number, quoted

LARGEST = 1e300


@dataclass(frozen=True)
class _Treated:
    """Streams of treated values. Each pools some columns, and may pass through a curve."""

    fences: Mapping[str, Fences]
    members: Mapping[str, Sequence[str]]
    curves: Mapping[str, Curve | None]

    def __call__(self, chunk: Chunk, names: Iterable[str]) -> Iterator[tuple[str, Floats]]:
        keep = np.ones(len(chunk), bool)
        for name, fences in self.fences.items():
            if fences.drops_rows and name in chunk:
                keep &= ~Treatment([fences]).outside(chunk.numbers(name))
        rows = chunk.where(keep)
        for name in names:
            parts = [Treatment([self.fences[each]])(rows.numbers(each)) for each in self.members[name] if each in rows]
            values = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])
            if curve := self.curves.get(name):
                with np.errstate(all="ignore"):
                    values = curve.forward(values)
            yield name, values


def learn_parameters(
    scan: Scanner, profile: TrainingProfile, names: Sequence[str], settings: Settings
) -> dict[str, Parameters]:
    """For the named columns. `scan` passes over the rows that the profile is of."""
    sample, known = profile.sample.rows, {name: profile.extents[name] for name in names}
    _require_values(known, "is missing in every training row")
    stats = describe(scan, columns, sample, known)
    fences = {name: Fences.learn(stats[name], settings.outliers.of(name)) for name in known}
    dropping = any(own.drops_rows for own in fences.values())
    changed = {name: [name] for name in known if dropping or fences[name].changes_values}
    stats |= _describe(scan, _Treated(fences, changed, {}), sample)

    scalers = _scalers(scan, sample, fences, stats, settings.scaling)
    for name, scaler in scalers.items():
        if scaler.fill is not None and np.isinf(Scale([scaler])(np.array([scaler.fill]))).any():
            raise ConfigError(
                f'scaling: the fill of "{name}", {number(scaler.fill)}, cannot be scaled. Choose another.'
            )
    return {name: Parameters(stats=stats[name], fences=fences[name], scaler=scalers[name]) for name in known}


def _scalers(
    scan: Scanner, sample: Chunk, fences: Mapping[str, Fences], stats: Mapping[str, Stats], settings: Scaling
) -> dict[str, Scaler]:
    """`stats` describe each column's treated values. Only a shared scale or a power curve needs another pass."""
    rules = {name: settings.of(name) for name in stats}
    _require_logarithms(rules, stats)
    groups = _groups(rules, settings.shared)
    treated = _Treated(fences, groups, {})
    curves = {
        first: CURVES[rules[first].method](_with_ends(values, [stats[name] for name in groups[first]]), rules[first])
        for first, values in treated(sample, [first for first in groups if rules[first].method in CURVES])
    }
    pooled = {first: names for first, names in groups.items() if len(names) > 1 or rules[first].method == "power"}
    basis = {**stats, **_describe(scan, replace(treated, members=pooled, curves=curves), sample)}
    return {
        name: Scaler.learn(rules[name], stats[name], basis[first], curves.get(first))
        for first, names in groups.items()
        for name in names
    }


def _describe(scan: Scanner, streams: _Treated, sample: Chunk) -> dict[str, Stats]:
    if not streams.members:
        return {}
    known = scan(partial(extents, streams, list(streams.members)))
    _require_values(known, "has no training value left after the outlier action")
    return describe(scan, streams, sample, known)


def _with_ends(sample: Floats, stats: Sequence[Stats]) -> Floats:
    """A sample may miss the least and greatest values, and a curve must span them."""
    values = finite(sample)
    ends = {min(each.min for each in stats), max(each.max for each in stats)}
    return np.append(values, sorted(end for end in ends if not (values == end).any()))


def _groups(rules: Mapping[str, ScalingRule], shared: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """The columns that share each scale, under the first of them."""
    groups: dict[int | str, list[str]] = {}
    for name in rules:
        key = next((index for index, patterns in enumerate(shared) if matches(patterns, name)), name)
        groups.setdefault(key, []).append(name)
    for members in groups.values():
        if len({(rules[name].method, rules[name].distribution) for name in members}) > 1:
            raise ConfigError(f"scaling.shared: {quoted(members)} share a scale but not a method. Give them one.")
    return {members[0]: members for members in groups.values()}


def _require_logarithms(rules: Mapping[str, ScalingRule], stats: Mapping[str, Stats]) -> None:
    for name, rule in rules.items():
        least = min(stats[name].min, rule.fill if isinstance(rule.fill, float) else 0)
        if rule.method == "log1p" and least <= -1:
            raise ConfigError(
                f'scaling: log1p needs values above -1, and "{name}" has {number(least)}. Use power for it.'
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
