"""Finding the files that a path, folder or glob stands for."""

import glob
import heapq
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

from scalegate.errors import ConfigError
from scalegate.read.files import BLOCK_BYTES, NOT_DATA, File, stamp_of
from scalegate.storage.location import Location
from scalegate.storage.web import Download, can_be_read_in_place

Pattern = tuple[str, ...]
"""A glob's parts, one for each level. With none left, everything below matches."""
WILDCARD = re.compile(r"[*?\[]")
EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")


def find_files(path: str, excluded: Sequence[Location] = ()) -> list[File]:
    """Sorted by path, and none if nothing is there. Hidden and half-written files are left out of a listing."""
    location = Location.of(path)
    with location.faults():
        if _dangles(location) or (_may_exist(path) and location.kind() == "file"):
            return [file_at(location)]
        root, pattern = split_glob(path)
        barred = [
            folder.resolved().path.rstrip("/") + "/" for folder in excluded if folder.fs.protocol == root.fs.protocol
        ]
        files = list((_local_files if root.is_local else _remote_files)(root, pattern, tuple(barred)))
    if any(TABLE_LOG.search(file.relative) for file in files):
        raise ConfigError(
            f"{location.name}: it is a Delta, Hudi or Iceberg table, whose files include deleted rows. "
            "Pass it as an Arrow table from its own library, or export it."
        )
    return sorted(files, key=lambda file: file.relative)


def file_at(location: Location) -> File:
    with location.faults():
        return _file(location, location.name.rstrip("/").rpartition("/")[2])


def split_glob(path: str) -> tuple[Location, Pattern]:
    """The folder before the first wildcard, and the rest. A name that exists, such as `data [old]`, is no wildcard."""
    parts = path.replace(os.sep, "/").rstrip("/").split("/")
    if not path.startswith(("http://", "https://")) or "?" not in path:  # there, ? starts a query
        for index, part in enumerate(parts):
            if WILDCARD.search(part) and not _exists("/".join(parts[: index + 1])):
                return Location.of("/".join([*parts[:index], ""]) or "."), tuple(filter(None, parts[index:]))
    return Location.of(path), ()


def _exists(path: str) -> bool:
    return _may_exist(path) and Location.of(path).exists()


def _may_exist(path: str) -> bool:
    """Windows allows no * or ? in a name, and answers a question about one with an error. So may a web server."""
    if path.startswith(("http://", "https://")):
        return "?" in path or "*" not in path
    return os.name != "nt" or "://" in path or not re.search(r"[*?]", path.removeprefix("\\\\?\\"))


def _remote_files(root: Location, pattern: Pattern, barred: tuple[str, ...]) -> Iterator[File]:
    prefix = root.path.rstrip("/") + "/"
    if pattern:
        infos = root.fs.glob(glob.escape(prefix) + "/".join(pattern), detail=True)
        for folder in [path for path, info in infos.items() if info["type"] == "directory"]:
            infos |= root.fs.find(folder, detail=True)
    elif root.speaks("http"):  # it is no file, and a web server has no folders
        infos = {}
    else:
        infos = root.fs.find(root.path, detail=True) if root.exists() else {}
    for path, info in infos.items():
        relative = path.removeprefix(prefix)
        is_file = info["type"] != "directory" and not path.endswith("/")
        if is_file and _is_listed(relative) and not path.startswith(barred):
            yield _file(replace(_child(root, relative), path=path), relative, info)


def _local_files(root: Location, pattern: Pattern, barred: tuple[str, ...]) -> Iterator[File]:
    """fsspec's own glob follows no link to a folder, and stops at one that dangles.

    Paths are visited in order of the links in them, so whatever has several is known by the most direct.
    """
    queue = [(0, "", os.path.realpath(root.path), pattern)]
    seen = set()
    while queue:
        links, relative, real, pattern = heapq.heappop(queue)
        if (real, pattern) in seen or f"{real.replace(os.sep, '/')}/".startswith(barred):
            continue
        seen.add((real, pattern))
        with suppress(FileNotFoundError, NotADirectoryError):  # never there, or taken away since it was listed
            if relative and not relative.endswith("/"):
                yield _file(_child(root, relative), relative)
                continue
            for entry in list(os.scandir(real)):
                child_links = links + 1 if entry.is_symlink() else links
                for name, target, rest in _ways_on(entry, real, _rests(pattern, entry.name)):
                    if _is_listed(relative + name):
                        heapq.heappush(queue, (child_links, relative + name, target, rest))


def _ways_on(entry: os.DirEntry[str], folder: str, rests: list[Pattern]) -> Iterator[tuple[str, str, Pattern]]:
    """The entry's name (a folder's ends in a slash) and real path, with each rest of the pattern that suits it."""
    real = os.path.realpath(entry) if entry.is_symlink() else entry.path
    if entry.is_symlink() and not os.path.exists(entry):
        if () in rests or (rests and not EXTENSION.search(entry.name)):  # then it may have led to a folder
            yield entry.name, entry.path, ()
    elif entry.is_file() and () in rests:
        yield entry.name, real, ()
    elif entry.is_dir() and not (folder + os.sep).startswith(os.path.join(real, "")):  # or it is a loop
        yield from ((f"{entry.name}/", real, rest) for rest in rests)


def _rests(pattern: Pattern, name: str) -> list[Pattern]:
    """What may be left of a pattern once it has matched a name.

    >>> _rests(("**", "a*", "*.csv"), "abc")
    [('**', 'a*', '*.csv'), ('*.csv',)]
    """
    if not pattern:
        return [()]
    if pattern[0] == "**":
        return [pattern, *_rests(pattern[1:], name)]
    return [pattern[1:]] if name == pattern[0] or fnmatchcase(name, pattern[0]) else []


def _is_listed(relative: str) -> bool:
    """A table format's log is listed so that it can be refused."""
    return not NOT_DATA.search(relative) or bool(TABLE_LOG.search(relative))


def _dangles(location: Location) -> bool:
    return location.is_local and os.path.islink(location.path) and not os.path.exists(location.path)


def _child(root: Location, relative: str) -> Location:
    child = root / relative
    return replace(child, name=child.name.removeprefix("./"))


def _file(location: Location, relative: str, info: dict[str, Any] | None = None) -> File:
    if _dangles(location):
        return File(location, relative, 0, "", dangles=True)
    if location.speaks("http"):
        return _web_file(location, relative)
    info = info or location.info()
    return File(location, relative, -1 if info.get("size") is None else info["size"], stamp_of(info))


def _web_file(location: Location, relative: str) -> File:
    info = location.info()  # the links on a page have no sizes or times
    if info.get("mimetype") == "text/html" and info["url"].partition("?")[0].endswith("/"):
        raise ConfigError(
            f"{location.name}: it is a web page, and not a table. "
            f"Name a file, or the page's links with a glob such as {location.name.rstrip('/')}/*.csv."
        )
    if can_be_read_in_place(location.fs, location.path, info):
        return File(location, relative, info["size"], stamp_of(info))
    location, digest = replace(location, copy=Download(location.fs, location.path)), sha256()
    with location.open() as copy:
        while block := copy.read(BLOCK_BYTES):
            digest.update(block)
        return File(location, relative, copy.tell(), f"{copy.tell()} {digest.hexdigest()}")
