"""From a pandera schema to the plain `Schema` that a version stores."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from math import isfinite, isnan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from scalegate.core.schema import INFINITIES, UNTYPED, Column, Rule, Schema, typed
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError
from scalegate.validation.checks import BUILT_IN, try_rules
from scalegate.validation.dtypes import dtype_of, dtype_of_value
from scalegate.validation.pandera_api import Check, DataFrameSchema, built_in_name, dtypes
from scalegate.validation.pandera_api import Column as PanderaColumn


def translate(declared: DataFrameSchema, header: Sequence[str], where: str) -> Schema:
    """`header` gives the names that regex columns stand for. A type that cannot be checked is left out."""
    _refuse_unsupported(declared, where)
    try:
        schema = _schema(declared, header, where)
    except ValidationError as error:  # pandera takes any value for its options
        first = error.errors()[0]
        raise ConfigError(f"{where}: {first['loc'][0]}: {first['msg']}. Correct it.") from None
    except (TypeError, ValueError, ArithmeticError, re.error) as error:
        raise ConfigError(f"{where}: a default, regex or key cannot be used ({error}). Correct it.") from None
    for name in (name for key in schema.unique for name in key):
        if name not in schema.columns and name not in header:
            raise ConfigError(f'{where}: unique names "{name}", which is no column. {suggestion(name, header)}')
    return schema


def unchecked_types(declared: DataFrameSchema) -> dict[str, str]:
    """The columns whose declared type scalegate cannot check, each with that type."""
    types = {str(name): declared.dtype or column.dtype for name, column in declared.columns.items()}
    return {name: str(dtype) for name, dtype in types.items() if dtype_of(dtype) is None}


def _schema(declared: DataFrameSchema, header: Sequence[str], where: str) -> Schema:
    columns: dict[str, Column] = {}
    for key, column in declared.columns.items():
        names = [name for name in header if re.match(str(key), name)] if column.regex else [str(key)]
        if not names and column.required:
            raise ConfigError(f'{where}: no column matches the regex "{key}". Correct it, or set required: false.')
        for name in names:
            translated = _column(column, declared.dtype, f'{where}: column "{name}"')
            earlier = columns.get(name)
            columns[name] = _both(earlier, translated) if earlier else translated
    named = tuple(columns)
    if declared.dtype is not None and not declared.strict:  # pandera holds every column to the frame's type
        unnamed = _column(PanderaColumn(nullable=True, required=False), declared.dtype, where)
        columns |= {name: unnamed for name in header if name not in columns}
    keys: Any = declared.unique or []
    if keys and not any(isinstance(key, list) for key in keys):
        keys = [keys]
    return Schema(
        columns=columns,
        rules=tuple(_rule(check, UNTYPED) for check in declared.checks),
        unique=keys,
        report_duplicates=declared.report_duplicates,
        patterns=tuple(str(key) for key, column in declared.columns.items() if column.regex),
        strict=declared.strict,
        ordered=declared.ordered,
        add_missing_columns=declared.add_missing_columns,
        declared=named if declared.ordered or declared.strict is True else None,
    )


def _refuse_unsupported(declared: DataFrameSchema, where: str) -> None:
    if declared.parsers or any(column.parsers for column in declared.columns.values()):
        raise ConfigError(
            f"{where}: the schema has parsers, and scalegate changes no value while validating. "
            "Run them before scalegate, and take them out of the schema."
        )
    levels = getattr(declared.index, "indexes", [declared.index]) if declared.index else []
    if any(level.checks or level.unique for level in levels):
        raise ConfigError(
            f"{where}: the schema has rules for the index, and files have no index. "
            'Make it a column, or remove "index" from the schema.'
        )


def _column(column: PanderaColumn, shared_dtype: Any, where: str) -> Column:
    declared: Any = shared_dtype or column.dtype
    dtype, categories = dtype_of(declared) or UNTYPED, _categories(declared)
    if not categories and str(declared) in ("object", "category"):  # these say nothing of what the cells are
        dtype = _dtype_of_checks(column.checks)
    stored = None if categories is None else [_label(category, dtype) for category in categories]
    rules = [_rule(check, dtype) for check in column.checks]
    if stored:
        rules.append(Rule(name="isin", args={"allowed_values": stored}))
    translated = Column(
        dtype=dtype,
        nullable=column.nullable,
        required=column.required,
        unique=column.report_duplicates if column.unique else None,
        default=None if column.default is None or pd.isna(column.default) else _as_json(column.default),
        rules=tuple(rules),
        categories=stored,
        ordered=bool(stored and declared.ordered),
    )
    typed(translated.default, dtype)  # raises for a default that the type cannot hold, which would fill nothing
    try_rules(translated, where)
    return translated


def _categories(declared: Any) -> list[Any] | None:
    if isinstance(declared, dtypes.Category):
        return list(pd.Index(declared.categories or (), tupleize_cols=False))
    arrow = getattr(getattr(declared, "type", None), "pyarrow_dtype", pa.null())
    return [] if pa.types.is_dictionary(arrow) else None


def _label(category: Any, dtype: str) -> Any:
    return str(category.value if isinstance(category, Enum) else category) if dtype == "str" else _as_json(category)


def _dtype_of_checks(checks: Sequence[Check]) -> str:
    """Text, unless the checks compare the cells with something else."""
    implied = Column(dtype=UNTYPED, rules=tuple(_rule(check, UNTYPED) for check in checks))
    values = [value for rule in implied.rules if rule.name == "isin" for value in rule.values]
    if values and all(type(value) is int for value in values):
        return "int64"
    return "str" if implied.implied_dtype == UNTYPED else implied.implied_dtype


def _both(first: Column, second: Column) -> Column:
    """A column that two entries describe must satisfy both."""
    update = {
        "required": first.required or second.required,
        "nullable": first.nullable and second.nullable,
        "unique": first.unique or second.unique,
        "rules": first.rules + second.rules,
    }
    return (second if first.dtype == UNTYPED else first).model_copy(update=update)


def _rule(check: Check, dtype: str) -> Rule:
    """A check is stored as data only if rebuilding it gives the same function."""
    rule = partial(Rule, ignore_na=check.ignore_na, warn=check.raise_warning)
    if (name := built_in_name(check)) in BUILT_IN and check.groupby is None:
        with suppress(TypeError):  # JSON cannot hold one of its arguments
            return rule(name=name, args={key: _argument(arg, dtype) for key, arg in (check.statistics or {}).items()})
    return rule(name=str(check.error if check.name == "<lambda>" and check.error else check.name), check=check)


def _argument(value: Any, dtype: str) -> Any:
    """A check's argument as `schema.typed` reads it."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [_argument(item, dtype) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    stored = _as_json(value)
    if dtype != UNTYPED or not isinstance(stored, str):
        return stored
    is_plain_text = dtype_of_value(value) == "str" and stored not in INFINITIES
    return stored if is_plain_text else {"dtype": dtype_of_value(value), "text": stored}


def _as_json(value: Any) -> Any:
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, np.datetime64 | date):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.timedelta64 | timedelta):
        return str(pd.Timedelta(value))
    if isinstance(value, time | Decimal | pd.Interval | pd.Period):
        return str(value)
    if isinstance(value, np.generic | Enum):
        return _as_json(value.value if isinstance(value, Enum) else value.item())
    if isinstance(value, float) and not isfinite(value):
        return None if isnan(value) else str(value)
    if isinstance(value, bytes) and value.isascii():
        return value.decode()
    if type(value) in (str, int, float, bool):
        return value
    raise TypeError(type(value))
