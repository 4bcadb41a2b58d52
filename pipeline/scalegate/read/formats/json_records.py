"""JSON Lines, and JSON arrays of objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from scalegate.core.chunk import Failure, Mask
from scalegate.core.finding import Kind
from scalegate.errors import UnreadableData
from scalegate.parse.raw import RawChunk, Reading, require_few_columns
from scalegate.parse.values import to_table
from scalegate.read.files import File
from scalegate.read.text import Text, last_line_end, whole_records

BLOCK_BYTES = 4 * 2**20
PIECE_CELLS = 8_000_000
SPARSE = 100
"""Records are sparse if they have, on average, fewer than one in so many of all the keys."""
MAX_SPARSE_CELLS = 500_000_000
MANY_KEYS = 3000
MAX_SPARSE_CELLS_OF_MANY_KEYS = 20_000_000
"""Each column costs time and memory in every chunk, however empty it is."""
Record = dict[str, Any]
Broken = dict[int, tuple[int, bytes]]
"""The number and text of each line that is not a record, by its index among the records."""


def read(file: File, reading: Reading) -> Iterator[RawChunk]:
    """A record may leave out a key, so the columns are known only after one reading of the whole file."""
    if not file.keys:
        file.keys[:] = _all_keys(file, reading)
    text, step = Text(file, reading.settings.encoding), PIECE_CELLS // len(file.keys)
    for records, broken in _records(text):
        for start in range(0, len(records), step):
            rows = records[start : start + step]
            piece = RawChunk(_table(file.keys, rows), notes=tuple(text.notes))
            lines = {index - start: line for index, line in broken.items() if start <= index < start + step}
            yield _with_broken_lines(piece, rows, lines) if lines else piece


def _all_keys(file: File, reading: Reading) -> list[str]:
    keys: Record = {}
    has_cells, rows, values = False, 0, 0
    for records, _ in _records(Text(file, reading.settings.encoding)):
        keys |= dict.fromkeys(chain.from_iterable(records))
        require_few_columns(len(keys))
        has_cells = has_cells or any(not isinstance(v, list | dict) for row in records for v in row.values())
        rows, values = rows + len(records), values + sum(map(len, records))
    if not has_cells:  # such as one object that wraps the whole table
        raise UnreadableData(
            "it is empty, or its JSON is not a list of rows. Save one object a line, or an array of objects", "empty"
        )
    _require_few_empty_cells(rows, len(keys), values)
    return list(keys)


def _require_few_empty_cells(rows: int, keys: int, values: int) -> None:
    limit = MAX_SPARSE_CELLS_OF_MANY_KEYS if keys > MANY_KEYS else MAX_SPARSE_CELLS
    if rows * keys > max(limit, SPARSE * values):
        raise UnreadableData(
            f"its {rows:,} records have {keys:,} different keys, and the limit for such a table, which is nearly "
            f"all empty, is {limit:,} cells. Split it, or nest the rare keys in one object"
        )


def _table(keys: list[str], records: list[Record]) -> pa.Table:
    if 10 * sum(map(len, records)) > len(keys) * len(records):
        return to_table(keys, ([record.get(key) for record in records] for key in keys))
    # Most cells are empty, so only the others go through Python.
    cells: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records):
        for key, value in record.items():
            cells[key][row] = value
    fields, columns = [], []
    for key in keys:
        found = to_table([key], [list(cells[key].values())])
        indices = np.full(len(records), -1)
        indices[list(cells[key])] = np.arange(len(found))
        fields.append(found.field(0))
        columns.append(found.column(0).chunk(0).take(pa.array(indices, mask=indices < 0)))
    return pa.table(columns, schema=pa.schema(fields))


def _records(text: Text) -> Iterator[tuple[list[Record], Broken]]:
    """Lists of records. A line that is not one stands as an empty record, and is listed by its index."""
    data = text.decoded(BLOCK_BYTES)
    first = next((block for block in data if block.strip()), b"")
    if first.lstrip().startswith(b"["):
        yield from ((records, {}) for records in _array(chain([first.lstrip()], data)))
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
    """Each block starts with the array's bracket or one of its commas, and is parsed as an array of its own."""
    count = 0
    for block, following in pairwise(chain(whole_records(data, _last_comma), [None])):
        assert block
        try:
            records = from_json(b"[" + block.data[1:] + (b"]" if following else b""))
        except ValueError as error:
            raise UnreadableData(
                f"it is damaged or cut short (counting from record {count + 1:,}: {error}). Get a fresh copy"
            ) from None
        if not records and (count or following):
            raise UnreadableData(
                f"it is damaged (a stray comma after record {count:,}). Remove it, or get a fresh copy"
            )
        if not all(isinstance(record, dict) for record in records):
            raise UnreadableData("its array holds things other than objects. Save one object for each row")
        count += len(records)
        yield records


def _last_comma(block: bytes, final: bool) -> int:
    """The place of the last comma that is inside no string, and no object or array that opens after the first byte."""
    if final:
        return len(block)
    data = np.frombuffer(block.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)[1:]
    places = np.flatnonzero(_among(data, b'"[]{},'))
    places = places[~np.logical_xor.accumulate(data[places] == ord('"'))]
    marks = data[places]
    is_outermost = np.cumsum(_among(marks, b"[{")) == np.cumsum(_among(marks, b"]}"))
    commas = places[is_outermost & (marks == ord(","))]
    return int(commas[-1]) + 1 if len(commas) else 0


def _among(data: NDArray[np.uint8], characters: bytes) -> Mask:
    return np.isin(np.arange(256), list(characters)).take(data)


def _parse(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:
        return None


def _with_broken_lines(piece: RawChunk, records: list[Record], broken: Broken) -> RawChunk:
    """The quarantine shows such a line whole, in the first column."""
    key = piece.table.column_names[0]
    first = [broken[index][1].decode() if index in broken else row.get(key) for index, row in enumerate(records)]
    failure = Failure(
        None,
        Kind.FIELDS,
        "the line is not a JSON object",
        np.array(list(broken)),
        [f"line {n}" for n, _ in broken.values()],
    )
    return replace(piece, failures=(failure,), as_written=lambda: to_table([key], [first]))
