"""A uniform sample of rows that is the same however the table was chunked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk, Floats, Ints, concatenate, uniform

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

    The table's length is not known until the end, so pieces are thinned again as more rows are seen.
    """

    size: Size
    seen: int
    at_least: int
    pieces: tuple[Chunk, ...]

    @classmethod
    def of(cls, rows: Chunk, names: Sequence[str], size: Size, seen: int, at_least: int = 0) -> Sample:
        """`rows` are those to draw from, out of `seen` read, in a table known to have `at_least` rows."""
        at_least = max(at_least, int(rows.positions[-1]) % 2**ROW_BITS if len(rows) else 0)
        drawn = _thinned(rows, size.rate(max(seen, at_least)))
        return cls(size, seen, at_least, (drawn.only(names) if drawn.is_selection else _copied(drawn.only(names)),))

    def changing(self, names: Sequence[str], change: Callable[[pa.Array], pa.Array]) -> Sample:
        """The same rows, with these columns changed."""
        pieces = (
            Chunk(
                {**piece.arrays, **{name: change(piece.column(name)) for name in names if name in piece}},
                piece.positions,
            )
            for piece in self.pieces
        )
        return replace(self, pieces=tuple(pieces))

    @property
    def rate(self) -> float:
        return self.size.rate(max(self.seen, self.at_least))

    @cached_property
    def rows(self) -> Chunk:
        return concatenate(self._thinned_pieces())

    def __add__(self, other: Sample) -> Sample:
        both = Sample(self.size, self.seen + other.seen, max(self.at_least, other.at_least), self.pieces + other.pieces)
        crowded = sum(map(len, both.pieces)) > 2 * both.rate * max(both.seen, both.at_least)
        return replace(both, pieces=both._thinned_pieces()) if crowded else both

    def _thinned_pieces(self) -> tuple[Chunk, ...]:
        pieces = [_thinned(piece, self.rate).only(list(piece.arrays)) for piece in self.pieces]
        return tuple(piece for piece in pieces if len(piece)) or (pieces[0],)


def _thinned(rows: Chunk, rate: float) -> Chunk:
    return rows if rate >= 1 else rows.where(uniform(rows.positions, SEED) < rate)


def _copied(rows: Chunk) -> Chunk:
    """A column may be a view of one buffer that holds all the other columns, or many more rows."""
    return Chunk({name: pa.concat_arrays([array]) for name, array in rows.arrays.items()}, rows.positions.copy())


def some_of(values: Floats, size: int) -> Floats:
    """About so many of these values, in their order. Taking every nth could fall in step with a daily cycle."""
    return values if len(values) <= size else values.take(_lucky(len(values), size))


@lru_cache(4)
def _lucky(count: int, size: int) -> Ints:
    return np.flatnonzero(uniform(np.arange(count), SEED + 1) < size / count)
