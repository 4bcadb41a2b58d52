"""How delimited text splits into fields, and where its table starts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from scalegate.core.finding import Finding, Kind
from scalegate.errors import UnreadableData
from scalegate.parse.header import NUMBER, SEARCHED_ROWS, Layout, known_names, table_widths
from scalegate.parse.raw import Reading
from scalegate.read.formats.quoting import Quoting
from scalegate.read.text import FIRST_BYTES, last_line_end, require_short_record

DELIMITERS = ";\t|,"  # a tie goes to the first, since commas also turn up in numbers and text
RARE_DELIMITERS = " ~^:,"  # a comma is left in a field if Excel quoted each line whole
EXCEL_HINT = re.compile(rb'"?sep=([!#-~\t])"?[\r\n]')
EXCEL_TEXT = rb'(?m)(^|%s)(?:=("[^"\r\n]*")|"="("[^"\r\n]*")"")'  # ="007" keeps Excel from dropping the zeros
COMMENTS = re.compile(rb'(?:(?:"?#[^\r\n]*+)?(?:\r\n|\n|\r))*+')
MARKUP = re.compile(rb"(?i)\s*<(!doctype|html|head|body|table|\?xml)")
JSON = re.compile(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
FEWEST_LINES = 4  # a header, and enough rows under it to tell it from a title


@dataclass(frozen=True)
class Dialect:
    """`spaced` says that spaces after a delimiter matter to the split. `preamble` is the lines before the data."""

    quoting: Quoting
    spaced: bool
    layout: Layout
    preamble: list[bytes]
    has_excel_text: bool

    @property
    def delimiter(self) -> str:
        return self.quoting.delimiter

    @classmethod
    def of(cls, head: bytes, reading: Reading) -> Dialect:
        settings = reading.settings
        whole = head[: last_line_end(head, _few_lines(head, reading))]
        comments = [] if settings.header else _comments(whole)
        wanted = (settings.header or 0) + 2 * SEARCHED_ROWS
        lines = whole[sum(map(len, comments)) :].splitlines(keepends=True)[:wanted]
        hint = EXCEL_HINT.match(whole)
        delimiter = settings.delimiter or (hint[1].decode() if hint else _likeliest(b"".join(lines), reading))
        quoting, notes = _quoting(delimiter, lines, reading)
        while comments and _ends_with_header(comments, lines, quoting, reading):
            lines.insert(0, comments.pop())
        sample = b"".join(lines)
        ends, rows = map(list, zip(*quoting.split(sample), strict=True)) if sample else ([], [])
        if hint:
            rows[0] = []
        if len(rows) >= FEWEST_LINES and len(sample) + sum(map(len, comments)) < len(head):
            rows.pop()  # it may stop inside a quoted field
        if lines and lines[0].startswith(b"# ") and (bare := _trimmed(lines[0][2:], quoting)):
            known, known_bare = known_names(rows[0], reading), known_names(bare[0], reading)
            if known_bare > known or (known_bare == known and comments):  # or it may be "# of rooms"
                rows[0] = bare[0]
        layout = Layout.find(rows, reading, row_names=all(line.startswith(b'"') for line in lines[:3]))
        if any(map(bytes.strip, comments)):
            notes.append(Kind.TITLE.info("the lines at the top that start with # were left out"))
        if not settings.delimiter:
            notes += _about_delimiter(delimiter, layout, rows)
        preamble = comments + (lines[: ends[layout.skip - 1]] if layout.skip else [])
        has_excel_text = not quoting.is_given and b'="' in sample
        layout = replace(layout, notes=(*notes, *layout.notes))
        return cls(quoting, _is_spaced(sample, quoting), layout, preamble, has_excel_text)

    def without_excel_text(self, data: bytes) -> bytes:
        if not self.has_excel_text:
            return data
        return re.sub(EXCEL_TEXT % re.escape(self.delimiter.encode()), rb"\1\2\3", data)


def read_head(data: Iterator[bytes], reading: Reading) -> bytes:
    """Enough of the start to hold the header and some rows."""
    head = b""
    for more in data:
        head += more
        if b"\0" in head[:FIRST_BYTES]:
            raise UnreadableData(
                "it is not plain text. If it is UTF-16, set read.encoding: utf-16-le; else save it as CSV"
            )
        if MARKUP.match(head):
            raise UnreadableData(
                "it is a web page or XML, and not a table. Check its address, or save the table as CSV"
            )
        if JSON.match(head):
            raise UnreadableData("it is JSON. Name it .json")
        if not _few_lines(head, reading):
            break
        require_short_record(len(head) - last_line_end(head, False), head.count(b"\n") + 1)
    return head


def _quoting(delimiter: str, lines: list[bytes], reading: Reading) -> tuple[Quoting, list[Finding]]:
    quoting = Quoting.of(delimiter, reading.settings.quoting)
    single = quoting.single_quotes(lines)
    if single >= max(len(lines) - 1, 2):
        return Quoting.of(delimiter, "single"), [Kind.QUOTING.info("single quotes were taken off the fields")]
    message = "some fields are in single quotes. Set read.quoting: single to take them off, or double to keep them"
    return quoting, [Kind.QUOTING.warn(message)] if single else []


def _comments(head: bytes) -> list[bytes]:
    """The lines at the top that start with #. If there is nothing else, they are the table."""
    match = COMMENTS.match(head)
    return match[0].splitlines(keepends=True) if match and b"#" in match[0] and head[match.end() :].strip() else []


