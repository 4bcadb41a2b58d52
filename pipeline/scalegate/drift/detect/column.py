"""Everything that is known about one column of a batch, set beside its baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from scalegate.core.chunk import Chunk, Floats
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.labels import present_labels
from scalegate.drift.baseline.model import Baseline, Calendar, Watched
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.baseline.windows import FINEST, windows_at
from scalegate.drift.detect.comparison import LabelComparison, NumberComparison, Share, Straying
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite


@dataclass(frozen=True)
class Compared:
    """`values` is None if the batch has none, or if only the missing share is watched."""

    watched: Watched
    bands: Bands
    missing: Share
    missing_alone: Share | None
    values: NumberComparison | LabelComparison | None
    straying: Straying | None
    in_time_order: bool

    @cached_property
    def missing_alarm(self) -> float:
        alone = self.missing_alone.alarm("alone", self.bands) if self.missing_alone else 0
        return self.missing.alarm("missing", self.bands) or max(alone, 0)

    @property
    def alarms(self) -> dict[str, float]:
        return self.values.alarms if self.values else {}

    @property
    def in_step(self) -> bool:
        """Whether it follows its partners as it did in training."""
        straying = self.straying
        return bool(
            straying and len(straying.residuals) >= 5 and abs(straying.offset) < 0.5 and not straying.alarms(self.bands)
        )

    @cached_property
    def continues(self) -> bool:
        """Whether values that only counted up in training carry on from where they stopped."""
        if not self.watched.counts_up or not isinstance(self.values, NumberComparison) or self.missing.count:
            return False
        edges, values = self.values.reference.edges, self.values.values
        # A batch may come long after the training rows. Without times, only the very next numbers show a counter.
        reach = (edges[-1] - edges[0]) * (20 if self.in_time_order else 0.5)
        is_counting = counts_up(values) or (self.in_time_order and not (values % 1).any())
        return bool(edges[-1] < values.min() <= edges[-1] + reach) and is_counting


def counts_up(values: Floats) -> bool:
    return len(values) > 2 and bool((values[1:] > values[:-1]).all()) and not (values % 1).any()


def compare(baseline: Baseline, profile: Profile, names: list[str], chance: float) -> dict[str, Compared]:
    """`chance` is each column's share of the false-alarm budget."""
    sample, calendar = profile.sample.rows, baseline.calendar
    parts, is_one_period = _scale(calendar, profile.sample.seen) if calendar else (1, False)
    levels = cache(lambda name: level_of(baseline.columns, sample, name))
    columns = {}
    for name in names:
        watched = baseline.columns[name]
        reference, relation, companion = watched.reference, watched.relation, watched.companion
        learned = watched.bands.get(scale := min(parts, max(watched.bands, default=1)), {})
        # The spread within a period says nothing about the spread within more time, or less.
        by_statistic = {key: band for key, band in learned.items() if key != "spread" or is_one_period}
        bands = Bands(by_statistic, windows_at(calendar.periods, scale) if calendar else 0, chance)
        absent = profile.rows - (profile.labels.get(name) or profile.extents[name]).count
        values: NumberComparison | LabelComparison | None = None
        # A sparse column may have had too few values in each period to learn from.
        value_bands = bands if reference and learned.keys() & reference.score_names else Bands(chance=chance)
        if isinstance(reference, Numbers):
            values = NumberComparison(reference, finite(sample.numbers(name)), value_bands)
        elif reference:
            values = LabelComparison(reference, present_labels(sample, name), value_bands)
        alone = straying = None
        if companion and companion.name in names and len(sample):
            count = int(np.count_nonzero(sample.missing(name) & ~sample.missing(companion.name)))
            alone = Share(count, len(sample), companion.alone, baseline.rows)
        if relation and all(partner in names for partner in relation.weights):
            straying = Straying(relation, finite(relation.residuals(name, levels)), baseline.rows - watched.missing)
        missing = Share(absent, profile.rows, watched.missing / baseline.rows, baseline.rows)
        columns[name] = Compared(
            watched,
            bands,
            missing,
            alone,
            values if values and len(values.values) else None,
            straying,
            calendar is not None,
        )
    return columns


def _scale(calendar: Calendar, rows: int) -> tuple[int, bool]:
    """Which bands hold a batch, and whether it is about one period.

    A part of a period strays further than a whole one. It is a mixture of still smaller parts, so their bands hold it.
    """
    fewest, most = np.exp(calendar.volume[::2]) if calendar.volume else (calendar.rows, calendar.rows)
    if rows >= min(0.75 * calendar.rows, 0.9 * fewest):
        return 1, rows <= max(1.5 * calendar.rows, most)
    return 4 if rows >= 0.4 * calendar.rows else FINEST, False


def level_of(columns: Mapping[str, Watched], rows: Chunk, name: str) -> Floats:
    reference = columns[name].reference
    assert isinstance(reference, Numbers)
    return reference.level(rows.numbers(name))
