"""Small questions about columns of cells."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import plain

# In a column of numbers, times or booleans. In text only an empty cell is missing: NA is Namibia.
MISSING = ("", *"NA N/A NaN -NaN null None NaT #N/A <NA> \\N n.a. - -- \u2013 \u2014 . .. ... \u2026".split())
TRUE = ("true", "t", "yes", "y", "1", "1.0", "on")
FALSE = ("false", "f", "no", "n", "0", "0.0", "off")
SHEET_ERROR = r"^(#[^a-z\s]{2,12}[!?]|#NV|#N/[BD]|#{3,}|Err:\d+)$"  # such as #DIV/0!, in any language
OTHER_DIGITS = r"[^\P{Nd}0-9]"
UNCASTABLE = (pa.ArrowInvalid, pa.ArrowNotImplementedError)

# A column that holds both numbers and text. The number 1.234 must not be taken for a way of writing 1234.
MIXED = pa.struct([("cell_text", pa.string()), ("cell_is_number", pa.bool_())])


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_any_number(kind: pa.DataType) -> bool:
    return is_number(kind) or bool(pa.types.is_decimal(kind))


def is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def matching(text: pa.Array, regex: str) -> pa.Array:
    return pc.match_substring_regex(text, regex)


def only(array: pa.Array, keep: pa.Array) -> pa.Array:
    return pc.if_else(keep, array, None)


def unless(array: pa.Array, drop: pa.Array) -> pa.Array:
    return pc.if_else(drop, None, array)


def as_text(array: pa.Array) -> pa.Array:
    if array.type == MIXED:
        return array.flatten()[0]
    # A cast would show the storage: a UUID's bytes, or a duration's ticks.
    if not isinstance(array, pa.ExtensionArray) and not pa.types.is_duration(array.type):
        with suppress(*UNCASTABLE):
            return plain(array).cast(pa.string())
    return pa.array([None if value is None else _written(value) for value in array.to_pylist()], pa.string())


def unmixed(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """A mixed column's numbers and its other cells, each as text with nulls where the other has a cell."""
    text, numeric = array.flatten()
    return only(text, numeric), unless(text, numeric)


def present(text: pa.Array, marks: Sequence[str]) -> pa.Array:
    """Trimmed, in ASCII digits, and null wherever the text is one of the marks or another way of writing "missing"."""
    trimmed = pc.utf8_trim_whitespace(text)
    if pc.string_is_ascii(trimmed).false_count and (foreign := matching(trimmed, OTHER_DIGITS)).true_count:
        respelt = pa.array(map(_in_ascii_digits, trimmed.filter(foreign).to_pylist()), trimmed.type)
        trimmed = pc.replace_with_mask(trimmed, foreign.fill_null(False), respelt)
    missing = pa.array([mark.lower() for mark in (*MISSING, *marks)])
    return unless(trimmed, pc.is_in(pc.utf8_lower(trimmed), missing))


def _in_ascii_digits(cell: str) -> str:
    """Full-width signs come with full-width digits. NFKC on the whole cell would also turn 5² into 52."""
    narrow = (unicodedata.normalize("NFKC", c) if unicodedata.east_asian_width(c) == "F" else c for c in cell)
    return "".join(str(unicodedata.decimal(c, c)) for c in narrow).replace("\u066b", ".").replace("\u066c", ",")


def without_views(table: pa.Table) -> pa.Table:
    """Polars hands text over as views, and Arrow can do little with them."""
    if not any("_view" in str(kind) for kind in set(table.schema.types)):
        return table
    return table.cast(pa.schema(map(_without_views, table.schema)))


def _without_views(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_dictionary(kind):
        return field.with_type(pa.dictionary(kind.index_type, _without_views(field.with_type(kind.value_type)).type))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return field.with_type(pa.large_list(_without_views(kind.value_field)))
    return field.with_type({pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind))


def _written(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
