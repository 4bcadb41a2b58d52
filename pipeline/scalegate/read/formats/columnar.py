"""Parquet and Arrow files, whose columns already have types."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.core.finding import Kind
from scalegate.errors import StorageError
from scalegate.parse.cells import is_text
from scalegate.parse.header import ROW_NAME
from scalegate.parse.raw import RawChunk, Reading
from scalegate.read.files import DAMAGE, File
from scalegate.read.sizes import CHUNK_BYTES, long_bytes, spans

PART_BYTES = 32 * 2**20
STEP_ROWS = 4096
"""The most rows that are decoded on trust: cells may turn long at any row, and no footer says where."""
STEP_GROWTH = 16
LABEL_BYTES = 6
"""Text that is stored in so few bytes a row repeats: a value that is spelt out takes four for its length alone."""
UNNAMED_INDEX = "__index_level_"
TINY_BYTES = 2**18
OPTIONS = {
    "pre_buffer": False,
    "coerce_int96_timestamp_unit": "us",  # nanoseconds would wrap the year 9999 round to 1816
    "page_checksum_verification": True,
}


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


def read_parquet(file: File, reading: Reading, row_groups: range | None = None) -> Iterator[RawChunk]:
    with file.open_copy() if file.codec else file.open() as source:
        opened = partial(pq.ParquetFile, source, buffer_size=2**18 if file.location.is_local else 2**22, **OPTIONS)
        parquet = opened()
        metadata, schema = parquet.metadata, parquet.schema_arrow
        names, groups = _wanted(schema, reading), row_groups or range(metadata.num_row_groups)
        rows = sum(metadata.row_group(index).num_rows for index in groups)
        if not row_groups and rows != metadata.num_rows:
            raise pa.ArrowInvalid("its counts of rows disagree")
        if not rows:
            yield _named(schema.empty_table().select(names))
            return
        if _is_tiny(metadata):
            some = None if len(names) == len(schema) else names
            tables: Iterable[pa.Table] = [_checked(parquet.read_row_groups(groups, some, use_threads=False))]
        else:
            labels = _label_columns(parquet, groups, names) if rows > STEP_ROWS else []
            encoded = opened(metadata=metadata, read_dictionary=labels)
            tables = _tables(encoded, parquet, reading.rows_at_once(len(schema)), groups, names)
        for table in tables:
            rows -= len(table)
            yield _named(table if table.schema.names == names else table.select(names))
        if rows:
            raise pa.ArrowInvalid("it does not hold the rows that its footer counts")


def read_tiny(file: File) -> pa.Table | None:
    location, reader = file.location, pq.ParquetReader()
    with (
        suppress(*DAMAGE, StorageError),
        pa.OSFile(location.native_path) if location.is_local else pa.BufferReader(location.read()) as source,
    ):
        reader.open(source, arrow_extensions_enabled=True, **OPTIONS)
        if _is_tiny(metadata := reader.metadata):
            table = reader.read_all(use_threads=False)
            return table if 0 < len(table) == metadata.num_rows else None
    return None


def raw_chunk(table: pa.Table, reading: Reading) -> RawChunk:
    return _named(table.select(_wanted(table.schema, reading)))


def read_arrow(file: File, reading: Reading) -> Iterator[RawChunk]:
    with file.open_copy() if file.codec else file.open() as source:
        is_file = source.read(6) == b"ARROW1"
        source.seek(0)
        reader = pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)
        names = _wanted(reader.schema, reading)
        yield _named(reader.schema.empty_table().select(names))
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            yield from _slices(_checked(batch.select(names)))
            del batch  # before the next is read


def _checked(batch: pa.RecordBatch | pa.Table) -> pa.RecordBatch | pa.Table:
    """Arrow trusts the offsets, dictionary indices and text that it reads."""
    batch.validate(full=True)
    return batch


def _slices(batch: pa.RecordBatch) -> Iterator[RawChunk]:
    """Arrow reads a record batch whole. Slices of a large one are copies, so that none keeps it in memory."""
    for start, length, _ in spans(batch):
        rows = batch if length == len(batch) else pa.concat_batches([batch.slice(start, length)])
        yield _named(pa.Table.from_batches([rows]))


def _wanted(schema: pa.Schema, reading: Reading) -> list[str]:
    """Row numbers that pandas saved without a name are not data, but times and labels are, if the schema allows."""
    stored = [
        name
        for name in schema.names
        if not name.startswith(UNNAMED_INDEX) or _is_kept(schema.field(name), schema, reading)
    ]
    names = reading.rename(list(map(_name, stored)))
    only = set(names if reading.only is None else reading.only)
    typed = {field.name for field in schema if pa.types.is_primitive(field.type)} if reading.only_text else ()
    return [old for old, new in zip(stored, names, strict=True) if new in only and old not in typed]


def _is_kept(index: pa.Field, schema: pa.Schema, reading: Reading) -> bool:
    is_allowed = not reading.schema.strict or _name(index.name) in reading.schema.columns
    return is_allowed and not pa.types.is_integer(index.type) and _name(index.name) not in schema.names


def _name(stored: str) -> str:
    """The name that an index gets in a CSV file too.

    >>> _name("__index_level_0__"), _name("__index_level_1__")
    ('row_name', 'row_name_1')
    """
    if not stored.startswith(UNNAMED_INDEX):
        return stored
    return f"{ROW_NAME}_{stored.removeprefix(UNNAMED_INDEX).rstrip('_')}".removesuffix("_0")


def _named(table: pa.Table) -> RawChunk:
    stored = table.schema.names
    if (names := list(map(_name, stored))) == stored:
        return RawChunk(table)
    note = Kind.ROW_NAME.info(f'the index has no name, so it is called "{ROW_NAME}"')
    return RawChunk(table.rename_columns(names), notes=(note,))


def _label_columns(parquet: pq.ParquetFile, groups: range, names: Sequence[str]) -> list[str]:
    """Text that repeats is best left encoded. Arrow cannot do that for delta-encoded pages."""
    wanted = set(names)
    leaves = {path[0]: leaf for leaf, path in enumerate(parquet.reader.column_paths)}
    sizes = {field.name: 0 for field in parquet.schema_arrow if field.name in wanted and is_text(field.type)}
    room = LABEL_BYTES * sum(parquet.metadata.row_group(group).num_rows for group in groups)
    for group in groups:
        if not sizes:
            break
        # Damage to the footer raises here, where asking the footer itself would abort the process.
        next(parquet.iter_batches(1, [group], list(sizes), use_threads=False), None)
        for name in list(sizes):
            column = parquet.metadata.row_group(group).column(leaves[name])
            sizes[name] += column.total_uncompressed_size
            if sizes[name] > room or {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"} & set(column.encodings):
                del sizes[name]
    return list(sizes)


def _tables(
    encoded: pq.ParquetFile, plain: pq.ParquetFile, limit: int, groups: range, names: Sequence[str]
) -> Iterator[pa.Table]:
    """Of up to `limit` rows. Numbers and labels are read at once, and the columns that may be long step by step."""
    compact = {field.name for field in encoded.schema_arrow if _is_compact(field.type)}
    open_ended = [name for name in names if name not in compact]
    steps = _Steps(plain, groups, open_ended)
    for batch in encoded.iter_batches(limit, groups, [name for name in names if name in compact], use_threads=False):
        table = pa.Table.from_batches([_checked(batch)])
        if not open_ended:
            yield table
            continue
        start = 0
        while start < len(table):
            cells = steps.take(len(table) - start).select(open_ended)
            columns = [*table.slice(start, len(cells)).columns, *cells.columns]
            yield pa.table(columns, schema=pa.schema([*table.schema, *cells.schema]))
            start += len(cells)


class _Steps:
    """Reads columns a few rows at a time. The size of one step's cells sets the rows of the next."""

    def __init__(self, parquet: pq.ParquetFile, groups: range, names: Sequence[str]) -> None:
        self._reader = parquet.reader  # nothing else can change the size of batches between two of them
        self._step = 1
        self._batches = parquet.iter_batches(self._step, groups, names, use_threads=False)

    def take(self, rows: int) -> pa.Table:
        """The next rows: so many, or fewer if their cells are long."""
        batches, size = [], 0
        while rows > 0 and size <= CHUNK_BYTES // 2:
            self._reader.set_batch_size(min(self._step, rows))
            if (batch := next(self._batches, None)) is None:
                raise pa.ArrowInvalid("its columns differ in length")
            batches.append(_checked(batch))
            batch_size = long_bytes(batch)
            rows, size = rows - len(batch), size + batch_size
            fitting = CHUNK_BYTES // 4 * len(batch) // max(batch_size, 1)
            self._step = max(min(fitting, STEP_GROWTH * self._step, STEP_ROWS), 1)
        return pa.Table.from_batches(batches)


def _is_tiny(metadata: pq.FileMetaData) -> bool:
    """Whether a file would be safe to decode at once even if each row repeated all that it stores."""
    stored = (metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    return bool(metadata.num_rows <= STEP_ROWS and metadata.num_rows * sum(stored) <= 8 * CHUNK_BYTES)


def _is_compact(kind: pa.DataType) -> bool:
    """Whether a count of rows bounds the bytes that reading them takes."""
    return any(test(kind) for test in (pa.types.is_primitive, pa.types.is_dictionary, pa.types.is_decimal))
