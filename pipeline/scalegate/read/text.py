"""From a file's bytes to blocks of UTF-8 that end where a record ends."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from scalegate.core.finding import Finding
from scalegate.errors import UnreadableData
from scalegate.read.encoding import WESTERN, WesternCheck, encoding_of
from scalegate.read.files import BLOCK_BYTES, File

MAX_LINE_BYTES = 16 * 2**20
FIRST_BYTES = 2**17
BLOCKS_AHEAD = 12


@dataclass(frozen=True)
class Block:
    """Whole records. `lines` counts their line ends."""

    data: bytes
    first_line: int
    lines: int


def as_utf8(file: File, given: str | None, notes: list[Finding]) -> Iterator[bytes]:
    """The first bytes beyond ASCII settle the encoding, and all the rest must agree. `notes` hears if it is unusual."""
    with file.open() as stream:
        blocks = chain([stream.read(FIRST_BYTES)], iter(partial(stream.read, BLOCK_BYTES), b""))
        for block in blocks:
            if block.isascii() and not given:
                yield block
                continue
            # Any block but the last may end in half a character.
            encoding, rest = encoding_of(block, len(block) < FIRST_BYTES, given, notes), chain([block], blocks)
            checked = map(WesternCheck(notes), rest) if encoding == WESTERN and not given else rest
            try:
                yield from map(str.encode, codecs.iterdecode(checked, "utf-8-sig" if encoding == "utf-8" else encoding))
            except UnicodeError:
                raise UnreadableData(f"it is not all {encoding} text. Set read.encoding, or get a fresh copy") from None


def whole_records(data: Iterator[bytes], end_of: Callable[[bytes, bool], int], line: int = 1) -> Iterator[Block]:
    """`end_of` finds the last record's end in some bytes, and is told whether they are the file's last."""
    rest = b""
    for more in data:
        # Most blocks end where their last line does, and are then copied only once.
        cut = more.rfind(b"\n") + 1 or len(more)
        pending = b"".join([rest, memoryview(more)[:cut]])
        end = end_of(pending, False)
        if end:
            block = Block(pending[:end], line, _line_ends(memoryview(pending)[:end]))
            line += block.lines
            yield block
        rest = pending[end:] + more[cut:]
        require_short_record(len(rest), line)
    if (end := end_of(rest, True)) < len(rest):
        raise UnreadableData(
            f"a quote opens on line {line + _line_ends(rest[:end])} and does not close where a field ends. "
            "Correct that line, set read.quoting to none or backslash or, if the file is cut short, get a fresh copy"
        )
    if rest:
        yield Block(rest, line, _line_ends(rest))


def last_line_end(block: bytes, final: bool) -> int:
    """A carriage return at the very end may be the first half of a line end."""
    return len(block) if final else (block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1)


def require_short_record(size: int, line: int) -> None:
    if size > MAX_LINE_BYTES:
        raise UnreadableData(
            f"the record on line {line} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
            "Check the file's format, and look there for a quote that never closes, or set read.quoting: none"
        )


def _line_ends(block: bytes | memoryview) -> int:
    """Several times faster than `bytes.count`, and it lets other threads run."""
    data = np.frombuffer(block, np.uint8)
    return int(np.count_nonzero(data == ord("\n")) or np.count_nonzero(data == ord("\r")))
