"""Files on a disk or behind a URL, and the one way their faults reach the user."""

from __future__ import annotations

import ctypes
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import BinaryIO

import filelock
import fsspec
from fsspec.implementations.local import LocalFileSystem

from scalegate.config.variables import require_variables
from scalegate.errors import ConfigError, StorageError, needs_extra

# Exceptions of storage clients that do not derive from OSError.
CLIENTS = ("aiohttp", "aiobotocore", "botocore", "azure", "gcsfs", "google", "paramiko", "fsspec")
SCRATCH = re.compile(r"\.scalegate-[0-9a-f]{16}")
# An object store has no locks, so there only time tells a dead run's scratch folder from a live one's.
ABANDONED_AFTER = timedelta(days=1)
AT_FDCWD, RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class Location:
    """`name` is for messages: the path as the user wrote it, without credentials."""

    fs: fsspec.AbstractFileSystem
    path: str
    name: str

    @classmethod
    def of(cls, url: str | os.PathLike[str]) -> Location:
        text = os.fspath(url)
        name = redact(text)
        require_variables(text, name)
        try:
            if text.startswith("s3://"):
                with needs_extra("s3", f"{name}: S3"):
                    import s3fs  # noqa: F401
            # Another process may write at any time, so a remembered listing is never right.
            fs, path = (
                fsspec.url_to_fs(text, use_listings_cache=False)
                if "://" in text
                else (LocalFileSystem(), os.path.abspath(os.path.expanduser(text)))
            )
        except (ImportError, ValueError) as error:
            raise ConfigError(
                f"{name}: {redact(str(error))}. Check the URL's scheme, or install its package."
            ) from None
        return cls(fs, path.replace(os.sep, "/"), name)

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def basename(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return self.basename.rpartition(".")[2].lower() if "." in self.basename else ""

    def __truediv__(self, child: str) -> Location:
        name = child if self.name == "." else f"{self.name.rstrip('/')}/{child}"
        return Location(self.fs, f"{self.path.rstrip('/')}/{child}", name)

    @property
    def parent(self) -> Location:
        folder, slash, _ = self.name.rstrip("/").rpartition("/")
        return Location(self.fs, self.path.rstrip("/").rpartition("/")[0] or "/", folder or slash or ".")

    def sibling(self, basename: str) -> Location:
        return self.parent / basename

    def resolved(self) -> Location:
        """Where a symbolic link leads."""
        return replace(self, path=os.path.realpath(self.path).replace(os.sep, "/")) if self.is_local else self

    def kind(self) -> str | None:
        """What is there, if anything. A storage fault raises, where fsspec's `exists` would answer False."""
        with self.faults(), suppress(FileNotFoundError, NotADirectoryError):
            return str(self.fs.info(self.resolved().path)["type"])
        return None

    def exists(self) -> bool:
        return self.kind() is not None

    def open(self, mode: str = "rb") -> BinaryIO:
        return open(self.path, mode) if self.is_local else self.fs.open(self.path, mode)  # type: ignore[return-value]

    def read(self) -> bytes:
        with self.faults():
            return bytes(self.fs.cat_file(self.path))

    def children(self) -> list[str]:
        """The names in a folder; none if there is no such folder."""
        with self.faults(), suppress(FileNotFoundError):
            paths = os.listdir(self.path) if self.is_local else self.fs.ls(self.path, detail=False)
            return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)
        return []

    def create(self, content: bytes, workshop: Location | None = None) -> bool:
        """Make this file appear whole, unless it exists. Of many that race, exactly one gets True.

        On a disk it is drafted in `workshop`, or else beside itself.
        """
        with self.faults():
            try:
                if self.is_local:
                    self._link(content, workshop or self.parent)
                else:
                    self.fs.pipe_file(self.path, content, mode="create")  # on S3, a conditional PUT
            except OSError as error:
                # s3fs knows AWS's wording of the refusal, but not that of other S3 servers.
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if (isinstance(error, FileExistsError) or code == "PreconditionFailed") and self.exists():
                    return False
                raise
        return True

    def move(self, target: Location) -> None:
        """Put this file or local folder in the target's place in one step. What was there may be left here."""
        with target.faults():
            if not self.is_local:
                self.fs.cp_file(self.path, target.path)
                return
            target.parent.make_folder()
            if os.path.isdir(self.path) and os.path.isdir(target.path):
                _exchange(self.path, target.path)
            else:
                os.replace(self.path, target.path)
            target.parent.sync()

    def remove(self) -> None:
        """A file or a whole folder, if it is there."""
        with self.faults(), suppress(FileNotFoundError, NotADirectoryError):
            if not self.is_local:
                # fsspec's `rm` would take a name such as `a[1].csv` for a pattern.
                for path in self.fs.find(self.path):
                    self.fs.rm_file(path)
            elif os.path.isdir(self.path):
                shutil.rmtree(self.path)
            else:
                os.unlink(self.path)

    def make_folder(self) -> None:
        if self.is_local and not os.path.isdir(self.path):
            self.parent.make_folder()
            with self.faults():
                os.makedirs(self.path, exist_ok=True)
            self.parent.sync()

    def sync(self) -> None:
        """Make a local file's bytes, or a folder's names, outlast a power cut."""
        if self.is_local and os.name == "posix":
            with self.faults():
                descriptor = os.open(self.path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, OSError) and type(error).__module__.partition(".")[0] not in CLIENTS:
                raise
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {redact(str(error))}"
            raise StorageError(f"{self.name}: {cause}. Check the path, its permissions and the storage.") from None

    def _link(self, content: bytes, workshop: Location) -> None:
        self.parent.make_folder()
        with scratch(workshop) as folder:
            with (draft := folder / "draft").open("wb") as file:
                file.write(content)
            draft.sync()
            os.link(draft.path, self.path)
        self.parent.sync()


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


def _exchange(new: str, old: str) -> None:
    """Python has no call that swaps two folders. Where the system has none either, `old` is absent for a moment."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if swap is None or swap(AT_FDCWD, os.fsencode(new), AT_FDCWD, os.fsencode(old), RENAME_EXCHANGE):
        os.rename(old, f"{new}.old")
        os.rename(new, old)


def redact(text: str) -> str:
    """Drop the credentials and the query string of every URL in some text.

    >>> redact("https://ann:secret@example.com/a.csv?token=1")
    'https://example.com/a.csv'
    """
    return re.sub(r"(://[^\s?]*)\?\S*=\S*", r"\1", re.sub(r"://[^\s/@]*:\S*@|://[^\s/]*@", "://", text))
