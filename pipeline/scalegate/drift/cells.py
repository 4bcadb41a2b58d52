"""A column's values as counts in cells. Statistics are defined on these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalegate.core.chunk import Floats, Ints, Mask
from scalegate.summaries.formats import CLASS_SETS

RARE_COUNT, RARE_SHARE = 2, 1 / 5000
"""Values that training held no more often than either stand in for those that it never held."""


@dataclass(frozen=True)
class Cells:
    """`counts` are training's."""

    counts: Floats

    @property
    def index(self) -> Ints:
        return np.arange(len(self.counts))

    @cached_property
    def shares(self) -> Floats:
        return self.counts / float(self.counts.sum())

    @property
    def is_rare(self) -> Mask:
        return self.counts <= self._few

    @property
    def novelty(self) -> float:
        """The share of a new batch that may fall in rare cells.

        Training's own share is too low, since those cells were chosen for being empty. Leaving out one row at a time
        corrects it (Good, 1953).
        """
        return float(self.counts[self.counts <= self._few + 1].sum() / self.counts.sum())

    @property
    def _few(self) -> float:
        return max(RARE_COUNT, float(self.counts.sum()) * RARE_SHARE)


@dataclass(frozen=True)
class NumberCells(Cells):
    """Cells in order of value. Each field has an entry for each cell."""

    levels: Floats
    beyond: Floats
    """How far the cell reaches past the training range, in widths of that range: negative below it, zero inside."""
    is_tie: Mask
    """Whether it holds a single value."""
    is_zero: Mask
    outside_fences: Mask

    @cached_property
    def through(self) -> Floats:
        """The share of training in this cell and all lower ones."""
        return np.cumsum(self.shares)

    @property
    def before(self) -> Floats:
        return self.through - self.shares

    @cached_property
    def rank(self) -> Floats:
        return self.through - self.shares / 2

    @cached_property
    def ties(self) -> Floats:
        return np.where(self.is_tie, self.shares, 0)


class FormatCells(Cells):
    """The cells of `baseline/formats.py`."""

    SPECIAL = NULL, SHORT, LONG = tuple(range(3 * CLASS_SETS, 3 * CLASS_SETS + 3))

    def has_class(self, bit: int) -> Mask:
        return np.asarray((self.index < self.NULL) & (self.index >> bit & 1 == 1))

    def in_third(self, third: int) -> Mask:
        return np.asarray(self.index // CLASS_SETS == third)


@dataclass(frozen=True)
class Measured:
    """Counts by window of rows and then by cell, beside training's. A batch is one window."""

    counts: Floats
    training: Floats
    level_sums: Floats | float = 0
    square_sums: Floats | float = 0
    most_repeated: Floats | float = 0

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(np.maximum(self.counts.sum(axis=1), 1))

    @property
    def mean_level(self) -> Floats:
        return self.level_sums / self.sizes

    @property
    def mean_square(self) -> Floats:
        return self.square_sums / self.sizes


def by_window(window: Ints, windows: int, cell: Ints, cells: int) -> Floats:
    places = cell if windows == 1 else window * cells + cell
    return np.bincount(places, minlength=windows * cells).reshape(windows, cells).astype(float)


def sums_by_window(window: Ints, windows: int, values: Floats) -> Floats:
    return np.asarray(values.sum(keepdims=True) if windows == 1 else np.bincount(window, values, windows), float)
