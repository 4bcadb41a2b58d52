"""Where the table is in a sheet of cells: under which title, beside which empty columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Failure
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, quoted
from scalegate.errors import UnreadableData
from scalegate.parse.margins import rows_of_units
from scalegate.parse.raw import RawChunk, Reading, fold, renaming_notes, require_few_columns

Row = Sequence[Any]
Cells = Sequence[Sequence[str]]
SEARCHED_ROWS = 100
ROW_NAME = "row_name"
NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")
YEAR = re.compile(r"(1[89]|2[01])[0-9][0-9]")


@dataclass(frozen=True)
class Layout:
    """`fields` names each field of a row; None is a field that must stay empty. Data starts at row `skip`."""

    fields: tuple[str | None, ...]
    skip: int
    notes: tuple[Finding, ...] = ()

    @property
    def names(self) -> list[str]:
        return [name for name in self.fields if name is not None]

    @classmethod
    def find(cls, head: Sequence[Row], reading: Reading, row_names: bool = False) -> Layout:
        """`head` is the first rows. `row_names` says that they are quoted as R quotes them."""
        require_few_columns(max(map(len, head), default=0))
        settings, cells = reading.settings, cells_of(head)
        if not any(map(any, cells)):
            raise UnreadableData("it is empty. Check the job that made it", "empty")
        if settings.header and not any(map(any, cells[settings.header - 1 : settings.header])):
            raise UnreadableData(f"read.header is {settings.header}, but there is nothing in that row. Correct it")
        if settings.names:
            skip = settings.header or _rows_through(settings.names, cells)
            return cls(tuple(reading.rename(settings.names)), _past(cells, skip, settings.skip_first or 0))

        at = settings.header - 1 if settings.header else _header_row(cells[:SEARCHED_ROWS], reading)
        header, below = cells[at], [row for row in cells[at + 1 :] if any(row)]
        notes = []
        if not settings.header and not known_names(header, reading):
            _require_header(header, below)
        if not settings.header and any(map(any, cells[:at])):
            notes.append(Kind.TITLE.info(f"the header was taken from row {at + 1}"))
        units, unit_notes = rows_of_units(below, settings)
        below, notes = below[units:], notes + unit_notes
        if row_names and _are_numbered(below, len(header) + 1):
            header = ["", *header]
        if not header[0] and any(row[0] for row in below):
            header = [ROW_NAME, *header[1:]]
            notes.append(Kind.ROW_NAME.info(f'the first column has no name, so it is called "{ROW_NAME}"'))
        _require_all_named(header, below, at)

        written = [name for name in header if name]
        names = dict(zip(written, reading.rename(written), strict=True))
        width = Counter(map(len, below)).most_common(1)[0][0] if below else 0
        fields = [names.get(name) for name in header] + [None] * (width - len(header))
        return cls(tuple(fields), _past(cells, at + 1, units), (*notes, *renaming_notes(written, list(names.values()))))

    def is_blank(self, row: Row) -> bool:
        """In a table of one column, an empty cell is a missing value."""
        return not any(map(_text, row)) and (len(row) != 1 or len(self.names) > 1)

    def arrange(self, rows: Iterable[tuple[int, Row]], build: Callable[[list[str], list[Row]], pa.Table]) -> RawChunk:
        """A raw chunk from numbered rows. Blank rows go; a row with too few or too many fields is a failure."""
        named = [index for index, name in enumerate(self.fields) if name is not None]
        end = named[-1] + 1
        unnamed = [index for index in range(end) if self.fields[index] is None]
        table: list[Row] = []
        broken: dict[int, Row] = {}
        details = []
        for line, row in rows:
            if self.is_blank(row):
                continue
            if len(row) >= end and not any(map(_text, row[end:])) and not any(_text(row[i]) for i in unnamed):
                table.append([row[index] for index in named] if unnamed else row[:end])
            else:
                count = max(min(len(row), end), *(index + 1 for index, cell in enumerate(row) if _text(cell)), 1)
                is_joined = any("\n" in cell for cell in row if isinstance(cell, str))
                hint = (
                    ", after a quote joined it to earlier lines; if that is a stray, set read.quoting: none"
                    if is_joined
                    else ""
                )
                details.append(f"line {line} has {counted(count, 'field')}{hint}")
                broken[len(table)] = _squeezed(row[:count], len(named))
                table.append([None] * len(named))

        def built(rows: Iterable[Row]) -> pa.Table:
            return build(self.names, list(zip(*rows, strict=True)) or [()] * len(named))

        if not broken:
            return RawChunk(built(table))
        reason = f"the row does not have the header's {counted(len(named), 'field')}"
        failure = Failure(None, Kind.FIELDS, reason, np.array(list(broken)), details)
        return RawChunk(built(table), (failure,), as_written=lambda: built(map(broken.get, range(len(table)), table)))


def known_names(row: Sequence[str], reading: Reading) -> int:
    """How many of the schema's columns a row names."""
    columns, folded = reading.schema.columns, reading.by_folded_name
    return len({cell for cell in row if cell in columns or fold(cell) in folded}) if columns else 0