def _ends_with_header(comments: list[bytes], lines: list[bytes], quoting: Quoting, reading: Reading) -> bool:
    """Whether the last comment is part of the table, as in `#id,name`: it is as wide, and no header follows it."""
    last, following = ((_trimmed(line, quoting) or [[]])[0] for line in (comments[-1], lines[0]))
    if quoting.delimiter == " " and last[:1] == ["#"]:
        last = last[1:]
    if not last or len(last) != len(following):
        return False
    if known_names(last, reading) != known_names(following, reading):
        return known_names(last, reading) > known_names(following, reading)
    if any(map(NUMBER.match, following)):
        return True
    second = (_trimmed(b"".join(lines[1:2]), quoting) or [[]])[0]
    is_header_next = any(map(NUMBER.match, second)) and not lines[0].startswith(b"#")
    return len(last) > 1 and all(last) and not comments[-1].startswith(b"# ") and not is_header_next


def _about_delimiter(delimiter: str, layout: Layout, rows: list[list[str]]) -> Iterator[Finding]:
    if delimiter != ",":
        yield Kind.DELIMITER.info(f"fields were split at {delimiter!r}")
    lines = [row[0] for row in rows[max(layout.skip - 1, 0) :] if row] if len(layout.names) == 1 else []
    for mark in RARE_DELIMITERS if len(lines) > 1 else "":
        split = [line.split(mark.strip() or None) for line in lines]
        if len(set(map(len, split))) == 1 and len(split[0]) > 1 and any(map(NUMBER.fullmatch, split[-1])):
            step = f'Set read.delimiter: "{mark}"' if mark != "," else "Save it without quotes around each line"
            yield Kind.DELIMITER.warn(f"it was read as one column, though each line has {len(split[0])} parts. {step}")


def _few_lines(head: bytes, reading: Reading) -> bool:
    start = sum(map(len, _comments(head + b"x")))
    return max(head.count(b"\n", start), head.count(b"\r", start)) < (reading.settings.header or 0) + FEWEST_LINES


def _likeliest(sample: bytes, reading: Reading) -> str:
    """csv.Sniffer cannot use the schema's names, and is misled by titles and decimal commas."""
    present = [delimiter for delimiter in DELIMITERS if delimiter.encode() in sample] or [","]
    return present[0] if len(present) == 1 else max(present, key=lambda mark: _fitness(sample, mark, reading))


def _fitness(sample: bytes, delimiter: str, reading: Reading) -> tuple[int, bool, bool, float]:
    """How well a split makes a table: by the schema's names, then by having a header, then by even rows."""
    rows = list(filter(any, _trimmed(sample, Quoting.of(delimiter, reading.settings.quoting)))) or [[]]
    known = max(known_names(row, reading) for row in rows[:SEARCHED_ROWS])
    widths = table_widths(list(map(len, rows)))
    width, count = Counter(widths).most_common(1)[0]
    if width < 2 or 2 * count < len(widths):
        return known, False, delimiter == ",", 0
    # Decimal commas can split every data row evenly, but they do not split the header.
    headed = any(len(row) >= max(width - 1, 2) and not any(map(NUMBER.fullmatch, row)) for row in rows)
    return known, True, headed, round(count / len(rows), 1)


def _is_spaced(sample: bytes, quoting: Quoting) -> bool:
    """As in `1, "a"`, or in columns that are lined up with spaces."""
    may_matter = quoting.delimiter == " " or f" {quoting.quote}".encode() in sample
    return may_matter and _trimmed(sample, quoting) != _trimmed(sample, quoting, spaced=False)


def _trimmed(sample: bytes, quoting: Quoting, spaced: bool = True) -> list[list[str]]:
    return [[cell.strip() for cell in row] for _, row in quoting.split(sample, spaced)]
