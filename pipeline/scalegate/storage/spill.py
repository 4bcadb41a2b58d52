"""Setting aside what does not fit in memory, in a temporary file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import IO, Any

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.errors import StorageError

HELD_VALUES = 80_000


class SpillFile:
    """Threads may share it. It has no name, so it goes when the process does, however that ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def put(self, content: bytes | memoryview) -> Callable[[], bytes]:
        """Write these bytes, and give the call that reads them back."""
        with self._turn():
            offset, unwritten = self._file.seek(0, 2), memoryview(content)
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        return partial(self._get, offset, len(content))

    def _get(self, offset: int, size: int) -> bytes:
        with self._turn():
            self._file.seek(offset)
            return self._file.read(size)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise StorageError(f"{tempfile.gettempdir()}: {error.strerror}. Make room there, or set TMPDIR.") from error

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - with a buffer, a full disk would fail `close` too
        weakref.finalize(self, file.close)
        return file


class Spill:
    """Numbers gathered over a pass. Once there are many, they wait in a file."""

    def __init__(self, values: Floats) -> None:
        self._held = [values]
        self._count = len(values)
        self._file = SpillFile()
        self._spilled: list[Callable[[], bytes]] = []

    def values(self) -> Floats:
        """A new array, in no particular order."""
        return np.concatenate([*(np.frombuffer(get()) for get in self._spilled), *self._held])

    def __iadd__(self, other: Spill) -> Spill:
        self._held.append(other.values())
        self._count += len(self._held[-1])
        if self._count > HELD_VALUES:
            self._spilled.append(self._file.put(np.concatenate(self._held).tobytes()))
            self._held, self._count = [], 0
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, (self.values(),)
