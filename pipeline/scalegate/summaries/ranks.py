"""Exact order statistics in bounded memory (after Floyd and Rivest, 1975).

A sample brackets the wanted rank. A pass counts the values below the bracket and keeps those inside
it, which settles the rank. If there are too many to keep, or the bracket missed, a thinned set of them
gives a narrower bracket for another pass. The answer never depends on the sample; only the time does.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import Protocol

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Additive

DEVIATIONS = 4  # a bracket this wide misses about once in 16,000


class Kept(Protocol):
    """Values that merge with `+=`. Where they wait, in memory or on disk, is the caller's affair."""

    def values(self) -> Floats: ...


Keep = Callable[[Floats], Kept]


@dataclass(frozen=True)
class Catch(Additive):
    """What a pass found. Ties at the two ends are only counted, so heavy ties cost no memory."""

    below: int
    at_low: int
    inside: int
    at_high: int
    kept: Kept
    _known: dict[int, float] = field(default_factory=dict)

    def at(self, offset: int) -> float:
        """The value at this offset among those inside, if all were kept. Its neighbour is wanted next."""
        if offset not in self._known:
            values = self.kept.values()
            values.partition(offset)
            self._known[offset] = float(values[offset])
            self._known[offset + 1] = float(values[offset + 1 :].min(initial=np.inf))
        return self._known[offset]


@dataclass(frozen=True)
class Bracket:
    low: float
    high: float
    stride: int

    def catch(self, values: Floats, keep: Keep) -> Catch:
        within = values >= self.low
        below = len(values) - int(np.count_nonzero(within))
        within &= values <= self.high
        if self.low == self.high:
            return Catch(below, int(np.count_nonzero(within)), 0, 0, keep(np.empty(0)))
        near = values.take(np.flatnonzero(within))
        above_low = near > self.low
        inside = near[above_low & (near < self.high)]
        at_low = len(near) - int(np.count_nonzero(above_low))
        return Catch(below, at_low, len(inside), len(near) - at_low - len(inside), keep(inside[:: self.stride].copy()))


@dataclass(frozen=True)
class Search:
    """The value of this rank (from 0) lies in [floor, ceiling] for certain, and probably in the bracket."""

    rank: int
    floor: float
    ceiling: float
    bracket: Bracket
    room: int

    @classmethod
    def start(cls, rank: int, extent: Extent, ordered_sample: Floats, room: int) -> Search | float:
        """`room` is how many values the search may hold at once."""
        return _narrow(rank, rank, extent, ordered_sample, room)

    def advance(self, catch: Catch, count: int) -> Search | float:
        """The answer, or the next search."""
        low, high, nothing = self.bracket.low, self.bracket.high, np.empty(0)
        offset = self.rank - catch.below
        if offset < 0:
            return _narrow(self.rank, self.rank, Extent(catch.below, self.floor, low), nothing, self.room)
        if (offset := offset - catch.at_low) < 0:
            return low
        if offset < catch.inside:
            if self.bracket.stride == 1:
                return catch.at(offset)
            return _narrow(self.rank, offset, Extent(catch.inside, low, high), np.sort(catch.kept.values()), self.room)
        if (offset := offset - catch.inside - catch.at_high) < 0:
            return high
        above = count - (self.rank - offset)
        return _narrow(self.rank, offset, Extent(above, high, self.ceiling), nothing, self.room)


def _narrow(rank: int, offset: int, among: Extent, ordered_sample: Floats, room: int) -> Search | float:
    """Look for the value at `offset` among some values, of which a sample is at hand."""
    size = len(ordered_sample)
    if size == among.count:
        return float(ordered_sample[offset])
    if among.min == among.max:
        return among.min
    # Rounding lets neighbouring ranks share one bracket.
    share = round((offset + 0.5) / among.count, len(str(size)) // 2 + 1)
    margin = DEVIATIONS * sqrt(size * share * (1 - share)) + 1
    first, last = int(size * share - margin), ceil(size * share + margin)
    low = float(ordered_sample[first]) if first > 0 else among.min
    high = float(ordered_sample[last]) if last < size else among.max
    expected = among.count * min(1, (last - first) / max(size, 1))
    return Search(rank, among.min, among.max, Bracket(low, high, ceil(expected / room)), room)
