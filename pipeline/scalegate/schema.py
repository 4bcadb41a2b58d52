"""A pandera schema as plain data: what an artifact stores, and what tables are typed by."""

from typing import Any, Literal

import pyarrow as pa
from pydantic import Field, JsonValue, field_validator

from scalegate.frozen import Frozen

SIZED = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "bool")
TYPES = {name: pa.type_for_alias(name) for name in SIZED} | {"str": pa.string(), "date": pa.date32(), "any": None}
Duplicates = Literal["all", "exclude_first", "exclude_last"]


def arrow_type(dtype: str) -> pa.DataType | None:
    """The type that a column is read as. None leaves it as it comes."""
    if dtype.startswith("datetime64["):
        return pa.timestamp(*dtype.removeprefix("datetime64[").removesuffix("]").split(", "))
    return TYPES[dtype]


class Rule(Frozen):
    """One pandera check. A built-in one is rebuilt from `args`; a custom one needs its Python schema."""

    name: str
    args: dict[str, JsonValue] | None = None
    ignore_na: bool = True
    warn: bool = False
    check: Any = Field(None, exclude=True, repr=False)


class Column(Frozen):
    dtype: str
    nullable: bool = False
    required: bool = True
    unique: Duplicates | None = None
    default: JsonValue = None
    rules: tuple[Rule, ...] = ()

    @field_validator("dtype")
    @classmethod
    def _known(cls, dtype: str) -> str:
        if dtype not in TYPES and not dtype.startswith("datetime64["):
            raise ValueError("unknown type")
        return dtype

    @property
    def is_number(self) -> bool:
        return self.dtype.startswith(("int", "uint", "float"))

    @property
    def is_time(self) -> bool:
        return self.dtype.startswith("date")

    @property
    def is_label(self) -> bool:
        return self.dtype in ("str", "bool")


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

    def custom_rules(self) -> list[tuple[str | None, Rule]]:
        """The rules that are Python code, each with its column."""
        owners = [(None, self.rules), *((name, column.rules) for name, column in self.columns.items())]
        return [(name, rule) for name, rules in owners for rule in rules if rule.args is None]


class Spelling(Frozen):
    """How a table writes numbers and dates. None means that nothing has decided it."""

    decimal: Literal[".", ","] | None = None
    grouped: bool = False
    """Whether the other mark groups thousands, which decides what 1,234 or 1.234 is."""
    date_order: Literal["day", "month"] | None = None
