"""Writing chunks so that an output appears whole or not at all.

Workers write one staged part for each chunk. Publishing then moves or joins the parts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.errors import ConfigError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import scratch
from scalegate.write.formats import conformed, decoded, unified, write_csv, write_parquet

VERSION_KEY = "scalegate.version"
ONLY_PART = "part-0.parquet"
StagedChunk = tuple[Location, pa.Schema]
StagedChunks = Mapping[int, StagedChunk]
"""Staged parts by the position of their first row."""


@dataclass(frozen=True)
class Output:
    """`x.parquet` or `x.csv` is one file; any other name is a folder of Parquet parts."""

    place: Location
    staging: Location
    metadata: Mapping[str, str]

    def stage(self, position: int, table: pa.Table) -> StagedChunk:
        part = self.staging / f"part-{position:020d}.parquet"
        with self._faults(), _writing(part) as file:
            if self._keeps_parts:
                write_parquet(file, [table], decoded(table.schema), self.metadata)
            else:
                with pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table)
        if self._keeps_parts:
            part.sync()  # now, while other threads work, and on the machine that wrote it
        return part, table.schema

    def finish(self, parts: StagedChunks) -> Counter[str]:
        """Do all that can fail, so that only a move is left. Returns the formulas made text in each column."""
        ordered = [parts[position] for position in sorted(parts)]
        schemas = [part_schema for _, part_schema in ordered]
        schema = unified([decoded(each) for each in schemas])
        formulas: Counter[str] = Counter()
        with self._faults():
            if self._keeps_parts:
                for part, part_schema in ordered:
                    if decoded(part_schema) != schema:
                        table = pq.read_table(pa.BufferReader(part.read()))
                        with _writing(part) as file:
                            write_parquet(file, [conformed(table, schema)], schema, self.metadata)
                        part.sync()
            else:
                tables = (_taken(part) for part, _ in ordered)
                if format_of(self.place) == "csv" or any(each != schemas[0] for each in schemas):
                    tables = (conformed(table, schema) for table in tables)
                with _writing(self._ready) as file:
                    if format_of(self.place) == "csv":
                        formulas = write_csv(file, tables, schema, self.place)
                    else:
                        write_parquet(file, tables, schema, self.metadata)
        self._ready.sync()
        return formulas

    def publish(self) -> None:
        joined_folder = format_of(self.place) == "folder" and not self._keeps_parts
        atomic.move(self._ready, self.place / ONLY_PART if joined_folder else self.place)
        for name in set(self.place.children()) - {ONLY_PART} if joined_folder else ():
            (self.place / name).remove()  # parts that were copied here from a disk

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with self.place.faults():
                yield
        except pa.ArrowNotImplementedError as error:
            raise ConfigError(
                f"{self.place.name}: a column has a type that cannot be written ({error}). Drop or convert it."
            ) from None

    @property
    def _keeps_parts(self) -> bool:
        """An object store cannot show several files at once, so there a folder holds a single part."""
        return format_of(self.place) == "folder" and self.place.is_local

    @property
    def _ready(self) -> Location:
        return self.staging if self._keeps_parts else self.staging / "whole"


def format_of(place: Location) -> str:
    return place.suffix if place.suffix in ("parquet", "csv") else "folder"


@contextmanager
def staged(place: Location, workshop: Location, metadata: Mapping[str, str]) -> Iterator[Output]:
    """An output whose staging folder, in `workshop`, is removed afterwards, whether or not it was published."""
    with scratch(workshop) as folder:
        (staging := folder / "parts").make_folder()
        yield Output(place, staging, metadata)


def _taken(part: Location) -> pa.Table:
    """Removed at once, a staged part seldom has to reach the disk at all."""
    with pa.OSFile(part.path) if part.is_local else pa.BufferReader(part.read()) as file:
        table = pa.ipc.open_stream(file).read_all()
    part.remove()
    return table


def _writing(place: Location) -> pa.NativeFile:
    return pa.OSFile(place.path, "wb") if place.is_local else pa.PythonFile(place.open("wb"), mode="w")
