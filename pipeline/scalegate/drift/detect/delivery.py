"""One batch as a delivery: its time, its segments and its metrics, and the memory that it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalegate.config.models import matches
from scalegate.core.chunk import Chunk, Floats, Ints, Mask
from scalegate.core.evidence import Readings
from scalegate.core.memory import Memory, Segment
from scalegate.core.packed import Packed
from scalegate.core.periods import SECONDS, clock
from scalegate.drift.baseline.model import Baseline, Watched
from scalegate.drift.baseline.numbers import at_level
from scalegate.drift.cause import segment_name
from scalegate.drift.detect.coverage import Coverage
from scalegate.drift.forecast import metrics
from scalegate.drift.forecast.digests import RowHashes
from scalegate.drift.forecast.groups import GROUP_ROWS, Groups, Marks, grouped
from scalegate.drift.forecast.margins import widened
from scalegate.drift.forecast.model import Forecaster, Margins, Norms
from scalegate.summaries.profile import Profile
from scalegate.summaries.segments import MAX_SEGMENTS, NO_SEGMENT, among, positions_in

POOLED, MOSTLY_POOLED = 0.9, 0.75  # the share of the training rows that a batch's segments had
QUIET = 1.5  # deviations below a segment's usual rows


@dataclass(frozen=True)
class Measurement:
    """A batch's groups, measured: the whole batch as one, or its segments."""

    norms: Norms
    columns: Mapping[str, Watched]
    segments: Sequence[Segment | None]
    index: Ints
    """Of each group in the norms."""
    rows: Chunk
    groups: Groups
    observed: Floats
    residuals: Floats

    @property
    def names(self) -> list[str]:
        return [metrics.ROWS_COLUMN, *self.norms.columns]

    def scale(self, margins: Margins) -> Floats:
        return widened(margins.scale.array[..., self.index], self.groups.counts, self.norms.sizes.array[:, self.index])

    @property
    def is_new(self) -> Mask:
        """Whether each group is a segment that training did not have."""
        return np.asarray(self.index == NO_SEGMENT)


