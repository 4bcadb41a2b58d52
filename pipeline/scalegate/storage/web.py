"""What a web server may lack: ranges, a size, or any sign that a file has changed."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import Any

SILENT_SECONDS = 120
VALIDATORS = ("ETag", "Last-Modified", "Content-MD5", "Digest")


def client_options() -> dict[str, Any]:
    """aiohttp would end any download after five minutes. Here only silence does."""
    import aiohttp

    return {"timeout": aiohttp.ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)}


def can_be_read_in_place(fs: Any, url: str, info: dict[str, Any]) -> bool:
    """Whether a job can read any part of the file again, and tell that it is still the same file."""
    if (info["size"] or 0) < 2 or not info.get("partial", True) or not any(map(info.get, VALIDATORS)):
        return False
    with suppress(ValueError), fs.open(url, size=info["size"], cache_type="none") as file:  # raised without ranges
        file.seek(1)
        return len(file.read(1)) == 1
    return False


class Download:
    """A private copy, which is fetched at its first use in each process and goes with this object."""

    def __init__(self, fs: Any, url: str) -> None:
        self._fs, self._url = fs, url
        self._lock = threading.Lock()
        self._path = ""

    def path(self) -> str:
        with self._lock:
            if not self._path:
                descriptor, path = tempfile.mkstemp(prefix="scalegate-")
                weakref.finalize(self, _remove, path)
                with open(descriptor, "wb") as copy, self._fs.open(self._url, block_size=0, size=1) as stream:
                    shutil.copyfileobj(stream, copy, 2**20)
                self._path = path
        return self._path

    def __reduce__(self) -> tuple[Any, ...]:
        return Download, (self._fs, self._url)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
