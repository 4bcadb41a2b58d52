"""A source seen through a schema: parts in, typed and numbered chunks out."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import ROW_BITS, Chunk, Failure, Ints, plain
from scalegate.errors import UnreadableData
from scalegate.report import Finding
from scalegate.schema import Spelling
from scalegate.tables.convert import Converter, as_text
from scalegate.tables.piece import HEAD_ROWS, Part, Piece, Reading, assumed
from scalegate.tables.source import Source
from scalegate.tables.spelling import Evidence
from scalegate.validation.header import header_findings
from scalegate.wording import quoted

Located = tuple[Piece, Ints]


@dataclass(frozen=True)
class Reader:
    """Reads parts. It holds no data, so it travels to a worker cheaply."""

    reading: Reading
    names: Sequence[str]
    notes: tuple[Finding, ...] = ()

    def pieces(self, part: Part) -> Generator[Piece]:
        """With the schema's names and, if there is one, a spelling: files of one table may each have their own."""
        reading, notes = self.reading, self.notes
        if part.is_text and len(self.names) > 1 and reading.spelling:
            evidence = self.evidence([part])
            reading = replace(reading, spelling=(spelling := evidence.spelling(reading.spelling)))
            notes = tuple(evidence.notes(spelling))
        for piece in part.read(reading):
            header = piece.table.column_names
            try:
                names = reading.rename(header)
            except UnreadableData as error:
                raise UnreadableData(f"{self.names[part.start >> ROW_BITS]}: {error}") from None
            renamed = [old for old, new in zip(header, names, strict=True) if old != new]
            matched = (assumed("header", f"matched to the schema despite case or spacing: {quoted(renamed)}"),) * bool(
                renamed
            )
            yield replace(
                piece,
                table=piece.table.rename_columns(names) if renamed else piece.table,
                notes=piece.notes + matched + notes,
                spelling=piece.spelling or reading.spelling,
            )

    def evidence(self, parts: Iterable[Part]) -> Evidence:
        as_found = Reader(replace(self.reading, spelling=None, only=None, chunk_rows=HEAD_ROWS), self.names)
        pieces = (piece for part in parts for piece in as_found.pieces(part) if len(piece.table))
        heads = (
            replace(p, table=p.sound_rows()[rows])
            for p in pieces
            for rows in (slice(HEAD_ROWS), slice(HEAD_ROWS, None))
        )
        with closing(heads):
            return Evidence.gather(heads, self.reading)

    def batches(self, parts: Sequence[Part]) -> Iterator[Sequence[Located]]:
        """Runs of pieces that make one chunk: small ones are joined if they are alike, and large ones cut."""
        run: list[Located] = []
        rows = 0
        for piece, positions in chain.from_iterable(map(self._located, parts)):
            limit = self.reading.rows_at_once(piece.table.num_columns)
            if run and (rows + len(positions) > limit or not _alike(run[0][0], piece)):
                yield run
                run, rows = [], 0
            run.append((piece, positions))
            if (rows := rows + len(positions)) > limit // 4:
                yield run
                run, rows = [], 0
        if run:
            yield run

    def chunk(self, run: Sequence[Located]) -> Chunk:
        schema, only, first = self.reading.schema, self.reading.only, run[0][0]
        table = pa.concat_tables(piece.table for piece, _ in run)
        positions = np.concatenate([positions for _, positions in run])
        convert = Converter(self.reading.settings, first.spelling or Spelling(), first.padded)
        wanted = None if only is None else set(only)
        found = {
            name: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for name, column in zip(table.column_names, table.columns, strict=True)
            if (wanted is None or name in wanted) and (name in schema.columns or schema.strict != "filter")
        }
        for name, column in schema.columns.items() if schema.add_missing_columns else ():
            if name not in found and column.required and (column.nullable or column.default is not None):
                found[name] = pa.nulls(len(table))
        arrays = {}
        for name, array in found.items():
            target = self.reading.types.get(name, pa.string() if first.delimiter else None)
            arrays[name] = convert(name, array, target)
            if name in schema.columns and (default := schema.columns[name].default) is not None:
                typed = plain(arrays[name])
                filler = Converter(self.reading.settings, Spelling(decimal="."))(name, pa.array([default]), typed.type)
                arrays[name] = pc.if_else(typed.is_null(nan_is_null=True), filler[0], typed)
        place = f"{self.names[positions[0] >> ROW_BITS]}: " if len(self.names) > 1 and len(positions) else ""
        header = (
            [*table.column_names, *(name for name in found if name not in set(table.column_names))]
            if schema.add_missing_columns
            else table.column_names
        )
        notes = (*header_findings(schema, header, place), *first.notes, *convert.notes) if only is None else ()
        return Chunk(arrays, positions, _failures(run, convert.failures), notes, partial(_original, run))

    def _located(self, part: Part) -> Iterator[Located]:
        start = part.start
        for piece in self.pieces(part):
            step = self.reading.rows_at_once(piece.table.num_columns)
            for offset in range(0, max(len(piece.table), 1), step):
                rows = piece if len(piece.table) <= step else _slice(piece, offset, step)
                yield rows, np.arange(start + offset, start + offset + len(rows.table))
            start += len(piece.table)