@dataclass(frozen=True)
class Delivery:
    forecaster: Forecaster
    baseline: Baseline
    profile: Profile
    coverage: Coverage
    time: str | None
    ignore: Sequence[str]

    @cached_property
    def has_all_columns(self) -> bool:
        """Without one, such as the target, rows may be alike that were distinct in training."""
        usual = (name for name, watched in self.baseline.columns.items() if 2 * watched.missing < self.baseline.rows)
        return all(map(self.profile.present, usual))

    @cached_property
    def segments(self) -> list[Segment]:
        """Of a batch with more than the limit, the largest."""
        counts = self.profile.rows_by_segment
        return sorted(sorted(counts, key=lambda segment: (-counts[segment], segment))[:MAX_SEGMENTS])

    @cached_property
    def index(self) -> Ints:
        """Of each segment among training's, or `NO_SEGMENT`, which picks the typical one."""
        return positions_in(self.forecaster.segments, self.segments)

    @property
    def new_segments(self) -> list[Segment]:
        return [each for each, index in zip(self.segments, self.index, strict=True) if index == NO_SEGMENT]

    @cached_property
    def share_of_pool(self) -> float:
        shares = np.array(self.forecaster.shares)
        return float(shares[self.index[self.index != NO_SEGMENT]].sum() / shares.sum()) if len(shares) else 1

    @cached_property
    def is_pooled(self) -> bool:
        """Whether it is like the pool: the segments that it lacks are small, or were in quiet training periods."""
        norms = self.forecaster.by_segment
        if self.share_of_pool >= POOLED or not self.segments:
            return True
        if self.share_of_pool < MOSTLY_POOLED or not norms or metrics.VOLUME not in norms.metrics:
            return False
        swings = norms.far["own"].scale.array[norms.metrics.index(metrics.VOLUME), 0, :-1]
        quiet_shares = self.forecaster.shares * np.exp(-QUIET * swings)
        return bool(np.delete(quiet_shares, self.index[self.index != NO_SEGMENT]).sum() <= 1 - POOLED)

    @cached_property
    def group(self) -> Ints:
        return among(self.segments, self.profile.sample.rows, self.forecaster.segment_columns)

    @cached_property
    def hashes(self) -> RowHashes:
        return RowHashes.of(self.profile.sample.rows, self.baseline)

    @cached_property
    def digests(self) -> tuple[Ints, Ints]:
        """Of the whole batch and then of each segment, and how many different rows each has."""
        whole = self.hashes.digests(np.zeros_like(self.group), 1)
        digests, varied = np.concatenate([whole, self.hashes.digests(self.group, len(self.segments))], axis=1)
        return digests, varied

    @cached_property
    def whole(self) -> Measurement | None:
        if not self.is_pooled:
            return None
        volumes = np.array([self.profile.rows], float)
        return self._measured(self.forecaster.whole, [None], np.zeros(1, np.int64), np.zeros_like(self.group), volumes)

    @cached_property
    def by_segment(self) -> Measurement | None:
        if not (norms := self.forecaster.by_segment):
            return None
        volumes = np.array([self.profile.rows_by_segment[segment] for segment in self.segments], float)
        return self._measured(norms, self.segments, self.index, self.group, volumes)

    def remembered(self, memory: Memory) -> Memory:
        whole, by_segment = (each and Packed.of(each.residuals) for each in (self.whole, self.by_segment))
        rows = {"digests": tuple(self.digests[0].tolist()), "sketch": self.hashes.sketch}
        return memory.model_copy(
            update={"segments": tuple(self.segments), "whole": whole, "by_segment": by_segment, **rows}
        )

    @np.errstate(all="ignore")
    def readings(self, now: Measurement) -> Readings:
        both, followed = np.stack([now.observed, now.observed - now.residuals]), now.norms.metrics
        values = at_level(both[:, followed.index(metrics.LEVEL)], now.groups.median, now.groups.unit)
        values[:, [kind != metrics.NUMBERS for kind in metrics.holds(now.names, now.columns)]] = np.nan
        values[0, 0] = now.groups.volume
        if metrics.VOLUME in followed:
            values[1, 0] = np.exp(both[1, followed.index(metrics.VOLUME), 0])
        names = tuple(segment_name(self.forecaster.named(each)) if each else "" for each in now.segments)
        return Readings(segments=names, columns=now.norms.columns, values=Packed.of(values, "<f4"))

    def _measured(
        self, norms: Norms, segments: Sequence[Segment | None], index: Ints, group: Ints, volumes: Floats
    ) -> Measurement | None:
        sample, columns, coverage = self.profile.sample.rows, self.baseline.columns, self.coverage
        seconds, period = clock(sample, self.time), self.forecaster.period
        times = np.full(len(sample), np.nan) if seconds is None or period not in SECONDS else seconds
        if coverage.times:  # stragglers are no part of its day
            times = np.where((coverage.times[0] <= times) & (times <= coverage.times[1]), times, np.nan)
        order, present, starts = grouped(sample, group, times, GROUP_ROWS)
        if not len(order):
            return None
        rows, names, periods = sample.at(order), [metrics.ROWS_COLUMN, *norms.columns], max(coverage.periods or 1, 1)
        marks, index = Marks.of(rows, names, columns), index[present]
        scales = norms.median.array[:, index], norms.unit.array[:, index]
        groups = Groups(
            marks,
            starts,
            *scales,
            norms.grids.array,
            times[order],
            periods * SECONDS.get(str(period), 1),
            volumes[present] / periods,
        )
        observed = metrics.measure(groups, norms.metrics, metrics.holds(names, columns))
        observed[:, [name in columns and (name not in rows or matches(self.ignore, name)) for name in names]] = np.nan
        if coverage.periods is None:
            observed[:, 0] = np.nan
        residuals = observed - np.tensordot(self._terms, norms.weights.array[..., index], 1)
        if period and coverage.is_several:
            for at, metric in enumerate(norms.metrics):
                if metric.min_values > 1 and metric.needs_periods:  # it is about the shape of one period
                    tells = residuals[at] * metrics.IN_A_MIXTURE.get(metric, 0) > 0
                    observed[at, ~tells] = residuals[at, ~tells] = np.nan
        return Measurement(norms, columns, [segments[at] for at in present], index, rows, groups, observed, residuals)

    @property
    def _terms(self) -> Floats:
        """Averaged over the batch's rows. Without times it cannot be placed in the seasons, so nothing is expected."""
        terms = self.forecaster.seasons.terms(self.coverage.numbers)
        return (
            self.coverage.weights @ terms
            if len(terms)
            else np.full(terms.shape[1], 1 if terms.shape[1] == 1 else np.nan)
        )
