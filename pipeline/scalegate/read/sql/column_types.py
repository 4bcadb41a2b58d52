"""From a query's pages of Python values to Arrow, with each column's type settled once for the whole result."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

import pyarrow as pa

from scalegate.parse.cells import MIXED, as_text
from scalegate.parse.raw import ANYTHING, DATES, DECIMALS
from scalegate.parse.values import to_mixed, to_table, zoned
from scalegate.storage.spill import SpillFile

Page = Sequence[Sequence[Any]]
"""The values of each column, for some of the rows."""

# Polars reads no wider decimal.
MAX_PRECISION = 38
# Narrow numbers are widened, as Python's are, so that a table can widen a column and keep its outputs' type.
POSTGRES_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int64(),
    "int4": pa.int64(),
    "int8": pa.int64(),
    "oid": pa.int64(),
    "float4": pa.float64(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "interval": pa.duration("us"),
    "bytea": pa.binary(),
}


def declared_schema(description: Iterable[Any], zone: tzinfo) -> pa.Schema:
    """The types that psycopg's description of a cursor gives. `zone` is the session's."""
    return pa.schema(_postgres_field(column, zone) for column in description)


def declared(schema: pa.Schema, pages: Iterable[Page]) -> Iterator[pa.Table]:
    for page in pages:
        yield pa.table([as_array(values, field) for values, field in zip(page, schema, strict=True)], schema=schema)


def is_plain_text(type_code: int) -> bool:
    """Whether PostgreSQL's way of writing a value is the value."""
    return _type_name(type_code) in ("text", "varchar", "bpchar", "name", "uuid")


def inferred(names: Sequence[str], pages: Iterable[Page]) -> Iterator[pa.Table]:
    """The pages, in the types that all their values fit: SQLite has a type for each value, and none for a column.

    The pages are set aside until the last has come. Then each is converted together with examples from all of them.
    """
    examples: list[list[Any]] = [[] for _ in names]
    file, spilled = SpillFile(), []
    for page in pages:
        examples = [_examples([*earlier, *values]) for earlier, values in zip(examples, page, strict=True)]
        spilled.append(file.put(pickle.dumps(page)))
    padding = max(map(len, examples), default=0)
    examples = [column + [None] * (padding - len(column)) for column in examples]
    for get in spilled:
        columns = ([*first, *values] for first, values in zip(examples, pickle.loads(get()), strict=True))
        table = to_table(names, columns).slice(padding)
        yield table.cast(pa.schema(map(_widest, table.schema)))


def for_digest(tables: Callable[[], Iterator[pa.Table]]) -> Iterator[pa.Table]:
    """The values in the form that a result's digest is taken of. Ledgers hold digests, so this must not change.

    1.5 and 1.50 are one number, so a column is written with the most places that it has. A duration is its ticks.
    """
    places: dict[int, int] = {}
    for table in tables():
        for index, field in enumerate(table.schema):
            if field.metadata == DECIMALS:
                written = as_text(table[index].combine_chunks()).drop_null().to_pylist()
                places[index] = max([places.get(index, 0), *(len(text.partition(".")[2]) for text in written)])
    for table in tables():
        for index, most in places.items():
            written = as_text(table[index].combine_chunks()).to_pylist()
            padded = [text and str(Decimal(f"{Decimal(text):.{most}f}")) for text in written]
            table = table.set_column(index, table.field(index).name, pa.array(padded, pa.string()))
        for index, field in enumerate(table.schema):
            if pa.types.is_duration(field.type):
                table = table.set_column(index, field.name, table[index].cast(pa.int64()))
        yield table


def _type_name(type_code: int) -> str | None:
    import psycopg

    known = psycopg.postgres.types.get(type_code)
    return known.name if known and known.oid == type_code else None  # an array finds its element's entry


def _postgres_field(column: Any, zone: tzinfo) -> pa.Field:
    kind = _type_name(column.type_code)
    if kind in POSTGRES_TYPES:
        return pa.field(column.name, POSTGRES_TYPES[kind])
    if kind == "timestamptz":
        return pa.field(column.name, pa.scalar(datetime.now(zone)).type)
    if kind == "numeric" and column.precision and 0 <= column.scale <= column.precision <= MAX_PRECISION:
        return pa.field(column.name, pa.decimal128(column.precision, column.scale))
    if kind == "numeric":  # no Arrow type holds every value, so its digits are kept for the schema to read
        return pa.field(column.name, MIXED, metadata=DECIMALS)
    if kind in ("json", "jsonb"):
        return pa.field(column.name, MIXED, metadata=ANYTHING)
    return pa.field(column.name, pa.string(), metadata=DATES)


def as_array(values: Sequence[Any], field: pa.Field) -> pa.Array:
    if field.metadata == DECIMALS:
        text = pa.array([None if value is None else f"{value:f}" for value in values], pa.string())
        return pa.StructArray.from_arrays([text, text.is_valid()], fields=list(MIXED), mask=text.is_null())
    if field.type == MIXED:
        return to_mixed(values)
    if getattr(field.type, "tz", None):
        return zoned(values, field.type)
    if pa.types.is_decimal(field.type):
        return pa.array([None if value is None or value.is_nan() else value for value in values], field.type)
    if pa.types.is_string(field.type) and not set(map(type, values)) <= {str, type(None)}:
        return as_text(to_mixed(values))  # such as UUIDs, and arrays, which become JSON
    return pa.array(values, field.type)


def _examples(values: Sequence[Any]) -> list[Any]:
    """A few values that need the same Arrow type as all of them."""
    by_type = dict(zip(map(type, values), values, strict=True))
    examples = list(by_type.values())
    if int in by_type:  # a large one fits no float
        whole = [value for value in values if type(value) is int]
        examples += [min(whole), max(whole)]
    if Decimal in by_type:
        decimals = (value for value in values if type(value) is Decimal)
        examples.append(max(decimals, key=lambda value: len(f"{value:f}".partition(".")[2])))
    return examples


def _widest(field: pa.Field) -> pa.Field:
    """Arrow gives a decimal only the precision that the values at hand need."""
    is_decimal = pa.types.is_decimal128(field.type)
    return field.with_type(pa.decimal128(MAX_PRECISION, field.type.scale)) if is_decimal else field
