"""JSON Lines, and JSON arrays of objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import from_json

from scalegate.chunk import Failure
from scalegate.errors import UnreadableData
from scalegate.tables.files import File
from scalegate.tables.piece import Piece, Reading, require_few_columns
from scalegate.tables.text import Text, last_line_end, whole_records
from scalegate.tables.values import to_table

BLOCK_BYTES = 4 * 2**20
MAX_ARRAY_BYTES = 2**30
Record = dict[str, Any]


@dataclass
class JsonReader:
    """A record may leave out a key, so the columns are known only after one reading of the whole file."""

    file: File
    keys: list[str] = field(default_factory=list)

    def __call__(self, reading: Reading) -> Iterator[Piece]:
        self.keys = self.keys or self._all_keys(reading)
        text = Text(self.file, reading.settings.encoding)
        for records, broken in _records(text):
            columns = [[record.get(key) for record in records] for key in self.keys]
            piece = Piece(to_table(self.keys, columns), notes=tuple(text.notes))
            yield _with_broken_lines(piece, columns, broken) if broken else piece

    def _all_keys(self, reading: Reading) -> list[str]:
        keys: Record = {}
        has_cells = False
        for records, _ in _records(Text(self.file, reading.settings.encoding)):
            keys |= dict.fromkeys(chain.from_iterable(records))
            require_few_columns(len(keys))
            has_cells = has_cells or any(not isinstance(v, list | dict) for row in records for v in row.values())
        if not has_cells:  # such as one object that wraps the whole table
            raise UnreadableData(
                "it is empty, or its JSON is not a list of rows. Save one object a line, or an array of objects"
            )
        return list(keys)


def _records(text: Text) -> Iterator[tuple[list[Record], dict[int, tuple[int, bytes]]]]:
    """Lists of records. A line that is not one stands as an empty record, and is listed by its index."""
    data = text.decoded(BLOCK_BYTES)
    first = next((block for block in data if block.strip()), b"")
    if first.lstrip().startswith(b"["):
        yield from ((records, {}) for records in _array(chain([first], data)))
        return
    for block in whole_records(chain([first], data), last_line_end):
        records: list[Record] = []
        broken = {}
        for number, line in enumerate(block.data.splitlines(), block.first_line):
            if line.strip():
                if not isinstance(record := _parse(line), dict):
                    broken[len(records)] = (number, line)
                records.append(record if isinstance(record, dict) else {})
        yield records, broken


def _array(data: Iterator[bytes]) -> Iterator[list[Record]]:
    document = bytearray()
    for block in data:
        document += block
        if len(document) > MAX_ARRAY_BYTES:
            raise UnreadableData(
                "a JSON array must be read whole, and this one is over the limit of 1 GiB. Save it as JSON Lines"
            )
    try:
        records = from_json(document)
    except ValueError as error:
        raise UnreadableData(f"it is damaged or cut short ({error}). Get a fresh copy") from None
    if not all(isinstance(record, dict) for record in records):
        raise UnreadableData("its array holds things other than objects. Save one object for each row")
    yield from (records[start : start + 2**15] for start in range(0, len(records), 2**15))


def _parse(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:
        return None


def _with_broken_lines(piece: Piece, columns: list[list[Any]], broken: dict[int, tuple[int, bytes]]) -> Piece:
    """The quarantine shows such a line whole, in the first column."""
    first = [broken[index][1].decode() if index in broken else value for index, value in enumerate(columns[0])]
    failure = Failure(
        None,
        "fields",
        "the line is not a JSON object",
        np.array(list(broken)),
        [f"line {n}" for n, _ in broken.values()],
    )
    return replace(piece, failures=(failure,), as_written=lambda: to_table(piece.table.column_names[:1], [first]))
