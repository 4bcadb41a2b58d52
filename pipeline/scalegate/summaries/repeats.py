"""Rows that are alike in some columns, found at 8 bytes a row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from scalegate.core.chunk import Chunk, Hashes, Ints, Mask, mix
from scalegate.summaries.merge import Scanner

BUCKETS = 16
"""Hashes are sorted a bucket at a time, so that no second copy of them all is made."""
NO_POSITION = np.iinfo(np.int64).max


def row_hashes(names: Sequence[str], chunk: Chunk) -> Hashes:
    """Equal for rows that are equal in those of these columns that the chunk has."""
    columns = (chunk.hashes(name) for name in names if name in chunk)
    hashes = next(columns, np.zeros(len(chunk), np.uint64))
    for column in columns:
        hashes = mix(hashes) ^ column
    return hashes


def repeated_hashes(scan: Scanner, hashes_of: Callable[[Chunk], Hashes]) -> Hashes:
    """Those that more than one row has, in order."""
    buckets = scan(partial(_bucketed, hashes_of))
    repeated = []
    for number in sorted(buckets):
        hashes = np.concatenate(buckets.pop(number))
        hashes.sort(kind="stable")
        repeated.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
    return np.concatenate(repeated)


def find(hashes: Hashes, ordered: Hashes) -> tuple[Mask, Ints]:
    """Which hashes are among the ordered ones, and where those are."""
    indices = ordered.searchsorted(hashes)
    is_among = ordered.take(indices, mode="clip") == hashes if len(ordered) else np.zeros(len(hashes), bool)
    return is_among, indices[is_among]


@dataclass(frozen=True, eq=False)
class Copies:
    """The hash of each row that has copies, in order, and the position of its first."""

    names: Sequence[str]
    hashes: Hashes
    firsts: Ints

    @classmethod
    def of(cls, scan: Scanner, names: Sequence[str]) -> Copies:
        hashes = repeated_hashes(scan, partial(row_hashes, names))
        firsts = np.full(len(hashes), NO_POSITION)
        for indices, positions in scan(partial(_positions, names, hashes)):
            np.minimum.at(firsts, indices, positions)
        return cls(names, hashes, firsts)

    def first_positions(self, chunk: Chunk) -> Ints:
        positions = chunk.positions.copy()
        is_copy, indices = find(row_hashes(self.names, chunk), self.hashes)
        positions[is_copy] = self.firsts[indices]
        return positions


def _bucketed(hashes_of: Callable[[Chunk], Hashes], chunk: Chunk) -> dict[int, list[Hashes]]:
    hashes = np.sort(hashes_of(chunk))
    starts = hashes.searchsorted(np.arange(1, BUCKETS, dtype=np.uint64) * np.uint64(2**64 // BUCKETS))
    return {number: [part.copy()] for number, part in enumerate(np.split(hashes, starts))}


def _positions(names: Sequence[str], hashes: Hashes, chunk: Chunk) -> list[tuple[Ints, Ints]]:
    is_copy, indices = find(row_hashes(names, chunk), hashes)
    return [(indices, chunk.positions[is_copy])]
