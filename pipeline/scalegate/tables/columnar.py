"""Parquet and Arrow files, whose columns already have types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.tables.cells import as_text, is_text
from scalegate.tables.files import File
from scalegate.tables.piece import Piece, Reading

PART_BYTES = 32 * 2**20
PROBED_ROWS = 4096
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
        opened = partial(
            pq.ParquetFile,
            source,
            buffer_size=2**18 if file.place.is_local else 2**22,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds would wrap the year 9999 round to 1816
            page_checksum_verification=True,
        )
        parquet = opened()
        metadata, schema = parquet.metadata, parquet.schema_arrow
        names, groups = _wanted(schema, reading), row_groups or range(metadata.num_row_groups)
        rows = sum(metadata.row_group(index).num_rows for index in groups)
        if not row_groups and rows != metadata.num_rows:
            raise pa.ArrowInvalid("its counts of rows disagree")
        if not rows:
            yield Piece(schema.empty_table().select(names))
            return
        labels = _label_columns(parquet, groups, names) if rows > PROBED_ROWS else []
        encoded = opened(metadata=metadata, read_dictionary=labels)
        for batch in _batches(encoded, parquet, reading.rows_at_once(len(schema)), groups, names):
            rows -= len(batch)
            yield _checked(batch.select(names))
        if rows:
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


def _label_columns(parquet: pq.ParquetFile, groups: range, names: Sequence[str]) -> list[str]:
    """Text that repeats is best left encoded. The footer could tell, but asking a damaged one aborts the process."""
    wanted = set(names)
    text = [field.name for field in parquet.schema_arrow if field.name in wanted and is_text(field.type)]
    for probe in parquet.iter_batches(PROBED_ROWS, groups, text, use_threads=False) if text else ():
        return [name for name in text if len(as_text(probe[name]).unique()) < 0.8 * len(probe)]
    return []


def _batches(
    encoded: pq.ParquetFile, plain: pq.ParquetFile, size: int, groups: range, names: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """Arrow cannot build a dictionary from delta-encoded pages, and a writer may turn to those at any row."""
    done = 0
    try:
        for batch in encoded.iter_batches(size, groups, names, use_threads=False):
            done += len(batch)
            yield batch
    except OSError as error:
        if "Not yet implemented" not in str(error):
            raise
        for batch in plain.iter_batches(size, groups, names, use_threads=False):
            if done < len(batch):
                yield batch.slice(done)
            done = max(done - len(batch), 0)
