"""Files on a disk or behind a URL, and the one way their faults reach the user."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from scalegate.config.variables import require_variables
from scalegate.errors import ConfigError, StorageFault, needs_extra
from scalegate.storage.web import Download, client_options

# Exceptions of storage clients that do not derive from OSError.
CLIENTS = ("aiohttp", "aiobotocore", "botocore", "azure", "gcsfs", "google", "paramiko", "fsspec")
# Only these can make a file appear whole, and only if it is absent.
WRITABLE = {"file", "s3", "gs", "abfs", "sftp", "memory"}
# In Azure's container@account, what comes before the @ is no user.
CREDENTIALS = re.compile(r"://[^\s/@]*:\S*@|(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://[^\s/]*@")
SECRET_PARAMETER = re.compile(
    r"(?i)(token|sig|key|secret|pass|pw|cred|auth|code|session|jwt|appid)[^=&]*=|[\w%+/-]{20}"
)


@dataclass(frozen=True)
class Location:
    """`name` is for messages: the path as the user wrote it, without credentials. `copy` is read in its place."""

    fs: fsspec.AbstractFileSystem
    path: str
    name: str
    copy: Download | None = field(default=None, compare=False)

    @classmethod
    def of(cls, url: str | os.PathLike[str]) -> Location:
        text = os.fspath(url)
        name = redact(text).replace(os.sep, "/")
        require_variables(text, name)
        try:
            fs, path = (
                _connect(text, name)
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

    def speaks(self, *protocols: str) -> bool:
        return not set(protocols).isdisjoint(
            [self.fs.protocol] if isinstance(self.fs.protocol, str) else self.fs.protocol
        )

    def require_writable(self) -> None:
        if not self.speaks(*WRITABLE):
            raise ConfigError(f"{self.name}: scalegate only reads from such a URL. Write to a disk, S3 or SFTP.")

    @property
    def native_path(self) -> str | bytes:
        """For Arrow, which takes a name that is not UTF-8 only as bytes, and on Windows takes only text."""
        return self.path if os.name == "nt" else os.fsencode(self.path)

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
        path = os.path.dirname(self.path) if self.is_local else self.path.rstrip("/").rpartition("/")[0]
        return Location(self.fs, path or "/", folder or slash or ".")

    def sibling(self, basename: str) -> Location:
        return self.parent / basename

    def path_to(self, other: Location) -> str:
        """A way to record `other` here that still holds after both have moved together, and has no credentials."""
        if not other.is_local:
            return other.name.rstrip("/")
        if not self.is_local or os.path.splitdrive(self.path)[0].lower() != os.path.splitdrive(other.path)[0].lower():
            return other.path
        return os.path.relpath(other.path, self.path).replace(os.sep, "/")

    def follow(self, path: str) -> Location:
        """The inverse of `path_to`."""
        return Location.of(os.path.join(self.path, path) if self.is_local and "://" not in path else path)

    def resolved(self) -> Location:
        """Where a symbolic link leads."""
        return replace(self, path=os.path.realpath(self.path).replace(os.sep, "/")) if self.is_local else self

    def kind(self) -> str | None:
        """What is there, if anything. A storage fault raises, where fsspec's `exists` would answer False."""
        with self.faults(), suppress(FileNotFoundError, NotADirectoryError):
            return str(self.resolved().info()["type"])
        return None

    def info(self) -> dict[str, Any]:
        try:
            return dict(self.fs.info(self.path))
        except FileNotFoundError as error:  # fsspec's answer to any fault of a web server
            if self.speaks("http") and error.__cause__ and getattr(error.__cause__, "status", 0) not in (404, 410):
                raise error.__cause__ from None
            raise

    def exists(self) -> bool:
        return self.kind() is not None

    def open(self, mode: str = "rb") -> BinaryIO:
        path = self.copy.path() if self.copy else self.path
        return open(path, mode) if self.is_local or self.copy else self.fs.open(path, mode)  # type: ignore[return-value]

    def read(self) -> bytes:
        with self.faults():
            return bytes(self.fs.cat_file(self.path))

    def write(self, content: bytes) -> None:
        """A reader may see half of it. `atomic` has the writes that are seen whole."""
        with self.faults(), self.open("wb") as file:
            file.write(content)

    def children(self) -> list[str]:
        """The names in a folder; none if there is no such folder."""
        with self.faults(), suppress(FileNotFoundError):
            paths = os.listdir(self.path) if self.is_local else self.fs.ls(self.path, detail=False)
            # A console makes a folder on S3 as an empty object of the folder's own name.
            inside = (path.rstrip("/") for path in paths if self.is_local or path.rstrip("/") != self.path.rstrip("/"))
            return sorted({path.rpartition("/")[2] for path in inside})
        return []

    def remove(self) -> None:
        """A file or a whole folder, if it is there."""
        with self.faults(), suppress(FileNotFoundError, NotADirectoryError):
            if self.speaks("sftp"):
                self.fs.remove(self.path)
            elif not self.is_local:
                # fsspec's `rm` would take a name such as `a[1].csv` for a pattern.
                for path in self.fs.find(self.path):
                    self.fs.rm_file(path)
            elif os.path.isdir(self.path):
                shutil.rmtree(self.path)
            else:
                os.unlink(self.path)

    def make_folder(self) -> None:
        if self.is_local and not os.path.isdir(self.path):
            if self.parent.path != self.path:  # or it is a drive that is not there
                self.parent.make_folder()
            with self.faults():
                os.makedirs(self.path, exist_ok=True)
            self.parent.sync()

    def sync(self) -> None:
        """Make a local file's bytes, or a folder's names, outlast a power cut."""
        if not self.is_local or (os.name == "nt" and os.path.isdir(self.path)):  # Windows cannot open a folder
            return
        with self.faults():
            descriptor = os.open(self.path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # some mounts have no such call
                    raise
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
            raise StorageFault(self.name, cause, "Check the path, its permissions and the storage") from None


def _connect(url: str, name: str) -> tuple[fsspec.AbstractFileSystem, str]:
    scheme, _, rest = url.partition("://")
    options = {}
    if scheme in ("sftp", "ssh"):
        with needs_extra("sftp", f"{name}: SFTP"):
            from scalegate.storage.sftp import Sftp
        address, _, path = rest.partition("/")
        return Sftp(address), f"/{path.rstrip('/')}"
    if scheme == "s3":
        with needs_extra("s3", f"{name}: S3"):
            import s3fs  # noqa: F401
    if scheme in ("http", "https"):
        with needs_extra("http", f"{name}: HTTP"):
            options["client_kwargs"] = client_options()
    # Another process may write at any time, so a remembered listing is never right.
    fs, path = fsspec.url_to_fs(url, use_listings_cache=False, **options)
    return fs, path


def redact(text: str) -> str:
    """Drop the credentials and the query string of every URL in some text.

    >>> redact("https://ann:secret@example.com/a.csv?token=1")
    'https://example.com/a.csv'
    """
    return re.sub(r"(://[^\s?]*)\?\S*=\S*", r"\1", CREDENTIALS.sub("://", text))


def may_hold_secret(url: str) -> bool:
    """Whether a URL has a password, or a parameter that is named or spelt like a key. `?format=csv` is neither."""
    bare_user = re.sub(r"^(sftp|ssh|ftp|smb)://[^:/@]*@", r"\1://", url)
    return bool(CREDENTIALS.search(bare_user) or SECRET_PARAMETER.search(url.partition("?")[2]))
