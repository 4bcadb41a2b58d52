"""From a file's bytes to blocks of UTF-8 that end where a record ends."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from scalegate.core.finding import Finding, Kind
from scalegate.errors import UnreadableData
from scalegate.read.files import File

MAX_LINE_BYTES = 16 * 2**20
FIRST_BYTES = 2**17
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BEYOND_ASCII = re.compile(rb"(?:[\x80-\xff]++[^\n\x80-\xff]{0,200}+){1,10}")


@dataclass(frozen=True)
class Block:
    """Whole records. `lines` counts their line ends."""

    data: bytes
    first_line: int
    lines: int


@dataclass
class Text:
    """One reading of a file. The first bytes beyond ASCII settle its encoding, and all the rest must agree."""

    file: File
    encoding: str | None
    notes: list[Finding] = field(default_factory=list)

    def decoded(self, size: int) -> Iterator[bytes]:
        with self.file.open() as stream:
            raw = stream.read(FIRST_BYTES)
            while raw and raw.isascii() and not self.encoding:
                yield raw
                raw = stream.read(size)
            if not raw:
                return
            raw += stream.read(2**14)  # so that no character is judged by its first half
            encoding = self.encoding or self._detect(raw)
            decode = codecs.getincrementaldecoder("utf-8-sig" if encoding == "utf-8" else encoding)().decode
            try:
                while raw:
                    yield decode(raw).encode()
                    raw = stream.read(size)
                yield decode(b"", True).encode()
            except UnicodeError:
                raise UnreadableData(
                    f"it is not all {encoding} text. Set read.encoding to the right one, or get a fresh copy"
                ) from None

    def _detect(self, raw: bytes) -> str:
        from charset_normalizer import from_bytes

        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        sample = raw[:2] + b"  " if wide else next(BEYOND_ASCII.finditer(raw))[0]
        found = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1000, enable_fallback=False)
        # UTF-8 is hardly ever valid by chance, and UTF-16 nearly always is.
        possible = {name for match in found for name in match.could_be_from_charset}
        names = [name for name in ENCODINGS if name in possible and (name == "utf_16") == wide]
        if not names:
            raise UnreadableData(
                "it is not UTF-8, UTF-16 or Windows-1252 text. Set read.encoding, or name it for its format"
            )
        encoding = codecs.lookup(names[0]).name
        if encoding != "utf-8":
            self.notes.append(Kind.ENCODING.info(f"the text was read as {encoding}"))
        return encoding


def whole_records(data: Iterator[bytes], end_of: Callable[[bytes, bool], int], line: int = 1) -> Iterator[Block]:
    """`end_of` finds the last record's end in some bytes, and is told whether they are the file's last."""
    rest = b""
    for more in data:
        pending = rest + more if rest else more
        end = end_of(pending, False)
        if end:
            block = Block(pending[:end], line, _line_ends(memoryview(pending)[:end]))
            line += block.lines
            yield block
        rest = pending[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise line_too_long(line)
    if (end := end_of(rest, True)) < len(rest):
        raise UnreadableData(
            f"a quote opens on line {line + _line_ends(rest[:end])} and does not close where a field ends. "
            "Correct that line or, if the file is cut short, get a fresh copy"
        )
    if rest:
        yield Block(rest, line, _line_ends(rest))


def last_line_end(block: bytes, final: bool) -> int:
    """A carriage return at the very end may be the first half of a line end."""
    return len(block) if final else (block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1)


def line_too_long(line: int) -> UnreadableData:
    return UnreadableData(
        f"the record on line {line} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
        "Check the file's format, and look there for a quote that never closes"
    )


def _line_ends(block: bytes | memoryview) -> int:
    """Several times faster than `bytes.count`, and it lets other threads run."""
    data = np.frombuffer(block, np.uint8)
    return int(np.count_nonzero(data == ord("\n")) or np.count_nonzero(data == ord("\r")))
