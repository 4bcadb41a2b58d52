"""Exact statistics of streams of values, in as few passes as the data allows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import floor

import numpy as np

from scalegate.core.chunk import Chunk, Floats
from scalegate.core.frozen import Frozen
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Additive, Scanner
from scalegate.summaries.moments import FixedPoint, Sums
from scalegate.summaries.ranks import Bracket, Catch, Keep, Search
from scalegate.summaries.sample import some_of

# Named streams of values that a chunk gives rise to. Only the names asked for need be made.
Streams = Callable[[Chunk, Iterable[str]], Iterator[tuple[str, Floats]]]
QUARTILES = (0.25, 0.5, 0.75)
# How many values a bracket may keep. A few streams each spill to a file, and many share the memory.
SPILLED_STREAMS = 32
SPILLED_ROOM = 2_000_000
HELD_ROOM = 7_000_000
ROUNDING = 4 * float(np.finfo(np.float64).eps)


class Stats(Frozen):
    count: int
    mean: float
    std: float
    min: float
    q1: float
    median: float
    q3: float
    max: float

    @property
    def is_constant(self) -> bool:
        return _within_rounding(self.min, self.max)

    @property
    def has_iqr(self) -> bool:
        return not _within_rounding(self.q1, self.q3)


@dataclass(frozen=True)
class _Pass(Additive):
    sums: dict[str, Sums]
    catches: dict[tuple[str, Bracket], Catch]


def columns(chunk: Chunk, names: Iterable[str]) -> Iterator[tuple[str, Floats]]:
    """The plainest streams: each column as it is."""
    return ((name, chunk.numbers(name)) for name in names if name in chunk)


def extents(streams: Streams, names: Iterable[str], chunk: Chunk) -> dict[str, Extent]:
    return {name: Extent.of(values) for name, values in streams(chunk, names)}


def describe(
    scan: Scanner, streams: Streams, sample: Chunk, known: Mapping[str, Extent], keep: Keep
) -> dict[str, Stats]:
    """Quartiles equal `numpy.quantile`, and `std` has ddof 0. Every stream must hold a value."""
    ordered = {name: _guide(values, known[name]) for name, values in streams(sample, known)}
    grids = {name: FixedPoint.around(_middle(ordered[name], extent), extent) for name, extent in known.items()}
    ranks = {name: [r for q in QUARTILES for r in _neighbours(q, extent)] for name, extent in known.items()}
    settled, sums = _search(scan, streams, known, ordered, ranks, grids, keep)
    described = {}
    for name, extent in known.items():
        mean, std = grids[name].mean_and_std(sums[name], extent.count)
        q1, median, q3 = (_quantile(q, extent, settled[name]) for q in QUARTILES)
        described[name] = Stats(
            count=extent.count, mean=mean, std=std, min=extent.min, q1=q1, median=median, q3=q3, max=extent.max
        )
    return described


def values_at(
    scan: Scanner, streams: Streams, sample: Chunk, name: str, extent: Extent, ranks: list[int], keep: Keep
) -> list[float]:
    """The values that one stream would have at these ranks if it were sorted."""
    ordered = {stream: _guide(values, extent) for stream, values in streams(sample, [name])}
    settled, _ = _search(scan, streams, {name: extent}, ordered, {name: ranks}, {}, keep)
    return [settled[name][rank] for rank in ranks]


def finite(values: Floats) -> Floats:
    usable = np.isfinite(values)
    return values if usable.all() else values[usable]


def _search(
    scan: Scanner,
    streams: Streams,
    known: Mapping[str, Extent],
    ordered: Mapping[str, Floats],
    ranks: Mapping[str, Sequence[int]],
    grids: Mapping[str, FixedPoint],
    keep: Keep,
) -> tuple[dict[str, dict[int, float]], dict[str, Sums]]:
    """Scan until every rank is settled. The first pass also takes the sums."""
    room = SPILLED_ROOM if len(known) <= SPILLED_STREAMS else max(HELD_ROOM // (len(QUARTILES) * len(known)), 1000)
    steps = {(n, rank): Search.start(rank, known[n], ordered[n], room) for n in ranks for rank in ranks[n]}
    settled: dict[str, dict[int, float]] = {name: {} for name in ranks}
    sums: dict[str, Sums] = {}
    while True:
        brackets: dict[str, set[Bracket]] = {name: set() for name in grids}
        searches = {}
        for (name, rank), step in steps.items():
            if isinstance(step, Search):
                searches[name, rank] = step
                brackets.setdefault(name, set()).add(step.bracket)
            else:
                settled[name][rank] = step + 0.0
        if not brackets:
            return settled, sums
        result = scan(partial(_summarise, streams, grids, brackets, keep))
        sums, grids = sums | result.sums, {}
        steps = {
            (name, rank): search.advance(result.catches[name, search.bracket], known[name].count)
            for (name, rank), search in searches.items()
        }


def _summarise(
    streams: Streams, grids: Mapping[str, FixedPoint], brackets: Mapping[str, set[Bracket]], keep: Keep, chunk: Chunk
) -> _Pass:
    result = _Pass({}, {})
    for name, stream in streams(chunk, brackets):
        values = finite(stream)
        if name in grids:
            result.sums[name] = grids[name].sums(values)
        for bracket in brackets[name]:
            result.catches[name, bracket] = bracket.catch(values, keep)
    return result


def _guide(sample: Floats, extent: Extent) -> Floats:
    """Enough of the sample, sorted, to bracket a rank. Sorting more would cost more than it saves."""
    return np.sort(some_of(finite(sample), max(extent.count // 64, 8192)))


def _middle(ordered: Floats, extent: Extent) -> float:
    return float(ordered[len(ordered) // 2]) if len(ordered) else extent.min


def _neighbours(share: float, extent: Extent) -> tuple[int, int]:
    lower = floor(share * (extent.count - 1))
    return lower, min(lower + 1, extent.count - 1)


def _quantile(share: float, extent: Extent, by_rank: Mapping[int, float]) -> float:
    """Interpolates with numpy's own arithmetic, so that the result matches it to the last bit."""
    lower, upper = (by_rank[rank] for rank in _neighbours(share, extent))
    weight = share * (extent.count - 1) % 1
    return lower + (upper - lower) * weight if weight < 0.5 else upper - (upper - lower) * (1 - weight)


def _within_rounding(low: float, high: float) -> bool:
    return high - low <= ROUNDING * max(abs(low), abs(high))
