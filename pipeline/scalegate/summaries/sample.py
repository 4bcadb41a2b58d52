"""A uniform sample of rows that is the same however the table was chunked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scalegate.chunk import Chunk, Floats, Ints, concatenate, uniform

SEED = 2**32  # beyond any split's seed, so that sampling and splitting are independent


@dataclass(frozen=True)
class Sample:
    """Each row of a table of N rows is in with chance size/N, decided by a hash of its position.

    N is not known until the end, so a piece is thinned by the rows seen so far, and again as they grow.
    """

    size: int
    seen: int
    at_least: int
    pieces: tuple[Chunk, ...]
    held: int

    @classmethod
    def of(cls, rows: Chunk, names: Sequence[str], size: int, seen: int, at_least: int = 0) -> Sample:
        """`rows` are those to draw from, out of `seen` read, in a table known to have `at_least` rows."""
        piece = _thinned(rows, size / max(seen, at_least, 1)).only(names)
        return cls(size, seen, at_least, (piece,), len(piece))

    @property
    def rate(self) -> float:
        return min(1, self.size / max(self.seen, self.at_least, 1))

    @cached_property
    def rows(self) -> Chunk:
        return concatenate(self._thinned_pieces())

    def __add__(self, other: Sample) -> Sample:
        both = Sample(
            self.size,
            self.seen + other.seen,
            self.at_least,
            self.pieces + other.pieces,
            self.held + other.held,
        )
        if both.held <= 1.5 * self.size:
            return both
        pieces = both._thinned_pieces()
        return Sample(self.size, both.seen, self.at_least, pieces, sum(map(len, pieces)))

    def _thinned_pieces(self) -> tuple[Chunk, ...]:
        pieces = [_thinned(piece, self.rate).only(list(piece.arrays)) for piece in self.pieces]
        return tuple(piece for piece in pieces if len(piece)) or (pieces[0],)


def _thinned(rows: Chunk, rate: float) -> Chunk:
    return rows if rate >= 1 else rows.where(uniform(rows.positions, SEED) < rate)


def some_of(values: Floats, size: int) -> Floats:
    """About so many of these values, in their order. Taking every nth could fall in step with a daily cycle."""
    return values if len(values) <= size else values.take(_lucky(len(values), size))


@lru_cache(4)
def _lucky(count: int, size: int) -> Ints:
    return np.flatnonzero(uniform(np.arange(count), SEED + 1) < size / count)
