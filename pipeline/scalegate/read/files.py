"""One file of a table: opening its bytes, and telling when they are damaged or have changed."""

import errno
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from math import inf
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from scalegate.core.wording import quoted
from scalegate.errors import ConfigError, UnreadableData
from scalegate.storage.location import Location

BLOCK_BYTES = 4 * 2**20
CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "xz": "xz", "zip": "zip"}
NOT_DATA = re.compile(
    r"(?i)(^|/)(\.|~\$|_(?![^/]*=[^/]*/))"  # hidden, an Office lock, or a job's marker; but _key=1/ is a partition
    r"|(^|/)(readme|licen[cs]e)(\.txt)?$"
    r"|(^|/)(desktop\.ini|(eh)?thumbs\.db|icon\r|manifest)$|_\$folder\$$|:zone\.identifier$"  # a system's own
    r"|(^|/)(\$recycle\.bin|system volume information|lost\+found|@eadir)/"
    r"|\.(tmp|part|partial|filepart|crdownload|download|lock|bak)$|~$"  # unfinished, or an editor's copy
    r"|\.(crc|md5|sha1|sha256|metadata|lnk|url|md|pdf|docx?|png|jpe?g)$"
)
STAMPS = (
    "size",
    "mtime",
    "ETag",
    "LastModified",
    "last_modified",
    "generation",
    "Last-Modified",
    "Content-MD5",
    "Digest",
)
DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    UnicodeError,
    NotImplementedError,
)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """`relative` is the path under the folder or glob that found it. `stamp` changes when it is rewritten."""

    location: Location
    relative: str
    size: int
    stamp: str
    dangles: bool = False
    true_name: str = ""
    """A name that suits its content, if its own does not."""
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
                info = self.location.info()
                if self.location.copy:  # that cannot change, but may be of a file that was still growing
                    return info["size"] not in (None, self.size)
                return stamp_of(info) != self.stamp
            except FileNotFoundError:
                return True

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        with ExitStack() as stack:
            location, close_later = self.location, stack.enter_context
            native = location.is_local and self.codec not in ("zip", "xz")  # Arrow then reads without the GIL
            stream = close_later(pa.OSFile(location.native_path) if native else location.open())
            if self.codec == "zip":
                stream = close_later(_only_member(close_later(zipfile.ZipFile(stream))))
            elif self.codec == "xz":
                stream = close_later(lzma.LZMAFile(stream))  # noqa: SIM115
            elif self.codec:
                stream = close_later(pa.CompressedInputStream(stream, self.codec))
            yield stream

    @contextmanager
    def open_copy(self, limit: float = inf) -> Iterator[IO[bytes]]:
        """The same, for a reader that must seek. The copy stops once it is longer than `limit`."""
        with self.open() as stream, tempfile.SpooledTemporaryFile(BLOCK_BYTES) as copy:
            while copy.tell() <= limit and (more := stream.read(BLOCK_BYTES)):
                copy.write(more)
            copy.seek(0)
            yield copy

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Tell damaged bytes, which no retry will mend, from failing storage."""
        if not self.size:
            raise UnreadableData("the file is empty: it has no bytes. Check the job that made it", "empty")
        with self.location.faults():
            try:
                yield
            except DAMAGE as error:
                if not self._is_damage(error):
                    raise
                cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                raise UnreadableData(f"it is damaged or cut short ({cause}). Get a fresh copy") from None

    def _is_damage(self, error: Exception) -> bool:
        if isinstance(
            error, MemoryError
        ):  # tens of gigabytes are a damaged length; Arrow gives the size only in its message
            return bool(re.search(r"\d{11}", str(error)))
        if isinstance(error, OSError):  # Arrow's have no error number, and a damaged zip seeks to before its start
            sought_too_far = error.errno == errno.EINVAL and self.location.is_local
            return type(error) is OSError and (not error.errno or sought_too_far)
        return True

    @property
    def _suffixes(self) -> list[str]:
        return ["", "", *(self.true_name or self.relative).rpartition("/")[2].lower().split(".")[1:]]


def stamp_of(info: dict[str, Any]) -> str:
    keys = ("size", "ETag") if info.get("ETag") else STAMPS
    return " ".join(str(info[key]).strip('"') for key in keys if info.get(key) is not None)


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    members = [name for name in archive.namelist() if not name.endswith("/") and not NOT_DATA.search(name)]
    if len(members) != 1:
        raise UnreadableData(f"the archive holds {quoted(members) or 'no file'}. Unpack it, or keep one table in it")
    if archive.getinfo(members[0]).flag_bits & 1:
        raise UnreadableData("the archive has a password. Unpack it first")
    return archive.open(members[0])
