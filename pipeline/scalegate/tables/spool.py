"""A private copy on disk, for rows that cannot be read twice or are slow to parse."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from scalegate.chunk import Chunk
from scalegate.places import Place
from scalegate.schema import Spelling
from scalegate.tables.piece import Part, Piece, Reading

POSITIONS = "\0positions"


class Spool:
    """The file has no name, so it goes when the process does, however that ends."""

    def __init__(self) -> None:
        self._place = Place.of(tempfile.gettempdir())
        with self._place.faults():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, pieces: Iterable[Piece]) -> list[Part]:
        """A part for each piece, numbered from 0."""
        parts: list[Part] = []
        for piece in pieces:
            parts.append(self._write(piece, parts[-1].start + (parts[-1].rows or 0) if parts else 0))
        return parts

    def keep_chunk(self, chunk: Chunk) -> list[Part]:
        """A part that gives this chunk again, with its positions and without converting anything twice."""
        table = pa.table({**chunk.arrays, POSITIONS: chunk.positions})
        piece = Piece(table, chunk.failures, chunk.notes, spelling=Spelling())
        return [self._write(piece, int(chunk.positions[0]) if len(chunk) else 0)]

    def _write(self, piece: Piece, start: int) -> Part:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, piece.table.schema) as writer:
            writer.write_table(piece.table)
        unwritten = memoryview(content := sink.getvalue())
        with self._lock, self._place.faults():
            offset = self._file.seek(0, 2)
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        shell = replace(piece, table=pa.table({}), as_written=None)
        return Part(partial(self._read, offset, content.size, shell), start, content.size, len(piece.table))

    def _read(self, offset: int, size: int, shell: Piece, _: Reading) -> Iterator[Piece]:
        content = pa.allocate_buffer(size)
        with self._lock, self._place.faults():
            self._file.seek(offset)
            self._file.readinto(content)
        table = pa.ipc.open_stream(content).read_all()
        if shell.spelling:
            table, shell = table.drop_columns(POSITIONS), replace(shell, positions=table[POSITIONS].to_numpy())
        yield replace(shell, table=table)
