"""How a delimited file splits into fields, and where its table starts."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from scalegate.core.finding import Kind
from scalegate.errors import UnreadableData
from scalegate.parse.header import NUMBER, SEARCHED_ROWS, Layout, known_names
from scalegate.parse.raw import Reading
from scalegate.read.text import FIRST_BYTES, MAX_LINE_BYTES, last_line_end, line_too_long

DELIMITERS = ";\t|,"  # a tie goes to the first, since commas also turn up in numbers and text
EXCEL_HINT = re.compile(rb'"?sep=([!#-~\t])"?[\r\n]')
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    """`spaced` says that spaces after a delimiter matter to the split. `preamble` is the lines before the data."""

    delimiter: str
    spaced: bool
    layout: Layout
    preamble: list[bytes]

    @classmethod
    def of(cls, head: bytes, reading: Reading) -> Dialect:
        wanted = (reading.settings.header or 0) + 2 * SEARCHED_ROWS
        lines = (head[: last_line_end(head, _few_lines(head, reading))]).splitlines(keepends=True)[:wanted]
        sample = b"".join(lines)
        hint = EXCEL_HINT.match(sample)
        delimiter = reading.settings.delimiter or (hint[1].decode() if hint else _likeliest(sample, reading))
        ends, rows = map(list, zip(*split(sample, delimiter), strict=True)) if sample else ([], [])
        if hint:
            rows[0] = []
        if len(rows) > 3 and len(sample) < len(head):
            rows.pop()  # it may stop inside a quoted field
        layout = Layout.find(rows, reading, row_names=all(line.startswith(b'"') for line in lines[:3]))
        if delimiter != "," and not reading.settings.delimiter:
            layout = replace(layout, notes=(Kind.DELIMITER.info(f"fields were split at {delimiter!r}"), *layout.notes))
        preamble = lines[: ends[layout.skip - 1]] if layout.skip else []
        return cls(delimiter, _is_spaced(sample, delimiter), layout, preamble)


def read_head(data: Iterator[bytes], reading: Reading) -> bytes:
    """Enough of the start to hold the header and some rows."""
    head = b""
    for more in data:
        head += more
        if b"\0" in head[:FIRST_BYTES]:
            raise UnreadableData("it is not plain text. Name it for its format, such as .parquet, or set read.encoding")
        if len(head) - last_line_end(head, False) > MAX_LINE_BYTES:
            raise line_too_long(head.count(b"\n") + 1)
        if not _few_lines(head, reading):
            break
    return head


def split(block: bytes, delimiter: str, spaced: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record's fields, after the number of its last line."""
    reader = csv.reader(io.StringIO(block.decode(), newline=""), delimiter=delimiter, skipinitialspace=spaced)
    return ((reader.line_num, row) for row in reader)


def _few_lines(head: bytes, reading: Reading) -> bool:
    return max(head.count(b"\n"), head.count(b"\r")) < (reading.settings.header or 0) + 4


def _likeliest(sample: bytes, reading: Reading) -> str:
    """csv.Sniffer cannot use the schema's names, and is misled by titles and decimal commas."""
    found = [delimiter for delimiter in DELIMITERS if delimiter.encode() in sample]
    if len(found) < 2:
        return found[0] if found else ","
    return max(found, key=lambda delimiter: _fitness(sample, delimiter, reading))


def _fitness(sample: bytes, delimiter: str, reading: Reading) -> tuple[int, bool, bool, float]:
    """How well a split makes a table: by the schema's names, then by having a header, then by even rows."""
    rows = [[cell.strip() for cell in row] for _, row in split(sample, delimiter) if "".join(row).strip()] or [[]]
    known = max(known_names(row, reading) for row in rows[:SEARCHED_ROWS])
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or 2 * count < len(rows):
        return known, False, delimiter == ",", 0
    # Decimal commas can split every data row evenly, but they do not split the header.
    headed = any(len(row) >= max(width - 1, 2) and not any(map(NUMBER.fullmatch, row)) for row in rows)
    return known, True, headed, round(count / len(rows), 1)


def _is_spaced(sample: bytes, delimiter: str) -> bool:
    """As in `1, "a"`, or in columns that are lined up with spaces."""
    if delimiter != " " and b' "' not in sample:
        return False
    skipping, keeping = (
        [[cell.strip() for cell in row] for _, row in split(sample, delimiter, spaced)] for spaced in (True, False)
    )
    return skipping != keeping
