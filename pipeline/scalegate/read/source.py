"""From whatever the user calls data to parts that can be read."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from scalegate.config.load import load_config
from scalegate.config.models import Query
from scalegate.core.chunk import MAX_CHUNK_ROWS, ROW_BITS, Failure
from scalegate.core.memory import Memory
from scalegate.core.wording import quoted
from scalegate.errors import ConfigError, StorageError, UnreadableData, needs_extra
from scalegate.parse.raw import ANYTHING, Part, RawChunk, Reading
from scalegate.parse.values import from_frame, in_native_order
from scalegate.read.files import File
from scalegate.read.formats import columnar
from scalegate.read.formats.magic import by_content
from scalegate.read.formats.registry import BY_SUFFIX, PARQUET, format_of
from scalegate.read.listing import find_files
from scalegate.read.spool import Spool
from scalegate.storage.location import redact

Data = Any
"""A path, glob, folder or URL, or a list of them; a DataFrame; anything with an Arrow stream; a SQL query."""
SLICE_ROWS = 8 * MAX_CHUNK_ROWS


@dataclass(frozen=True)
class Source:
    """`names` has an entry for each file, or one for a table that is no file."""

    name: str
    names: Sequence[str]
    parts: Sequence[Part]
    files: Sequence[File] = ()
    frame: pd.DataFrame | None = None
    is_in_memory: bool = False
    """Then its name is only its type's."""
    duplicates: Failure | None = None
    """Rows whose key is taken, by position, with who has it."""
    arrivals: tuple[Memory, ...] = ()
    """For a refit: the batches that came, whether or not their rows are here."""

    @property
    def file_keys(self) -> Sequence[str]:
        """Names for the files that hold wherever their folder is."""
        return [file.relative for file in self.files] or self.names

    def require_unchanged(self) -> None:
        for file in self.files:
            if file.has_changed():
                raise StorageError(
                    f"{file.location.name}: it changed while it was being read. Run again once it is complete."
                )


def open_source(data: Data) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping) and "query" in data:
        data = load_config({"train": dict(data)}).train
    if isinstance(data, Query):
        with needs_extra("sql", "url: a database"):
            from scalegate.read.sql.query import name_of, read
        return Source(name := name_of(data), [name], Spool().keep(read(data)))
    if isinstance(data, pd.DataFrame | pa.Table) and not data.shape[1]:
        data = pd.DataFrame()  # rows without columns are no rows
    name = type(data).__name__
    if isinstance(data, pd.DataFrame):
        data = in_native_order(data)
        return Source("DataFrame", ["DataFrame"], list(_slices(from_frame(data))), frame=data, is_in_memory=True)
    if isinstance(data, pa.Table):
        return Source(name, [name], list(_slices(data)), is_in_memory=True)
    if hasattr(data, "__arrow_c_stream__"):
        return Source(name, [name], Spool().keep(_stream(data)), is_in_memory=True)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ConfigError(f"data: cannot read a {name}. Pass a path, a DataFrame or an Arrow table.")
    return _from_paths(list(map(os.fspath, paths)))


def from_files(name: str, files: Sequence[File]) -> Source:
    parts = [part for number, file in enumerate(files) for part in _parts(file, number << ROW_BITS)]
    return Source(name, [file.location.name for file in files], parts, files)


def _from_paths(paths: Sequence[str]) -> Source:
    files = {}
    for path in paths:
        if not (listed := find_files(path)):
            raise ConfigError(f"{redact(path)}: there is no such file, and no file matches it. Check the path.")
        for file in listed:
            file.require_target()
            location = file.location.resolved() if len(paths) > 1 else file.location  # paths may overlap
            files[location.fs, location.path] = file
    return from_files(", ".join(map(redact, paths)), list(files.values()))


def _slices(table: pa.Table) -> Iterator[Part]:
    for start in range(0, max(len(table), 1), SLICE_ROWS):
        rows = table.slice(start, min(SLICE_ROWS, len(table) - start))
        yield Part(partial(_held, rows), start, rows.nbytes, len(rows))


def _held(table: pa.Table, _: Reading) -> Iterator[RawChunk]:
    yield RawChunk(table)


def _stream(data: Any) -> Iterator[RawChunk]:
    try:
        reader = pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid:
        if wide := [name for name, kind in getattr(data, "schema", {}).items() if str(kind).endswith("Int128")]:
            raise ConfigError(
                f"data: Arrow has no 128-bit integers, as in {quoted(wide)}. Cast to Int64, Float64 or String."
            ) from None
        raise ConfigError(f"data: a {type(data).__name__} is not a table. Pass a whole frame.") from None
    yield RawChunk(reader.schema.empty_table())
    yield from (RawChunk(pa.Table.from_batches([batch])) for batch in reader)


def _parts(file: File, start: int) -> Iterator[Part]:
    if file.suffix not in BY_SUFFIX and file.size > columnar.PART_BYTES:
        with suppress(UnreadableData), file.faults():
            file = by_content(file)
    file_format, runs = format_of(file), []
    if file_format is PARQUET and file.size > columnar.PART_BYTES and not file.codec:
        with suppress(UnreadableData), file.faults():  # reading will fail in the same way, where a report can say so
            runs = list(columnar.row_group_runs(file))
    for row_groups, rows, size in runs:
        yield Part(partial(_read, file, partial(columnar.read_parquet, row_groups=row_groups)), start, size, rows)
        start += rows
    if not runs:
        is_tiny = (
            file_format is PARQUET and 0 < file.size < columnar.TINY_BYTES and not (file.codec or file.location.copy)
        )
        whole = partial(_read_whole, file) if is_tiny else None
        yield Part(
            partial(_read, file, _in_any_format), start, file.size, is_text=file_format.is_text, read_whole=whole
        )


def _in_any_format(file: File, reading: Reading) -> Iterator[RawChunk]:
    """The name is trusted until it fails, so that a well-named file is opened no more often for this."""
    raw_chunks = format_of(file).read(file, reading)
    try:
        with file.faults():
            first = next(raw_chunks)
    except UnreadableData:
        renamed = by_content(file)
        if (format_of(renamed), renamed.codec) == (format_of(file), file.codec):
            raise
        raw_chunks = format_of(renamed).read(renamed, reading)
    else:
        yield first
        del first
    yield from raw_chunks


def _read(file: File, read: Callable[[File, Reading], Iterator[RawChunk]], reading: Reading) -> Iterator[RawChunk]:
    with file.faults():
        for raw in read(file, reading):
            yield replace(raw, table=_with_folder_keys(raw.table, file))


def _read_whole(file: File) -> pa.Table | None:
    table = columnar.read_tiny(file)
    return None if table is None else _with_folder_keys(table, file)


def _with_folder_keys(table: pa.Table, file: File) -> pa.Table:
    for key, value in file.folder_keys.items():
        if key not in table.schema.names:
            column = pa.repeat(pa.scalar(value, pa.string()), len(table))
            table = table.append_column(pa.field(key, pa.string(), metadata=ANYTHING), column)
    return table