def cells_of(rows: Iterable[Row]) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in rows]


def table_widths(widths: Sequence[int]) -> Sequence[int]:
    """Of rows with so many cells, those that speak for the table: its title may have more lines than it has rows."""
    wide = [width for width in widths if width > 1]
    return wide if len(wide) > 2 and len(widths) > 2 * len(wide) and min(widths[-3:]) > 1 else widths


def _header_row(cells: Cells, reading: Reading) -> int:
    """The row with most of the schema's names or, failing that, the first that is about as wide as the table."""
    if 2 * known_names(cells[0], reading) == 2 * len(reading.schema.columns) > len(cells[0]):  # no row can have more
        return 0
    filled = [sum(map(bool, row)) for row in cells]
    widths = sorted(table_widths([count for count in filled if count]))
    if not widths:
        raise UnreadableData(f"its first {SEARCHED_ROWS} rows are blank. Set read.header to the header's row")
    typical = widths[len(widths) // 2]
    wide = next(index for index, count in enumerate(filled) if count > typical / 2)
    full = next(index for index, count in enumerate(filled) if count >= typical)
    # A title may fill several cells. But a header may lack its first name, and then the first full row is data.
    if cells[wide][0] and not _has_numbers(cells[full]) and any(map(_has_numbers, cells[full + 1 : full + 2])):
        wide = full
    elif _starts_with_title(cells[wide : wide + 6]):
        wide += 1
    known = [known_names(row, reading) for row in cells]
    best = known.index(max(known))
    margin = 1 if best > wide else 0  # lower down, a row of data may hold one name by chance
    return best if 2 * known[best] > filled[best] or known[best] > 2 * known[wide] + margin else wide


def _starts_with_title(rows: Cells) -> bool:
    """Whether the first row has a length of its own, and the second is words above rows of numbers."""
    if len(rows) < 3 or len(rows[0]) == len(rows[1]) or len(set(map(len, rows[1:]))) > 1:
        return False
    return all(rows[1]) and not any(cell[0].isdigit() for cell in rows[1]) and _has_numbers(rows[-1])


def _past(cells: Cells, start: int, count: int) -> int:
    """The row after so many more that are not blank."""
    return [start, *(at for at, row in enumerate(cells[start:], start + 1) if any(row))][: count + 1][-1]


def _rows_through(names: Sequence[str], cells: Cells) -> int:
    """The rows up to one that repeats these names. A file that has none is data from its first row."""
    folded = list(map(fold, names))
    return next((at for at, row in enumerate(cells, 1) if [fold(cell) for cell in row if cell] == folded), 0)


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(NUMBER.fullmatch, row))


def _are_numbered(rows: Cells, width: int) -> bool:
    """R starts each row with its number, and gives that column no place in the header."""
    numbers = {row[0] for row in rows if len(row) == width and row[0].isdigit()}
    return len(numbers) == len(rows) and any(row[-1] for row in rows)


def _require_header(header: Sequence[str], below: Cells) -> None:
    """Numbers are believable as names if they are years over other figures, or count 0, 1, 2, or rise at length."""
    numbers = {index: cell for index, cell in enumerate(header) if NUMBER.fullmatch(cell)}
    values = [float(cell.replace(",", ".")) for cell in numbers.values()]
    under = [row[index] for row in below[:10] for index in numbers if index < len(row)]
    years = all(map(YEAR.fullmatch, numbers.values())) and not all(map(YEAR.fullmatch, under))
    counting = values == list(range(len(values))) and (len(values) > 2 or len(values) == sum(map(bool, header)))
    rising = len(values) > 20 and all(a < b for a, b in pairwise(values))
    if values and not (years or counting or rising):
        raise UnreadableData(
            f"it seems to have no header, since its first row has numbers such as {quoted([*numbers.values()][:2])}. "
            "Give the names in read.names, and any mark for missing values in read.na_values; "
            "or set read.header if that row is the header"
        )


def _require_all_named(header: Sequence[str], below: Cells, at: int) -> None:
    """A stray value under no name costs only its row, but a column of them is the header's fault."""
    for index in (index for index, name in enumerate(header) if not name):
        if 2 * sum(any(row[index : index + 1]) for row in below) > len(below):
            raise UnreadableData(
                f"column {index + 1} has values but no name in row {at + 1}; the header may span several rows. "
                "Name it, or set read.header to the header's last row and read.names to the names"
            )


def _squeezed(row: Row, width: int) -> Row:
    """The last cell takes what is left over, so that the quarantine loses nothing."""
    cells = ["" if cell is None else str(cell) for cell in row]
    if len(row) > width:
        return [*cells[: width - 1], ",".join(cells[width - 1 :])]
    return [*cells, *[None] * (width - len(row))]


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
