"""How quotes keep a field of delimited text together."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scalegate.core.finding import Finding, Kind
from scalegate.errors import UnreadableData
from scalegate.parse.cells import is_text
from scalegate.read.text import Block, last_line_end

STYLES = {"double": ('"', None), "single": ("'", None), "backslash": ('"', "\\"), "none": (None, None)}
SAMPLE_CELLS = 100

# The csv module's limit on a field's length holds for the whole process. A second instance has a limit of its own.
_spec: Any = find_spec("_csv")
csv = module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Quoting:
    """`is_given` says that the user chose the style, so that there is no doubting it."""

    delimiter: str
    quote: str | None
    escape: str | None
    is_given: bool

    @classmethod
    def of(cls, delimiter: str, style: str | None) -> Quoting:
        return cls(delimiter, *STYLES[style or "double"], style is not None)

    @property
    def for_arrow(self) -> pyarrow.csv.ParseOptions:
        return pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            quote_char=self.quote or False,
            escape_char=self.escape or False,
            newlines_in_values=True,
        )

    def split(self, block: bytes, spaced: bool = True) -> list[tuple[int, list[str]]]:
        """Each record's fields, after the number of its last line."""
        reader = csv.reader(
            io.StringIO(block.decode(), newline=""),
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=spaced,
        )
        return [(reader.line_num, row) for row in reader]

    def records_end(self, block: bytes, final: bool, notes: list[Finding]) -> int:
        """The end of the last whole record. It stops short of a stray quote that would swallow the rows after it."""
        end = last_line_end(block, final)
        is_escaped = self.escape and self.escape.encode() in block
        if not self.quote or (not is_escaped and (self.quote.encode() not in block or self._pair_up(block, end))):
            return end
        tidy = self._records(block, 0, end, lenient=False)
        whole = self._records(block, tidy, end, lenient=True)
        if whole > tidy and not self.is_given and not any(note.kind == Kind.QUOTING for note in notes):
            style = "backslash" if b'\\"' in block[tidy:whole] else "none"
            message = (
                "a quote closes in the middle of a field, so quotes were lost from its text. "
                f"Set read.quoting: {style} to keep them, or double to accept this"
            )
            notes.append(Kind.QUOTING.warn(message))
        return whole

    def single_quotes(self, lines: list[bytes]) -> int:
        """How many of the lines have a field in single quotes, if that may be the file's style."""
        if self.is_given or b"'" not in (sample := b"".join(lines)) or b'"' in sample:
            return 0
        field = re.compile(rb"(?:^|%(mark)s) ?'(?:[^']|'')*'(?:%(mark)s|\r?$)" % {b"mark": self._mark.encode()})
        return sum(bool(field.search(line)) for line in lines)

    def swallowed_rows(self, table: pa.Table, block: Block, width: int) -> Iterator[Finding]:
        """A stray quote and a later one make one cell of the rows between them. It then holds all their delimiters."""
        if self.is_given or width < 2:
            return
        for column in (chunk for whole in table.columns if is_text(whole.type) for chunk in whole.chunks):
            cells = column.dictionary if pa.types.is_dictionary(column.type) else column
            cells = cells.filter(pc.match_substring(cells, "\n" if b"\n" in block.data else "\r"))[:SAMPLE_CELLS]
            breaks = pc.count_substring_regex(cells, r"[\r\n]+")
            alike = cells.filter(pc.equal(pc.count_substring(cells, self.delimiter), pc.multiply(breaks, width - 1)))
            if len(alike) and 2 * len(alike) >= len(cells):  # among many cells of several lines, one may by chance
                start = block.data.find(b'"' + alike[0].as_py().splitlines()[0].encode())
                line = block.first_line + len(block.data[: start + 1].splitlines()) - 1
                message = (
                    f"a quote on line {line} makes one cell of several lines that each look like a row. "
                    "Set read.quoting: none if they are rows, or double if they are one cell"
                )
                if self.delimiter != ",":  # an address has a comma in each line, but hardly a tab
                    raise UnreadableData(message)
                yield Kind.QUOTING.warn(message)

    @property
    def _mark(self) -> str:
        return re.escape(self.delimiter)

    def _records(self, block: bytes, start: int, end: int, lenient: bool) -> int:
        """Where the run of whole records ends. If `lenient`, a field of one line may go on after its quotes."""
        quote, mark = self.quote, self._mark
        escape, escaped = (r"\\", r"|\\[\s\S]") if self.escape else ("", "")
        rest = rf"(?:[^{mark}{escape}\r\n]++{escaped})*+"
        spaces = "" if self.delimiter == " " else " *+"
        field = f" *+{quote}(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+{quote}{spaces}|(?! *+{quote}){rest}"
        if lenient:
            field += rf"| *+{quote}(?:[^{quote}{escape}\r\n]++|{quote}{quote}{escaped})*+{quote}{rest}"
        field = rf"(?:{field})(?=[{mark}\r\n]|\Z)"
        records = re.compile(rf"(?:{field}(?:{mark}{field})*+(?:\r\n|\n|\r|\Z))*+".encode()).match(block, start, end)
        return records.end() if records else start

    def _pair_up(self, block: bytes, end: int) -> bool:
        """Whether each quote opens a field, closes one or is doubled. It is far quicker to ask than to parse."""
        data = np.frombuffer(block, np.uint8, end)
        quotes = np.flatnonzero(data == ord(self.quote or '"'))
        is_edge = np.zeros(256, bool)
        is_edge[list(f"{self.delimiter}{self.quote}\r\n".encode())] = True
        before, after = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
        return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())
