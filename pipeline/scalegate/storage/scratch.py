"""Hidden folders for unfinished work. A lock, which the system frees however a run ends, shows which are in use."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import filelock

from scalegate.errors import StorageError
from scalegate.storage.location import Location

SCRATCH = re.compile(r"\.scalegate-[0-9a-f]{16}")
# An object store has no locks, so there only time tells a dead run's scratch folder from a live one's.
ABANDONED_AFTER = timedelta(days=1)
TIME_KEYS = ("LastModified", "mtime", "last_modified")  # on S3; GCS and SFTP; Azure


@contextmanager
def scratch(parent: Location) -> Iterator[Location]:
    """A hidden folder for unfinished work, removed afterwards. Those that killed runs left there go first."""
    clear_leftovers(parent)
    with held(parent) as folder:
        try:
            yield folder
        finally:
            folder.remove()


@contextmanager
def held(parent: Location) -> Iterator[Location]:
    """A new hidden folder that is not `abandoned` until the block or the process ends. Messages name its parent."""
    folder = replace(parent / f".scalegate-{secrets.token_hex(8)}", name=parent.name)
    parent.require_writable()
    if not folder.is_local:
        yield folder
        return
    parent.make_folder()
    with locked(folder):
        with parent.faults():
            os.mkdir(folder.path)
        yield folder


@contextmanager
def locked(location: Location, blocking: bool = True) -> Iterator[None]:
    """Hold the lock file beside a local path, and remove it afterwards.

    On POSIX it must go while it is held, or the next holder would lose it. Windows refuses to remove a file that anyone
    has open, so there it goes after its release.
    """
    path = f"{location.path}.lock"
    with location.faults():
        lock = filelock.FileLock(path, thread_local=False).acquire(blocking=blocking)
    is_removed = False
    try:
        with lock:
            try:
                yield
            finally:
                is_removed = _unlinked(path)
    finally:
        if not is_removed:
            _unlinked(path)


def abandoned(parent: Location) -> list[Location]:
    """The scratch folders here whose runs have ended."""
    names = {name.removesuffix(".lock") for name in parent.children() if name.startswith(".")}
    return [parent / name for name in sorted(names) if SCRATCH.fullmatch(name) and _is_abandoned(parent / name)]


def clear_leftovers(parent: Location) -> None:
    for folder in abandoned(parent):
        with suppress(StorageError):  # another user's leftovers must not stop this run
            folder.remove()


def _is_abandoned(folder: Location) -> bool:
    if not folder.is_local:
        with folder.faults():
            infos = folder.fs.find(folder.path, detail=True).values()
        times = [next(filter(None, map(info.get, TIME_KEYS)), None) for info in infos]
        return bool(times) and all(time and datetime.now(UTC) - time > ABANDONED_AFTER for time in times)
    try:
        with locked(folder, blocking=False):
            # The folder is made under the lock. If it is not there yet, its owner is about to lock a new file.
            return folder.exists()
    except StorageError:
        return False


def _unlinked(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
