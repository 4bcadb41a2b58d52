"""From the types that pandera can declare to those that a table is read as."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.schema import SIZED, UNTYPED
from scalegate.validation.pandera_api import dtypes

ALIASES = {"boolean": "bool", "float16": "float32", "float128": "float64", "object": "str", "string": "str"}
# pandera's `Decimal` without arguments has no places, and nobody who writes it means that.
BARE_DECIMAL = (dtypes.DEFAULT_PYTHON_PREC, 0)
ANY_DECIMAL = "decimal(38, 18)"
MAX_DECIMAL_DIGITS = 76  # Arrow's limit
BY_CLASS: list[tuple[Any, str]] = [
    (bool | np.bool_, "bool"),
    (timedelta | np.timedelta64, "timedelta"),
    (int | np.integer, "int64"),
    (float | np.floating, "float64"),
    (Decimal, ANY_DECIMAL),
    (datetime | np.datetime64, "datetime64[us]"),
    (date, "date"),
    (time, "time"),
    (bytes, "bytes"),
]


def dtype_of(declared: Any) -> str | None:
    """None for a type that scalegate cannot check."""
    if declared is None:
        return UNTYPED
    if isinstance(declared, dtypes.Category):
        return _of_categories(pd.Index(declared.categories or (), tupleize_cols=False))
    if isinstance(native := getattr(declared, "type", None), pd.ArrowDtype):
        return _of_arrow(native.pyarrow_dtype)
    if isinstance(declared, dtypes.Decimal):
        digits = declared.precision, declared.scale
        return ANY_DECIMAL if digits == BARE_DECIMAL else _decimal(*digits)
    if isinstance(declared, dtypes.Timestamp):
        return _datetime(getattr(declared, "tz", None))
    for kind, name in ((dtypes.Date, "date"), (dtypes.Timedelta, "timedelta"), (dtypes.String, "str")):
        if isinstance(declared, kind):
            return name
    name = str(native.subtype if isinstance(native, pd.SparseDtype) else declared).lower()
    return name if name in SIZED else ALIASES.get(name)


def dtype_of_value(value: Any) -> str:
    if isinstance(value, datetime):
        return _datetime(value.tzinfo)
    return next((dtype for cls, dtype in BY_CLASS if isinstance(value, cls)), "str")


def _of_categories(categories: pd.Index) -> str:
    """Labels of several types, intervals and periods are all read as their text."""
    kinds = set(map(dtype_of_value, categories))
    return kinds.pop() if len(kinds) == 1 else "str"


def _of_arrow(kind: pa.DataType) -> str | None:
    if pa.types.is_dictionary(kind):
        return _of_arrow(kind.value_type)
    if pa.types.is_timestamp(kind):
        return _datetime(kind.tz)
    if pa.types.is_decimal(kind):
        return _decimal(kind.precision, kind.scale)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        name = np.dtype(kind.to_pandas_dtype()).name
        return ALIASES.get(name, name)
    names = {"string": "str", "binary": "bytes", "date": "date", "time": "time", "duration": "timedelta"}
    return next((name for word, name in names.items() if str(kind).removeprefix("large_").startswith(word)), None)


def _decimal(precision: int, scale: int) -> str | None:
    return f"decimal({precision}, {scale})" if scale >= 0 and precision <= MAX_DECIMAL_DIGITS else None


def _datetime(zone: Any) -> str:
    """Microseconds reach the year 9999. The zone gets Arrow's name for it: +02:00, and not UTC+02:00."""
    return f"datetime64[us, {pa.array(pd.DatetimeIndex([], tz=zone)).type.tz}]" if zone else "datetime64[us]"