@dataclass(frozen=True)
class Table:
    source: Source
    reader: Reader
    habit: Spelling | None = None

    @classmethod
    def open(cls, source: Source, reading: Reading, habit: Spelling) -> Table:
        """Settle the spelling. `habit` is the training data's; the table's own `habit` is the one to store."""
        evidence = Reader(reading, source.names).evidence(source.parts)
        spelling = evidence.spelling(habit)
        if len(source.names) > 1 and source.parts[0].is_text:  # each file then settles its own, with this as a habit
            spelling = habit.model_copy(
                update=evidence.habit().model_dump(exclude_defaults=True) | habit.model_dump(exclude_defaults=True)
            )
        reader = Reader(replace(reading, spelling=spelling), source.names, tuple(evidence.notes(spelling)))
        return cls(source, reader, evidence.habit())

    @property
    def known_rows(self) -> int:
        """At least this many; some formats do not say how many they hold."""
        return sum(part.rows or 0 for part in self.source.parts)

    def only(self, names: Sequence[str] | None) -> Table:
        return replace(self, reader=replace(self.reader, reading=replace(self.reader.reading, only=names)))


def _alike(one: Piece, other: Piece) -> bool:
    same = (one.spelling, one.padded, one.delimiter, one.notes) == (
        other.spelling,
        other.padded,
        other.delimiter,
        other.notes,
    )
    return same and one.table.schema.equals(other.table.schema)


def _slice(piece: Piece, start: int, length: int) -> Piece:
    failures = []
    for failure in piece.failures:
        first, last = failure.rows.searchsorted([start, start + length])
        if first < last:
            failures.append(
                replace(failure, rows=failure.rows[first:last] - start, details=failure.details[first:last])
            )
    table = piece.table.slice(start, length)
    return replace(
        piece, table=table, failures=tuple(failures), as_written=lambda: piece.original().slice(start, length)
    )


def _failures(run: Sequence[Located], cells: Sequence[Failure]) -> tuple[Failure, ...]:
    """The cells of a row that has the wrong number of fields are in the wrong columns, and are not judged."""
    offsets = np.cumsum([0, *(len(positions) for _, positions in run)])
    rows = [
        replace(f, rows=f.rows + offset)
        for (piece, _), offset in zip(run, offsets, strict=False)
        for f in piece.failures
    ]
    if not rows:
        return tuple(cells)
    broken = np.concatenate([failure.rows for failure in rows])
    others = [replace(failure, rows=np.setdiff1d(failure.rows, broken), details=()) for failure in cells]
    kept = [
        old if len(old.rows) == len(new.rows) else new for old, new in zip(cells, others, strict=True) if len(new.rows)
    ]
    return (*rows, *kept)


def _original(run: Sequence[Located], rows: Ints) -> pa.Table:
    """These rows as text, since a rejected cell may not fit its column's type."""
    tables, offset = [], 0
    for piece, positions in run:
        first, last = rows.searchsorted([offset, offset + len(positions)])
        if first < last:
            taken = piece.original()
            taken = taken.cast(
                pa.schema(f.with_type(pa.string()) if pa.types.is_string_view(f.type) else f for f in taken.schema)
            )
            taken = taken.take(rows[first:last] - offset)
            tables.append(pa.table([as_text(column.combine_chunks()) for column in taken.columns], taken.column_names))
        offset += len(positions)
    return pa.concat_tables(tables)
