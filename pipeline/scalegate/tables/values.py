"""From Python values, as JSON, Excel, SQL and object columns hold them, to Arrow."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.tables.piece import ANYTHING, DATES


def to_table(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pa.Table:
    fields, arrays = [], []
    for name, values in zip(names, columns, strict=True):
        array, mixed = to_array(values)
        hint = ANYTHING if mixed else DATES if pa.types.is_string(array.type) else None
        fields.append(pa.field(name, array.type, metadata=hint))
        arrays.append(array)
    return pa.table(arrays, schema=pa.schema(fields))


def to_array(values: Sequence[Any]) -> tuple[pa.Array, bool]:
    """Values of one kind keep it. A mixture becomes text, for the schema to judge cell by cell."""
    kinds = {_kind(each) for each in set(map(type, values))} - {type(None)}
    if len(kinds) <= 1 or kinds == {Integral, Real}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(values)
            if not pa.types.is_timestamp(array.type) or len({v.tzinfo is None for v in values if v is not None}) == 1:
                return array, False
    return pa.array([None if value is None else _text(value) for value in values], pa.string()), True


def _kind(cls: type) -> type:
    if issubclass(cls, bool | np.bool_):
        return bool
    return next((kind for kind in (Integral, Real, Decimal, str, datetime, date) if issubclass(cls, kind)), cls)


def _text(value: Any) -> str:
    text = json.dumps(value, default=str) if isinstance(value, list | dict | bool) else str(value)
    return text.encode(errors="backslashreplace").decode()
