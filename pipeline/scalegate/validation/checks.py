"""Asking pandera for its verdict on one rule."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scalegate.core.chunk import NO_ROWS, Chunk, Failure, Ints
from scalegate.core.finding import Kind
from scalegate.core.schema import UNTYPED, Column, Rule, Schema, typed
from scalegate.errors import ConfigError
from scalegate.validation.words import breach, describe

if TYPE_CHECKING:
    from scalegate.validation.pandera_api import Check

COMPARISONS = frozenset({"greater_than", "greater_than_or_equal_to", "less_than", "less_than_or_equal_to", "in_range"})
# What passes at two values passes at every value between them.
RANGES = COMPARISONS | {"equal_to"}
# The verdict on a value does not depend on the other rows.
BY_VALUE = (
    RANGES
    | {"not_equal_to", "isin", "notin"}
    | {f"str_{name}" for name in ("matches", "contains", "startswith", "endswith", "length")}
)
BUILT_IN = BY_VALUE | {"unique_values_eq"}


class CheckCrashed(Exception):
    """The check raised, which pandera counts as failing it. The text is the reason that a report gives."""


def is_row_wise(rule: Rule) -> bool:
    if rule.args is None:
        return bool(rule.check.element_wise) and rule.check.groupby is None
    return rule.name in BY_VALUE


def rebuild(rule: Rule, dtype: str) -> Check:
    """The pandera check that a rule stands for. Only built-in names are ever looked up."""
    from scalegate.validation.pandera_api import Check

    if rule.args is None:
        return rule.check  # type: ignore[no-any-return]
    if rule.name not in BUILT_IN:
        raise ValueError(f"{rule.name} is not one of pandera's built-in checks")
    args: dict[str, Any] = {
        key: value if key.startswith("include_") else typed(value, dtype) for key, value in rule.args.items()
    }
    if "pattern" in args:
        re.compile(args["pattern"])
    return getattr(Check, rule.name)(**args, ignore_na=rule.ignore_na)  # type: ignore[no-any-return]


def try_rules(column: Column, where: str) -> None:
    """A rule that cannot apply to the column's type is the schema's fault, not the data's."""
    for rule in column.rules:
        if rule.args is None:
            continue
        if rule.name in COMPARISONS and column.categories is not None:
            _require_order(rule, column, where)
        if not _suits(rule, column.dtype):
            raise ConfigError(
                f"{where}: {rule.name} does not suit a column of {column.dtype}. Change the dtype, "
                "or put quotes around values that are text."
            )
        try:
            rebuild(rule, column.dtype)
        except (TypeError, ValueError, ArithmeticError, re.error) as error:
            raise ConfigError(f"{where}: {rule.name} is wrong: {error}. Correct the rule.") from None


def _suits(rule: Rule, dtype: str) -> bool:
    if rule.name.startswith("str_"):
        return dtype in ("str", UNTYPED)
    if dtype == "str":
        return all(
            value["dtype"] == "str" if isinstance(value, dict) else isinstance(value, str) for value in rule.values
        )
    if dtype in ("bytes", "time", "timedelta") or dtype.startswith("date"):
        return all(isinstance(value, str | dict) for value in rule.values)
    return True


def _require_order(rule: Rule, column: Column, where: str) -> None:
    if not column.ordered:
        raise ConfigError(
            f"{where}: {rule.name} needs the order of the categories. "
            "Declare pandas.CategoricalDtype([...], ordered=True) in a Python schema, "
            "or list the allowed ones with isin."
        )
    if any(value not in typed(column.categories, column.dtype) for value in typed(rule.values, column.dtype)):
        raise ConfigError(f"{where}: {describe(rule)} names a value that is no category. Correct the rule.")


def as_declared(cells: pd.Series, column: Column) -> pd.Series:
    """Categories as pandas holds them. A cell that is none of them, and is rejected for that, becomes null."""
    if not column.categories:
        return cells if column.categories is None else cells.astype("category")
    categories = pd.Index(typed(column.categories, column.dtype))
    coded = pd.Categorical.from_codes(categories.get_indexer(pd.Index(cells)), categories, column.ordered)
    return pd.Series(coded, cells.index, name=cells.name)


def declared_frame(chunk: Chunk, schema: Schema) -> pd.DataFrame:
    """The rows as pandera would hand them to a check of the whole frame."""
    frame = chunk.frame()
    for name, column in schema.columns.items():
        if column.categories is not None and name in chunk:
            frame[name] = as_declared(frame[name], column)
    return frame


def lacks_a_column(chunk: Chunk, schema: Schema, names: Iterable[str] | None = None) -> bool:
    """Of these required ones, or of all. That is told once, and not again for each rule that needs the column."""
    required = (name for name in names or schema.columns if name in schema.columns and schema.columns[name].required)
    return any(name not in chunk for name in required)


def failing_rows(rule: Rule, check: Check, data: pd.Series | pd.DataFrame, column: str | None = None) -> Ints | None:
    """The rows that fail, or None if the check fails without naming rows. The index must be 0, 1, 2..."""
    try:
        result = check(data, column)
    except Exception as error:  # its text may quote a cell, so only its type goes into the report
        raise CheckCrashed(f"made {describe(rule)} raise {type(error).__name__}") from error
    if result.check_passed:
        return NO_ROWS
    output = result.check_output
    if isinstance(output, pd.DataFrame):
        output = output.all(axis="columns")
    judged = getattr(result.checked_object, "index", None)
    if not isinstance(output, pd.Series) or judged is None or not output.index.equals(judged):
        return None
    return np.asarray(output.index[~output.to_numpy(bool)], np.int64)


def rule_failure(rule: Rule, column: str | None, rows: Ints) -> Failure:
    subject = "the row " if column is None else ""
    words = breach(rule) if column is not None or rule.args is None else f"has a value that {breach(rule)}"
    return Failure(column, Kind.CHECK, f"{subject}fails {describe(rule)}", rows, warn=rule.warn, words=subject + words)
