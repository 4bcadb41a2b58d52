"""Thousands of tiny Parquet files. Looking one over costs more than decoding it, so alike ones are joined first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Ints
from scalegate.parse.raw import Part, RawChunk, Reading
from scalegate.read.formats import columnar
from scalegate.read.sizes import CHUNK_BYTES

Run = list[tuple[Part, pa.Table]]


def joined(parts: Iterable[Part]) -> Iterator[Part]:
    """The same rows in the same order. A file with anything amiss stays a part, so that an error names it."""
    run: Run = []
    size, schema = 0, None
    for part in parts:
        table = part.read_whole() if part.read_whole else None
        if run and (table is None or size > CHUNK_BYTES // 2 or not table.schema.equals(schema)):
            yield from _as_one(run)
            run, size = [], 0
        if table is None:
            yield part
        else:
            schema = schema if run else table.schema
            run.append((part, table))
            size += table.get_total_buffer_size()
    yield from _as_one(run) if run else ()


def _as_one(run: Run) -> list[Part]:
    try:
        table = pa.concat_tables(table for _, table in run)
        table.validate(full=True)
    except pa.ArrowException:
        return [part for part, _ in run]
    positions = np.concatenate([np.arange(part.start, part.start + len(rows)) for part, rows in run])
    return [Part(partial(_read, table, positions), run[0][0].start)]


def _read(table: pa.Table, positions: Ints, reading: Reading) -> Iterator[RawChunk]:
    yield replace(columnar.raw_chunk(table, reading), positions=positions)
