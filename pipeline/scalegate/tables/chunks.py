"""From pieces that are alike to one chunk with the schema's types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import Chunk, Failure, Ints, plain
from scalegate.config import Read
from scalegate.schema import Schema, Spelling
from scalegate.tables.cells import MIXED, as_text
from scalegate.tables.convert import Converter
from scalegate.tables.piece import Piece, Reading
from scalegate.validation.header import header_findings


def to_chunk(pieces: Sequence[Piece], positions: Ints, reading: Reading, place: str) -> Chunk:
    """`place` starts each message about the header."""
    schema, first = reading.schema, pieces[0]
    table = pa.concat_tables(piece.table for piece in pieces)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: pa.chunked_array([pa.nulls(len(positions))]) for name in _to_add(schema) if name not in columns}
    wanted = set(columns if reading.only is None else reading.only)
    if schema.strict == "filter":
        wanted &= set(schema.columns)

    convert = Converter(reading.settings, first.spelling or Spelling(), first.padded)
    undeclared = pa.string() if first.delimiter else None
    arrays = {}
    for name, column in columns.items():
        if name in wanted:
            array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            arrays[name] = convert(name, array, reading.types.get(name, undeclared))
            if name in schema.columns and (default := schema.columns[name].default) is not None:
                arrays[name] = _filled(plain(arrays[name]), default)

    failures = (*_broken_rows(pieces), *convert.failures)
    notes = (*header_findings(schema, list(columns), place), *first.notes, *convert.notes)
    return Chunk(arrays, positions, failures, notes if reading.only is None else (), partial(_original, pieces))


def _to_add(schema: Schema) -> list[str]:
    """The columns that pandera would add to a table that lacks them."""
    columns = schema.columns if schema.add_missing_columns else {}
    return [name for name, own in columns.items() if own.required and (own.nullable or own.default is not None)]


def _filled(array: pa.Array, default: object) -> pa.Array:
    filler = Converter(Read(), Spelling(decimal="."))("default", pa.array([str(default)]), array.type)
    return pc.if_else(array.is_null(nan_is_null=True), filler[0], array)


def _with_offsets(pieces: Sequence[Piece]) -> Iterator[tuple[int, Piece]]:
    offset = 0
    for piece in pieces:
        yield offset, piece
        offset += len(piece.table)


def _broken_rows(pieces: Sequence[Piece]) -> Iterator[Failure]:
    for offset, piece in _with_offsets(pieces):
        yield from (replace(failure, rows=failure.rows + offset) for failure in piece.failures)


def _original(pieces: Sequence[Piece], rows: Ints) -> pa.Table:
    """These rows as the source had them. A column of mixed values becomes text."""
    tables = []
    for offset, piece in _with_offsets(pieces):
        first, last = rows.searchsorted([offset, offset + len(piece.table)])
        if first < last:
            taken = piece.original().take(rows[first:last] - offset)
            columns = [as_text(own.combine_chunks()) if own.type == MIXED else own for own in taken.columns]
            tables.append(pa.table(columns, taken.column_names))
    return pa.concat_tables(tables)
