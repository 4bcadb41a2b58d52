"""Parquet and Arrow files, whose columns already have types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.tables.cells import is_text
from scalegate.tables.files import File
from scalegate.tables.piece import Piece, Reading

PART_BYTES = 32 * 2**20
UNNAMED_INDEX = "__index_level_"


def row_group_runs(file: File) -> Iterator[tuple[range, int, int]]:
    """Runs of row groups worth a task each, with their rows and bytes."""
    with file.open() as stream:
        metadata = pq.read_metadata(stream)
    first = rows = size = 0
    for index in range(metadata.num_row_groups):
        rows += metadata.row_group(index).num_rows
        size += metadata.row_group(index).total_byte_size
        if size >= PART_BYTES or index == metadata.num_row_groups - 1:
            yield range(first, index + 1), rows, size
            first, rows, size = index + 1, 0, 0


def read_parquet(file: File, reading: Reading, row_groups: range | None = None) -> Iterator[Piece]:
    with file.open() as stream:
        source = pa.BufferReader(stream.read()) if file.codec else stream
        footer = pq.ParquetFile(source)
        names = _wanted(footer.schema_arrow, reading)
        parquet = pq.ParquetFile(
            source,
            metadata=footer.metadata,
            read_dictionary=_label_columns(footer, names),
            buffer_size=2**18 if file.place.is_local else 2**22,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds would wrap the year 9999 round to 1816
            page_checksum_verification=True,
        )
        rows = reading.rows_at_once(len(footer.schema_arrow))
        groups = range(parquet.num_row_groups) if row_groups is None else row_groups
        unread = sum(parquet.metadata.row_group(index).num_rows for index in groups)
        if row_groups is None and unread != parquet.metadata.num_rows:
            raise pa.ArrowInvalid("its counts of rows disagree")
        if not unread:
            yield Piece(parquet.schema_arrow.empty_table().select(names))
            return
        for batch in parquet.iter_batches(rows, groups, names, use_threads=False):
            unread -= len(batch)
            yield _checked(batch.select(names))
        if unread:
            raise pa.ArrowInvalid("it does not hold the rows that its footer counts")


def read_arrow(file: File, reading: Reading) -> Iterator[Piece]:
    with file.open() as stream:
        source = pa.BufferReader(stream.read()) if file.codec else stream
        is_file = source.read(6) == b"ARROW1"
        source.seek(0)
        reader = pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)
        names = _wanted(reader.schema, reading)
        yield Piece(reader.schema.empty_table().select(names))
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            yield _checked(batch.select(names))


def _checked(batch: pa.RecordBatch) -> Piece:
    """Arrow trusts the offsets, dictionary indices and text that it reads."""
    batch.validate(full=True)
    return Piece(pa.Table.from_batches([batch]))


def _wanted(schema: pa.Schema, reading: Reading) -> list[str]:
    """Row labels that pandas saved without a name are not data."""
    own = [name for name in schema.names if not name.startswith(UNNAMED_INDEX)]
    only = None if reading.only is None else set(reading.only)
    return [old for old, new in zip(own, reading.rename(own), strict=True) if only is None or new in only]


def _label_columns(parquet: pq.ParquetFile, names: Sequence[str]) -> list[str]:
    """Text that is stored in a few bytes a row has few distinct values, and is best left encoded."""
    schema = parquet.schema_arrow
    text = {name for name in names if is_text(schema.field(name).type)}
    if not text or not parquet.metadata.num_row_groups:
        return []
    group = parquet.metadata.row_group(0)
    stored = (group.column(index) for index in range(group.num_columns))
    small = (c for c in stored if c.has_dictionary_page and c.total_uncompressed_size < 3 * c.num_values + 2**14)
    # Arrow cannot build a dictionary from delta-encoded pages.
    return [c.path_in_schema for c in small if c.path_in_schema in text and "DELTA" not in "".join(c.encodings)]
