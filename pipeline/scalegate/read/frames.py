"""DataFrames and Arrow tables that are already in memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.chunk import MAX_CHUNK_ROWS
from scalegate.parse.raw import Part, RawChunk, Reading
from scalegate.parse.values import to_array


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """The columns, without copying where Arrow can share the memory. The index is not data."""
    return pa.table([_array(series) for _, series in frame.items()], [str(name) for name in frame.columns])


def in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold big-endian numbers, as FITS and netCDF give them, but not select rows of them."""
    swapped = {
        name: kind.newbyteorder()
        for name, kind in frame.dtypes.items()
        if isinstance(kind, np.dtype) and not kind.isnative
    }
    return frame.astype(swapped) if swapped else frame


def parts(table: pa.Table) -> list[Part]:
    step = 8 * MAX_CHUNK_ROWS
    slices = {start: table.slice(start, min(step, len(table) - start)) for start in range(0, max(len(table), 1), step)}
    return [Part(partial(_read, rows), start, rows.nbytes, len(rows)) for start, rows in slices.items()]


def _read(table: pa.Table, _: Reading) -> Iterator[RawChunk]:
    yield RawChunk(table)


def _array(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    dtype = series.dtype.categories.dtype if isinstance(series.dtype, pd.CategoricalDtype) else series.dtype
    if isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):  # labels, such as those of pd.cut
        return pa.array(series.astype(str), pa.string())
    if dtype == "float16":
        series = series.astype("float32")
    if series.dtype == "float64":
        return pa.array(series.to_numpy(), from_pandas=False)  # NaN may stand for null in a chunk, which spares a scan
    if series.dtype != object:
        with suppress(pa.ArrowException, TypeError):
            return pa.array(series)
    cells = series.astype(object).where(series.notna(), None).tolist()
    if all(isinstance(cell, list | dict | tuple | np.ndarray | None) for cell in cells):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return to_array(cells)
