"""From a pandera schema to the plain `Schema` that a version stores."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import date
from math import isfinite, isnan
from typing import Any

import numpy as np
import pandas as pd
from pandera.api.function_dispatch import Dispatcher
from pandera.pandas import Check, DataFrameSchema
from pandera.pandas import Column as PanderaColumn
from pydantic import ValidationError

from scalegate.errors import ConfigError
from scalegate.schema import SIZED, Column, Rule, Schema
from scalegate.validation.checks import BUILT_IN, rebuild
from scalegate.wording import suggestion

UNDECLARED = "any"


def translate(declared: DataFrameSchema, header: Sequence[str], place: str) -> Schema:
    """`header` gives the names that regex columns stand for."""
    _refuse_unsupported(declared, place)
    try:
        schema = _schema(declared, header, place)
    except ValidationError as error:  # pandera takes any value for its options
        first = error.errors()[0]
        raise ConfigError(f"{place}: {first['loc'][0]}: {first['msg']}. Correct it.") from None
    except (TypeError, ValueError, re.error) as error:
        raise ConfigError(f"{place}: a default, regex or key cannot be used ({error}). Correct it.") from None
    for name in (name for key in schema.unique for name in key):
        if name not in schema.columns and name not in header:
            raise ConfigError(f'{place}: unique names "{name}", which is no column. {suggestion(name, header)}')
    return schema


def _schema(declared: DataFrameSchema, header: Sequence[str], place: str) -> Schema:
    columns: dict[str, Column] = {}
    for key, column in declared.columns.items():
        names = [name for name in header if re.match(str(key), name)] if column.regex else [str(key)]
        if not names and column.required:
            raise ConfigError(f'{place}: no column matches the regex "{key}". Correct it, or set required: false.')
        for name in names:
            translated = _column(column, declared.dtype, f'{place}: column "{name}"')
            earlier = columns.get(name)
            columns[name] = _both(earlier, translated) if earlier else translated
    keys: Any = declared.unique or []
    groups = keys if any(isinstance(key, list) for key in keys) else [keys] if keys else []
    return Schema(
        columns=columns,
        rules=tuple(_rule(check) for check in declared.checks),
        unique=groups,
        report_duplicates=declared.report_duplicates,
        patterns=tuple(str(key) for key, column in declared.columns.items() if column.regex),
        strict=declared.strict,
        ordered=declared.ordered,
        add_missing_columns=declared.add_missing_columns,
    )


def _refuse_unsupported(declared: DataFrameSchema, place: str) -> None:
    if declared.parsers or any(column.parsers for column in declared.columns.values()):
        raise ConfigError(
            f"{place}: the schema has parsers, and scalegate changes no value while validating. "
            "Run them before scalegate, and take them out of the schema."
        )
    levels = getattr(declared.index, "indexes", [declared.index]) if declared.index else []
    if any(level.checks or level.unique for level in levels):
        raise ConfigError(
            f"{place}: the schema has rules for the index, and files have no index. "
            'Make it a column, or remove "index" from the schema.'
        )


def _column(column: PanderaColumn, shared_dtype: Any, place: str) -> Column:
    declared = shared_dtype or column.dtype
    checks = list(column.checks)
    if (categories := getattr(declared, "categories", None)) is not None:
        checks.append(Check.isin(list(categories)))
    translated = Column(
        dtype=_dtype(declared),
        nullable=column.nullable,
        required=column.required,
        unique=column.report_duplicates if column.unique else None,
        default=None if column.default is None or pd.isna(column.default) else _plain(column.default),
        rules=tuple(_rule(check) for check in checks),
    )
    try_rules(translated, place)
    return translated


def _both(first: Column, second: Column) -> Column:
    """A column that two entries describe must satisfy both."""
    update = {
        "dtype": second.dtype if first.dtype == UNDECLARED else first.dtype,
        "nullable": first.nullable and second.nullable,
        "unique": first.unique or second.unique,
        "rules": first.rules + second.rules,
    }
    return first.model_copy(update=update)


def _dtype(declared: Any) -> str:
    name = str(declared).lower().removesuffix("[pyarrow]")
    name = {"boolean": "bool", "double": "float64", "float": "float32", "float16": "float32"}.get(name, name)
    if name in SIZED:
        return name
    if name in ("str", "string", "large_string", "object"):
        return "str"
    if name == "category":
        return "str" if all(isinstance(label, str) for label in declared.categories or ()) else UNDECLARED
    if name.startswith(("datetime64", "timestamp")):
        zone = getattr(declared, "tz", None)
        return f"datetime64[us, {zone}]" if zone else "datetime64[us]"
    return "date" if name.startswith("date") else UNDECLARED


def _rule(check: Check) -> Rule:
    """A check is stored as data only if rebuilding it gives the same function."""
    custom = Rule(
        name=str(check.error if check.name == "<lambda>" and check.error else check.name),
        ignore_na=check.ignore_na,
        warn=check.raise_warning,
        check=check,
    )
    # pandera has no public way to tell a built-in check from a lambda that borrows its name.
    function = getattr(check, "_check_fn", None)
    name = getattr(function, "__name__", "")
    if name not in BUILT_IN or not isinstance(function, Dispatcher) or check.groupby is not None:
        return custom
    try:
        args = {key: _plain(value) for key, value in (check.statistics or {}).items()}
    except TypeError:
        return custom
    return Rule(name=name, args=args, ignore_na=check.ignore_na, warn=check.raise_warning)


def _plain(value: Any) -> Any:
    """A check's argument as strict JSON."""
    if isinstance(value, np.datetime64 | date):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float) and not isfinite(value):
        return None if isnan(value) else str(value)
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [_plain(item) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    raise TypeError(type(value))


def try_rules(column: Column, place: str) -> None:
    """A rule that cannot apply to the column's type is the schema's fault, not the data's."""
    for rule in column.rules:
        if rule.args is None:
            continue
        values = [v for arg in rule.args.values() for v in (arg if isinstance(arg, list) else [arg]) if v is not None]
        if rule.name.startswith("str_"):
            fits = column.dtype in ("str", UNDECLARED)
        elif column.dtype == "str":
            fits = all(isinstance(value, str) for value in values) or rule.name == "in_range"
        else:
            fits = True
        if not fits:
            raise ConfigError(
                f"{place}: {rule.name} does not suit a column of {column.dtype}. Change the dtype, "
                "or put quotes around values that are text."
            )
        try:
            rebuild(rule, column.dtype)
        except (TypeError, ValueError, re.error) as error:
            raise ConfigError(f"{place}: {rule.name} is wrong: {error}. Correct the rule.") from None
