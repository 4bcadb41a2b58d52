"""Rows in groups, such as a segment's rows of one day, laid out so that all columns and groups are measured at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from scalegate.core.chunk import Chunk, Floats, Ints, Mask, uniform
from scalegate.core.periods import SECONDS
from scalegate.drift.baseline.formats import Formats
from scalegate.drift.baseline.labels import Labels, present_labels
from scalegate.drift.baseline.model import Watched, level_of
from scalegate.drift.baseline.numbers import Numbers, level

SEED = 2**32 + 2  # independent of the sample's
GROUP_ROWS = 1024  # more add nothing, beside the differences between periods
SOME_VALUES = 8  # with fewer, the shape of a group is chance
STILL = 0.02  # in levels. It keeps a ratio to a spread from swinging when the values hardly move
APART = 1024  # more than the width of all levels, so that groups stay apart when they are sorted as one


@dataclass(frozen=True)
class Marks:
    """What is known of each value. Every matrix has a row for each column, and a column for each row of the table."""

    values: Floats
    """NaN if missing. A label's is its rank among training's labels, and that of any other text is 0."""
    is_odd: Mask
    """Whether training had nothing like it: it is far outside the range, an unlisted label, or written otherwise."""
    is_alone: Mask
    """Whether it is missing while the column's companion is not."""
    is_lone_zero: Mask
    residuals: Floats
    """Its level against what the column's partners predict."""
    of_rows: Mask
    """For each column, whether it is the one that stands for the rows."""

    @classmethod
    def of(cls, rows: Chunk, names: Sequence[str], columns: Mapping[str, Watched]) -> Marks:
        shape = len(names), len(rows)
        (values, residuals), (is_odd, is_alone, is_lone_zero) = (
            np.full((2, *shape), np.nan),
            np.zeros((3, *shape), bool),
        )
        marks = cls(
            values, is_odd, is_alone, is_lone_zero, residuals, np.array([name not in columns for name in names])
        )
        levels = cache(partial(level_of, columns, rows))
        for index, name in enumerate(names):
            if name not in rows:  # the column that stands for the rows, or one that a batch lacks
                marks.values[index] = np.nan if name in columns else 0
                continue
            watched, present = columns[name], ~rows.missing(name)
            marks.values[index, present], marks.is_odd[index, present] = _marked(rows, name, watched, present)
            if watched.companion and watched.companion.name in rows:
                marks.is_alone[index] = ~present & ~rows.missing(watched.companion.name)
            if watched.zero_companion and watched.zero_companion.name in rows:
                marks.is_lone_zero[index] = (values[index] == 0) & (
                    np.abs(rows.numbers(watched.zero_companion.name)) > 0
                )
            if watched.relation and all(partner in rows for partner in watched.relation.weights):
                marks.residuals[index] = watched.relation.residuals(name, levels)
        return marks


def _marked(rows: Chunk, name: str, watched: Watched, present: Mask) -> tuple[Floats | float, Mask | bool]:
    reference = watched.reference
    if isinstance(reference, Numbers):
        values = rows.numbers(name)[present]
        return np.where(np.isinf(values), np.nan, values), reference.is_far_out(values)
    if isinstance(reference, Labels):
        cells = reference.cell_of(present_labels(rows, name))
        return reference.ranks[cells], cells == len(reference.training) - 1
    if isinstance(reference, Formats):
        return 0, reference.cells.is_rare[reference.cell_of(present_labels(rows, name))]
    return 0, False


def grouped(rows: Chunk, group: Ints, times: Floats, most: int) -> tuple[Ints, Ints, Ints]:
    """Which rows are measured, in order of group and time; the groups that have any; and where each group starts.

    A negative group is none. Of a large group, about `most` rows are drawn.
    """
    sizes = np.bincount(group + 1)[group + 1]
    drawn = np.flatnonzero((group >= 0) & (uniform(rows.positions, SEED) * sizes < most))
    order = drawn[np.lexsort((times[drawn], group[drawn]))]
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    return order, group[order[starts]], starts


