"""One record at a time, for serving: the batch path's numbers, and only the checks that take microseconds."""

from collections.abc import Mapping
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from scalegate.core.schema import typed
from scalegate.core.wording import quoted
from scalegate.errors import InvalidValue
from scalegate.jobs.arrays import NumberColumns, missing_marks
from scalegate.jobs.scan import FLAG, Plan
from scalegate.parse.numbers import missing_numbers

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
        self._numbers = NumberColumns(plan, self._names)
        fences = [learned.fences.ends or (-inf, inf) for learned in parameters.values()]
        self._lower = np.array([lower for lower, _ in fences])
        self._upper = np.array([upper for _, upper in fences])
        self._single_marks = {name: missing_numbers(plan.settings.read.missing_in(name), True) for name in columns}
        self._column_flags = plan.column_flags
        self._order = dict.fromkeys(plan.order)
        numbered = list(enumerate(self._names))
        self._unchanged = [(index, name) for index, name in numbered if not plan.changes(name)]
        self._whole = [(index, name) for index, name in numbered if "int" in columns[name].dtype]
        self._never_null = [(index, name) for index, name in numbered if not columns[name].nullable]
        self._dropping = [(index, name) for index, name in numbered if parameters[name].fences.drops_rows]
        self._unscaled = [
            (name, missing_marks(plan, name), typed(column.default, column.dtype))
            for name, column in columns.items()
            if name not in parameters and (missing_marks(plan, name) or column.default is not None)
        ]

    def __call__(self, record: Mapping[str, Any]) -> dict[str, Any]:
        self._require_fields(record)
        names = self._names
        given = [value if type(value := record.get(name)) is float else self._float(name, value) for name in names]
        values = self._numbers.read(np.array(given))
        scaled = self._numbers.scaled(values).tolist()
        outside = ((values < self._lower) | (values > self._upper)).tolist()
        self._require_values(record, values.tolist(), outside)

        result = {**self._order, **record}  # the training table's order, then any other fields
        for name, value in zip(names, scaled):  # noqa: B905
            result[name] = value if value == value else None  # NaN alone differs from itself, and `isnan` is slower
        for index, name in self._unchanged:
            if scaled[index] == given[index]:
                result[name] = record.get(name)  # with its own type
        for name, marks, default in self._unscaled:
            if pd.isna(value := record.get(name)) is True or value in marks or self._is_single_mark(name, value):
                result[name] = default
        if len(result) > len(record):  # an optional field that was left out stays out
            result = {name: value for name, value in result.items() if name in record}
        if self._column_flags:
            flags = zip(self._column_flags.items(), outside, strict=True)
            result |= {flag: is_outside for (flag, name), is_outside in flags if name in record}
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

    def _float(self, name: str, value: Any) -> float:
        if value is None or value is pd.NA or self._is_single_mark(name, value):
            return nan
        if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Real | Decimal)):
            raise _refusal(name, f"is a {type(value).__name__}", "Send a number or None")
        try:
            return float(value)
        except OverflowError:
            return inf

    def _is_single_mark(self, name: str, value: Any) -> bool:
        return type(value) is np.float32 and float(value) in self._single_marks[name]


def _null(name: str) -> InvalidValue:
    return _refusal(name, "is null", "Send a value, or make the column nullable in the schema")


def _refusal(name: str, fact: str, step: str) -> InvalidValue:
    return InvalidValue(f'record: "{name}" {fact}. {step}.')
