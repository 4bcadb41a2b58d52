"""Hashes of rows, by which repeated rows and repeated deliveries are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scalegate.core.chunk import Chunk, Hashes, Ints, mix
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.forecast.model import Repetition
from scalegate.summaries.repeats import row_hashes

MAX_COLUMNS = 100
SKETCHED_ROWS = 16
EMPTIER = 0.25  # of the columns
VARIED_ROWS = 5  # so many different rows do not come again by chance
FREAK_SHARE = 0.01  # training may hold a few resent periods of its own
SNAPSHOT = 0.05  # of the rows of a sample: if more repeat, the table may be a daily copy of one that seldom changes


@dataclass(frozen=True)
class RowHashes:
    content: Hashes
    """Without times and keys, which a second delivery may have made anew."""
    whole: Hashes
    """Of the rows that are not far emptier than training's. Those, such as cancelled flights, are alike by nature."""

    @classmethod
    def of(cls, rows: Chunk, baseline: Baseline) -> RowHashes:
        columns = baseline.columns
        stamps = [name for name, watched in columns.items() if watched.reason in ("time", "identifier")]
        names = [name for name in columns if name not in stamps and name in rows][:MAX_COLUMNS]
        content, blanks = mix(row_hashes(names, rows)), np.zeros(len(rows))
        for name in names:
            blanks += rows.missing(name)
        is_full = blanks <= sum(columns[name].missing for name in names) / baseline.rows + EMPTIER * len(names)
        return cls(content, (content ^ row_hashes(stamps[:MAX_COLUMNS], rows))[is_full])

    @property
    def repeated(self) -> int:
        return _repeats(self.whole)

    @cached_property
    def sketch(self) -> tuple[int, ...]:
        """The smallest hashes (Broder, 1997)."""
        return tuple(_short(np.sort(self.whole)[:SKETCHED_ROWS]))

    def count_of(self, sketch: Sequence[int]) -> int:
        """How many rows of another batch's sketch are among these."""
        return sum(each in self._short_hashes for each in sketch)

    @cached_property
    def _short_hashes(self) -> set[int]:
        return set(_short(self.whole))

    def digests(self, group: Ints, groups: int) -> tuple[Ints, Ints]:
        """For each group, a digest that ignores the order of its rows, and how many of those differ."""
        sums, inside = np.zeros(groups, np.uint64), group >= 0
        np.add.at(sums, group[inside], self.content[inside])
        is_first = ~pd.Index(self.content ^ mix(group.view(np.uint64))).duplicated()
        # JSON keeps 53 bits exactly in every language.
        return (sums >> np.uint64(11)).view(np.int64), np.bincount(group[inside & is_first], minlength=groups)

    def repetition(self, cells: Ints, is_all_rows: bool) -> Repetition:
        """`cells` number the training periods, or each segment's periods."""
        digests, varied = self.digests(cells, int(cells.max(initial=0)) + 1)
        digests, alike = digests[varied >= VARIED_ROWS], _repeats(self.content)
        differ = _repeats(digests) <= FREAK_SHARE * len(digests)
        return Repetition(
            rows=len(cells),
            repeated=self.repeated,
            rows_differ=not alike,
            periods_differ=differ and (is_all_rows or alike < SNAPSHOT * len(cells)),
        )


def _short(hashes: Hashes) -> list[int]:
    return list(hashes.astype(np.uint32).tolist())


def _repeats(hashes: Hashes | Ints) -> int:
    return len(hashes) - len(pd.unique(hashes))
