"""The batches that a config names: what each is called, whether it is complete, and what it holds."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import file_digest, sha256
from io import BufferedReader
from typing import cast

import pandas as pd

from scalegate.config import Config, Query
from scalegate.errors import ConfigError
from scalegate.places import Place
from scalegate.schema import Schema
from scalegate.tables.cells import as_text
from scalegate.tables.files import File, find_files, fixed_part
from scalegate.tables.piece import Reading
from scalegate.tables.source import Source, from_files, open_source
from scalegate.wording import printable

# A network disk may claim a writer for every file, so that claim is believed for only so long.
WRITER_PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class FileBatch:
    """`stamp` costs no read, and changes whenever the content may have."""

    file: File
    stamp: str
    listed: float

    def is_complete(self, settle_seconds: float) -> bool:
        """Wait until the file has rested for long enough, and say whether it stayed as it was listed."""
        place = self.file.place
        if place.is_local and settle_seconds:
            with place.faults(), suppress(FileNotFoundError):
                written = os.path.getmtime(place.path)
                if time.time() - written < WRITER_PATIENCE_SECONDS and _has_writer(place.path):
                    return False
                time.sleep(max(min(written, self.listed) + settle_seconds - time.time(), 0))
        elif "s3" not in place.fs.protocol:  # where an object appears whole
            time.sleep(max(self.listed + settle_seconds - time.time(), 0))
        return not self.has_changed()

    def has_changed(self) -> bool:
        return self.file.has_changed()

    def digest(self) -> str:
        with self.file.place.faults(), self.file.place.open() as stream:
            return file_digest(cast(BufferedReader, stream), "sha256").hexdigest()

    def source(self) -> Source:
        return from_files(self.file.place.name, [self.file])


@dataclass(frozen=True)
class QueryBatch:
    """The rows that a query returned, once. They are named for their content."""

    rows: Source
    stamp: str

    def is_complete(self, settle_seconds: float) -> bool:
        return True

    def has_changed(self) -> bool:
        return False

    def digest(self) -> str:
        return self.stamp

    def source(self) -> Source:
        return self.rows


Batch = FileBatch | QueryBatch


def arrivals(config: Config) -> dict[str, Batch]:
    """Files by their path under the config's folder or glob, in order; or a query's rows, if it has any."""
    batches = config.required_batches()
    if isinstance(batches, Query):
        return _queried(batches, config)
    own = tuple(Place.of(folder).path.rstrip("/") + "/" for folder in (config.output, config.store))
    where = Place.of(batches)
    if f"{where.path}/".startswith(own):
        raise ConfigError(f"batches: {where.name} is inside the output or the store. Give those folders of their own.")
    folder = fixed_part(batches)
    folder = folder.parent if folder.path == where.path and "." in where.basename else folder  # one file may be late
    if where.is_local and not where.exists() and not folder.exists():
        raise ConfigError(f"batches: there is no folder {folder.name}. Create or mount it, or correct the path.")
    files, now = find_files(batches), time.time()
    found: dict[str, Batch] = {}
    for file in files:
        if not file.place.path.startswith(own):
            # A name may hold bytes that are not UTF-8, which no report or Prefect parameter can.
            shown = replace(file, place=replace(file.place, name=printable(file.place.name)))
            found[printable(file.relative)] = FileBatch(shown, _stamp(file), now)
    return found


def _stamp(file: File) -> str:
    """A copy can keep the old size and modification time, but not the time of the last change."""
    with suppress(OSError):
        if file.place.is_local:
            return f"{file.stamp} {os.stat(file.place.path).st_ctime_ns}"
    return file.stamp


def _has_writer(path: str) -> bool:
    """Linux grants a read lease only on a file that nobody has open for writing. It tells only the file's owner."""
    if sys.platform == "linux":
        import fcntl

        with open(path, "rb") as file:
            try:
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end this process
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except OSError as error:
                return isinstance(error, BlockingIOError)
    return False


def _queried(query: Query, config: Config) -> dict[str, Batch]:
    """Row hashes are summed, since a database may return the same rows in any order."""
    source, reading = open_source(query), Reading(config.read, Schema(columns={}))
    count = total = 0
    for table in (piece.table for part in source.parts for piece in part.read(reading)):
        texts = {index: as_text(column.combine_chunks()).to_pandas() for index, column in enumerate(table.columns)}
        count += len(table)
        total += int(pd.util.hash_pandas_object(pd.DataFrame(texts), index=False).to_numpy().sum())
    digest = sha256(f"{count} {total % 2**64}".encode()).hexdigest()
    name = f"query-{digest[:16]}"
    return {name: QueryBatch(replace(source, name=name), digest)} if count else {}
