"""An output replaces an earlier output, and nothing else. Each kind of file shows by its content who wrote it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.errors import ConfigError
from scalegate.read.files import File
from scalegate.read.formats.registry import DATA_SUFFIXES
from scalegate.storage.location import Location
from scalegate.write.staging import VERSION_KEY, format_of

PART = re.compile(r"part-\d+\.parquet")
# `write_csv` quotes every name but the last, which other writers do not. In format 1 it quoted them all.
CSV_HEADER = re.compile(rb'(?:"(?:[^"]++|"")*+",)++is_outlier\n')
QUOTED_CSV_HEADER = re.compile(rb'(?:"(?:[^"]++|"")*+",)++"is_outlier"\n')
CSV_ENDINGS = (b",true\n", b",false\n")
MAX_HEADER_BYTES = 2**22
REPORT_KEYS = {"status", "source", "version", "rows", "findings"}


def require_usable(place: Location, inputs: Sequence[File]) -> None:
    """Refuse a name that no output can have, and a place that holds one of the job's own inputs."""
    if format_of(place) == "folder" and place.suffix in DATA_SUFFIXES:
        raise ConfigError(
            f"{place.name}: scalegate does not write .{place.suffix}. Name a .parquet or .csv file, or a folder."
        )
    target = place.resolved().path
    for file in inputs:
        if (file.location.resolved().path + "/").startswith(target + "/"):
            raise ConfigError(
                f"{place.name}: writing there would replace the input {file.location.name}. Choose another path."
            )


def require_replaceable(place: Location) -> bool:
    """Refuse whatever is here that scalegate did not write. True if there is something that it did."""
    if place.is_local and place.parent.kind() == "file":
        raise ConfigError(f"{place.parent.name}: a file is in the way. Move it, or choose another path.")
    kind = place.kind()
    if kind is None:
        return False
    wants_folder = format_of(place) == "folder" and place.suffix != "json"
    if kind != ("directory" if wants_folder else "file"):
        found = "folder" if kind == "directory" else "file"
        raise ConfigError(f"{place.name}: a {found} is in the way. Move it, or choose another path.")
    if not wants_folder and not _is_output(place):
        raise ConfigError(
            f"{place.name}: it is not an earlier output, so it is not replaced. Move it, or choose another path."
        )
    if wants_folder and (other := next((name for name in place.children() if not _is_part(place / name)), None)):
        raise ConfigError(
            f'{place.name}: the folder holds "{other}", so it is not an earlier output. '
            "Name a new folder, or a file in it."
        )
    return True


def pipeline_of(place: Location) -> str | None:
    """The name of the pipeline that wrote this Parquet file, if one did."""
    with place.faults(), suppress(FileNotFoundError), place.open() as file:
        return _metadata(file).get(b"scalegate.name", b"").decode() or None
    return None


def is_quoted_csv(place: Location) -> bool:
    """Whether this may be a CSV output of format 1. Its content cannot settle that: any Arrow program writes so."""
    if format_of(place) != "csv" or place.kind() != "file":
        return False
    with place.faults(), place.open() as file:
        return _is_flagged_csv(file, QUOTED_CSV_HEADER)


def _is_part(place: Location) -> bool:
    """Other tools name their parts alike."""
    if place.basename == ".DS_Store":
        return True
    return bool(PART.fullmatch(place.basename)) and place.kind() != "directory" and _is_output(place)


def _is_output(place: Location) -> bool:
    """An empty file counts, such as one from mktemp, and so does one that has just gone: neither holds anything."""
    with place.faults(), suppress(FileNotFoundError), place.open() as file:
        if not file.seek(0, os.SEEK_END):
            return True
        file.seek(0)
        if place.suffix == "csv":
            return _is_flagged_csv(file, CSV_HEADER)
        if place.suffix == "json":
            return _is_report(file)
        return VERSION_KEY.encode() in _metadata(file)
    return True


def _is_flagged_csv(file: BinaryIO, header: re.Pattern[bytes]) -> bool:
    found = header.match(file.read(MAX_HEADER_BYTES))
    if not found:
        return False
    size = file.seek(0, os.SEEK_END)
    file.seek(size - max(map(len, CSV_ENDINGS)))
    return size == found.end() or file.read().endswith(CSV_ENDINGS)


def _is_report(file: BinaryIO) -> bool:
    with suppress(ValueError):
        document = json.load(file)
        return isinstance(document, dict) and document.keys() >= REPORT_KEYS
    return False


def _metadata(file: BinaryIO) -> dict[bytes, bytes]:
    try:
        return pq.read_metadata(file).metadata or {}
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # Arrow's complaints about the bytes have no error number
            raise
        return {}
