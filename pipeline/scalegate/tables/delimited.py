"""CSV, TSV and their kin. Blocks of whole records are parsed side by side."""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scalegate.errors import UnreadableData
from scalegate.tables.convert import MISSING, is_number, is_time
from scalegate.tables.files import File
from scalegate.tables.layout import SEARCHED_ROWS, Layout, fitness
from scalegate.tables.piece import ANYTHING, Piece, Reading, assumed
from scalegate.tables.text import FIRST_BYTES, MAX_LINE_BYTES, Text, count, last_line_end, whole_records

if TYPE_CHECKING:
    from _csv import Reader

BLOCK_BYTES = 8 * 2**20
DELIMITERS = ";\t|,"  # a tie goes to the first, since commas also turn up in numbers and text
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Parser:
    delimiter: str
    spaced: bool
    layout: Layout
    reading: Reading

    def __call__(self, line: int, block: bytes) -> Piece:
        """Arrow types a clean block in one step. Anything odd is left as text, to be judged cell by cell."""
        with suppress(pa.ArrowInvalid):
            if types := self._types(block):
                table = self._arrow(block, types)
                if (
                    any(name in types and is_number(types[name]) and not table[name].null_count for name in types)
                    or not _blank(table).true_count
                ):
                    return Piece(table, as_written=lambda: self._as_text(line, block).table)
        return self._as_text(line, block)

    def _types(self, block: bytes) -> dict[str, pa.DataType]:
        spelling, wanted = self.reading.spelling, self.reading.types
        if spelling is None or spelling.decimal is None:
            return {}
        # Arrow would take 0x1F for 31.
        hexadecimal = (b"x" in block and b"0x" in block) or (b"X" in block and b"0X" in block)
        iso = not self.reading.settings.date_format and not spelling.date_order
        types = {}
        for name in self.layout.names:
            kind = wanted.get(name)
            if kind is None or (hexadecimal and pa.types.is_integer(kind)):
                continue
            if is_number(kind) or (is_time(kind) and iso):
                types[name] = kind
            elif pa.types.is_string(kind) and not self.reading.schema.columns[name].unique:
                types[name] = pa.dictionary(pa.int32(), kind)
        return types

    def _as_text(self, line: int, block: bytes) -> Piece:
        schema = pa.schema(pa.field(name, pa.string(), metadata=ANYTHING) for name in self.layout.names)
        with suppress(pa.ArrowInvalid):
            table = self._arrow(block, {})
            blank = _blank(table)
            return Piece((table.filter(pc.invert(blank)) if blank.true_count else table).cast(schema))
        rows = _rows(block, self.delimiter)
        columns, failures = self.layout.arrange((line + rows.line_num - 1, row) for row in rows)
        return Piece(pa.table([pa.array(column, pa.string()) for column in columns], schema=schema), failures)

    def _arrow(self, block: bytes, types: dict[str, pa.DataType]) -> pa.Table:
        if self.spaced:
            raise pa.ArrowInvalid("Arrow does not skip a space before a quote")
        fields = [name or f"\0{index}" for index, name in enumerate(self.layout.fields)]
        missing = [*MISSING, *self.reading.settings.na_values]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=fields, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types={name: types.get(name, pa.string()) if name[0] != "\0" else pa.null() for name in fields},
                null_values=[*missing, *map(str.lower, missing), *map(str.upper, missing)],
                decimal_point=(self.reading.spelling and self.reading.spelling.decimal) or ".",
            ),
        )
        return table.select(self.layout.names)


def read(file: File, reading: Reading) -> Iterator[Piece]:
    text = Text(file, reading.settings.encoding)
    data = text.decoded(BLOCK_BYTES)
    head = _head(data, reading)
    delimiter, parser, header_bytes = _sniff(head, reading)
    skipped = len(head[:header_bytes].splitlines())
    notes = [assumed("delimiter", f"fields were split at {delimiter!r}")] * (
        delimiter != "," and not reading.settings.delimiter
    )
    blocks = whole_records(chain([head[header_bytes:]], data), partial(_records_end, delimiter))
    jobs = (partial(parser, skipped + line, block) for line, block in blocks)
    # A look at the first rows should not set off work on the rest.
    first = next(jobs, partial(parser, 1, b"\n"))
    for piece in chain([first()], _in_order(jobs)):
        yield replace(piece, notes=(*text.notes, *notes, *parser.layout.notes), delimiter=delimiter, padded=True)


