"""The one order of all changes to an output folder.

A change is prepared against the journal's latest entry, and happens only if it then creates the next one. Only one
sweep can do that. So there is no lock, yet each batch is published in full knowledge of those before it.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from scalegate.core.frozen import Frozen
from scalegate.core.verdict import Trace
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.store.records import read_record
from scalegate.sweep.key_index import Run


class State(Frozen):
    """Of the output folder, after an entry."""

    version: str | None = None
    """That of every file in `data`."""
    key: tuple[str, ...] = ()
    """The columns, with their types, whose values the `runs` hold."""
    runs: tuple[Run, ...] = ()
    is_indexed: bool = True
    """Whether they hold those of every published batch."""
    changed: int = 0
    """The last entry that changed what is published."""
    traced: int = 0
    """The last entry that has a trace."""
    arrived: datetime | None = None
    fetched: int = 0
    open: tuple[str, ...] = ()
    """How many batches a cursor has saved, and those of them that are neither published nor withdrawn."""
    redo: tuple[str, ...] = ()
    """Batches with rows that were set aside for keys which may since have been freed."""
    switch: str | None = None
    """A folder of batches that were made again, and are now being moved in."""


class Entry(Frozen):
    """`scratch` is a folder with a claim or with saved rows, which any sweep can put in place."""

    state: State
    scratch: str | None = None
    batch: str | None = None
    trace: Trace | None = None
    is_withdrawal: bool = False
    previous_trace: int = 0


class Journal:
    def __init__(self, folder: Location, store: Location) -> None:
        self._folder, self._store = folder, store
        self.number, self.head = 0, Entry(state=State())

    @property
    def state(self) -> State:
        return self.head.state

    def is_behind(self) -> bool:
        return self._file(self.number + 1).exists()

    def catch_up(self) -> bool:
        """Whether there was a later entry. Doubling and then halving the step finds the last without a listing."""
        last, step = self.number, 1
        while self._file(last + step).exists():
            last, step = last + step, 2 * step
        while step := step // 2:
            last += step if self._file(last + step).exists() else 0
        if last == self.number:
            return False
        self.number, self.head = last, self._read(last)
        return True

    def append(self, entry: Entry) -> bool:
        """False if another sweep was first."""
        file, content = self._file(self.number + 1), entry.model_dump_json().encode()
        # An S3 client that repeats a request whose answer was lost is refused by its own first try.
        if not atomic.create(file, content, self._store) and file.read() != content:
            return False
        self.number, self.head = self.number + 1, entry
        return True

    def change(self, **changes: Any) -> bool:
        return self.append(Entry(state=self.state.model_copy(update=changes)))

    def traces(self) -> Iterator[Trace]:
        """The latest first. A batch that was withdrawn since counts as failed."""
        withdrawn = set()
        for entry in self.claimed():
            assert entry.trace
            if entry.is_withdrawal:
                withdrawn.add(entry.trace.source)
            else:
                yield (
                    entry.trace.model_copy(update={"status": "fail"})
                    if entry.trace.source in withdrawn
                    else entry.trace
                )

    def claimed(self) -> Iterator[Entry]:
        """The entries that are about a batch, the latest first."""
        number = self.state.traced
        while number and (entry := self._read(number)).trace:
            yield entry
            number = entry.previous_trace

    def _read(self, number: int) -> Entry:
        return read_record(self._file(number), Entry, "Restore it from a backup.")

    def _file(self, number: int) -> Location:
        return self._folder / f"{number:09d}.json"
