"""Files on a disk or behind a URL, and the one way their faults reach the user."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from scalegate.config_file import require_variables
from scalegate.errors import ConfigError, StorageError, needs_extra

# Exceptions of storage clients that do not derive from OSError.
CLIENTS = ("aiohttp", "aiobotocore", "botocore", "azure", "gcsfs", "google", "paramiko", "fsspec")


@dataclass(frozen=True)
class Place:
    """`name` is for messages: the path as the user wrote it, without credentials."""

    fs: fsspec.AbstractFileSystem
    path: str
    name: str

    @classmethod
    def of(cls, url: str | os.PathLike[str]) -> Place:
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
                else (LocalFileSystem(), os.path.abspath(text))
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

    def __truediv__(self, child: str) -> Place:
        return Place(self.fs, f"{self.path.rstrip('/')}/{child}", f"{self.name.rstrip('/')}/{child}")

    def sibling(self, basename: str) -> Place:
        folder, slash, _ = self.name.rstrip("/").rpartition("/")
        return Place(self.fs, f"{self.path.rstrip('/').rpartition('/')[0]}/{basename}", folder + slash + basename)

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

    def create(self, content: bytes) -> bool:
        """Make this file appear whole, unless it exists. Of many that race, exactly one gets True."""
        with self.faults():
            if self.is_local:
                os.makedirs(os.path.dirname(self.path), exist_ok=True)
            try:
                if self.is_local:
                    self._link(content)
                else:
                    self.fs.pipe_file(self.path, content, mode="create")  # on S3, a conditional PUT
            except FileExistsError:
                return False
        return True

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, OSError) and type(error).__module__.partition(".")[0] not in CLIENTS:
                raise
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {redact(str(error))}"
            raise StorageError(f"{self.name}: {cause}. Check the path, its permissions and the storage.") from None

    def _link(self, content: bytes) -> None:
        draft = self.sibling(f".{self.basename}.{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft.path, self.path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft.path)


def redact(text: str) -> str:
    """Drop the credentials and the query string of every URL in some text.

    >>> redact("https://ann:secret@example.com/a.csv?token=1")
    'https://example.com/a.csv'
    """
    return re.sub(r"(://[^\s?]*)\?\S*=\S*", r"\1", re.sub(r"://[^\s/@]*:\S*@|://[^\s/]*@", "://", text))
