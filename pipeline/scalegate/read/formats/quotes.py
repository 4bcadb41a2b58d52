"""Where the records of delimited text end, given that a quoted field may hold line ends."""

import re

import numpy as np

from scalegate.read.text import last_line_end

QUOTE = ord('"')


def records_end(delimiter: str, block: bytes, final: bool) -> int:
    """The end of the last whole record. It stops short of a stray quote that would swallow the rows after it."""
    end = last_line_end(block, final)
    if b'"' not in block or _pair_up(block, end, delimiter):
        return end
    mark = re.escape(delimiter.encode())
    rest = rb"[^%s\r\n]*+" % mark
    one_line = rb' *+"(?:[^"\r\n]++|"")*+"' + rest
    many_lines = rb' *+"(?:[^"]++|"")*+"' + (b"" if delimiter == " " else b" *+")
    field = rb'(?:%s|%s|(?! *+")%s)' % (one_line, many_lines, rest)
    found = re.compile(rb"(?:%s(?:%s%s)*+(?:\r\n|\n|\r|\Z))*+" % (field, mark, field)).match(block, 0, end)
    return found.end() if found else 0


def _pair_up(block: bytes, end: int, delimiter: str) -> bool:
    """Whether each quote opens a field, closes one or is doubled. It is far quicker to ask than to parse."""
    data = np.frombuffer(block, np.uint8, end)
    quotes = np.flatnonzero(data == QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[list(f'{delimiter}"\r\n'.encode())] = True
    before, after = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
    return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())
