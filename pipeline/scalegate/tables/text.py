"""From a file's bytes to blocks of UTF-8 that end where a record ends."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from scalegate.errors import UnreadableData
from scalegate.report import Finding
from scalegate.tables.files import File
from scalegate.tables.piece import assumed

MAX_LINE_BYTES = 64 * 2**20
FIRST_BYTES = 2**17
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass
class Text:
    """One reading of a file. Its encoding is settled by the first bytes that are not plain ASCII."""

    file: File
    encoding: str | None
    notes: list[Finding] = field(default_factory=list)

    def decoded(self, size: int) -> Iterator[bytes]:
        decode: Callable[[bytes, bool], str] | None = None
        with self.file.open() as stream:
            raw = stream.read(FIRST_BYTES)
            while raw:
                if decode is None and (self.encoding or not raw.isascii()):
                    while (
                        (raw[-1] > 127 or len(raw) % 2)
                        and len(raw) < size + FIRST_BYTES + 64
                        and (more := stream.read(1))
                    ):
                        raw += more  # never judge half a character
                    self.encoding = self.encoding or self._detect(raw)
                    decode = codecs.getincrementaldecoder(
                        "utf-8-sig" if self.encoding == "utf-8" else self.encoding
                    )().decode
                following = stream.read(size)
                try:
                    yield decode(raw, not following).encode() if decode else raw
                except UnicodeError:
                    raise UnreadableData(
                        f"it is not all {self.encoding} text. Set read.encoding to the right one"
                    ) from None
                raw = following

    def _detect(self, raw: bytes) -> str:
        from charset_normalizer import from_bytes

        unusual = b"\n".join(line for line in raw.split(b"\n") if not line.isascii())
        sample = raw if b"\0" in raw else unusual
        found = from_bytes(
            sample,
            cp_isolation=ENCODINGS,
            threshold=1000,
            preemptive_behaviour=False,
            steps=1,
            enable_fallback=False,
        )
        # UTF-8 is hardly ever valid by chance, and UTF-16 nearly always is.
        possible = {name for match in found for name in match.could_be_from_charset}
        names = [name for name in ENCODINGS if name in possible and (name == "utf_16") == (b"\0" in raw)]
        if not names:
            raise UnreadableData(
                "it is not UTF-8, UTF-16 or Windows-1252 text. Set read.encoding, or name it for its format"
            )
        encoding = codecs.lookup(names[0]).name
        if encoding != "utf-8":
            self.notes.append(assumed("encoding", f"the text was read as {encoding}"))
        return encoding


def whole_records(data: Iterator[bytes], end_of: Callable[[bytes, bool], int]) -> Iterator[tuple[int, bytes]]:
    """Blocks, each with the number of its first line. `end_of` finds the last record's end in some bytes."""
    line, rest = 1, b""
    for more in data:
        block = rest + more if rest else more
        end = end_of(block, False)
        if len(block) - end > MAX_LINE_BYTES:
            raise UnreadableData(
                f"a line or quoted field after line {line - 1} is longer than the limit of "
                f"{MAX_LINE_BYTES // 2**20} MiB. "
                "Look for a quote that never closes"
            )
        records, rest = block[:end], block[end:]
        if records:
            yield line, records
            line += count(records, b"\n") or count(records, b"\r")
    if (end := end_of(rest, True)) < len(rest):
        line += count(rest[:end], b"\n")
        raise UnreadableData(f"a quote opens on line {line} and never closes. The file may be cut short")
    if rest:
        yield line, rest


def last_line_end(block: bytes, final: bool) -> int:
    return len(block) if final else (block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1)


def count(block: bytes | memoryview, byte: bytes) -> int:
    """Several times faster than `bytes.count`, and it lets other threads run."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))