def _head(data: Iterator[bytes], reading: Reading) -> bytes:
    """Enough of the start to hold the header and some rows."""
    head = b""
    for more in data:
        head += more
        lines = max(head.count(b"\n"), head.count(b"\r"))
        if lines > (reading.settings.header or 0) + 3 or len(head) > MAX_LINE_BYTES:
            break
    if b"\0" in head[:FIRST_BYTES]:
        raise UnreadableData("it is not plain text. Name it for its format, such as .parquet, or set read.encoding")
    if len(head) > MAX_LINE_BYTES and not lines:
        raise UnreadableData(
            f"its first line is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. Check its format"
        )
    return head


def _sniff(head: bytes, reading: Reading) -> tuple[str, Parser, int]:
    """The delimiter, a parser, and how many bytes come before the first row of data."""
    whole = head[: last_line_end(head, len(head) < FIRST_BYTES // 2)]
    lines = whole.splitlines(keepends=True)[: (reading.settings.header or 0) + 2 * SEARCHED_ROWS]
    sample = b"".join(lines)
    declared = re.match(rb"sep=([!-~\t])\r?\n", sample)  # Excel's own hint
    choices = (
        reading.settings.delimiter
        or (declared and declared[1].decode())
        or [d for d in DELIMITERS if d.encode() in sample]
        or ","
    )
    scores = {choice: fitness(list(_rows(sample, choice)), reading) for choice in choices} if len(choices) > 1 else {}
    delimiter = (
        max(scores, key=lambda choice: (scores[choice][:4], scores[choice][1] or choice == ","))
        if scores
        else choices[0]
    )
    reader = _rows(sample, delimiter)
    rows = [(row, reader.line_num) for row in reader]
    if declared:
        rows[0] = ([], 1)
    if len(rows) > 2 and len(sample) < len(head):
        rows.pop()  # it may stop inside a quoted field
    quoted_start = all(line.startswith(b'"') for line in lines[:3])
    layout = Layout.find([row for row, _ in rows], reading, row_names=quoted_start)
    spaced = delimiter != " " and bool(re.search(rb'(?m)(^|%s) +"' % re.escape(delimiter.encode()), sample))
    spaced |= delimiter == " " and bool(re.search(rb"(?m)^ |  ", sample))
    header_lines = rows[layout.skip - 1][1] if layout.skip else 0
    return delimiter, Parser(delimiter, spaced, layout, reading), sum(map(len, lines[:header_lines]))


def _rows(block: bytes, delimiter: str) -> Reader:
    return csv.reader(io.StringIO(block.decode(), newline=""), delimiter=delimiter, skipinitialspace=True)


def _records_end(delimiter: str, block: bytes, final: bool) -> int:
    """The last line end outside quotes. An odd count may be a mere inch mark, so then look properly."""
    end = last_line_end(block, final)
    if b'"' not in block or not count(memoryview(block)[:end], b'"') % 2:
        return end
    field = rb'(?:[ ]*+"(?:[^"]++|"")*+"|(?![ ]*+"))[^%s\r\n]*+' % re.escape(delimiter.encode())
    record = rb"%s(?:%s%s)*+(?:\r\n|\n|\r|\Z)" % (field, re.escape(delimiter.encode()), field)
    found = re.compile(rb"(?:%s)*+" % record).match(block, 0, end)
    return found.end() if found else 0


def _blank(table: pa.Table) -> pa.Array:
    """Which rows have nothing in any field."""
    blank = pa.repeat(True, len(table))
    for column in table.columns:
        cells = column.combine_chunks()
        empty = (
            pc.equal(pc.utf8_trim_whitespace(cells.cast(pa.string())), "")
            if not pa.types.is_primitive(cells.type)
            else cells.is_null()
        )
        if not (blank := pc.and_(blank, empty)).true_count:
            break
    return blank


def _in_order(jobs: Iterator[Callable[[], Piece]]) -> Iterator[Piece]:
    workers = min(pa.cpu_count(), 8)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Piece]] = deque(map(pool.submit, islice(jobs, workers)))
        while running:
            running.extend(map(pool.submit, islice(jobs, 1)))
            yield running.popleft().result()
