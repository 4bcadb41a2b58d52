"""Mapping a scan over a table's chunks, on this machine's cores or on a cluster, and merging the summaries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Generic, TypeVar

import pyarrow as pa

from scalegate.config.models import EngineSettings
from scalegate.core.chunk import Chunk
from scalegate.engine.fold import Handover, fold
from scalegate.engine.progress import listener
from scalegate.parse.raw import Part, RawChunk
from scalegate.read.spool import Spool
from scalegate.read.typed import Reader, TypedSource
from scalegate.summaries.merge import Additive, Scanner, merge

S = TypeVar("S")
T = TypeVar("T")
SMALL_BYTES = 8 * 2**20  # parts are read as one stream until they come to this
TINY_BYTES = 2**18  # less is not worth starting threads for
MANY_FILES = 50  # opening more tiny files than this in every pass costs more than copying them


@dataclass(frozen=True)
class _Counted(Additive, Generic[S]):
    summary: S
    rows: int


@dataclass(frozen=True)
class Engine:
    settings: EngineSettings

    @property
    def workers(self) -> int:
        return self.settings.workers or int(pa.cpu_count())

    def scanner(self, table: TypedSource, stage: str) -> Scanner:
        return partial(self.scan, table, stage)

    def scan(self, table: TypedSource, stage: str, summarise: Callable[[Chunk], S]) -> S:
        reader = table.reader  # this travels to a worker, and the table must not
        return self.scan_raw(table, stage, lambda raw: summarise(reader.chunk(raw)))

    def scan_raw(self, table: TypedSource, stage: str, summarise: Callable[[RawChunk], S]) -> S:
        parts = table.source.parts
        reader = table.reader
        total = table.known_rows if all(part.rows is not None for part in parts) else None

        def counting(raw: RawChunk) -> _Counted[S]:
            return _Counted(summarise(raw), len(raw.positions))

        def tell(so_far: _Counted[S]) -> None:
            listener.get()(stage, so_far.rows, total)

        if address := self._cluster(table):
            from scalegate.engine.cluster import fold_on

            result = fold_on(address, self.workers, _grouped(parts), partial(_alone, reader, counting), tell)
        elif all(part.size >= 0 for part in parts) and sum(part.size for part in parts) < TINY_BYTES:
            result = _alone(reader, counting, parts)
        else:
            reads = (partial(_read, reader.batches(group), counting) for group in _grouped(parts))
            with ThreadPoolExecutor(self.workers) as pool:
                result = fold(reads, pool.submit, self.workers, tell)
        table.source.require_unchanged()  # so that every pass of a job has seen the same rows
        return result.summary

    def each(self, function: Callable[[T], S], items: Iterable[T]) -> list[S]:
        if len(items := list(items)) < 2:
            return list(map(function, items))
        with ThreadPoolExecutor(self.workers) as pool:
            return list(pool.map(function, items))

    def parsed_once(self, table: TypedSource) -> TypedSource:
        """For a job of several passes: a temporary copy, if the table is text or a great many small files."""
        parts = table.source.parts
        scattered = len(parts) > MANY_FILES and sum(part.size for part in parts) < len(parts) * TINY_BYTES
        if self._cluster(table) or not (scattered or any(part.is_text for part in parts)):
            return table
        kept = sorted(self.scan(table, "reading", Spool().keep_chunk), key=lambda part: part.start)
        # What happens to the files no longer matters once they are copied.
        return replace(table, source=replace(table.source, parts=kept, files=()))

    def _cluster(self, table: TypedSource) -> str | None:
        """Rows that are in this process, from a frame or a query, are not worth sending anywhere."""
        return self.settings.dask if table.source.files else None


def _read(stream: Iterator[RawChunk], summarise: Callable[[RawChunk], S]) -> Handover | None:
    """A thread holds a stream only while it reads one chunk, so even a single stream keeps every core busy."""
    raw = next(stream, None)
    return None if raw is None else Handover(partial(summarise, raw), partial(_read, stream, summarise))


def _alone(reader: Reader, summarise: Callable[[RawChunk], S], parts: Sequence[Part]) -> S:
    return reduce(merge, map(summarise, reader.batches(parts)))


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
