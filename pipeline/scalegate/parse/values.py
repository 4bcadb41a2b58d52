"""From Python values, as JSON, Excel, SQL and object columns hold them, to Arrow."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.parse.cells import MIXED
from scalegate.parse.raw import ANYTHING, DATES

SCALARS = (bool, Integral, Real, Decimal, str, bytes, datetime, date, time, timedelta)


def to_table(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pa.Table:
    fields, arrays = [], []
    for name, values in zip(names, columns, strict=True):
        array = to_array(values)
        hint = ANYTHING if array.type == MIXED else DATES if pa.types.is_string(array.type) else None
        fields.append(pa.field(name, array.type, metadata=hint))
        arrays.append(array)
    return pa.table(arrays, schema=pa.schema(fields))


def to_array(values: Sequence[Any]) -> pa.Array:
    """Values of one kind keep it. Anything else is written out, for the schema to judge cell by cell."""
    kinds = {cls: _kind(cls) for cls in set(map(type, values)) - {type(None)}}
    found = set(kinds.values())
    if object not in found and (len(found) <= 1 or found == {Integral, Real}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(values)
            # Arrow would put times without a zone into the zone of their neighbours.
            if found != {datetime} or len({value.tzinfo is None for value in values if value is not None}) == 1:
                return zoned(values, array.type) if getattr(array.type, "tz", None) else array
    text = pa.array([None if value is None else _text(value) for value in values], pa.string())
    numeric = pa.array([kinds.get(type(value)) in (Integral, Real, Decimal) for value in values], pa.bool_())
    return pa.StructArray.from_arrays([text, numeric], fields=list(MIXED), mask=text.is_null())


def zoned(times: Sequence[datetime | None], kind: pa.DataType) -> pa.Array:
    """Importing pandera sets PYARROW_IGNORE_TIMEZONE, after which Arrow takes every clock time for UTC."""
    return pa.array([None if value is None else value.astimezone(UTC) for value in times], kind)


def _kind(cls: type) -> type:
    return bool if cls is np.bool_ else next((kind for kind in SCALARS if issubclass(cls, kind)), object)


def _text(value: Any) -> str:
    text = str(value)
    if isinstance(value, list | dict | bool):
        with suppress(TypeError):  # a dict's keys may be of any type
            text = json.dumps(value, default=str, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
