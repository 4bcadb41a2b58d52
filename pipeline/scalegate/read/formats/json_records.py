"""JSON Lines, and JSON arrays of objects."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from scalegate.core.chunk import Failure, Mask
from scalegate.core.finding import Finding, Kind
from scalegate.errors import UnreadableData
from scalegate.parse.raw import RawChunk, Reading, require_few_columns
from scalegate.parse.values import hinted, to_table
from scalegate.read.files import File
from scalegate.read.formats import json_lines
from scalegate.read.formats.json_lines import BrokenLine, Rows
from scalegate.read.formats.json_wrapper import Record, doubt_of_pages, rows_at, unwrapped
from scalegate.read.text import MAX_LINE_BYTES, Block, as_utf8, last_line_end, whole_records

RAW_CHUNK_CELLS = 8_000_000
SPARSE = 100
"""Records are sparse if they have, on average, fewer than one in so many of all the keys."""
MAX_SPARSE_CELLS = 500_000_000
MANY_KEYS = 3000
MAX_SPARSE_CELLS_OF_MANY_KEYS = 20_000_000
"""Each column costs time and memory in every chunk, however empty it is."""


def read(file: File, reading: Reading) -> Iterator[RawChunk]:
    """A record may leave out a key, so the columns are known for sure only after one reading of the whole file.

    That is put off while the first rows' keys do, as they do for the whole of most files.
    """
    notes: list[Finding] = []
    keys, batches = list(file.keys), _rows(file, reading, notes)
    if not keys:
        first = next(batches, [])
        keys, batches = _keys_of(first), chain([first], batches)
        if reading.needs_every_column or not _has_cells(first) or reading.schema.columns.keys() - reading.rename(keys):
            keys = _all_keys(file, reading)
    for rows in batches:
        if not file.keys and (_is_sparse(len(rows), len(keys), _values(rows)) or set(_keys_of(rows)) - set(keys)):
            keys = _all_keys(file, reading)
        step = RAW_CHUNK_CELLS // len(keys)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            raw = _raw_chunk(keys, some) if isinstance(some, list) else RawChunk(_with_keys(keys, some))
            yield replace(raw, notes=tuple(notes))


def _all_keys(file: File, reading: Reading) -> list[str]:
    keys: Record = {}
    has_cells, count, values = False, 0, 0
    for rows in _rows(file, reading, []):
        keys |= dict.fromkeys(_keys_of(rows))
        require_few_columns(len(keys))
        has_cells, count, values = has_cells or _has_cells(rows), count + len(rows), values + _values(rows)
    if not has_cells:
        raise UnreadableData(
            "it is empty, or its JSON is not a list of rows. Save one object a line, or an array of objects", "empty"
        )
    limit = MAX_SPARSE_CELLS_OF_MANY_KEYS if len(keys) > MANY_KEYS else MAX_SPARSE_CELLS
    if count * len(keys) > limit and _is_sparse(count, len(keys), values):
        raise UnreadableData(
            f"its {count:,} records have {len(keys):,} different keys, and the limit for such a table, which is nearly "
            f"all empty, is {limit:,} cells. Split it, or nest the rare keys in one object"
        )
    file.keys[:] = keys
    return list(keys)


def _keys_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(rows)) if isinstance(rows, list) else rows.column_names)


def _values(rows: Rows) -> int:
    return sum(map(len, rows)) if isinstance(rows, list) else len(rows) * int(rows.num_columns)


def _is_sparse(rows: int, keys: int, values: int) -> bool:
    return rows * keys > SPARSE * values


def _has_cells(rows: Rows) -> bool:
    return not isinstance(rows, list) or any(not isinstance(v, list | dict) for row in rows for v in row.values())


def _with_keys(keys: list[str], table: pa.Table) -> pa.Table:
    found = dict(zip(table.column_names, table.columns, strict=True))
    return hinted(keys, [found[key] if key in found else pa.nulls(len(table)) for key in keys])


def _raw_chunk(keys: list[str], records: list[Record]) -> RawChunk:
    """The quarantine shows a broken line whole, in the first column."""
    broken = {row: record for row, record in enumerate(records) if isinstance(record, BrokenLine)}
    if not broken:
        return RawChunk(_table(keys, records))
    details = [f"line {line.number}" for line in broken.values()]
    failure = Failure(None, Kind.FIELDS, "the line is not a JSON object", np.array(list(broken)), details)
    first = [record.text if isinstance(record, BrokenLine) else record.get(keys[0]) for record in records]
    return RawChunk(_table(keys, records), (failure,), as_written=lambda: to_table(keys[:1], [first]))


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
        filled = to_table([key], [list(cells[key].values())])
        indices = np.full(len(records), -1)
        indices[list(cells[key])] = np.arange(len(filled))
        fields.append(filled.field(0))
        columns.append(filled.column(0).chunk(0).take(pa.array(indices, mask=indices < 0)))
    return pa.table(columns, schema=pa.schema(fields))


def _rows(file: File, reading: Reading, notes: list[Finding]) -> Iterator[Rows]:
    document, data = _lone_object(as_utf8(file, reading.settings.encoding, notes))
    if path := reading.settings.records:  # each line may be a page of an API's answer
        for pages in [[document]] if document else _records(data, partial(map, json_lines.records)):
            yield [row for page in pages for row in ([page] if isinstance(page, BrokenLine) else rows_at(page, path))]
    elif document:
        yield [document] if path == "" else unwrapped(document, reading, notes)
    else:
        for number, rows in enumerate(_records(data, json_lines.rows)):
            if not number and rows and path is None:
                notes += doubt_of_pages(rows[0])
            yield rows


def _lone_object(data: Iterator[bytes]) -> tuple[Record | None, Iterator[bytes]]:
    """The object that the whole file is, if it is one; and all the bytes again."""
    head = b""
    for more in data:
        head += more
        line, _, rest = head.lstrip().partition(b"\n")
        if line.startswith(b"[") or (rest.strip() and line.rstrip().endswith(b"}")):
            return None, chain([head], data)
        if len(head) > MAX_LINE_BYTES:
            if rest.startswith(b"{"):  # only its first line is broken
                return None, chain([head], data)
            raise UnreadableData(
                f"its first record is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Save one object a line, or an array of objects"
            )
    document = json_lines.record(1, head)
    return None if isinstance(document, BrokenLine) else document, iter([head])


def _records(data: Iterator[bytes], of_lines: Callable[[Iterator[Block]], Iterator[Rows]]) -> Iterator[Rows]:
    first = next((block for block in data if block.strip()), b"")
    if first.lstrip().startswith(b"["):
        return _array(chain([first.lstrip()], data))
    return of_lines(whole_records(chain([first], data), last_line_end))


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
    """The offset of the last comma that is inside no string, and no object or array that opens after the first byte."""
    if final:
        return len(block)
    data = np.frombuffer(block.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)[1:]
    offsets = np.flatnonzero(_among(data, b'"[]{},'))
    offsets = offsets[~np.logical_xor.accumulate(data[offsets] == ord('"'))]
    marks = data[offsets]
    is_outermost = np.cumsum(_among(marks, b"[{")) == np.cumsum(_among(marks, b"]}"))
    commas = offsets[is_outermost & (marks == ord(","))]
    return int(commas[-1]) + 1 if len(commas) else 0


def _among(data: NDArray[np.uint8], characters: bytes) -> Mask:
    return np.isin(np.arange(256), list(characters)).take(data)
