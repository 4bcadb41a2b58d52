"""Numbers gathered over a pass. Once there are many, they wait in a nameless temporary file."""

from __future__ import annotations

import tempfile
import weakref
from typing import IO, Any

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.errors import StorageError

HELD_VALUES = 80_000


class Spill:
    def __init__(self, values: Floats) -> None:
        self._held = [values]
        self._count = len(values)
        self._file: IO[bytes] | None = None

    def values(self) -> Floats:
        """A new array, in no particular order."""
        if self._file is None:
            return np.concatenate(self._held)
        self._file.seek(0)
        return np.concatenate([np.frombuffer(self._file.read()), *self._held])

    def __iadd__(self, other: Spill) -> Spill:
        self._held.append(other.values())
        self._count += len(self._held[-1])
        if self._count > HELD_VALUES:
            self._spill()
        return self

    def _spill(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.write(np.concatenate(self._held).tobytes())
            self._file.flush()
        except OSError as error:
            raise StorageError(f"{tempfile.gettempdir()}: {error.strerror}. Make room there, or set TMPDIR.") from error
        self._held, self._count = [], 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, (self.values(),)
