"""Asking pandera for its verdict on one rule."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scalegate.chunk import Ints
from scalegate.schema import Rule, arrow_type
from scalegate.wording import listed

if TYPE_CHECKING:
    from pandera.pandas import Check

# What passes at two values passes at every value between them.
RANGES = frozenset(
    {"greater_than", "greater_than_or_equal_to", "less_than", "less_than_or_equal_to", "in_range", "equal_to"}
)
# The verdict on a value does not depend on the other rows.
BY_VALUE = (
    RANGES
    | {"not_equal_to", "isin", "notin"}
    | {f"str_{name}" for name in ("matches", "contains", "startswith", "endswith", "length")}
)
BUILT_IN = BY_VALUE | {"unique_values_eq"}


class CheckCrashed(Exception):
    """The check raised, which pandera counts as failing it."""


def is_row_wise(rule: Rule) -> bool:
    if rule.args is None:
        return bool(rule.check.element_wise) and rule.check.groupby is None
    return rule.name in BY_VALUE


def rebuild(rule: Rule, dtype: str) -> Check:
    """The pandera check that a rule stands for. Only built-in names are ever looked up."""
    from pandera.pandas import Check

    if rule.args is None:
        return rule.check  # type: ignore[no-any-return]
    if rule.name not in BUILT_IN:
        raise ValueError(f"{rule.name} is not one of pandera's built-in checks")
    args = {key: _typed(value, dtype) for key, value in rule.args.items()}
    if "pattern" in args:
        re.compile(args["pattern"])
    return getattr(Check, rule.name)(**args, ignore_na=rule.ignore_na)  # type: ignore[no-any-return]


def failing_rows(check: Check, data: pd.Series | pd.DataFrame, column: str | None = None) -> Ints | None:
    """The rows that fail, or None if the check fails without naming rows. The index must be 0, 1, 2..."""
    try:
        result = check(data, column)
    except Exception as error:  # its text may quote a cell, so only its type goes into the report
        raise CheckCrashed(type(error).__name__) from error
    if result.check_passed:
        return np.empty(0, np.int64)
    output = result.check_output
    if isinstance(output, pd.DataFrame):
        output = output.all(axis="columns")
    judged = getattr(result.checked_object, "index", None)
    if not isinstance(output, pd.Series) or judged is None or not output.index.equals(judged):
        return None
    return np.asarray(output.index[~output.to_numpy(bool)], np.int64)


def describe(rule: Rule) -> str:
    """Such as `in_range(0, 100)`."""
    if rule.args is None:
        return f'check "{rule.name}"'
    shown = [
        f"[{listed(value)}]"
        if isinstance(value, list)
        else f"{key}=False"
        if key.startswith("include_")
        else str(value)
        for key, value in rule.args.items()
        if value is not None and not (key.startswith("include_") and value)
    ]
    return f"{rule.name}({', '.join(shown)})"


def _typed(value: Any, dtype: str) -> Any:
    """JSON has no times or infinities, so they are stored as text."""
    if isinstance(value, list):
        return [_typed(item, dtype) for item in value]
    if not isinstance(value, str):
        return value
    if dtype == "date":
        return pd.Timestamp(value).date()
    if dtype.startswith("datetime"):
        moment, zone = pd.Timestamp(value), getattr(arrow_type(dtype), "tz", None)
        return moment.tz_convert(zone) if moment.tzinfo else moment.tz_localize(zone)
    return (
        float(value) if dtype.startswith(("int", "uint", "float")) or (dtype == "frame" and "inf" in value) else value
    )
