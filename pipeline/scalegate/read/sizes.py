"""How many bytes rows take beyond what their count of cells would suggest."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.parse.cells import is_text

CHUNK_BYTES = 16 * 2**20
"""Of long cells in one chunk. Checking and writing a chunk make several copies of them."""
ORDINARY_CELL_BYTES = 16
"""A chunk's limit on rows already allows this much for each cell."""


def long_bytes(rows: pa.Table | pa.RecordBatch) -> int:
    """What text, bytes and lists take when decoded, beyond the size of ordinary cells."""
    columns = (rows.column(index) for index, kind in enumerate(rows.schema.types) if not pa.types.is_primitive(kind))
    ordinary = ORDINARY_CELL_BYTES * len(rows)
    return sum(max(_decoded_bytes(column) - ordinary, 0) for column in columns if not _is_short(column, ordinary))


def spans(rows: pa.Table | pa.RecordBatch, start: int = 0) -> Iterator[tuple[int, int, int]]:
    """The start, length and `long_bytes` of slices that each fit a chunk, or else are a single row."""
    size, middle = long_bytes(rows), len(rows) // 2
    if size > CHUNK_BYTES and middle:
        first, second = rows.slice(0, middle), rows.slice(middle)
        if min(long_bytes(first), long_bytes(second)) < 0.9 * size:  # otherwise all rows share the same bytes
            yield from spans(first, start)
            yield from spans(second, start + middle)
            return
    yield start, len(rows), size


def _is_short(column: pa.Array | pa.ChunkedArray, ordinary: int) -> bool:
    """Far quicker to ask than its exact size."""
    return not pa.types.is_dictionary(column.type) and column.get_total_buffer_size() <= ordinary


def _decoded_bytes(column: pa.Array | pa.ChunkedArray) -> int:
    if isinstance(column, pa.ChunkedArray):
        return sum(map(_decoded_bytes, column.chunks))
    if not (pa.types.is_dictionary(column.type) and is_text(column.type)):
        return int(column.nbytes)
    lengths = pc.binary_length(column.dictionary)
    longest = pc.max(lengths).as_py() or 0
    if longest <= ORDINARY_CELL_BYTES:
        return longest * len(column)
    return int(pc.sum(lengths.take(column.indices), min_count=0).as_py())
