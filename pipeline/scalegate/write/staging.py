"""Writing chunks so that an output appears whole or not at all.

Workers stage one file for each chunk. Publishing then moves or joins those files.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.core.parallel import side_by_side
from scalegate.errors import ConfigError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import scratch
from scalegate.write.formats import conformed, decoded, unified, write_csv, write_parquet

VERSION_KEY = "scalegate.version"
ONLY_PART = "part-0.parquet"
StagedChunk = tuple[Location, pa.Schema]


@dataclass
class Output:
    """`x.parquet` or `x.csv` is one file; any other name is a folder of Parquet parts."""

    target: Location
    staging: Location
    metadata: Mapping[str, str]
    has_rows: bool = False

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

    def finish(self, chunks: Mapping[int, StagedChunk]) -> Counter[str]:
        """Do all that can fail, so that only a move is left. Returns the formulas made text in each column.

        `chunks` are by the position of their first row.
        """
        self.has_rows = bool(chunks)
        if not chunks:
            return Counter()
        ordered = [chunks[position] for position in sorted(chunks)]
        schema = unified([decoded(chunk_schema) for _, chunk_schema in ordered])
        formulas: Counter[str] = Counter()
        with self._faults():
            if self._keeps_parts:
                self._conform(ordered, schema)
            else:
                formulas = self._join(ordered, schema)
        self._ready.sync()
        return formulas

    def publish(self) -> None:
        if not self.has_rows:
            self.target.remove()  # the rows there are an earlier job's
        elif self._keeps_parts or format_of(self.target) != "folder":
            atomic.move(self._ready, self.target)
        else:
            atomic.move(self._ready, self.target / ONLY_PART)
            for name in set(self.target.children()) - {ONLY_PART}:
                (self.target / name).remove()  # parts that were copied here from a disk

    def _conform(self, chunks: list[StagedChunk], schema: pa.Schema) -> None:
        for part, chunk_schema in chunks:
            if decoded(chunk_schema) != schema:
                table = pq.read_table(pa.BufferReader(part.read()))
                with _writing(part) as file:
                    write_parquet(file, [conformed(table, schema)], schema, self.metadata)
                part.sync()

    def _join(self, chunks: list[StagedChunk], schema: pa.Schema) -> Counter[str]:
        tables = side_by_side(_taken, (part for part, _ in chunks), 1)
        alike = (conformed(table, schema) for table in tables)
        with _writing(self._ready) as file:
            if format_of(self.target) == "csv":
                return write_csv(file, alike, schema, self.target.name)
            differ = any(chunk_schema != chunks[0][1] for _, chunk_schema in chunks)
            write_parquet(file, alike if differ else tables, schema, self.metadata)
        return Counter()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with self.target.faults():
                yield
        except pa.ArrowNotImplementedError as error:
            raise ConfigError(
                f"{self.target.name}: a column has a type that cannot be written ({error}). Drop or convert it."
            ) from None

    @property
    def _keeps_parts(self) -> bool:
        """An object store cannot show several files at once, so there a folder holds a single part."""
        return format_of(self.target) == "folder" and self.target.is_local

    @property
    def _ready(self) -> Location:
        return self.staging if self._keeps_parts else self.staging / "whole"


def format_of(target: Location) -> str:
    return target.suffix if target.suffix in ("parquet", "csv") else "folder"


@contextmanager
def staged(target: Location, workshop: Location, metadata: Mapping[str, str]) -> Iterator[Output]:
    """An output whose staging folder, in `workshop`, is removed afterwards, whether or not it was published."""
    with scratch(workshop) as folder:
        (staging := folder / "parts").make_folder()
        yield Output(target, staging, metadata)


def _taken(part: Location) -> pa.Table:
    """Removed at once, a staged file seldom has to reach the disk at all."""
    with pa.OSFile(part.native_path) if part.is_local else pa.BufferReader(part.read()) as file:
        table = pa.ipc.open_stream(file).read_all()
    part.remove()
    return table


def _writing(target: Location) -> pa.NativeFile:
    return pa.OSFile(target.native_path, "wb") if target.is_local else pa.PythonFile(target.open("wb"), mode="w")
