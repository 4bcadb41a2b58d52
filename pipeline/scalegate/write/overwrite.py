"""An output replaces an earlier output, and nothing else. Each kind of file shows by its content who wrote it."""

import errno
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.errors import ConfigError
from scalegate.read.files import File
from scalegate.read.formats.registry import DATA_SUFFIXES
from scalegate.storage.location import Location
from scalegate.write.staging import VERSION_KEY, format_of

T = TypeVar("T")
PART = re.compile(r"part-\d+\.parquet")
# `write_csv` quotes every name but the last, which other writers do not. In format 1 it quoted them all.
CSV_HEADER = re.compile(rb'(?:"(?:[^"]++|"")*+",)++is_outlier\n')
QUOTED_CSV_HEADER = re.compile(rb'(?:"(?:[^"]++|"")*+",)++"is_outlier"\n')
CSV_ENDINGS = (b",true\n", b",false\n")
MAX_HEADER_BYTES = 2**22
REPORT_KEYS = {"status", "source", "version", "rows", "findings"}
MOVE_IT = "Move it, or choose another path."


def require_usable(location: Location, inputs: Sequence[File]) -> None:
    """Refuse a name that no output can have, and a location that holds one of the job's own inputs."""
    location.require_writable()
    if format_of(location) == "folder" and location.suffix in DATA_SUFFIXES:
        raise ConfigError(
            f"{location.name}: scalegate does not write .{location.suffix}. Name a .parquet or .csv file, or a folder."
        )
    target = location.resolved().path
    for file in inputs:
        if (file.location.resolved().path + "/").startswith(target + "/"):
            raise ConfigError(
                f"{location.name}: writing there would replace the input {file.location.name}. Choose another path."
            )


def require_replaceable(location: Location) -> bool:
    """Refuse whatever is here that scalegate did not write. True if there is something that it did."""
    if location.is_local and location.parent.kind() == "file":
        raise ConfigError(f"{location.parent.name}: a file is in the way. {MOVE_IT}")
    kind = location.kind()
    if kind is None:
        return False
    wants_folder = format_of(location) == "folder" and location.suffix != "json"
    if kind != ("directory" if wants_folder else "file"):
        obstacle = "folder" if kind == "directory" else "file"
        raise ConfigError(f"{location.name}: a {obstacle} is in the way. {MOVE_IT}")
    if wants_folder:
        for name in location.children():
            if not _is_part(location / name):
                raise ConfigError(
                    f'{location.name}: the folder holds "{name}", so it is not an earlier output. '
                    "Name a new folder, or a file in it."
                )
    elif not _is_output(location):
        raise ConfigError(f"{location.name}: it is not an earlier output, so it is not replaced. {MOVE_IT}")
    return True


def metadata_of(location: Location, key: str) -> str | None:
    """What scalegate recorded in this Parquet file, if it wrote it."""
    return (_looked_at(location, _metadata) or {}).get(key.encode(), b"").decode() or None


def is_quoted_csv(location: Location) -> bool:
    """Whether this may be a CSV output of format 1. Its content cannot settle that: any Arrow program writes so."""
    if format_of(location) != "csv" or location.kind() != "file":
        return False
    with location.faults(), location.open() as file:
        return _is_flagged_csv(file, QUOTED_CSV_HEADER)


def _is_part(location: Location) -> bool:
    """Other tools name their parts alike."""
    if location.basename.lower() in (".ds_store", "desktop.ini", "thumbs.db"):
        return True
    return bool(PART.fullmatch(location.basename)) and location.kind() != "directory" and _is_output(location)


def _is_output(location: Location) -> bool:
    """An empty file counts, such as one from mktemp, and so does one that has just gone: neither holds anything."""

    def is_ours(file: BinaryIO) -> bool:
        if not file.seek(0, os.SEEK_END):
            return True
        file.seek(0)
        if location.suffix == "csv":
            return _is_flagged_csv(file, CSV_HEADER)
        if location.suffix == "json":
            return _is_report(file)
        return VERSION_KEY.encode() in _metadata(file)

    return _looked_at(location, is_ours) is not False


def _looked_at(location: Location, look: Callable[[BinaryIO], T]) -> T | None:
    """None if the file is gone. On S3, one that another sweep replaces between two requests must be opened again."""
    with location.faults(), suppress(FileNotFoundError):
        try:
            with location.open() as file:
                return look(file)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        with location.open() as file:
            return look(file)
    return None


def _is_flagged_csv(file: BinaryIO, header: re.Pattern[bytes]) -> bool:
    match = header.match(file.read(MAX_HEADER_BYTES))
    if not match:
        return False
    size = file.seek(0, os.SEEK_END)
    file.seek(size - max(map(len, CSV_ENDINGS)))
    return size == match.end() or file.read().endswith(CSV_ENDINGS)


def _is_report(file: BinaryIO) -> bool:
    with suppress(ValueError):
        document = json.load(file)
        return isinstance(document, dict) and document.keys() >= REPORT_KEYS
    return False


def _metadata(file: BinaryIO) -> dict[bytes, bytes]:
    try:
        return pq.read_metadata(file).metadata or {}
    except (pa.ArrowException, OSError) as error:
        # Arrow's complaints about the bytes have no error number. Nor has S3's answer for a file that is gone.
        if getattr(error, "errno", None) or isinstance(error, FileNotFoundError):
            raise
        return {}
