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
    if not folder.is_local:
        yield folder
        return
    parent.make_folder()
    with parent.faults():
        lock = _lock(folder).acquire()
    with lock:
        try:
            with parent.faults():
                os.mkdir(folder.path)
            yield folder
        finally:
            _lock_file(folder).remove()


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
            times = [info.get("LastModified") for info in folder.fs.find(folder.path, detail=True).values()]
        return bool(times) and all(time and datetime.now(UTC) - time > ABANDONED_AFTER for time in times)
    try:
        with _lock(folder).acquire(blocking=False):
            # The folder is made under the lock. If it is not there yet, its owner is about to lock a new file.
            ended = folder.exists()
            _lock_file(folder).remove()
            return ended
    except (OSError, StorageError):
        return False


def _lock_file(folder: Location) -> Location:
    return replace(folder, path=f"{folder.path}.lock")


def _lock(folder: Location) -> filelock.BaseFileLock:
    return filelock.FileLock(_lock_file(folder).path, thread_local=False)
