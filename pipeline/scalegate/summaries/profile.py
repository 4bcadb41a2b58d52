"""All that one pass learns about accepted rows. Fitting starts from it, and drift is judged on it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NewType

import numpy as np

from scalegate.core.chunk import ROW_BITS, Chunk
from scalegate.core.memory import Segment
from scalegate.core.schema import Schema
from scalegate.summaries.extent import Extent
from scalegate.summaries.labels import LabelCounts
from scalegate.summaries.merge import Additive
from scalegate.summaries.sample import Sample, Size
from scalegate.summaries.segments import count_segments

BATCH_SAMPLE = Size(20_000, 20_000, cells=2_000_000)


@dataclass(frozen=True)
class Profile(Additive):
    rows: int
    extents: dict[str, Extent]
    labels: dict[str, LabelCounts]
    sample: Sample
    rows_by_file: dict[int, int]
    rows_by_segment: Counter[Segment]

    def present(self, name: str) -> int:
        """How many of a column's values are not missing. A column that the rows lack has none."""
        summary = self.extents.get(name) or self.labels.get(name)
        return summary.count if summary else 0


TrainingProfile = NewType("TrainingProfile", Profile)
"""Of rows that the splitter vouched for. Nothing is learned from any other profile."""


@dataclass(frozen=True)
class Profiler:
    numbers: tuple[str, ...]
    labels: tuple[str, ...]
    size: Size
    at_least: int
    segments: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema, size: Size, at_least: int, segments: tuple[str, ...] = ()) -> Profiler:
        """`at_least` is how many rows the table is known to have; it saves work and changes nothing."""
        numbers = tuple(name for name, column in schema.columns.items() if column.is_number or column.is_time)
        labels = tuple(name for name, column in schema.columns.items() if column.is_label)
        return cls(numbers, labels, size.within(len(schema.columns)), at_least, segments)

    def __call__(self, rows: Chunk, read: int) -> Profile:
        """Profile `rows`, which are what is left of `read` rows."""
        files = rows.positions >> ROW_BITS
        first = int(files[0]) if len(rows) else 0
        counts = [len(rows)] if not len(rows) or files[-1] == first else np.bincount(files - first).tolist()
        return Profile(
            len(rows),
            {name: Extent.of_column(rows, name) for name in self.numbers if name in rows},
            {name: LabelCounts.of(rows.column(name)) for name in self.labels if name in rows},
            Sample.of(rows, self.numbers, self.size, read, self.at_least, self.labels),
            {first + offset: count for offset, count in enumerate(counts) if count},
            count_segments(rows, self.segments),
        )
