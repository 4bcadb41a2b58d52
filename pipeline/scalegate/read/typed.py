"""A source seen through a schema: parts in, typed and numbered chunks out."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk, Ints
from scalegate.core.finding import Finding
from scalegate.core.schema import Locale
from scalegate.errors import UnreadableData
from scalegate.parse.cells import without_views
from scalegate.parse.locale import Evidence
from scalegate.parse.raw import HEAD_ROWS, Part, RawChunk, Reading, renaming_notes
from scalegate.read.assemble import to_chunk
from scalegate.read.sizes import CHUNK_BYTES, long_bytes, spans
from scalegate.read.source import Source

Located = tuple[RawChunk, Ints]


@dataclass(frozen=True)
class Reader:
    """Reads parts. It holds no data, so it travels to a worker cheaply. `names` are the source's files."""

    reading: Reading
    names: Sequence[str]
    notes: tuple[Finding, ...] = ()

    def raw_chunks(self, part: Part) -> Generator[RawChunk]:
        """With the schema's names and, if the reading has one, a spelling."""
        reading, notes = self.reading, self.notes
        if part.is_text and len(self.names) > 1 and reading.spelling:  # each file may have a spelling of its own
            evidence = self.evidence([part])
            spelling = evidence.spelling(reading.spelling)
            reading, notes = replace(reading, spelling=spelling), evidence.notes(spelling)
        for piece in part.read(reading):
            if piece.spelling:  # it has been through here already, and was spooled
                yield piece
            else:
                named = self._renamed(replace(piece, table=without_views(piece.table)), part)
                yield replace(named, notes=named.notes + notes, spelling=reading.spelling)

    def evidence(self, parts: Iterable[Part]) -> Evidence:
        """Reads on only while something is in doubt, so a clean file pays for its first rows alone."""
        as_found = Reader(replace(self.reading, spelling=None, only=None, chunk_rows=HEAD_ROWS), self.names)
        evidence = Evidence(self.reading)
        for part in parts:
            with closing(as_found.raw_chunks(part)) as pieces:
                for rows in chain.from_iterable(map(_head_then_rest, pieces)):
                    evidence.add(rows)
                    if not evidence.in_doubt:
                        return evidence
        return evidence

    def batches(self, parts: Sequence[Part]) -> Iterator[Sequence[Located]]:
        """Runs of pieces that make one chunk: small ones are joined if they are alike, and large ones cut."""
        run: list[Located] = []
        rows = size = 0
        for piece, positions in chain.from_iterable(map(self._located, parts)):
            limit, piece_size = self.reading.rows_at_once(piece.table.num_columns), long_bytes(piece.table)
            fits = rows + len(positions) <= limit and size + piece_size <= CHUNK_BYTES
            if run and not (fits and piece.is_like(run[0][0])):
                yield run
                run, rows, size = [], 0, 0
            run.append((piece, positions))
            rows, size = rows + len(positions), size + piece_size
            if rows > limit // 4 or size > CHUNK_BYTES // 2:
                yield run
                run, rows, size = [], 0, 0
        if run:
            yield run

    def chunk(self, run: Sequence[Located]) -> Chunk:
        pieces, positions = [piece for piece, _ in run], np.concatenate([positions for _, positions in run])
        place = f"{self.names[positions[0] >> ROW_BITS]}: " if len(self.names) > 1 and len(positions) else ""
        return to_chunk(pieces, positions, self.reading, place)

    def _located(self, part: Part) -> Iterator[Located]:
        start = part.start
        for piece in self.raw_chunks(part):
            if piece.positions is not None:
                yield piece, piece.positions
                continue
            step = self.reading.rows_at_once(piece.table.num_columns)
            for offset in range(0, max(len(piece.table), 1), step):
                rows = piece.slice(offset, step)
                for first, length in spans(rows.table):
                    yield rows.slice(first, length), np.arange(start, start + length)
                    start += length

    def _renamed(self, piece: RawChunk, part: Part) -> RawChunk:
        header = piece.table.column_names
        try:
            names = self.reading.rename(header)
        except UnreadableData as error:
            raise UnreadableData(f"{self.names[part.start >> ROW_BITS]}: {error}") from None
        if names == header:
            return piece
        fields = [field.with_name(name) for field, name in zip(piece.table.schema, names, strict=True)]
        table = pa.table(piece.table.columns, schema=pa.schema(fields))
        return replace(piece, table=table, notes=piece.notes + renaming_notes(header, names))


@dataclass(frozen=True)
class TypedSource:
    """`habit` is the spelling that this table showed: the one to store, if it is the training data."""

    source: Source
    reader: Reader
    shown_locale: Locale | None = None

    @classmethod
    def open(cls, source: Source, reading: Reading, habit: Locale) -> TypedSource:
        """Settle the spelling. `habit` is the training data's."""
        evidence = Reader(reading, source.names).evidence(source.parts)
        own = evidence.habit()
        if len(source.names) > 1 and source.parts[0].is_text:
            # Each file will settle its own. What one leaves open goes by the training data, then by the first files.
            spelling = own.model_copy(update=habit.model_dump(exclude_defaults=True))
        else:
            spelling = evidence.spelling(habit)
        return cls(source, Reader(replace(reading, spelling=spelling), source.names, evidence.notes(spelling)), own)

    @property
    def known_rows(self) -> int:
        """At least this many; some formats do not say how many they hold."""
        return sum(part.rows or 0 for part in self.source.parts)

    def only(self, names: Sequence[str] | None) -> TypedSource:
        return replace(self, reader=replace(self.reader, reading=replace(self.reader.reading, only=names)))


def _head_then_rest(piece: RawChunk) -> list[RawChunk]:
    halves = piece.slice(0, HEAD_ROWS), piece.slice(HEAD_ROWS, len(piece.table))
    return [half for half in halves if len(half.table)]
