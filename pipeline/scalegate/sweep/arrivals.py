"""The batches that a config names: whether each is complete, and what it holds."""

import os
import re
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import file_digest
from io import BufferedReader
from typing import cast

from scalegate.config.models import Config
from scalegate.core.wording import printable
from scalegate.errors import ConfigError
from scalegate.read.files import File
from scalegate.read.listing import file_at, find_files, split_glob
from scalegate.read.source import Source, from_files
from scalegate.storage.location import Location

# A network disk may claim a writer for every file, so that claim is believed for only so long.
WRITER_PATIENCE_SECONDS = 900
# There an empty folder is the same as none, and a web server need not show its folders at all.
OBJECT_STORES = {"s3", "gs", "abfs"}
WEB = {"http", "https"}
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_/.]?(0[1-9]|1[0-2])[-_/.]?([0-3]\d)")


@dataclass(frozen=True)
class FileBatch:
    """`stamp` costs no read, and changes whenever the content may have."""

    file: File
    stamp: str
    listed: float

    def is_complete(self, settle_seconds: float) -> bool:
        """Wait until the file has rested for long enough, and say whether it stayed as it was listed."""
        self.file.require_target()
        location = self.file.location
        if location.is_local and settle_seconds:
            with location.faults(), suppress(FileNotFoundError):
                written = os.path.getmtime(location.path)
                if time.time() - written < WRITER_PATIENCE_SECONDS and _has_writer(location.path):
                    return False
                time.sleep(max(min(written, self.listed) + settle_seconds - time.time(), 0))
        elif "s3" not in location.fs.protocol:  # where an object appears whole
            time.sleep(max(self.listed + settle_seconds - time.time(), 0))
        return not self.has_changed()

    @property
    def name(self) -> str:
        """As its report has it."""
        return self.file.location.name

    def has_changed(self) -> bool:
        return self.file.has_changed()

    def digest(self) -> str:
        with self.file.location.faults(), self.file.location.open() as stream:
            return file_digest(cast(BufferedReader, stream), "sha256").hexdigest()

    def source(self) -> Source:
        return from_files(self.file.location.name, [self.file])


@dataclass(frozen=True)
class QueryBatch:
    """The rows that a query returned, or the file that they were saved in."""

    name: str
    stamp: str
    rows: Source | Location

    def is_complete(self, settle_seconds: float) -> bool:
        return True

    def has_changed(self) -> bool:
        return False

    def digest(self) -> str:
        return self.stamp

    def source(self) -> Source:
        source = self.rows if isinstance(self.rows, Source) else from_files(self.name, [file_at(self.rows)])
        return replace(source, name=self.name, names=[self.name])


Batch = FileBatch | QueryBatch


def arrivals(config: Config, path: str) -> tuple[Location, dict[str, FileBatch]]:
    """The folder that `path` starts at, and the files by their path under it, in order."""
    written = [Location.of(config.output), Location.of(config.store)]
    location = Location.of(path)
    if f"{location.path}/".startswith(tuple(folder.path.rstrip("/") + "/" for folder in written)):
        raise ConfigError(
            f"batches: {location.name} is inside the output or the store. Give those folders of their own."
        )
    root, pattern = split_glob(path)
    files = find_files(path, written)
    now = time.time()
    if files and files[0].location.path == location.path and not pattern:
        files[0].require_target()
        root = location.parent
    elif not files:
        _require_folder(root.parent if root.suffix and not pattern else root)  # one file may be late
    batches = {}
    for file in sorted(files, key=_turn):
        # A name may hold bytes that are not UTF-8, which no report or Prefect parameter can.
        shown = replace(file, location=replace(file.location, name=printable(file.location.name)))
        batches[printable(file.relative)] = FileBatch(shown, _stamp(file), now)
    return root, batches


def _turn(file: File) -> tuple[str, str]:
    """By the date in its path, so that a backlog of several sources keeps in step. "a.csv" comes before "a (1).csv"."""
    date = DATE.search(file.relative)
    return "".join(date.groups()) if date else "undated", file.relative.replace(".", "\0")


def _require_folder(folder: Location) -> None:
    """A mistyped path must not pass for a quiet day."""
    protocols = {folder.fs.protocol} if isinstance(folder.fs.protocol, str) else set(folder.fs.protocol)
    if protocols & OBJECT_STORES:
        bucket = folder.path.partition("/")[0]
        if not replace(folder, path=bucket).exists():
            raise ConfigError(f'batches: there is no bucket "{bucket}". Create it, or correct {folder.name}.')
    elif not protocols & WEB and not folder.exists():
        raise ConfigError(f"batches: there is no folder {folder.name}. Create or mount it, or correct the path.")


def _stamp(file: File) -> str:
    """A copy can keep the old size and modification time, but not the time of the last change.

    Windows tells no such time, but a copy there is at least another file.
    """
    with suppress(OSError):
        if file.location.is_local:
            status = os.stat(file.location.path)
            return f"{file.stamp} {status.st_ino if os.name == 'nt' else status.st_ctime_ns}"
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
