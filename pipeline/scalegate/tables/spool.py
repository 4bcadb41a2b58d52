"""A private copy on disk, for rows that cannot be read twice or are slow to parse."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from scalegate.places import Place
from scalegate.tables.piece import Part, Piece, Reading


class Spool:
    """The file has no name, so it goes when the process does, however that ends."""

    def __init__(self) -> None:
        self._place = Place.of(tempfile.gettempdir())
        with self._place.faults():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, pieces: Iterable[Piece], start: int) -> list[Part]:
        parts = []
        for piece in pieces:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, piece.table.schema) as writer:
                writer.write_table(piece.table)
            unwritten = memoryview(content := sink.getvalue())
            with self._lock, self._place.faults():
                offset = self._file.seek(0, 2)
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
            shell = replace(piece, table=pa.table({}), as_written=None)
            parts.append(Part(partial(self._read, offset, content.size, shell), start, content.size, len(piece.table)))
            start += len(piece.table)
        return parts

    def _read(self, offset: int, size: int, shell: Piece, _: Reading) -> Iterator[Piece]:
        content = pa.allocate_buffer(size)
        with self._lock, self._place.faults():
            self._file.seek(offset)
            self._file.readinto(content)
        yield replace(shell, table=pa.ipc.open_stream(content).read_all())
