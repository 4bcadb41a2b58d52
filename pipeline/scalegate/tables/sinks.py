"""Writing chunks so that an output appears whole or not at all.

Workers write one staged part for each chunk. Publishing then moves or joins the parts.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from scalegate.chunk import MAX_CHUNK_ROWS
from scalegate.errors import ConfigError
from scalegate.places import Place, scratch
from scalegate.tables.files import CODECS, FORMAT_OF, File

PART = re.compile(r"part-[\d-]+\.parquet|\.DS_Store")
PROBED_ROWS = 512
ONLY_PART = "part-0.parquet"
Parts = Mapping[int, tuple[Place, pa.Schema]]
"""Staged parts by the position of their first row."""


@dataclass(frozen=True)
class Output:
    """`x.parquet` or `x.csv` is one file; any other name is a folder of Parquet parts."""

    place: Place
    staging: Place
    metadata: Mapping[str, str]

    def stage(self, position: int, table: pa.Table) -> Parts:
        part = self.staging / f"part-{position:020d}.parquet"
        with self.place.faults(), _writing(part) as file:
            if self._keeps_parts:
                _write_parquet(file, [table], _plain(table.schema), self.metadata)
            else:
                with pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table)
        if self._keeps_parts:
            part.sync()  # now, while other threads work, and on the machine that wrote it
        return {position: (part, table.schema)}

    def finish(self, parts: Parts) -> None:
        """Do all that can fail, so that only a move is left."""
        ordered = [parts[position] for position in sorted(parts)]
        schema = _unified([_plain(own) for _, own in ordered])
        with self.place.faults():
            if self._keeps_parts:
                for part, own in ordered:
                    if _plain(own) != schema:
                        table = pq.read_table(pa.BufferReader(part.read()))
                        with _writing(part) as file:
                            _write_parquet(file, [_conformed(table, schema)], schema, self.metadata)
                        part.sync()
            else:
                tables = (_taken(part) for part, _ in ordered)
                if format_of(self.place) == "csv" or any(own != ordered[0][1] for _, own in ordered):
                    tables = (_conformed(table, schema) for table in tables)
                with _writing(self._ready) as file:
                    if format_of(self.place) == "csv":
                        _write_csv(file, tables, schema, self.place)
                    else:
                        _write_parquet(file, tables, schema, self.metadata)
        self._ready.sync()

    def publish(self) -> None:
        joined_folder = format_of(self.place) == "folder" and not self._keeps_parts
        self._ready.move(self.place / ONLY_PART if joined_folder else self.place)
        for name in set(self.place.children()) - {ONLY_PART} if joined_folder else ():
            (self.place / name).remove()  # parts that were copied here from a disk

    @property
    def _keeps_parts(self) -> bool:
        """An object store cannot show several files at once, so there a folder holds a single part."""
        return format_of(self.place) == "folder" and self.place.is_local

    @property
    def _ready(self) -> Place:
        return self.staging if self._keeps_parts else self.staging / "whole"


def format_of(place: Place) -> str:
    suffix = _suffix(place)
    return suffix if suffix in ("parquet", "csv") else "folder"


@contextmanager
def staged(place: Place, workshop: Place, metadata: Mapping[str, str]) -> Iterator[Output]:
    """An output whose staging folder, in `workshop`, is removed afterwards, whether or not it was published."""
    with scratch(workshop) as folder:
        (staging := folder / "parts").make_folder()
        yield Output(place, staging, metadata)


def require_replaceable(place: Place, inputs: Sequence[File]) -> None:
    """An output replaces an earlier output, and nothing else."""
    kind, suffix = format_of(place), _suffix(place)
    if kind == "folder" and (suffix in FORMAT_OF or suffix in CODECS):
        raise ConfigError(
            f"{place.name}: scalegate does not write .{suffix}. Name a .parquet or .csv file, or a folder."
        )
    target = place.resolved().path
    for file in inputs:
        if (file.place.resolved().path + "/").startswith(target + "/"):
            raise ConfigError(
                f"{place.name}: writing there would replace the input {file.place.name}. Choose another path."
            )
    with place.faults():
        is_folder, is_file = place.fs.isdir(place.path), place.fs.isfile(place.path)
    if place.parent.is_local and os.path.isfile(place.parent.path):
        raise ConfigError(f"{place.parent.name}: a file is in the way. Choose another path.")
    if is_file if kind == "folder" else is_folder:
        raise ConfigError(f"{place.name}: a {'file' if is_file else 'folder'} is in the way. Choose another path.")
    if is_folder and (others := [name for name in place.children() if not PART.fullmatch(name)]):
        raise ConfigError(
            f'{place.name}: the folder holds "{others[0]}", which is not an earlier output. Choose a new folder.'
        )


def _suffix(place: Place) -> str:
    return place.basename.rpartition(".")[2].lower() if "." in place.basename else ""


def _taken(part: Place) -> pa.Table:
    """Removed at once, a staged part seldom has to reach the disk at all."""
    with pa.OSFile(part.path) if part.is_local else pa.BufferReader(part.read()) as file:
        table = pa.ipc.open_stream(file).read_all()
    part.remove()
    return table


def _writing(place: Place) -> pa.NativeFile:
    return pa.OSFile(place.path, "wb") if place.is_local else pa.PythonFile(place.open("wb"), mode="w")


def _write_parquet(
    file: pa.NativeFile, tables: Iterator[pa.Table] | list[pa.Table], schema: pa.Schema, metadata: Mapping[str, str]
) -> None:
    """Labels are written straight from their dictionaries, under a stored schema that calls them plain text."""
    tables = iter(tables)
    first = next(tables)
    # Where values rarely repeat, a dictionary or compression costs much time and saves next to no space.
    encoded = [name for name, column in zip(first.column_names, first.columns, strict=True) if _repeats(column)]
    with pq.ParquetWriter(
        file,
        first.schema,
        use_dictionary=encoded,
        compression={field.name: "none" if pa.types.is_floating(field.type) else "snappy" for field in schema},
        write_statistics=[field.name for field in schema if pa.types.is_temporal(field.type)],
        store_schema=False,
        write_batch_size=MAX_CHUNK_ROWS,  # one page for each column halves the time
        max_rows_per_page=MAX_CHUNK_ROWS,
        data_page_size=16 * MAX_CHUNK_ROWS,
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
        writer.add_key_value_metadata(
            {**metadata, "ARROW:schema": base64.b64encode(schema.with_metadata(metadata).serialize())}
        )


def _repeats(column: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(column.type):
        return True
    plain = pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_string(column.type)
    return plain and 2 * len(column[:PROBED_ROWS].unique()) < min(len(column), PROBED_ROWS)


def _write_csv(file: pa.NativeFile, tables: Iterator[pa.Table], schema: pa.Schema, place: Place) -> None:
    for field in schema:
        if pa.types.is_nested(field.type):
            raise ConfigError(
                f'{place.name}: CSV cannot hold column "{field.name}", which is {field.type}. Write Parquet.'
            )
    try:
        with pyarrow.csv.CSVWriter(file, schema) as writer:
            for table in tables:
                writer.write_table(table)
    except pa.ArrowInvalid:
        raise ConfigError(f"{place.name}: a column holds bytes, which CSV cannot. Write Parquet.") from None


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema((f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in schema)


def _unified(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Columns outside the schema may differ from file to file. Where their types clash, they become text."""
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        kinds.setdefault(field.name, set()).update({field.type} - {pa.null()})
    return pa.schema((name, next(iter(own)) if len(own) == 1 else pa.string()) for name, own in kinds.items())


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    names = set(table.column_names)
    columns = [table[f.name] if f.name in names else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, schema.names).cast(schema)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    schema = _unified([_plain(table.schema) for table in tables])
    return pa.concat_tables(_conformed(table, schema) for table in tables)
