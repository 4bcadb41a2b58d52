"""One record at a time, for serving: the batch path's numbers, and only the checks that take microseconds."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from scalegate.errors import InvalidValue
from scalegate.jobs.arrays import Steps
from scalegate.jobs.scan import FLAG, Plan
from scalegate.wording import quoted

LABEL_TYPES: dict[str, tuple[type, ...]] = {"str": (str,), "bool": (bool, np.bool_)}


class RecordScaler:
    """Works out once whatever does not depend on the record. It holds no state, so threads may share it."""

    def __init__(self, plan: Plan) -> None:
        columns, parameters = plan.schema.columns, plan.parameters
        # A target or a timestamp is often unknown when a prediction is asked for.
        inputs = {name: column for name, column in columns.items() if plan.settings.is_scaled(name)}
        self._required = {name for name, column in inputs.items() if column.required}
        self._labels = {name: column for name, column in inputs.items() if column.dtype in LABEL_TYPES}
        self._names = list(parameters)
        self._steps = Steps(plan, self._names)
        self._column_flags = plan.settings.outliers.column_flags
        numbered = list(enumerate(self._names))
        self._changed = [(index, name) for index, name in numbered if parameters[name].changes_values]
        self._unchanged = [(index, name) for index, name in numbered if not parameters[name].changes_values]
        self._whole = [(index, name) for index, name in numbered if "int" in columns[name].dtype]
        self._never_null = [(index, name) for index, name in numbered if not columns[name].nullable]
        self._dropping = [(index, name) for index, name in numbered if parameters[name].fences.drops_rows]

    def __call__(self, record: Mapping[str, Any]) -> dict[str, Any]:
        self._require_fields(record)
        given = [value if type(value := record.get(name)) is float else _number(name, value) for name in self._names]
        values = self._steps.read(np.array(given))
        scaled, outside = self._steps.scaled(values).tolist(), self._steps.treat.outside(values).tolist()
        read = values.tolist()
        self._require_values(record, read, outside)
        result = dict(record)
        for index, name in self._changed:
            if name in record:
                result[name] = value if (value := scaled[index]) == value else None
        for index, name in self._unchanged:
            if name in record and read[index] != given[index]:
                result[name] = value if (value := read[index]) == value else None
        if self._column_flags:
            result |= {
                f"{name}_{FLAG}": flag for name, flag in zip(self._names, outside, strict=True) if name in record
            }
        result[FLAG] = True in outside
        return result

    def _require_fields(self, record: Mapping[str, Any]) -> None:
        if not isinstance(record, Mapping):
            raise InvalidValue(f"record: expected a dict, not a {type(record).__name__}. Use apply for a table.")
        if not record.keys() >= self._required:
            missing = quoted(sorted(self._required - record.keys()))
            raise InvalidValue(f"record: it lacks {missing}. Send every field, with None for an unknown value.")
        if FLAG in record:
            raise InvalidValue(f'record: it has a field "{FLAG}", so it may be scaled already. Send the raw record.')
        for name, column in self._labels.items():
            if name in record and not isinstance(value := record[name], LABEL_TYPES[column.dtype]):
                if pd.isna(value) is not True:
                    raise _refusal(name, f"is a {type(value).__name__}", f"Send a {column.dtype}")
                if not column.nullable and column.default is None:
                    raise _null(name)

    def _require_values(self, record: Mapping[str, Any], values: list[float], outside: list[bool]) -> None:
        for index, name in self._never_null:
            if values[index] != values[index] and name in record:
                raise _null(name)
        for index, name in self._whole:
            if values[index] % 1 > 0:
                raise _refusal(name, "has a fraction", "Send a whole number")
        for index, name in self._dropping:
            if outside[index]:
                raise _refusal(name, "is outside its fences", "Its outlier action is quarantine: flag or clip instead")


def _number(name: str, value: Any) -> float:
    if value is None or value is pd.NA:
        return nan
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Real | Decimal)):
        raise _refusal(name, f"is a {type(value).__name__}", "Send a number or None")
    try:
        return float(value)
    except OverflowError:
        return inf


def _null(name: str) -> InvalidValue:
    return _refusal(name, "is null", "Send a value, or make the column nullable in the schema")


def _refusal(name: str, fact: str, step: str) -> InvalidValue:
    return InvalidValue(f'record: "{name}" {fact}. {step}.')
