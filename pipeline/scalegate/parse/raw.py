"""What readers are asked for, and what they give back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from scalegate.config.models import Read
from scalegate.core.chunk import MAX_CHUNK_ROWS, Failure, Ints
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Locale, Schema, arrow_type
from scalegate.core.wording import quoted
from scalegate.errors import UnreadableData
from scalegate.parse.cells import MIXED

MAX_COLUMNS = 20_000
HEAD_ROWS = 1000

# Field metadata for text whose format has no way to say what it is.
ANYTHING = {b"maybe": b"anything"}
FRACTIONS = {b"maybe": b"dates, or numbers that are more than digits"}
DATES = {b"maybe": b"dates"}
DECIMALS = {b"surely": b"decimals"}


@dataclass(frozen=True)
class Reading:
    """Without a `locale`, a reader leaves text as text. `only` lets it skip other columns."""

    settings: Read
    schema: Schema
    locale: Locale | None = None
    only: Sequence[str] | None = None
    chunk_rows: int | None = None
    only_text: bool = False
    """This lets a reader skip the columns that it knows to hold none."""
    needs_every_column: bool = False
    """In the first raw chunk. Otherwise one that the schema does not have may start in a later one."""

    @cached_property
    def types(self) -> dict[str, pa.DataType | None]:
        return {name: arrow_type(column.dtype) for name, column in self.schema.columns.items()}

    @cached_property
    def by_folded_name(self) -> dict[str, str]:
        counts = Counter(map(fold, self.schema.columns))
        aliases = {fold(alias): name for alias, name in self.settings.aliases.items()}
        return aliases | {fold(name): name for name in self.schema.columns if counts[fold(name)] == 1}

    def rows_at_once(self, columns: int) -> int:
        """About 2.6 million cells, but enough rows that a wide table's per-column overhead is small."""
        width = max(columns, 1)
        return min(self.chunk_rows or max(2_700_000 // width, min(2**14, 16_000_000 // width)), MAX_CHUNK_ROWS)

    def rename(self, header: Sequence[str]) -> list[str]:
        """The header as the schema spells it, where only case or spacing differs, or the config has an alias."""
        require_few_columns(len(header))
        known, present = self.schema.columns, set(header)
        if len(present) == len(header) and present <= known.keys():
            return list(header)
        names = [name if name in known else self.by_folded_name.get(fold(name), name) for name in header]
        names = [old if new in present else new for old, new in zip(header, names, strict=True)]
        for name, count in Counter(names).items():
            if count > 1:
                twins = {old: None for old, new in zip(header, names, strict=True) if new == name}
                fact = f"{count} columns are named" if len(twins) == 1 else f"{quoted(twins)} could each be"
                raise UnreadableData(f'{fact} "{name}". Rename or remove one, or set read.header and read.names')
        return names


@dataclass(frozen=True, eq=False)
class RawChunk:
    """Rows as a reader found them.

    `failures` are rows that could not be split into cells; they are null in `table`, and whole in `as_written`.
    `delimiter` is set for delimited text. `padded` says that people may have put spaces around cells.
    """

    table: pa.Table
    failures: tuple[Failure, ...] = ()
    notes: tuple[Finding, ...] = ()
    as_written: Callable[[], pa.Table] | None = None
    delimiter: str | None = None
    padded: bool = False
    locale: Locale | None = None
    positions: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Empty until the rows are numbered."""

    def __len__(self) -> int:
        return len(self.table)

    @staticmethod
    def join(run: Sequence[RawChunk]) -> RawChunk:
        """Of numbered raw chunks that are alike. If they have no columns, only `positions` still counts their rows."""
        if len(run) == 1:
            return run[0]
        starts = zip(run, accumulate(map(len, run), initial=0), strict=False)
        return replace(
            run[0],
            table=pa.concat_tables(raw.table for raw in run),
            failures=tuple(replace(fault, rows=fault.rows + start) for raw, start in starts for fault in raw.failures),
            as_written=lambda: pa.concat_tables(raw.original() for raw in run),
            positions=np.concatenate([raw.positions for raw in run]),
        )

    def slice(self, start: int, length: int) -> RawChunk:
        length = min(length, max(len(self) - start, 0))  # Arrow would make up rows for a table without columns
        if length == len(self):
            return self
        failures = []
        for failure in self.failures:
            first, last = failure.rows.searchsorted([start, start + length])
            if first < last:
                rows, details = failure.rows[first:last] - start, failure.details[first:last]
                failures.append(replace(failure, rows=rows, details=details))
        as_written = self.as_written and (lambda: self.original().slice(start, length))
        table, positions = self.table.slice(start, length), self.positions[start : start + length]
        return replace(self, table=table, failures=tuple(failures), as_written=as_written, positions=positions)

    def is_like(self, other: RawChunk) -> bool:
        """Whether the two can be converted, and quarantined, as one."""
        ours, theirs = ((raw.locale, raw.padded, raw.delimiter, raw.notes, not raw.as_written) for raw in (self, other))
        return ours == theirs and bool(self._fields.equals(other._fields, check_metadata=True))

    @cached_property
    def _fields(self) -> pa.Schema:
        """The fields' metadata matters. The table's does not, and pandas writes another in each file."""
        return self.table.schema.remove_metadata()

    def original(self) -> pa.Table:
        """The cells before any was typed, beside the columns that came from folder names. Mixed ones become text."""
        written = self.as_written().columns if self.as_written else []
        columns = written + self.table.columns[len(written) :]
        shown = [cells.flatten()[0] if cells.type == MIXED else cells for cells in columns]
        return pa.table(shown, self.table.column_names)


@dataclass(frozen=True)
class Part:
    """Rows that can be read, and read again, apart from all others: a file or a few row groups.

    A reader yields at least one raw chunk, so that even an empty table shows its header.
    """

    read: Callable[[Reading], Iterator[RawChunk]]
    start: int
    size: int = 0
    rows: int | None = None
    is_text: bool = False
    read_whole: Callable[[], pa.Table | None] | None = None
    """For a tiny file: a quick way to its unchecked rows, which gives None if anything is amiss."""


def fold(name: str) -> str:
    """What is left of a name without case and spacing.

    >>> fold(" Wind  Speed") == fold("wind_speed")
    True
    """
    return "".join(normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ").split())


def renaming_notes(header: Sequence[str], names: Sequence[str]) -> tuple[Finding, ...]:
    renamed = [old for old, new in zip(header, names, strict=True) if old != new]
    return (Kind.HEADER.info(f"matched to the schema despite case or spacing: {quoted(renamed)}"),) if renamed else ()


def require_few_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise UnreadableData(f"it has {count:,} columns and the limit is {MAX_COLUMNS:,}. Split it")


EMPTY_ROWS = Kind.EMPTY_ROWS.info("empty rows were skipped")
