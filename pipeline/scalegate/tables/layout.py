"""Where the table is in a sheet of cells: under which title, beside which empty columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from scalegate.chunk import Failure
from scalegate.errors import UnreadableData
from scalegate.report import Finding
from scalegate.tables.piece import Reading, assumed, fold
from scalegate.wording import counted, quoted

Row = Sequence[Any]
SEARCHED_ROWS = 100
ROW_NAME = "row_name"
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    """`fields` names each field of a row; None is a field that must stay empty. Data starts at row `skip`."""

    fields: tuple[str | None, ...]
    skip: int
    notes: tuple[Finding, ...]

    @property
    def names(self) -> list[str]:
        return [name for name in self.fields if name is not None]

    @classmethod
    def find(cls, head: Sequence[Row], reading: Reading, row_names: bool = False) -> Layout:
        """`head` is the first rows. `row_names` says that rows look as R writes them."""
        names, cells = reading.settings.names, [[_text(cell) for cell in row] for row in head]
        at = header_row(cells, reading)
        if at >= len(cells):
            raise UnreadableData(f"read.header is {at + 1}, but it has {counted(len(cells), 'row')}. Correct it")
        header, below = cells[at], [row for row in cells[at + 1 :] if any(row)]
        notes = [assumed("title", f"the header was taken from row {at + 1}")] * (
            any(map(any, cells[:at])) and not reading.settings.header and not names
        )
        if names:
            replaces = reading.settings.header or [fold(cell) for cell in header if cell] == list(map(fold, names))
            return cls(tuple(reading.rename(names)), at + bool(replaces), ())
        if not _known(header, reading) and not reading.settings.header:
            _require_names(header, below)
        if row_names and len(below) > 1 and all(len(row) == len(header) + 1 and row[-1] for row in below):
            header = ["", *header]
        width = max(len(header), Counter(map(len, below)).most_common(1)[0][0] if below else 0)
        used = {index for row in below for index, cell in enumerate(row[: len(header)]) if cell}
        if not header[0] and 0 in used:
            header = [ROW_NAME, *header[1:]]
            notes.append(assumed("row_name", f'the first column has no name, so it is called "{ROW_NAME}"'))
        for index in sorted(used):
            if not header[index] and 2 * sum(bool(row[index : index + 1] and row[index]) for row in below) > len(below):
                raise UnreadableData(
                    f"column {index + 1} has values but no name in row {at + 1}; the header may span several rows. "
                    "Name it, or set read.header to the header's last row and read.names to the names"
                )
        renamed = iter(reading.rename([name for name in header if name]))
        fields = [next(renamed) if name else None for name in header]
        return cls((*fields, *[None] * (width - len(header))), at + 1, tuple(notes))

    def arrange(self, rows: Iterable[tuple[int, Row]]) -> tuple[list[Sequence[Any]], tuple[Failure, ...]]:
        """Columns from numbered rows. Blank rows go; a row with too few or too many fields is a failure."""
        kept = [index for index, name in enumerate(self.fields) if name is not None]
        start, end = kept[0], kept[-1] + 1
        spare = [index for index in range(end) if self.fields[index] is None]
        table: list[Row] = []
        ragged, details = [], []
        for line, row in rows:
            if not any(map(_text, row)):
                continue
            if len(row) < end or any(map(_text, row[end:])) or any(_text(row[index]) for index in spare):
                ragged.append(len(table))
                count = len(row) if len(row) < end else max(i for i, cell in enumerate(row) if _text(cell)) + 1
                details.append(f"line {line} has {counted(count, 'field')}")
                # The last column keeps what is left over, so that the quarantine loses nothing.
                extra = [row[index] for index in range(end - 1, count)] + [
                    row[i] for i in spare if i < count and row[i]
                ]
                row = [
                    *row[: end - 1],
                    *[None] * (end - 1 - len(row)),
                    ",".join(map(str, extra)) if extra else None,
                ]
            table.append([row[index] for index in kept] if spare else row[start:end])
        reason = f"the row does not have the header's {counted(len(kept), 'field')}"
        failures = (Failure(None, "fields", reason, np.array(ragged), details),) if ragged else ()
        return list(zip(*table, strict=True)) or [()] * len(kept), failures


def header_row(cells: Sequence[Sequence[str]], reading: Reading) -> int:
    """The row with most of the schema's names or, failing that, the first that is as wide as the table."""
    if reading.settings.header:
        return reading.settings.header - 1
    searched = cells[:SEARCHED_ROWS]
    known = [_known(row, reading) for row in searched]
    filled = [sum(map(bool, row)) for row in searched]
    widths = sorted(count for count in filled if count)
    if not widths:
        raise UnreadableData("it is empty. Check the job that made it")
    typical = widths[len(widths) // 2]
    wide = next(index for index, count in enumerate(filled) if count > typical / 2 and count >= min(typical, 2))
    best = known.index(max(known))
    return best if known[best] and (best <= wide or 2 * known[best] > filled[best]) else wide


def fitness(cells: Sequence[Sequence[str]], reading: Reading) -> tuple[int, bool, bool, float, int]:
    """How well rows split one way make a table. Greater is better."""
    rows = [[cell.strip() for cell in row] for row in cells if any(cell.strip() for cell in row)]
    if not rows:
        return 0, False, False, 0, 0
    known = max(_known(row, reading) for row in rows[:SEARCHED_ROWS])
    width, count = Counter(map(len, rows)).most_common(1)[0]
    # Decimal commas can split every data row evenly, but they do not split the header.
    headed = any(
        len(row) >= width - 1 and len(row) > 1 and not any(map(NUMBER.fullmatch, row)) for row in rows[:SEARCHED_ROWS]
    )
    usable = width > 1 and 2 * count >= len(rows)
    return known, usable, usable and headed, round(count / len(rows), 1) * usable, width * usable


def _known(row: Sequence[str], reading: Reading) -> int:
    columns, folded = reading.schema.columns, reading.by_folded_name
    return (
        sum(cell in columns or (not NUMBER.fullmatch(cell) and fold(cell) in folded) for cell in row) if columns else 0
    )


def _require_names(header: Sequence[str], below: Sequence[Sequence[str]]) -> None:
    """Numbers in a header are believable as years, or as a rising series such as 0, 1, 2."""
    values = [float(cell.replace(",", ".")) for cell in header if NUMBER.fullmatch(cell)]
    years = all(1800 <= value <= 2200 and not value % 1 for value in values)
    series = values == list(range(len(values))) or (len(values) > 5 and all(a < b for a, b in pairwise(values)))
    if values and not years and not series:
        raise UnreadableData(
            "it seems to have no header, since its first row has numbers such as "
            f"{quoted(f'{v:g}' for v in values[:2])}. "
            "Give the names in read.names, and any mark for missing values in read.na_values; "
            "or set read.header if that row is the header"
        )


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
