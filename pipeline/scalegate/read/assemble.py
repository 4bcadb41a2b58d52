"""From pieces that are alike to one chunk with the schema's types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import Read
from scalegate.core.chunk import Chunk, Failure, Ints, plain
from scalegate.core.schema import Column, Locale, Schema, arrow_type
from scalegate.parse.cells import MIXED, as_text, is_text, unless
from scalegate.parse.convert import Converter
from scalegate.parse.raw import RawChunk, Reading
from scalegate.validation.header import header_findings


def to_chunk(pieces: Sequence[RawChunk], positions: Ints, reading: Reading, place: str) -> Chunk:
    """`place` starts each message about the header."""
    schema, first = reading.schema, pieces[0]
    table = pa.concat_tables(piece.table for piece in pieces)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: pa.chunked_array([pa.nulls(len(positions))]) for name in _to_add(schema) if name not in columns}
    wanted = set(columns if reading.only is None else reading.only)
    if schema.strict == "filter":
        wanted &= set(schema.columns)

    convert = Converter(reading.settings, first.spelling or Locale(), first.padded)
    undeclared = pa.string() if first.delimiter else None
    arrays = {}
    for name, column in columns.items():
        if name in wanted:
            array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            declared = schema.columns.get(name)
            arrays[name] = (
                _as_declared(convert, name, array, declared, reading) if declared else convert(name, array, undeclared)
            )

    failures = (*_broken_rows(pieces), *convert.failures)
    notes = (*header_findings(schema, list(columns), place), *first.notes, *convert.notes)
    return Chunk(arrays, positions, failures, notes if reading.only is None else (), partial(_original, pieces))


def _as_declared(convert: Converter, name: str, array: pa.Array, column: Column, reading: Reading) -> pa.Array:
    target = reading.types[name]
    if target is None and (is_text(array.type) or array.type == MIXED):  # text would only make its checks raise
        target = arrow_type(column.implied_dtype)
    array = convert(name, array, target)
    if column.default is not None:
        array = _filled(plain(array), column.default)
    if column.categories is not None and pa.types.is_floating(array.type):  # NaN would be counted as a label
        array = unless(array, pc.is_nan(array))
    return array


def _to_add(schema: Schema) -> list[str]:
    """The columns that pandera would add to a table that lacks them."""
    columns = schema.columns if schema.add_missing_columns else {}
    return [name for name, column in columns.items() if column.required and column.can_be_added]


def _filled(array: pa.Array, default: object) -> pa.Array:
    if pa.types.is_null(array.type):
        return pa.repeat(default, len(array))
    filler = Converter(Read(), Locale(decimal="."))("default", pa.array([str(default)]), array.type)
    return pc.if_else(array.is_null(nan_is_null=True), filler[0], array)


def _with_offsets(pieces: Sequence[RawChunk]) -> Iterator[tuple[int, RawChunk]]:
    offset = 0
    for piece in pieces:
        yield offset, piece
        offset += len(piece.table)


def _broken_rows(pieces: Sequence[RawChunk]) -> Iterator[Failure]:
    for offset, piece in _with_offsets(pieces):
        yield from (replace(failure, rows=failure.rows + offset) for failure in piece.failures)


def _original(pieces: Sequence[RawChunk], rows: Ints) -> pa.Table:
    """These rows as the source had them. A column of mixed values becomes text."""
    tables = []
    for offset, piece in _with_offsets(pieces):
        first, last = rows.searchsorted([offset, offset + len(piece.table)])
        if first < last:
            taken = piece.original().take(rows[first:last] - offset)
            columns = [as_text(cells.combine_chunks()) if cells.type == MIXED else cells for cells in taken.columns]
            tables.append(pa.table(columns, taken.column_names))
    return pa.concat_tables(tables)
