"""Mapping a scan over a table's chunks on all cores, and merging the summaries as they come."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import pyarrow as pa

from scalegate.chunk import Chunk
from scalegate.config import Engine as EngineSettings
from scalegate.jobs.progress import listener
from scalegate.summaries.merge import Scanner, merge
from scalegate.tables.piece import Part
from scalegate.tables.spool import Spool
from scalegate.tables.table import Located, Reader, Table

S = TypeVar("S")
T = TypeVar("T")
Run = Sequence[Located]
SMALL_BYTES = 8 * 2**20
PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class Engine:
    settings: EngineSettings

    @property
    def workers(self) -> int:
        return self.settings.workers or int(pa.cpu_count())

    def scanner(self, table: Table, stage: str) -> Scanner:
        return partial(self.scan, table, stage)

    def scan(self, table: Table, stage: str, summarise: Callable[[Chunk], S]) -> S:
        return self.scan_pieces(table, stage, partial(_typed, table.reader, summarise))

    def scan_pieces(self, table: Table, stage: str, summarise: Callable[[Run], S]) -> S:
        groups = list(_grouped(table.source.parts))
        total = table.known_rows if all(part.rows is not None for part in table.source.parts) else None
        return fold(table.reader, groups, summarise, self.workers, lambda done: listener.get()(stage, done, total))

    def each(self, function: Callable[[T], S], items: Iterable[T]) -> list[S]:
        with ThreadPoolExecutor(self.workers) as pool:
            return list(pool.map(function, items))

    def parsed_once(self, table: Table) -> Table:
        """The same table, with its text formats parsed into a temporary file, for a job of several passes."""
        if not any(part.is_text for part in table.source.parts):
            return table
        spool = Spool()
        kept = self.each(
            lambda part: spool.keep(table.reader.pieces(part), part.start) if part.is_text else [part],
            table.source.parts,
        )
        return replace(table, source=replace(table.source, parts=[part for parts in kept for part in parts]))


def fold(
    reader: Reader,
    groups: Sequence[Sequence[Part]],
    summarise: Callable[[Run], S],
    workers: int,
    tell: Callable[[int], None],
) -> S:
    work = _Work(deque(reader.batches(group) for group in groups), summarise)
    if sum(part.size for group in groups for part in group) in range(1, 2**16):
        work.run()
        return work.result[0]
    with ThreadPoolExecutor(workers) as pool:
        running = {pool.submit(work.run) for _ in range(workers)}
        try:
            while running:
                done, running = wait(running, PROGRESS_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                tell(work.rows)
        finally:
            work.stop()
    return work.result[0]


@dataclass
class _Work(Generic[S]):
    """A thread holds a stream only while it reads one chunk, so even a single stream keeps every core busy."""

    streams: deque[Iterator[Run]]
    summarise: Callable[[Run], S]
    result: list[S] = field(default_factory=list)
    rows: int = 0
    _reading: int = 0
    _stopped: bool = False
    _turn: threading.Condition = field(default_factory=threading.Condition)
    _merging: Any = field(default_factory=threading.Lock)

    def run(self) -> None:
        while (run := self._next()) is not None:
            summary, rows = self.summarise(run), sum(len(positions) for _, positions in run)
            del run
            with self._merging:
                self.result[:] = [merge(self.result[0], summary) if self.result else summary]
                self.rows += rows
            del summary

    def stop(self) -> None:
        with self._turn:
            self._stopped = True
            self._turn.notify_all()

    def _next(self) -> Run | None:
        run = None
        while run is None:
            with self._turn:
                self._turn.wait_for(lambda: self.streams or not self._reading or self._stopped)
                if self._stopped or not self.streams:
                    return None
                stream = self.streams.popleft()
                self._reading += 1
            try:
                run = next(stream, None)
            finally:
                with self._turn:
                    self.streams.extendleft([stream] * (run is not None))
                    self._reading -= 1
                    self._turn.notify_all()
        return run


def _typed(reader: Reader, summarise: Callable[[Chunk], S], run: Run) -> S:
    return summarise(reader.chunk(run))


def _grouped(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Neighbouring small parts are read as one stream, so that they can share chunks."""
    group: list[Part] = []
    size = 0
    for part in parts:
        if group and size + part.size > SMALL_BYTES:
            yield group
            group, size = [], 0
        group.append(part)
        size += part.size
    yield group
