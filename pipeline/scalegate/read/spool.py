"""A private copy of rows that cannot be read twice or are slow to parse: the first in memory, the rest on disk."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from scalegate.core.chunk import Chunk
from scalegate.core.schema import Locale
from scalegate.parse.raw import Part, RawChunk, Reading
from scalegate.read.sizes import long_bytes
from scalegate.storage.spill import SpillFile

MEMORY_BYTES = 256 * 2**20
LONG_CELLS_MEMORY_BYTES = 32 * 2**20
"""Rows of long text take more memory to work on, and are slow enough that the disk costs nothing."""
POSITIONS = "\0positions"


class Spool:
    def __init__(self) -> None:
        self._file = SpillFile()
        self._lock = threading.Lock()
        self._size = 0

    def keep(self, raw_chunks: Iterable[RawChunk]) -> list[Part]:
        """A part for each raw chunk, with their rows numbered from 0."""
        parts, start = [], 0
        for raw in raw_chunks:
            parts.append(self._part(raw, start))
            start += len(raw)
        return parts

    def keep_chunk(self, chunk: Chunk) -> list[Part]:
        """A part that gives this chunk again, with its positions and without converting anything twice."""
        table = pa.table({**chunk.arrays, POSITIONS: chunk.positions})
        raw = RawChunk(table, chunk.failures, chunk.notes, locale=Locale())
        return [self._part(raw, int(chunk.positions[0]) if len(chunk) else 0)]

    def _part(self, raw: RawChunk, start: int) -> Part:
        kept = table = raw.table
        # The first count misses most of a column of nulls, and the second all that a slice keeps alive.
        size = max(table.get_total_buffer_size(), table.nbytes)
        with self._lock:
            self._size += size
        if self._size > (LONG_CELLS_MEMORY_BYTES if 2 * long_bytes(table) > size else MEMORY_BYTES):
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
                writer.write_table(table)
            kept = self._file.put(sink.getvalue())
        return Part(partial(_read, kept, replace(raw, table=pa.table({}))), start, size, len(table))


def _read(kept: pa.Table | Callable[[], bytes], shell: RawChunk, _: Reading) -> Iterator[RawChunk]:
    table = kept if isinstance(kept, pa.Table) else _load(kept())
    if shell.locale:
        table, shell = table.drop_columns(POSITIONS), replace(shell, positions=table[POSITIONS].to_numpy())
    yield replace(shell, table=table)


def _load(content: bytes) -> pa.Table:
    table = pa.ipc.open_stream(content).read_all()
    if 2 * long_bytes(table) <= len(content):
        return table
    # All columns are views of what was read, so a pass that keeps a short one would keep the long ones too.
    return pa.table([pa.concat_arrays(column.chunks) for column in table.columns], schema=table.schema)
