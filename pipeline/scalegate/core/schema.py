"""A pandera schema as plain data: what an artifact stores, and what tables are typed by."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import time
from decimal import Decimal
from math import nan
from typing import Any, Literal, Self

import pandas as pd
import pyarrow as pa
from pydantic import Field, JsonValue, field_validator

from scalegate.core.frozen import Frozen

UNTYPED = "any"
SIZED = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "bool")
TYPES = {name: pa.type_for_alias(name) for name in SIZED} | {
    "str": pa.string(),
    "bytes": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timedelta": pa.duration("ns"),
    UNTYPED: None,
}
NUMBERS = ("int", "uint", "float", "decimal")
DECIMAL = re.compile(r"decimal\((\d+), (\d+)\)")
DECIMAL128_DIGITS = 38
INFINITIES = ("inf", "-inf")
YAML_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}  # a YAML list keeps these as text
Duplicates = Literal["all", "exclude_first", "exclude_last"]


def arrow_type(dtype: str) -> pa.DataType | None:
    """The type that a column is read as. None leaves it as it comes."""
    if dtype.startswith("datetime64["):
        return pa.timestamp(*dtype.removeprefix("datetime64[").removesuffix("]").split(", "))
    if digits := DECIMAL.fullmatch(dtype):
        precision, scale = map(int, digits.groups())
        return (pa.decimal128 if precision <= DECIMAL128_DIGITS else pa.decimal256)(precision, scale)
    return TYPES[dtype]


def typed(stored: Any, dtype: str) -> Any:
    """A rule's argument as a column of this type holds it. What JSON has no type for is stored as text.

    Where no column gives the type, the text carries it, as in `{"dtype": "date", "text": "2025-03-04"}`.
    """
    if isinstance(stored, list | tuple):
        return [nan if item is None and dtype.startswith("float") else typed(item, dtype) for item in stored]
    if isinstance(stored, dict):
        return typed(stored["text"], stored["dtype"] if dtype == UNTYPED else dtype)
    if dtype.startswith("decimal") and stored is not None:
        return Decimal(str(stored))
    if not isinstance(stored, str) or dtype == "str":
        return stored
    if dtype.startswith(("int", "uint", "float")) or (dtype == UNTYPED and stored in INFINITIES):
        return int(stored) if stored.isdecimal() else float(stored)
    if dtype.startswith("datetime"):
        moment, zone = pd.Timestamp(stored), getattr(arrow_type(dtype), "tz", None)
        return moment.tz_convert(zone) if moment.tzinfo else moment.tz_localize(zone)
    match dtype:
        case "bool":
            return YAML_BOOLEANS.get(stored.lower(), stored)
        case "date":
            return pd.Timestamp(stored).date()
        case "time":
            return time.fromisoformat(stored)
        case "timedelta":
            return pd.Timedelta(stored)
        case "bytes":
            return stored.encode()
    return stored


class Rule(Frozen):
    """One pandera check. A built-in one is rebuilt from `args`; a custom one needs its Python schema."""

    name: str
    args: dict[str, JsonValue] | None = None
    ignore_na: bool = True
    warn: bool = False
    check: Any = Field(None, exclude=True, repr=False)

    @property
    def values(self) -> list[JsonValue]:
        """The stored values that a built-in check compares cells with."""
        given = (arg for key, arg in (self.args or {}).items() if not key.startswith("include_"))
        lists = (arg if isinstance(arg, list) else [arg] for arg in given)
        return [value for values in lists for value in values if value is not None]


class Column(Frozen):
    dtype: str
    nullable: bool = False
    required: bool = True
    unique: Duplicates | None = None
    default: JsonValue = None
    rules: tuple[Rule, ...] = ()
    categories: tuple[JsonValue, ...] | None = None
    """Makes the column labels, whatever its `dtype`. It is empty if the schema does not list them."""
    ordered: bool = False

    @field_validator("dtype")
    @classmethod
    def _known(cls, dtype: str) -> str:
        if dtype not in TYPES and not dtype.startswith("datetime64[") and not DECIMAL.fullmatch(dtype):
            raise ValueError("unknown type")
        return dtype

    @property
    def is_number(self) -> bool:
        return self.categories is None and self.dtype.startswith(NUMBERS)

    @property
    def is_time(self) -> bool:
        return self.categories is None and self.dtype.startswith("date")

    @property
    def is_label(self) -> bool:
        return self.categories is not None or self.dtype in ("str", "bool")

    @property
    def can_be_added(self) -> bool:
        """Whether `add_missing_columns` has something to fill it with."""
        return self.nullable or self.default is not None

    @property
    def listed_labels(self) -> frozenset[str]:
        """The labels that the schema itself names, as Arrow casts them to text."""
        listing = (rule for rule in self.rules if rule.name in ("isin", "equal_to", "unique_values_eq"))
        labels = set()
        for value in (*(self.categories or ()), *(value for rule in listing for value in rule.values)):
            if self.dtype == "str" and isinstance(value, str):
                labels.add(value)
                continue
            with suppress(pa.ArrowException):  # no cell of this type can equal it
                # Through pandas, since Arrow misreads a zoned datetime in a process that has imported pandera.
                label = pa.array(pd.Index([typed(value, self.dtype)])).cast(arrow_type(self.dtype) or pa.string())
                labels.add(label.cast(pa.string())[0].as_py())
        return frozenset(labels)

    @property
    def implied_dtype(self) -> str:
        """The type that the checks ask for, such as a number for `greater_than: 0`."""
        for rule in self.rules:
            if rule.args is not None and rule.name.startswith("str_"):
                return "str"
            for value in rule.values:
                if isinstance(value, dict):
                    return str(value["dtype"])
                if not isinstance(value, str):
                    return "bool" if isinstance(value, bool) else "float64"
        return UNTYPED


class Schema(Frozen):
    columns: dict[str, Column] = {}
    rules: tuple[Rule, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    report_duplicates: Duplicates = "all"
    patterns: tuple[str, ...] = ()
    """The regexes that some of `columns` came from."""
    strict: bool | Literal["filter"] = False
    ordered: bool = False
    add_missing_columns: bool = False
    declared: tuple[str, ...] | None = None
    """The columns that `strict` and `ordered` speak of, in their order. None means all of `columns`."""
    withheld: frozenset[str] = Field(frozenset(), exclude=True)
    """Columns that are judged but not output, since `strict: filter` dropped them when the version was fitted."""

    def types(self, names: Iterable[str]) -> dict[str, pa.DataType]:
        """What these columns are read as, with text for one that has no type."""
        return {name: arrow_type(self.columns[name].dtype) or pa.string() for name in names}

    def with_rules(self, chosen: Callable[[Rule], bool]) -> Self:
        """With the chosen rules alone."""
        columns = {
            name: column.model_copy(update={"rules": tuple(filter(chosen, column.rules))})
            for name, column in self.columns.items()
        }
        return self.model_copy(update={"columns": columns, "rules": tuple(filter(chosen, self.rules))})

    def all_rules(self, chosen: Callable[[Rule], bool]) -> list[tuple[str | None, Rule]]:
        """The chosen rules, each with its column's name, or with None if it is the table's."""
        owners = [*((name, column.rules) for name, column in self.columns.items()), (None, self.rules)]
        return [(name, rule) for name, rules in owners for rule in rules if chosen(rule)]


class Locale(Frozen):
    """How a table writes numbers and dates. None means that nothing has decided it."""

    decimal: Literal[".", ","] | None = None
    grouped: bool = False
    """Whether the other mark groups thousands, which decides what 1,234 or 1.234 is."""
    date_order: Literal["day", "month"] | None = None
    currencies: dict[str, str] = {}
    """By column. An amount in any other currency is rejected."""
