"""A private copy of rows that cannot be read twice or are slow to parse: the first in memory, the rest on disk."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

import pyarrow as pa

from scalegate.core.chunk import Chunk
from scalegate.core.schema import Locale
from scalegate.parse.raw import Part, RawChunk, Reading
from scalegate.read.sizes import long_bytes
from scalegate.storage.location import Location

MEMORY_BYTES = 256 * 2**20
LONG_CELLS_MEMORY_BYTES = 32 * 2**20
"""Rows of long text take more memory to work on, and are slow enough that the disk costs nothing."""
POSITIONS = "\0positions"


class Spool:
    def __init__(self) -> None:
        self._place = Location.of(tempfile.gettempdir())
        self._lock = threading.Lock()
        self._size = 0

    def keep(self, pieces: Iterable[RawChunk]) -> list[Part]:
        """A part for each piece, with their rows numbered from 0."""
        parts, start = [], 0
        for piece in pieces:
            parts.append(self._part(piece, start))
            start += len(piece.table)
        return parts

    def keep_chunk(self, chunk: Chunk) -> list[Part]:
        """A part that gives this chunk again, with its positions and without converting anything twice."""
        table = pa.table({**chunk.arrays, POSITIONS: chunk.positions})
        piece = RawChunk(table, chunk.failures, chunk.notes, spelling=Locale())
        return [self._part(piece, int(chunk.positions[0]) if len(chunk) else 0)]

    def _part(self, piece: RawChunk, start: int) -> Part:
        table = piece.table
        # The first count misses most of a column of nulls, and the second all that a slice keeps alive.
        size = max(table.get_total_buffer_size(), table.nbytes)
        room = LONG_CELLS_MEMORY_BYTES if 2 * long_bytes(table) > size else MEMORY_BYTES
        with self._lock:
            self._size += size
            fits = self._size <= room
        shell = replace(piece, table=pa.table({}), as_written=None)
        return Part(partial(self._read, table if fits else self._write(table), shell), start, size, len(table))

    def _write(self, table: pa.Table) -> tuple[int, int]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        unwritten = memoryview(content := sink.getvalue())
        with self._lock, self._place.faults():
            offset = self._file.seek(0, 2)
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        return offset, content.size

    def _read(self, kept: pa.Table | tuple[int, int], shell: RawChunk, _: Reading) -> Iterator[RawChunk]:
        table = self._load(*kept) if isinstance(kept, tuple) else kept
        if shell.spelling:
            table, shell = table.drop_columns(POSITIONS), replace(shell, positions=table[POSITIONS].to_numpy())
        yield replace(shell, table=table)

    def _load(self, offset: int, size: int) -> pa.Table:
        with self._lock, self._place.faults():
            self._file.seek(offset)
            table = pa.ipc.open_stream(self._file.read(size)).read_all()
        if 2 * long_bytes(table) <= size:
            return table
        # All columns are views of what was read, so a pass that keeps a short one would keep the long ones too.
        return pa.table([pa.concat_arrays(column.chunks) for column in table.columns], schema=table.schema)

    @cached_property
    def _file(self) -> IO[bytes]:
        """It has no name, so it goes when the process does, however that ends."""
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
