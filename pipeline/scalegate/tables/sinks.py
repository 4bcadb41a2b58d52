"""Writing chunks so that an output appears whole or not at all.

Workers write one staged part for each chunk. Publishing then moves or joins the parts.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from scalegate.errors import ConfigError
from scalegate.places import Place, scratch
from scalegate.tables.encoders import conformed, decoded, unified, write_csv, write_parquet
from scalegate.tables.files import CODECS, FORMAT_OF, File

VERSION_KEY = "scalegate.version"
PART = re.compile(r"part-\d+\.parquet")
ONLY_PART = "part-0.parquet"
Part = tuple[Place, pa.Schema]
Parts = Mapping[int, Part]
"""Staged parts by the position of their first row."""


@dataclass(frozen=True)
class Output:
    """`x.parquet` or `x.csv` is one file; any other name is a folder of Parquet parts."""

    place: Place
    staging: Place
    metadata: Mapping[str, str]

    def stage(self, position: int, table: pa.Table) -> Part:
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

    def finish(self, parts: Parts) -> None:
        """Do all that can fail, so that only a move is left."""
        ordered = [parts[position] for position in sorted(parts)]
        schema = unified([decoded(own) for _, own in ordered])
        with self._faults():
            if self._keeps_parts:
                for part, own in ordered:
                    if decoded(own) != schema:
                        table = pq.read_table(pa.BufferReader(part.read()))
                        with _writing(part) as file:
                            write_parquet(file, [conformed(table, schema)], schema, self.metadata)
                        part.sync()
            else:
                tables = (_taken(part) for part, _ in ordered)
                if format_of(self.place) == "csv" or any(own != ordered[0][1] for _, own in ordered):
                    tables = (conformed(table, schema) for table in tables)
                with _writing(self._ready) as file:
                    if format_of(self.place) == "csv":
                        write_csv(file, tables, schema, self.place)
                    else:
                        write_parquet(file, tables, schema, self.metadata)
        self._ready.sync()

    def publish(self) -> None:
        joined_folder = format_of(self.place) == "folder" and not self._keeps_parts
        self._ready.move(self.place / ONLY_PART if joined_folder else self.place)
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
    is_folder, is_file = (place.kind() == each for each in ("directory", "file"))
    if place.is_local and place.parent.kind() == "file":
        raise ConfigError(f"{place.parent.name}: a file is in the way. Choose another path.")
    if is_file if kind == "folder" else is_folder:
        raise ConfigError(f"{place.name}: a {'file' if is_file else 'folder'} is in the way. Choose another path.")
    if is_folder and (others := [name for name in place.children() if not _is_part(place / name)]):
        raise ConfigError(
            f'{place.name}: the folder holds "{others[0]}", so it is not an earlier output. '
            "Name a new folder, or a file in it."
        )


def is_foreign(place: Place) -> bool:
    """Whether this file holds a table that scalegate did not write, and so must not replace."""
    if place.kind() != "file":
        return False
    with place.faults(), suppress(pa.ArrowException), place.open() as file:
        if format_of(place) == "csv":
            start = file.read(2**22)
            return b"is_outlier" not in start and b"\n" in start.strip()
        return VERSION_KEY.encode() not in (pq.read_metadata(file).metadata or {})
    return False


def require_not_foreign(place: Place) -> None:
    if is_foreign(place):
        raise ConfigError(
            f"{place.name}: it holds a table that is not an earlier output. Choose another path, or delete it."
        )


def _is_part(place: Place) -> bool:
    """Other tools name their parts alike."""
    return place.basename == ".DS_Store" or bool(PART.fullmatch(place.basename) and not is_foreign(place))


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
