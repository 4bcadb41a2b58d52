"""From whatever the user calls data to parts that can be read."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from scalegate.config.load import load_config
from scalegate.config.models import Query
from scalegate.core.chunk import ROW_BITS
from scalegate.errors import ConfigError, StorageError, UnreadableData
from scalegate.parse.raw import ANYTHING, Part, RawChunk, Reading
from scalegate.read import frames
from scalegate.read.files import File, require_files
from scalegate.read.formats import columnar
from scalegate.read.formats.registry import BY_SUFFIX, DELIMITED, PARQUET
from scalegate.read.spool import Spool
from scalegate.read.sql import query as sql
from scalegate.storage.location import redact

Data = Any
"""A path, glob, folder or URL, or a list of them; a DataFrame; anything with an Arrow stream; a SQL query."""


@dataclass(frozen=True)
class Source:
    """`names` has an entry for each file, or one for a table that is no file."""

    name: str
    names: Sequence[str]
    parts: Sequence[Part]
    files: Sequence[File] = ()
    frame: pd.DataFrame | None = None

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
        return _single(sql.name_of(data), Spool().keep(sql.read(data)))
    if isinstance(data, pd.DataFrame | pa.Table) and not data.shape[1]:
        data = pd.DataFrame()  # rows without columns are no rows
    if isinstance(data, pd.DataFrame):
        data = frames.in_native_order(data)
        return Source("DataFrame", ["DataFrame"], frames.parts(frames.from_frame(data)), frame=data)
    if isinstance(data, pa.Table):
        return _single("Table", frames.parts(data))
    if hasattr(data, "__arrow_c_stream__"):
        return _single(type(data).__name__, Spool().keep(_stream(data)))
    paths = data if isinstance(data, list | tuple) and data else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ConfigError(f"data: cannot read a {type(data).__name__}. Pass a path, a DataFrame or an Arrow table.")
    found = (file for path in paths for file in require_files(os.fspath(path)))
    files = list({(file.location.fs, file.location.resolved().path): file for file in found}.values())  # once each
    return from_files(", ".join(redact(os.fspath(path)) for path in paths), files)


def from_files(name: str, files: Sequence[File]) -> Source:
    parts = [part for number, file in enumerate(files) for part in _parts(file, number << ROW_BITS)]
    return Source(name, [file.location.name for file in files], parts, files)


def _single(name: str, parts: list[Part]) -> Source:
    return Source(name, [name], parts)


def _stream(data: Any) -> Iterator[RawChunk]:
    try:
        reader = pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid:
        raise ConfigError(f"data: a {type(data).__name__} is not a table. Pass a whole frame.") from None
    yield RawChunk(reader.schema.empty_table())
    yield from (RawChunk(pa.Table.from_batches([batch])) for batch in reader)


def _parts(file: File, start: int) -> Iterator[Part]:
    file_format = BY_SUFFIX.get(file.suffix, DELIMITED)
    runs = []
    if file_format is PARQUET and file.size > columnar.PART_BYTES and not file.codec:
        try:
            with file.faults():
                runs = list(columnar.row_group_runs(file))
        except UnreadableData:
            pass  # reading it will fail in the same way, where a report can say so
    for row_groups, rows, size in runs:
        yield Part(partial(_read, file, partial(columnar.read_parquet, file, row_groups=row_groups)), start, size, rows)
        start += rows
    if not runs:
        yield Part(partial(_read, file, partial(file_format.read, file)), start, file.size, is_text=file_format.is_text)


def _read(file: File, reader: Callable[[Reading], Iterator[RawChunk]], reading: Reading) -> Iterator[RawChunk]:
    keys = file.folder_keys
    with file.faults():
        for piece in reader(reading):
            table = piece.table
            for key, value in keys.items():
                if key not in table.column_names:
                    column = pa.repeat(pa.scalar(value, pa.string()), len(table))
                    table = table.append_column(pa.field(key, pa.string(), metadata=ANYTHING), column)
            reading.rename(table.column_names)
            yield replace(piece, table=table)