@dataclass(frozen=True)
class Groups:
    """Marks in order of group. What is measured has a row for each column, and a column for each group."""

    marks: Marks
    starts: Ints
    median: Floats
    unit: Floats
    """Of each column in each group's own training rows, so that a small store is judged on its own scale."""
    grids: Floats
    """For each column, the step of training's last digit, that of a rounder one, and the largest value; or NaN."""
    times: Floats
    """In seconds, on the wall clock. NaN without a calendar."""
    length: float
    """The seconds that the rows of a group are to cover."""
    volume: Floats
    """Each group's rows in a period, whether or not they were drawn."""

    @cached_property
    def rows(self) -> Ints:
        return np.diff(self.starts, append=self.marks.values.shape[1])

    @cached_property
    def is_present(self) -> Mask:
        return np.asarray(~np.isnan(self.marks.values))

    @cached_property
    def counts(self) -> Floats:
        return self.rows - self.sum(~self.is_present)

    def sum(self, matrix: Floats | Mask) -> Floats:
        if matrix.dtype == bool and not matrix.any():  # as most flags are, and adding them up is slow
            return np.zeros((*matrix.shape[:-1], len(self.starts)))
        return np.add.reduceat(matrix, self.starts, axis=-1, dtype=np.float64)

    def share(self, flags: Mask) -> Floats:
        """Of the values that are present."""
        return self.sum(flags & self.is_present) / self.counts

    def moments(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of what is not NaN."""
        is_unknown = np.isnan(matrix)
        known, counts = np.where(is_unknown, 0, matrix), self.rows - self.sum(is_unknown)
        mean = self.sum(known) / counts
        return mean, np.sqrt(np.maximum(self.sum(known * known) / counts - mean**2, 0))

    @cached_property
    def levels(self) -> Floats:
        return level(self.marks.values, self.by_row(self.median), self.by_row(self.unit))

    @cached_property
    def zeros(self) -> Floats:
        return self.share(self.marks.values == 0)

    @cached_property
    def step(self) -> Floats:
        """In levels, from the median to the next value that training's digits can write."""
        return np.nan_to_num(level(self.grids[0][:, None], 0, self.unit))

    @cached_property
    def level_moments(self) -> tuple[Floats, Floats]:
        return self.moments(self.levels)

    @cached_property
    def residual_moments(self) -> tuple[Floats, Floats]:
        return self.moments(self.marks.residuals)

    def end(self, share: float) -> Floats:
        """The mean level of this share of the values: the lowest if it is negative, and else the highest."""
        ranks = np.arange(self._sorted.shape[1]) - self.by_row(self.starts)
        counts, taken = self.by_row(self.counts), np.ceil(abs(share) * self.counts)
        is_taken = (ranks < counts) & ((ranks if share < 0 else counts - 1 - ranks) < self.by_row(taken))
        return np.asarray(self.sum(self._sorted * is_taken) / taken - APART * np.arange(len(self.starts)))

    @cached_property
    def piles(self) -> tuple[Floats, Floats]:
        """By how much of the group one value leads all others in number: the commonest value, and the largest."""
        index, is_new = np.arange(self._sorted.shape[1]), np.diff(self._sorted, prepend=-np.inf, append=np.inf) != 0
        is_last = is_new[:, 1:] & (index < self.by_row(self.starts + self.counts))
        counts = (index + 1 - np.maximum.accumulate(is_new[:, :-1] * index, axis=1)) * is_last
        most = np.maximum.reduceat(counts, self.starts, axis=1)
        is_most = counts == self.by_row(most)
        lead = (most - np.maximum.reduceat(counts * ~is_most, self.starts, axis=1)) * (self.sum(is_most) == 1)
        at_maximum = np.take_along_axis(counts, self.starts + np.maximum(self.counts - 1, 0).astype(np.int64), axis=1)
        return lead / self.counts, lead * (at_maximum == most) / self.counts

    @cached_property
    def rhythm(self) -> tuple[Floats, Floats]:
        """The levels' correlation with the cosine and the sine of the time of day. For the rows, the waves' means."""
        angles = 2 * np.pi * self.times / SECONDS["day"]
        (mean, deviation), found = self.level_moments, []
        for wave in np.nan_to_num([np.cos(angles), np.sin(angles)]):
            wave_mean = self.sum(wave * self.is_present) / self.counts
            covariance = self.sum(np.where(self.is_present, self.levels, 0) * wave) / self.counts - mean * wave_mean
            found.append(
                np.where(self.marks.of_rows[:, None], wave_mean, np.sqrt(2) * covariance / (deviation + STILL))
            )
        return found[0], found[1]

    def mean_step(self, matrix: Floats) -> Floats:
        """The mean distance from one time's value to the next's. Rows of one time have no order."""
        steps = np.where(self._pauses > 0, np.abs(np.diff(matrix, prepend=0)), np.nan)
        is_known = ~np.isnan(steps)
        count = self.sum(is_known)
        return np.where(count >= SOME_VALUES, self.sum(np.where(is_known, steps, 0)) / count, np.nan)

    @property
    def longest_pause(self) -> Floats:
        """Without a row, as a share of the time to be covered. The ends join, so a day may run from noon to noon."""
        around = self.length - (np.fmax.reduceat(self.times, self.starts) - self.times[self.starts])
        return np.asarray(np.maximum(np.fmax.reduceat(self._pauses, self.starts), around) / self.length)

    @cached_property
    def _pauses(self) -> Floats:
        pauses = np.diff(self.times, prepend=0)
        pauses[self.starts] = 0
        return pauses

    def by_row(self, by_group: Floats | Ints) -> Floats:
        return np.asarray(by_group if len(self.starts) == 1 else np.repeat(by_group, self.rows, axis=-1))

    @cached_property
    def _sorted(self) -> Floats:
        """Each group's levels, raised by `APART` for each group before it, and then its missing values."""
        last = APART / 2 - 1
        return np.sort(np.fmin(self.levels, last) + self.by_row(APART * np.arange(len(self.starts))))
