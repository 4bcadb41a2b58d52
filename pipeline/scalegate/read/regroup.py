"""A table's typed rows, sorted into groups that each stand as a file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk, Ints, plain
from scalegate.parse.raw import Part, RawChunk
from scalegate.read.source import Source
from scalegate.read.spool import Spool


def spool_groups(spool: Spool, group_of: Callable[[Chunk], Ints], chunk: Chunk) -> dict[int, list[Part]]:
    """A row that could not be read stays a failure."""
    groups = group_of(chunk)
    table = pa.table({name: plain(array) for name, array in chunk.arrays.items()})
    parts = {}
    for rows in pd.Series(groups).groupby(groups).indices.values():
        failures = [replace(bad, rows=np.flatnonzero(np.isin(rows, bad.rows)), details=()) for bad in chunk.failures]
        [part] = spool.keep([RawChunk(table.take(rows), tuple(failure for failure in failures if len(failure.rows)))])
        parts[int(groups[rows[0]])] = [replace(part, start=int(chunk.positions[rows[0]]))]
    return parts


def of_groups(name: str, names: Sequence[str], groups: Sequence[Sequence[Part]]) -> Source:
    """Each group's rows keep their order, and are numbered afresh."""
    renumbered = []
    for number, parts in enumerate(groups):
        start = number << ROW_BITS
        for part in sorted(parts, key=attrgetter("start")):
            renumbered.append(replace(part, start=start))
            start += part.rows or 0
    return Source(name, names, renumbered)


def chained(sources: Sequence[Source]) -> Source:
    """One after another, as the files of one table."""
    names: list[str] = []
    parts: list[Part] = []
    for source in sources:
        parts += [replace(part, start=part.start + (len(names) << ROW_BITS)) for part in source.parts]
        names += source.names
    return Source(sources[0].name, names, parts, [file for source in sources for file in source.files])
