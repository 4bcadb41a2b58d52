"""A uniform sample of rows that is the same however the table was chunked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk, Floats, Ints, concatenate, uniform
from scalegate.summaries.labels import compact

SEED = 2**32  # beyond any split's seed, so that sampling and splitting are independent
GROWTH = 64


@dataclass(frozen=True)
class Size:
    """A sample has `least` rows, or all of a smaller table, and grows to `most` as one row in 64."""

    least: int
    most: int
    cells: int = 5_000_000

    def within(self, columns: int) -> Size:
        room = self.cells // max(columns, 1)
        return Size(min(self.least, room), min(self.most, room))

    def rate(self, rows: int) -> float:
        return min(1, min(max(rows / GROWTH, self.least), self.most) / max(rows, 1))


@dataclass(frozen=True)
class Sample:
    """Whether a row is in is decided by a hash of its position, against a rate that falls as the table grows.

    The table's length is not known until the end, so chunks are thinned again as more rows are seen.
    """

    size: Size
    seen: int
    at_least: int
    chunks: tuple[Chunk, ...]

    @classmethod
    def of(
        cls, rows: Chunk, names: Sequence[str], size: Size, seen: int, at_least: int = 0, labels: Sequence[str] = ()
    ) -> Sample:
        """`rows` are those to draw from, out of `seen` read, in a table known to have `at_least` rows.

        The columns in `labels` are held in their compact form, and those in `names` as they are.
        """
        at_least = max(at_least, int(rows.positions[-1]) % 2**ROW_BITS if len(rows) else 0)
        drawn = _thinned(rows, size.rate(max(seen, at_least)))
        arrays = {name: _unshared(drawn, name) for name in names if name in drawn}
        arrays |= {name: compact(_unshared(drawn, name)) for name in labels if name in drawn}
        return cls(size, seen, at_least, (Chunk(arrays, drawn.positions.copy()),))

    @property
    def rate(self) -> float:
        return self.size.rate(max(self.seen, self.at_least))

    @cached_property
    def rows(self) -> Chunk:
        return concatenate(self._thinned_chunks())

    def __add__(self, other: Sample) -> Sample:
        both = Sample(self.size, self.seen + other.seen, max(self.at_least, other.at_least), self.chunks + other.chunks)
        crowded = sum(map(len, both.chunks)) > 2 * both.rate * max(both.seen, both.at_least)
        return replace(both, chunks=both._thinned_chunks()) if crowded else both

    def _thinned_chunks(self) -> tuple[Chunk, ...]:
        chunks = [_thinned(chunk, self.rate).only(list(chunk.arrays)) for chunk in self.chunks]
        return tuple(chunk for chunk in chunks if len(chunk)) or (chunks[0],)


def _thinned(rows: Chunk, rate: float) -> Chunk:
    return rows if rate >= 1 else rows.where(uniform(rows.positions, SEED) < rate)


def _unshared(rows: Chunk, name: str) -> pa.Array:
    """A whole column may be a view of one buffer that holds all the other columns, or many more rows."""
    return rows.column(name) if rows.is_selection else pa.concat_arrays([rows.column(name)])


def some_of(values: Floats, size: int) -> Floats:
    """About so many of these values, in their order. Taking every nth could fall in step with a daily cycle."""
    return values if len(values) <= size else values.take(_lucky(len(values), size))


@lru_cache(4)
def _lucky(count: int, size: int) -> Ints:
    return np.flatnonzero(uniform(np.arange(count), SEED + 1) < size / count)
