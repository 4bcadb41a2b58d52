"""How delimited text splits into records and fields, and where its table starts."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from scalegate.core.finding import Kind
from scalegate.errors import UnreadableData
from scalegate.parse.header import NUMBER, SEARCHED_ROWS, Layout, known_names
from scalegate.parse.raw import Reading
from scalegate.read.text import FIRST_BYTES, last_line_end, require_short_record

DELIMITERS = ";\t|,"  # a tie goes to the first, since commas also turn up in numbers and text
EXCEL_HINT = re.compile(rb'"?sep=([!#-~\t])"?[\r\n]')
FEWEST_LINES = 4  # a header, and enough rows under it to tell it from a title
LINE_END = r"\r\n|\n|\r"
IN_QUOTES = r'(?:[^"]++|"")*+'

# The csv module's limit on a field's length holds for the whole process. A second instance has a limit of its own.
_spec: Any = find_spec("_csv")
csv = module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(2**31 - 1)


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
        if len(rows) >= FEWEST_LINES and len(sample) < len(head):
            rows.pop()  # it may stop inside a quoted field
        layout = Layout.find(rows, reading, row_names=all(line.startswith(b'"') for line in lines[:3]))
        if delimiter != "," and not reading.settings.delimiter:
            layout = replace(layout, notes=(Kind.DELIMITER.info(f"fields were split at {delimiter!r}"), *layout.notes))
        preamble = lines[: ends[layout.skip - 1]] if layout.skip else []
        return cls(delimiter, _is_spaced(sample, delimiter), layout, preamble)

    def records_end(self, block: bytes, final: bool) -> int:
        """The end of the last whole record. It stops short of a stray quote that would swallow the rows after it."""
        end = last_line_end(block, final)
        if b'"' not in block or _pair_up(block, end, self.delimiter):
            return end
        mark = re.escape(self.delimiter)
        rest = rf"[^{mark}\r\n]*+"
        one_line = rf' *+"(?:[^"\r\n]++|"")*+"{rest}'
        many_lines = f' *+"{IN_QUOTES}"' + ("" if self.delimiter == " " else " *+")
        field = f'(?:{one_line}|{many_lines}|(?! *+"){rest})'
        records = re.compile(rf"(?:{field}(?:{mark}{field})*+(?:{LINE_END}|\Z))*+".encode()).match(block, 0, end)
        return records.end() if records else 0


def read_head(data: Iterator[bytes], reading: Reading) -> bytes:
    """Enough of the start to hold the header and some rows."""
    head = b""
    for more in data:
        head += more
        if b"\0" in head[:FIRST_BYTES]:
            raise UnreadableData("it is not plain text. Name it for its format, such as .parquet, or set read.encoding")
        if not _few_lines(head, reading):
            break
        require_short_record(len(head) - last_line_end(head, False), head.count(b"\n") + 1)
    return head


def split(block: bytes, delimiter: str, spaced: bool = True) -> list[tuple[int, list[str]]]:
    """Each record's fields, after the number of its last line."""
    reader = csv.reader(io.StringIO(block.decode(), newline=""), delimiter=delimiter, skipinitialspace=spaced)
    return [(reader.line_num, row) for row in reader]


def _pair_up(block: bytes, end: int, delimiter: str) -> bool:
    """Whether each quote opens a field, closes one or is doubled. It is far quicker to ask than to parse."""
    data = np.frombuffer(block, np.uint8, end)
    quotes = np.flatnonzero(data == ord('"'))
    is_edge = np.zeros(256, bool)
    is_edge[list(f'{delimiter}"\r\n'.encode())] = True
    before, after = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
    return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())


def _few_lines(head: bytes, reading: Reading) -> bool:
    return max(head.count(b"\n"), head.count(b"\r")) < (reading.settings.header or 0) + FEWEST_LINES


def _likeliest(sample: bytes, reading: Reading) -> str:
    """csv.Sniffer cannot use the schema's names, and is misled by titles and decimal commas."""
    present = [delimiter for delimiter in DELIMITERS if delimiter.encode() in sample] or [","]
    return present[0] if len(present) == 1 else max(present, key=lambda mark: _fitness(sample, mark, reading))


def _fitness(sample: bytes, delimiter: str, reading: Reading) -> tuple[int, bool, bool, float]:
    """How well a split makes a table: by the schema's names, then by having a header, then by even rows."""
    rows = list(filter(any, _trimmed(sample, delimiter))) or [[]]
    known = max(known_names(row, reading) for row in rows[:SEARCHED_ROWS])
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or 2 * count < len(rows):
        return known, False, delimiter == ",", 0
    # Decimal commas can split every data row evenly, but they do not split the header.
    headed = any(len(row) >= max(width - 1, 2) and not any(map(NUMBER.fullmatch, row)) for row in rows)
    return known, True, headed, round(count / len(rows), 1)


def _is_spaced(sample: bytes, delimiter: str) -> bool:
    """As in `1, "a"`, or in columns that are lined up with spaces."""
    may_matter = delimiter == " " or b' "' in sample
    return may_matter and _trimmed(sample, delimiter) != _trimmed(sample, delimiter, spaced=False)


def _trimmed(sample: bytes, delimiter: str, spaced: bool = True) -> list[list[str]]:
    return [[cell.strip() for cell in row] for _, row in split(sample, delimiter, spaced)]
