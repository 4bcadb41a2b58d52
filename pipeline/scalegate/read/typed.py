"""A source seen through a schema: parts in, typed and numbered chunks out."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import ROW_BITS, Chunk
from scalegate.core.finding import Finding
from scalegate.core.schema import Locale
from scalegate.errors import UnreadableData
from scalegate.parse.cells import without_views
from scalegate.parse.convert import Converter
from scalegate.parse.locale import Evidence
from scalegate.parse.raw import HEAD_ROWS, Part, RawChunk, Reading, renaming_notes
from scalegate.read import tiny_files
from scalegate.read.sizes import CHUNK_BYTES, long_bytes, spans
from scalegate.read.source import Source
from scalegate.validation.header import header_findings

SMALL_TEXT_BYTES = 2**17


@dataclass(frozen=True)
class Reader:
    """Reads parts. It holds no data, so it travels to a worker cheaply. `names` are the source's files."""

    reading: Reading
    names: Sequence[str]
    notes: tuple[Finding, ...] = ()

    def raw_chunks(self, part: Part) -> Generator[RawChunk]:
        """With the schema's names and, if the reading has one, a locale."""
        if not (part.is_text and len(self.names) > 1 and (usual := self.reading.locale)):
            yield from self._named(part, self.reading, self.notes)
        elif plain := self._without_a_locale(part, usual):
            yield from plain
        else:  # each file may have a locale of its own
            evidence = self.evidence([part])
            locale = evidence.settle(usual)
            yield from self._named(part, replace(self.reading, locale=locale), evidence.notes(locale))

    def _without_a_locale(self, part: Part, usual: Locale) -> list[RawChunk] | None:
        """The rows of a small file in which no cell hangs on a locale. That spares reading it twice."""
        if not 0 <= part.size < SMALL_TEXT_BYTES or usual.decimal == "," or usual.date_order or usual.currencies:
            return None
        evidence = Evidence(self.reading)
        with closing(self._named(part, self.reading, ())) as raw_chunks:
            first = list(islice(raw_chunks, 2))
        evidence.add(first[0])
        return None if len(first) > 1 or evidence.has_written_numbers or evidence.days.pairs else first

    def _named(self, part: Part, reading: Reading, notes: tuple[Finding, ...]) -> Generator[RawChunk]:
        try:
            for raw in part.read(reading):
                if raw.locale:  # it has been through here already, and was spooled
                    yield raw
                    continue
                header = raw.table.schema.names
                names = reading.rename(header)
                table = without_views(raw.table if names == header else raw.table.rename_columns(names))
                all_notes = (*raw.notes, *renaming_notes(header, names), *notes)
                yield replace(raw, table=table, notes=all_notes, locale=reading.locale)
        except UnreadableData as error:
            raise UnreadableData(f"{self.names[part.start >> ROW_BITS]}: {error}", error.kind) from None

    def evidence(self, parts: Iterable[Part]) -> Evidence:
        """Reads on only while something is in doubt, so a clean file pays for its first rows alone."""
        in_question = [name for name, kind in self.reading.types.items() if Evidence.concerns(kind)]
        reading = replace(self.reading, locale=None, only=in_question, only_text=True, chunk_rows=HEAD_ROWS)
        as_found = Reader(reading, self.names)
        evidence = Evidence(self.reading)
        for part in parts:
            with closing(as_found.raw_chunks(part)) as raw_chunks:
                for raw in raw_chunks:
                    for rows in filter(len, [raw.slice(0, HEAD_ROWS), raw.slice(HEAD_ROWS, len(raw))]):
                        evidence.add(rows)
                        if not evidence.in_doubt:
                            return evidence
        return evidence

    def batches(self, parts: Sequence[Part]) -> Iterator[RawChunk]:
        """Numbered rows, a chunk's worth at a time: small raw chunks are joined if they are alike, large ones cut."""
        run: list[RawChunk] = []
        rows = size = 0
        joined = tiny_files.joined(parts) if len(parts) > 1 else parts
        for raw, raw_size in chain.from_iterable(map(self._numbered, joined)):
            limit = self.reading.rows_at_once(raw.table.num_columns)
            fits = rows + len(raw) <= limit and size + raw_size <= CHUNK_BYTES
            if run and not (fits and raw.is_like(run[0])):
                yield RawChunk.join(run)
                run, rows, size = [], 0, 0
            run.append(raw)
            rows, size = rows + len(raw), size + raw_size
            if rows > limit // 4 or size > CHUNK_BYTES // 2:
                yield RawChunk.join(run)
                run, rows, size = [], 0, 0
        if run:
            yield RawChunk.join(run)

    def chunk(self, raw: RawChunk) -> Chunk:
        """One of the `batches`, in the schema's types."""
        schema, only = self.reading.schema, self.reading.only
        columns = dict(zip(raw.table.column_names, raw.table.columns, strict=True))
        for name, declared in schema.columns.items():
            if schema.add_missing_columns and declared.required and declared.can_be_added:  # as pandera would
                columns.setdefault(name, pa.chunked_array([pa.nulls(len(raw.positions))]))
        wanted = set(columns if only is None else only)
        if schema.strict == "filter":
            wanted &= set(schema.columns)

        convert = Converter(self.reading.settings, raw.locale or Locale(), raw.padded)
        arrays = {}
        for name, column in columns.items():
            if name in wanted:
                array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
                if name in schema.columns:
                    arrays[name] = convert.as_declared(name, array, schema.columns[name], self.reading.types[name])
                else:
                    arrays[name] = convert(name, array, pa.string() if raw.delimiter else None)

        where = f"{self.names[raw.positions[0] >> ROW_BITS]}: " if len(self.names) > 1 and len(raw) else ""
        notes = (*header_findings(schema, list(columns), where), *raw.notes, *convert.notes) if only is None else ()
        failures = (*raw.failures, *convert.failures)
        return Chunk(arrays, raw.positions, failures, notes, lambda rows: raw.original().take(rows))

    def _numbered(self, part: Part) -> Iterator[tuple[RawChunk, int]]:
        """Each with the bytes of its long cells."""
        start = part.start
        for raw in self.raw_chunks(part):
            if len(raw.positions) and part.rows is not None:  # it was numbered and cut before it was spooled
                yield raw, long_bytes(raw.table)
                continue
            if not len(raw.positions):
                raw = replace(raw, positions=np.arange(start, start + len(raw)))
                start += len(raw)
            step = self.reading.rows_at_once(raw.table.num_columns)
            for offset in range(0, max(len(raw), 1), step):
                rows = raw.slice(offset, step)
                yield from ((rows.slice(first, length), size) for first, length, size in spans(rows.table))


@dataclass(frozen=True)
class TypedSource:
    """`shown_locale` is what this table itself showed: the one to store, if it is the training data."""

    source: Source
    reader: Reader
    shown_locale: Locale | None = None

    @classmethod
    def open(cls, source: Source, reading: Reading, trained: Locale) -> TypedSource:
        """Settle the locale. `trained` is the training data's."""
        evidence = Reader(reading, source.names).evidence(source.parts)
        shown = evidence.shown()
        if len(source.names) > 1 and source.parts[0].is_text:
            # Each file will settle its own. What one leaves open goes by the training data, then by the first files.
            locale = shown.model_copy(update=trained.model_dump(exclude_defaults=True))
        else:
            locale = evidence.settle(trained)
        return cls(source, Reader(replace(reading, locale=locale), source.names, evidence.notes(locale)), shown)

    @property
    def known_rows(self) -> int:
        """At least this many; some formats do not say how many they hold."""
        return sum(part.rows or 0 for part in self.source.parts)

    def only(self, names: Sequence[str] | None) -> TypedSource:
        return replace(self, reader=replace(self.reader, reading=replace(self.reader.reading, only=names)))
