"""Finding the files that a path, folder or glob stands for, and opening their bytes."""

from __future__ import annotations

import errno
import glob
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from scalegate.core.wording import quoted
from scalegate.errors import ConfigError, UnreadableData
from scalegate.read.walk import Pattern, walk
from scalegate.storage.location import Location, redact

CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "zip": "zip"}
NOT_DATA = re.compile(
    r"(?i)(^|/)(\.|~\$|_(?![^/]*=[^/]*/))"  # hidden, an Office lock, or a job's marker; but _key=1/ is a partition
    r"|(^|/)(readme|licen[cs]e)(\.txt)?$"
    r"|\.(tmp|part|partial|crdownload|crc|md|lock)$"
)
TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
STAMPS = ("size", "mtime", "ETag", "LastModified", "last_modified", "generation")
DAMAGE = (pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError, NotImplementedError)
WILDCARD = re.compile(r"[*?\[]")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """`relative` is the path under the folder or glob that found it. `stamp` changes when it is rewritten."""

    location: Location
    relative: str
    size: int
    stamp: str
    dangles: bool = False
    keys: list[str] = field(default_factory=list, compare=False)
    """Its columns, once a reader has had to go through the whole file to learn them."""

    @property
    def codec(self) -> str | None:
        return CODECS.get(self._suffixes[-1])

    @property
    def suffix(self) -> str:
        """The one that names its format."""
        return self._suffixes[-2 if self.codec else -1]

    @property
    def folder_keys(self) -> dict[str, str | None]:
        """The columns of Hive-style folders such as `store=01/`."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in self.relative.split("/")[:-1] if "=" in folder)
        return {key: None if value == HIVE_NULL else value for key, value in pairs}

    def require_target(self) -> None:
        if self.dangles:
            raise ConfigError(
                f"{self.location.name}: it is a link to {self.location.resolved().path}, which is not there. "
                "Restore or mount that, or remove the link."
            )

    def has_changed(self) -> bool:
        with self.location.faults():
            try:
                return _stamp(self.location.fs.info(self.location.path)) != self.stamp
            except FileNotFoundError:
                return True

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes, decompressed."""
        with ExitStack() as stack:
            native = self.location.is_local and self.codec != "zip"  # Arrow then reads without the GIL
            stream = stack.enter_context(pa.OSFile(os.fsencode(self.location.path)) if native else self.location.open())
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
        with self.location.faults():
            try:
                if not self.size:
                    raise UnreadableData("the file is empty: it has no bytes. Check the job that made it", "empty")
                yield
            except UnreadableData as error:
                raise UnreadableData(f"{self.location.name}: {error}", error.kind) from None
            except DAMAGE as error:
                if not _is_damage(error, self.location):
                    raise
                cause = str(error).splitlines()[0].rstrip(".") if str(error) else type(error).__name__
                raise UnreadableData(
                    f"{self.location.name}: it is damaged or cut short ({cause}). Get a fresh copy"
                ) from None

    @property
    def _suffixes(self) -> list[str]:
        return ["", "", *self.relative.rpartition("/")[2].lower().split(".")[1:]]


def find_files(where: str, excluded: Sequence[Location] = ()) -> list[File]:
    """Sorted by path, and none if nothing is there. Hidden and half-written files are left out of a listing."""
    location = Location.of(where)
    with location.faults():
        if _is_dangling(location):
            return [File(location, location.basename, 0, "", dangles=True)]
        if location.kind() == "file":
            return [_file(location, location.name.rpartition("/")[2], location.fs.info(location.path))]
        root, pattern = split_glob(where)
        folders = [folder.path.rstrip("/") + "/" for folder in excluded if folder.fs.protocol == root.fs.protocol]
        files = _local_files(root, pattern, folders) if root.is_local else _remote_files(root, pattern, folders)
    if any(TABLE_LOG.search(file.relative) for file in files):
        raise ConfigError(
            f"{location.name}: it is a Delta, Hudi or Iceberg table, whose files include deleted rows. "
            "Pass it as an Arrow table from its own library, or export it."
        )
    return sorted(files, key=lambda file: file.relative)


def split_glob(where: str) -> tuple[Location, Pattern]:
    """The folder before the first wildcard, and the rest. A name that exists, such as `data [old]`, is no wildcard."""
    parts = where.replace(os.sep, "/").rstrip("/").split("/")
    if not where.startswith(("http://", "https://")) or "?" not in where:  # there, ? starts a query
        for index, part in enumerate(parts):
            if WILDCARD.search(part) and not Location.of("/".join(parts[: index + 1])).exists():
                return Location.of("/".join([*parts[:index], ""]) or "."), tuple(filter(None, parts[index:]))
    return Location.of(where), ()


def require_files(where: str) -> list[File]:
    """The files of one table, which must all be there."""
    files = find_files(where)
    if not files:
        raise ConfigError(f"{redact(where)}: there is no such file, and no file matches it. Check the path.")
    for file in files:
        file.require_target()
    return files


def _local_files(root: Location, pattern: Pattern, excluded: Sequence[str]) -> list[File]:
    files = []
    for relative in walk(root.path, pattern, _is_listed, excluded) if root.kind() == "directory" else ():
        location = _child(root, relative)
        if _is_dangling(location):
            files.append(File(location, relative, 0, "", dangles=True))
        else:
            with suppress(FileNotFoundError):  # taken away since the listing
                files.append(_file(location, relative, root.fs.info(location.path)))
    return files


def _remote_files(root: Location, pattern: Pattern, excluded: Sequence[str]) -> list[File]:
    prefix = root.path.rstrip("/") + "/"
    if pattern:
        found = root.fs.glob(glob.escape(prefix) + "/".join(pattern), detail=True)
        for folder in [path for path, info in found.items() if info["type"] == "directory"]:
            found |= root.fs.find(folder, detail=True)
    else:
        found = root.fs.find(root.path, detail=True) if root.exists() else {}
    files = []
    for path, info in found.items():
        relative = path.removeprefix(prefix)
        is_file = info["type"] != "directory" and not path.endswith("/")
        if is_file and _is_listed(relative) and not path.startswith(tuple(excluded)):
            files.append(_file(replace(_child(root, relative), path=path), relative, info))
    return files


def _is_listed(relative: str) -> bool:
    """A table format's log is listed so that it can be refused."""
    return not NOT_DATA.search(relative) or bool(TABLE_LOG.search(relative))


def _is_dangling(location: Location) -> bool:
    return location.is_local and os.path.islink(location.path) and not os.path.exists(location.path)


def _child(root: Location, relative: str) -> Location:
    child = root / relative
    return replace(child, name=child.name.removeprefix("./")) if child.name.startswith("./") else child


def _is_damage(error: Exception, location: Location) -> bool:
    if isinstance(error, MemoryError):  # terabytes are a damaged length, and no true need
        return bool(re.search(r"\d{13}", str(error)))
    if isinstance(error, OSError):  # Arrow's have no error number, and a damaged zip seeks to before its start
        return type(error) is OSError and (not error.errno or (error.errno == errno.EINVAL and location.is_local))
    return True


def _file(location: Location, relative: str, info: dict[str, Any]) -> File:
    return File(location, relative, -1 if info.get("size") is None else info["size"], _stamp(info))


def _stamp(info: dict[str, Any]) -> str:
    keys = ("size", "ETag") if info.get("ETag") else STAMPS
    return " ".join(str(info[key]).strip('"') for key in keys if info.get(key) is not None)
