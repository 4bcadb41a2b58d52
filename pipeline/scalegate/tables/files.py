"""Finding the files that a path, folder or glob stands for, and opening their bytes."""

from __future__ import annotations

import errno
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from scalegate.errors import ConfigError, UnreadableData
from scalegate.places import Place, redact
from scalegate.wording import quoted

CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "zip": "zip"}
FORMATS = {
    "parquet": ("parquet", "pq", "parq"),
    "arrow": ("arrow", "feather", "ipc", "arrows"),
    "json": ("json", "jsonl", "ndjson"),
    "excel": ("xlsx", "xlsm", "xls", "xlsb", "ods"),
    "delimited": ("csv", "tsv", "psv", "tab", "txt", "dat", "data"),
}
FORMAT_OF = {suffix: name for name, suffixes in FORMATS.items() for suffix in suffixes}
NOT_DATA = re.compile(
    r"(?i)(^|/)(\.|~\$|_(?![^/]*=[^/]*/))"  # hidden, an Office lock, or a job's marker; but _key=1/ is a partition
    r"|(^|/)(readme|licen[cs]e)(\.txt)?$"
    r"|\.(tmp|part|partial|crdownload|crc|md|lock)$"
)
TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
STAMPS = ("size", "mtime", "ETag", "LastModified", "last_modified", "generation")
DAMAGE = (pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError, NotImplementedError)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """`relative` is the path under the folder or glob that found it. `stamp` changes when it is rewritten."""

    place: Place
    relative: str
    size: int
    stamp: str

    @property
    def codec(self) -> str | None:
        return CODECS.get(self._suffixes[-1])

    @property
    def format(self) -> str:
        return FORMAT_OF.get(self._suffixes[-2 if self.codec else -1], "delimited")

    @property
    def folder_keys(self) -> dict[str, str | None]:
        """The columns of Hive-style folders such as `store=01/`."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in self.relative.split("/")[:-1] if "=" in folder)
        return {key: None if value == HIVE_NULL else value for key, value in pairs}

    def has_changed(self) -> bool:
        with self.place.faults():
            try:
                return _stamp(self.place.fs.info(self.place.path)) != self.stamp
            except FileNotFoundError:
                return True

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes, decompressed."""
        with ExitStack() as stack:
            native = self.place.is_local and self.codec != "zip"  # Arrow then reads without the GIL
            stream = stack.enter_context(pa.OSFile(os.fsencode(self.place.path)) if native else self.place.open())
            if self.codec == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                members = [name for name in archive.namelist() if not name.endswith("/") and not NOT_DATA.search(name)]
                if len(members) != 1:
                    raise UnreadableData(
                        f"the archive holds {quoted(members) or 'no file'}. Unpack it, or keep one table in it"
                    )
                if archive.getinfo(members[0]).flag_bits & 1:
                    raise UnreadableData("the archive has a password. Unpack it first")
                stream = stack.enter_context(archive.open(members[0]))
            elif self.codec:
                stream = stack.enter_context(pa.CompressedInputStream(stream, self.codec))
            yield stream

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Tell damaged bytes, which no retry will mend, from failing storage."""
        with self.place.faults():
            try:
                if not self.size:
                    raise UnreadableData("the file is empty: it has no bytes. Check the job that made it")
                yield
            except UnreadableData as error:
                raise UnreadableData(f"{self.place.name}: {error}") from None
            except DAMAGE as error:
                if not _is_damage(error, self.place):
                    raise
                cause = str(error).splitlines()[0].rstrip(".") if str(error) else type(error).__name__
                raise UnreadableData(
                    f"{self.place.name}: it is damaged or cut short ({cause}). Get a fresh copy"
                ) from None

    @property
    def _suffixes(self) -> list[str]:
        return ["", "", *self.relative.rpartition("/")[2].lower().split(".")[1:]]


def find_files(where: str) -> list[File]:
    """Sorted by path, and none if nothing is there. Hidden and half-written files are left out of a listing."""
    place = Place.of(where)
    with place.faults():
        if (kind := place.kind()) == "file":
            return [_file(place, redact(place.name).rpartition("/")[2], place.fs.info(place.path))]
        root = place if kind else fixed_part(where)
        # fsspec would pass over a folder that it cannot list, and its rows with it.
        strictly = {"on_error": "raise"} if place.is_local else {}
        if root.is_local and root.kind() != "directory":
            return []
        if root.path == place.path:
            found = place.fs.find(place.path, detail=True, **strictly)
        else:
            found = place.fs.glob(place.path, detail=True, **strictly)
            for folder in [path for path, info in found.items() if info["type"] == "directory"]:
                found |= place.fs.find(folder, detail=True, **strictly)
        files = []
        for path, info in sorted(found.items()):
            relative = path.removeprefix(root.path.rstrip("/") + "/")
            if TABLE_LOG.search(relative):
                raise ConfigError(
                    f"{place.name}: it is a Delta, Hudi or Iceberg table, whose files include deleted rows. "
                    "Pass it as an Arrow table from its own library, or export it."
                )
            if info["type"] != "directory" and not NOT_DATA.search(relative) and not path.endswith("/"):
                child = Place(place.fs, path, (root / relative).name.removeprefix("./"))
                files.append(_file(child, relative, place.fs.info(path) if info.get("islink") else info))
        return files


def fixed_part(where: str) -> Place:
    """The folder before a glob's first wildcard, or the whole path if it has none."""
    magic = re.search(r"[*?\[]", where)
    return Place.of(where[: where.rfind("/", 0, magic.start()) + 1] or "." if magic else where)


def require_files(where: str) -> list[File]:
    if files := find_files(where):
        return files
    raise ConfigError(f"{redact(where)}: there is no such file, and no file matches it. Check the path.")


def _is_damage(error: Exception, place: Place) -> bool:
    if isinstance(error, MemoryError):  # terabytes are a damaged length, and no true need
        return bool(re.search(r"\d{13}", str(error)))
    if isinstance(error, OSError):  # Arrow's have no error number, and a damaged zip seeks to before its start
        return type(error) is OSError and (not error.errno or (error.errno == errno.EINVAL and place.is_local))
    return True


def _file(place: Place, relative: str, info: dict[str, Any]) -> File:
    return File(place, relative, -1 if info.get("size") is None else info["size"], _stamp(info))


def _stamp(info: dict[str, Any]) -> str:
    keys = ("size", "ETag") if info.get("ETag") else STAMPS
    return " ".join(str(info[key]).strip('"') for key in keys if info.get(key) is not None)
