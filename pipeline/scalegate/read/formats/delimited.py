"""CSV, TSV and their kin. Arrow parses blocks of whole records, side by side.

The blocks are cut here because Arrow's streaming reader cannot keep the promises. A stray quote makes it swallow
rows without a word. It numbers a broken row by records, not lines, and on several threads not at all. One bad cell
ends its stream, and reading text and converting that takes over twice as long.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scalegate.core.finding import Finding
from scalegate.core.parallel import side_by_side
from scalegate.parse.cells import FALSE, MISSING, TRUE, is_number, is_time
from scalegate.parse.header import cells_of
from scalegate.parse.margins import may_follow_data, table_end
from scalegate.parse.raw import ANYTHING, EMPTY_ROWS, RawChunk, Reading
from scalegate.read.files import File
from scalegate.read.formats.dialect import Dialect, read_head
from scalegate.read.text import BLOCKS_AHEAD, Block, as_utf8, whole_records

TAIL_BYTES = 2**15
NO_MARK = "\x01"  # while the decimal mark is open, Arrow may read whole numbers only


def read(file: File, reading: Reading) -> Iterator[RawChunk]:
    notes: list[Finding] = []
    data = as_utf8(file, reading.settings.encoding, notes)
    head = read_head(data, reading)
    dialect = Dialect.of(head, reading)
    body = chain([head[sum(map(len, dialect.preamble)) :]], data)
    blocks = whole_records(body, partial(dialect.quoting.records_end, notes=notes), len(dialect.preamble) + 1)
    blocks = _without_footer(blocks, dialect, reading, notes)
    parse = Parser(dialect, reading)
    first = parse(next(blocks))  # a look at the first rows sets off no parsing of the rest
    for raw in chain([first], side_by_side(parse, blocks, BLOCKS_AHEAD)):
        yield replace(raw, notes=(*notes, *dialect.layout.notes, *raw.notes), delimiter=dialect.delimiter, padded=True)


def _without_footer(
    blocks: Iterator[Block], dialect: Dialect, reading: Reading, notes: list[Finding]
) -> Iterator[Block]:
    """There is at least one. A short block joins the one before it, so that the last holds all of a footer."""
    last, is_whole = next(blocks, Block(b"\n", 1, 0)), True
    for block in blocks:
        if len(block.data) < TAIL_BYTES:
            last = Block(last.data + block.data, last.first_line, last.lines + block.lines)
        else:
            yield last
            last, is_whole = block, False
    data, quoting, settings = last.data, dialect.quoting, reading.settings
    final_line = data[-TAIL_BYTES:].rstrip(b' \r\n"' + dialect.delimiter.encode()).splitlines()[-1:]
    final_rows = cells_of(row for _, row in quoting.split(b"".join(final_line).decode(errors="ignore").encode()))
    if settings.skip_last or any(map(may_follow_data, final_rows)):
        size = TAIL_BYTES + 4 * (settings.skip_last or 0) * len(data) // max(last.lines, 1)
        start = quoting.records_end(data[:-size], False, []) if len(data) > 4 * size else 0
        ends, rows = zip((0, []), *quoting.split(data[start:]), strict=True)
        end, footer_notes = table_end(cells_of(rows[1:]), len(dialect.layout.names), is_whole and not start, settings)
        notes += footer_notes
        if end < len(rows) - 1:
            lines = data[start:].splitlines(keepends=True)
            kept = data[:start] + b"".join(lines[: ends[end]])
            last = Block(kept or b"\n", last.first_line, last.lines - len(lines) + ends[end])
    yield last


@dataclass(frozen=True)
class Parser:
    """Arrow types a clean block in one step. Anything odd is left as text, to be judged cell by cell."""

    dialect: Dialect
    reading: Reading

    def __call__(self, block: Block) -> RawChunk:
        block = replace(block, data=self.dialect.without_excel_text(block.data))
        types = self._types(block.data)
        table = self._arrow(block.data, types) if types else None
        if table is None or _blank(table).true_count:  # only the text can tell an empty row from a row of NA
            raw = self._text(block)
        else:
            raw = RawChunk(table, as_written=lambda: self._text(block).table)
        notes = []
        empty_row = rb'(?m)^[ \t"%s]*\r?\n' % re.escape(self.dialect.delimiter.encode())
        if len(raw) < block.lines and re.search(empty_row, block.data):
            notes.append(EMPTY_ROWS)
        if len(raw) < block.lines and b'"' in block.data:
            notes += self.dialect.quoting.swallowed_rows(raw.table, block, len(self.dialect.layout.fields))
        return replace(raw, notes=tuple(notes))

    def _text(self, block: Block) -> RawChunk:
        table = self._arrow(block.data, {})
        if table is None:
            rows = ((block.first_line + line - 1, row) for line, row in self.dialect.quoting.split(block.data))
            return self.dialect.layout.arrange(rows, _text_table)
        if (blank := _blank(table)).true_count:
            table = table.filter(pc.invert(blank))
        return RawChunk(_text_table(table.column_names, table.columns))

    def _types(self, data: bytes) -> dict[str, pa.DataType]:
        """The columns that Arrow reads just as the converter would."""
        reading, types = self.reading, {}
        if reading.locale is None:
            return {}
        hexadecimal = (b"x" in data and b"0x" in data) or (b"X" in data and b"0X" in data)  # Arrow takes 0x1F for 31
        iso = not reading.settings.date_format and not reading.locale.date_order
        by_column = isinstance(reading.settings.na_values, dict)
        for name in self.dialect.layout.names:
            kind = reading.types.get(name)
            if kind is None or (hexadecimal and pa.types.is_integer(kind)):
                continue
            if by_column and reading.settings.missing_in(name) and not (is_number(kind) or pa.types.is_string(kind)):
                continue  # a mark such as 1900-01-01 must be seen as text
            if pa.types.is_string(kind) and not reading.schema.columns[name].unique:
                types[name] = pa.dictionary(pa.int32(), kind)
            elif is_number(kind) or pa.types.is_boolean(kind) or (is_time(kind) and iso):
                types[name] = kind
        return types

    def _arrow(self, data: bytes, types: dict[str, pa.DataType]) -> pa.Table | None:
        """None if a cell does not fit its type, or a row the header."""
        if self.dialect.spaced:
            return None
        fields, locale = self.dialect.layout.fields, self.reading.locale
        kinds = {
            name or f"\0{index}": types.get(name, pa.string()) if name else pa.null()
            for index, name in enumerate(fields)
        }
        marks = self.reading.settings.na_values  # those of one column alone are left to the converter
        options = pyarrow.csv.ConvertOptions(
            column_types=kinds,
            null_values=_in_any_case([*MISSING, *([] if isinstance(marks, dict) else marks)]),
            true_values=_in_any_case(TRUE),
            false_values=_in_any_case(FALSE),
            decimal_point=(locale and locale.decimal) or NO_MARK,
        )
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=list(kinds), use_threads=False, block_size=len(data) + 1),
                self.dialect.quoting.for_arrow,
                options,
            ).select(self.dialect.layout.names)
        return None


def _in_any_case(words: Sequence[str]) -> list[str]:
    return list({case(word) for word in words for case in (str, str.lower, str.upper, str.title)})


def _text_table(names: Sequence[str], columns: Sequence[Any]) -> pa.Table:
    return pa.table(list(columns), schema=pa.schema(pa.field(name, pa.string(), metadata=ANYTHING) for name in names))


def _blank(table: pa.Table) -> pa.Array:
    """Which rows have nothing in any field. In a table of one column, such a row is a missing value."""
    blank = pa.repeat(table.num_columns > 1, len(table))
    for column in sorted(table.columns, key=lambda column: not is_number(column.type)):  # the cheapest first
        if not blank.true_count:
            break
        cells = column.combine_chunks()
        if pa.types.is_primitive(cells.type):
            blank = pc.and_(blank, cells.is_null())
        else:
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(cells.cast(pa.string())), ""))
    return blank
