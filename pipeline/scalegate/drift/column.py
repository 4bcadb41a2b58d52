"""Everything that is known about one column of a batch, set beside its baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from scalegate.chunk import Chunk, Floats
from scalegate.drift.bands import Bands
from scalegate.drift.baseline import Baseline, Watched
from scalegate.drift.comparison import LabelComparison, NumberComparison, Share, Straying
from scalegate.drift.reference import Numbers
from scalegate.drift.roles import counts_up
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite

NEARLY_WHOLE = 0.6


@dataclass(frozen=True)
class Column:
    """`values` is None if the batch has none, or if only the missing share is watched."""

    watched: Watched
    bands: Bands
    missing: Share
    missing_alone: Share | None
    values: NumberComparison | LabelComparison | None
    straying: Straying | None

    @cached_property
    def missing_alarm(self) -> float:
        alone = self.missing_alone.alarm("alone", self.bands) if self.missing_alone else 0
        return self.missing.alarm("missing", self.bands) or max(alone, 0)

    @property
    def alarms(self) -> dict[str, float]:
        return self.values.alarms if self.values else {}

    @cached_property
    def continues(self) -> bool:
        """Whether values that only counted up in training carry on from where they stopped."""
        if not self.watched.counts_up or not isinstance(self.values, NumberComparison) or self.missing.count:
            return False
        edges, values = self.values.reference.edges, self.values.values
        return bool(edges[-1] < values[0] <= edges[-1] + (edges[-1] - edges[0]) / 2) and counts_up(values)


def compare(baseline: Baseline, profile: Profile, names: list[str], chance: float) -> dict[str, Column]:
    """`chance` is each column's share of the false-alarm budget."""
    sample, calendar = profile.sample.rows, baseline.calendar
    share_of_period = profile.rows / calendar.rows if calendar else 1
    levels = cache(lambda name: level_of(baseline.columns, sample, name))
    columns = {}
    for name in names:
        watched = baseline.columns[name]
        reference, relation, companion = watched.reference, watched.relation, watched.companion
        # A part of a period strays further than a whole one, so it is held to the bands of such parts.
        fitting = [parts for parts in watched.bands if share_of_period * parts >= NEARLY_WHOLE]
        parts = min(fitting, default=max(watched.bands, default=1))
        bands = Bands(watched.bands.get(parts, {}), calendar.periods * parts if calendar else 0, chance)
        absent = profile.rows - (profile.labels.get(name) or profile.extents[name]).count
        values: NumberComparison | LabelComparison | None = None
        if isinstance(reference, Numbers):
            values = NumberComparison(reference, finite(sample.numbers(name)), bands)
        elif reference:
            values = LabelComparison(reference, sample.column(name).drop_null(), bands)
        alone = straying = None
        if companion and companion.name in names and len(sample):
            count = int(np.count_nonzero(sample.missing(name) & ~sample.missing(companion.name)))
            alone = Share(count, len(sample), companion.alone, baseline.rows)
        if relation and all(partner in names for partner in relation.weights):
            straying = Straying(relation, finite(relation.residuals(name, levels)))
        missing = Share(absent, profile.rows, watched.missing / baseline.rows, baseline.rows)
        columns[name] = Column(
            watched, bands, missing, alone, values if values and len(values.values) else None, straying
        )
    return columns


def level_of(columns: Mapping[str, Watched], rows: Chunk, name: str) -> Floats:
    reference = columns[name].reference
    assert isinstance(reference, Numbers)
    return reference.level(rows.numbers(name))
