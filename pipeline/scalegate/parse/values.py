"""From Python values, as JSON, Excel, SQL and DataFrames hold them, to Arrow."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.parse.cells import MIXED
from scalegate.parse.raw import ANYTHING, DATES

SCALARS = (bool, Integral, Real, Decimal, str, bytes, datetime, date, time, timedelta)
HINTS = {MIXED: ANYTHING, pa.string(): DATES}
_as_json = json.JSONEncoder(default=str, ensure_ascii=False).encode


def to_table(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pa.Table:
    return hinted(names, list(map(to_array, columns)))


def hinted(names: Sequence[str], arrays: Sequence[pa.Array]) -> pa.Table:
    """A table whose fields say what their text may stand for."""
    fields = [
        pa.field(name, array.type, metadata=HINTS.get(array.type)) for name, array in zip(names, arrays, strict=True)
    ]
    return pa.table(arrays, schema=pa.schema(fields))


def to_array(values: Sequence[Any]) -> pa.Array:
    """Values of one kind keep it. Anything else is written out, for the schema to judge cell by cell."""
    distinct = set(map(_kind, set(map(type, values)) - {type(None)}))
    if object not in distinct and (len(distinct) <= 1 or distinct == {Integral, Real}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(values)
            # Arrow would put times without a zone into the zone of their neighbours.
            if distinct != {datetime} or len({value.tzinfo is None for value in values if value is not None}) == 1:
                return zoned(values, array.type) if getattr(array.type, "tz", None) else array
    return to_mixed(values)


def to_mixed(values: Sequence[Any]) -> pa.Array:
    """Each value as text, and whether it was a number."""
    is_number = {cls: _kind(cls) in (Integral, Real, Decimal) for cls in set(map(type, values))}
    text = pa.array([None if value is None else _text(value) for value in values], pa.string())
    numeric = pa.array([is_number[type(value)] for value in values], pa.bool_())
    return pa.StructArray.from_arrays([text, numeric], fields=list(MIXED), mask=text.is_null())


def zoned(times: Sequence[datetime | None], kind: pa.DataType) -> pa.Array:
    """Importing pandera sets PYARROW_IGNORE_TIMEZONE, after which Arrow takes every clock time for UTC."""
    return pa.array([None if value is None else value.astimezone(UTC) for value in times], kind)


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """The columns, without copying where Arrow can share the memory. The index is not data."""
    return pa.table([_from_series(series) for _, series in frame.items()], [str(name) for name in frame.columns])


def in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold big-endian numbers, as FITS and netCDF give them, but not select rows of them."""
    swapped = {
        name: kind.newbyteorder()
        for name, kind in frame.dtypes.items()
        if isinstance(kind, np.dtype) and not kind.isnative
    }
    return frame.astype(swapped) if swapped else frame


def _from_series(series: pd.Series) -> pa.Array | pa.ChunkedArray:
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


def _kind(cls: type) -> type:
    return bool if cls is np.bool_ else next((kind for kind in SCALARS if issubclass(cls, kind)), object)


def _text(value: Any) -> str:
    text = str(value)
    if isinstance(value, list | dict | bool):
        with suppress(TypeError):  # a dict's keys may be of any type
            text = _as_json(value)
    return text.encode(errors="backslashreplace").decode()
