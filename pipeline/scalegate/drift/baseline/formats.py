"""How a column of codes or free text is written in training. No text is kept."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Ints
from scalegate.drift.baseline.reference import Reference
from scalegate.drift.cells import FormatCells, Measured, by_window
from scalegate.drift.statistics import OF_FORMATS, Statistic
from scalegate.summaries.formats import CLASS_SETS, NULL_FORMAT
from scalegate.summaries.labels import formats_of

FREAK_LENGTHS = 0.001  # at each end
GROWTH, MORE_DIGITS = 1.25, 1  # a counter gains a digit, and free text runs on, without a change of format
FIXED_LENGTH = 0.2  # if one length has this share, the texts are codes, whose lengths count only at the ends


class Formats(Reference):
    """A cell for each set of character classes in each third of the lengths, and then `FormatCells.SPECIAL`."""

    kind: Literal["formats"] = "formats"
    counts: dict[int, int]
    """By cell, without the empty ones."""
    shortest: int
    longest: int
    thirds: tuple[int, ...]

    @classmethod
    def learn(cls, texts: pa.Array) -> Formats | None:
        codes = formats_of(texts)
        if not len(lengths := codes[codes != NULL_FORMAT] // CLASS_SETS):
            return None
        shortest, *thirds, longest = np.quantile(lengths, [FREAK_LENGTHS, 1 / 3, 2 / 3, 1 - FREAK_LENGTHS])
        is_code = np.unique_counts(lengths).counts.max() > FIXED_LENGTH * len(lengths)
        empty = cls(counts={}, shortest=int(shortest), longest=int(longest), thirds=() if is_code else map(int, thirds))
        cells, counts = np.unique_counts(empty.cell_of(texts))
        return empty.model_copy(update={"counts": dict(zip(cells.tolist(), counts.tolist(), strict=True))})

    def cell_of(self, texts: pa.Array) -> Ints:
        codes = formats_of(texts)
        lengths, classes = np.divmod(codes, CLASS_SETS)
        special = [codes == NULL_FORMAT, lengths < self.shortest, lengths > GROWTH * self.longest + MORE_DIGITS]
        ordinary = np.searchsorted(self.thirds, lengths) * CLASS_SETS + classes
        return np.select(special, FormatCells.SPECIAL, ordinary)

    def measure(self, values: pa.Array, window: Ints, windows: int) -> Measured:
        return Measured(by_window(window, windows, self.cell_of(values), len(self.training)), self.training)

    @property
    def statistics(self) -> Sequence[Statistic]:
        return OF_FORMATS

    @cached_property
    def cells(self) -> FormatCells:
        counts = np.zeros(FormatCells.LONG + 1)
        counts[list(self.counts)] = list(self.counts.values())
        return FormatCells(counts)

    @property
    def novelty(self) -> float:
        return self.cells.novelty
