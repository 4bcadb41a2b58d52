"""From the values a reader found to the schema's type, without ever changing what a value means."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import Failure, plain, to_mask
from scalegate.config import Read
from scalegate.report import Finding
from scalegate.schema import Spelling
from scalegate.tables import dates, numbers
from scalegate.tables.numbers import only
from scalegate.tables.piece import assumed
from scalegate.wording import LIST_LIMIT

# In a column of numbers, times or booleans. In text only an empty cell is missing: NA is Namibia.
MISSING = (
    "",
    "NA",
    "N/A",
    "NaN",
    "null",
    "None",
    "NaT",
    "#N/A",
    "<NA>",
    "\\N",
    "n.a.",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
)
TRUE, FALSE = ("true", "t", "yes", "y", "1", "1.0", "on"), ("false", "f", "no", "n", "0", "0.0", "off")
UNCASTABLE = (pa.ArrowInvalid, pa.ArrowNotImplementedError)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def as_text(array: pa.Array) -> pa.Array:
    try:
        return plain(array).cast(pa.string())
    except UNCASTABLE:
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())


def present(text: pa.Array, settings: Read) -> pa.Array:
    """Trimmed, and null wherever the text is a way of writing "missing"."""
    trimmed = pc.utf8_trim_whitespace(text)
    missing = pa.array([spelling.lower() for spelling in (*MISSING, *settings.na_values)])
    return only(trimmed, pc.invert(pc.is_in(pc.utf8_lower(trimmed), missing)))


@dataclass
class Converter:
    """Converts the columns of one piece. A cell that does not fit becomes null, and a failure."""

    settings: Read
    spelling: Spelling
    padded: bool = False
    failures: list[Failure] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def __call__(self, name: str, array: pa.Array, target: pa.DataType | None) -> pa.Array:
        if target is None:
            return array
        if array.null_count == len(array):
            return pa.nulls(len(array), target)
        if pa.types.is_string(target):
            return self._text(name, array)
        array = plain(array)
        if is_time(array.type) and is_time(target):
            return array if array.type == target else self._time(name, array, target)
        if is_number(target) and (is_number(array.type) or pa.types.is_boolean(array.type)):
            with suppress(*UNCASTABLE):
                return self._without_sentinels(array).cast(target, safe=pa.types.is_integer(target))
        if array.type == target:
            return array
        # Arrow writes any number with a plain point, whatever the rest of the file does.
        spelling = self.spelling if is_text(array.type) else Spelling(decimal=".")
        return self._parse(name, present(as_text(array), self.settings), target, spelling)

    def _text(self, name: str, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type) and is_text(array.type):
            labels = array.dictionary.cast(pa.string())
            tidy = self._tidy(labels)
            if tidy.equals(labels) and not labels.null_count and len(labels.unique()) == len(labels):
                return pa.DictionaryArray.from_arrays(array.indices.cast(pa.int32()), labels, safe=False)
            return tidy.take(array.indices).dictionary_encode()
        if pa.types.is_nested(array.type):
            return self._reject(name, array, pa.nulls(len(array), pa.string()), "is not text")
        if pa.types.is_floating(array.type):
            array = only(array, pc.invert(pc.is_nan(array)))
        try:
            return self._tidy(plain(array).cast(pa.string()))
        except UNCASTABLE:
            return self._reject(name, array, pa.nulls(len(array), pa.string()), "is not text")

    def _tidy(self, text: pa.Array) -> pa.Array:
        if self.padded and not (trimmed := pc.utf8_trim_whitespace(text)).equals(text):
            self.notes.append(assumed("padding", "spaces around cells were dropped"))
            text = trimmed
        if missing := [*self.settings.na_values, *[""] * self.padded]:
            text = only(text, pc.invert(pc.is_in(text, pa.array(missing))))
        return text

    def _time(self, name: str, array: pa.Array, target: pa.DataType) -> pa.Array:
        self._note_zone(name, bool(getattr(array.type, "tz", None)), target)
        return self._reject(name, array, dates.retime(array, target), f"does not fit {_called(target)}")

    def _parse(self, name: str, text: pa.Array, target: pa.DataType, spelling: Spelling) -> pa.Array:
        if pa.types.is_boolean(target):
            words = pc.index_in(pc.utf8_lower(text), pa.array(TRUE + FALSE))
            return self._reject(name, text, pc.less(words, len(TRUE)), "is not true or false")
        if (quick := self._parse_plainly(text, target, spelling)) is not None:
            return quick
        explain: Callable[[str], str]
        if is_time(target):
            values, ambiguous = dates.parse(text, target, spelling.date_order, self.settings.date_format)
            self._note_zone(name, bool(pc.any(numbers.where(text, rf"(?i):\d\d[.\d]* ?{dates.ZONE}$")).as_py()), target)
            explain, key = dates.explain, "date_format"
        else:
            values, ambiguous = numbers.parse(text, target, spelling)
            explain, key = numbers.explain, "decimal"
        if len(rows := np.flatnonzero(to_mask(ambiguous))):
            details = [explain(value) for value in text.take(rows[:LIST_LIMIT]).to_pylist()]
            self.failures.append(
                Failure(name, "ambiguous", f"can be read two ways until read.{key} is set", rows, details)
            )
            text = only(text, pc.invert(ambiguous))
        return self._without_sentinels(self._reject(name, text, values, f"is not {_called(target)}"))

    def _parse_plainly(self, text: pa.Array, target: pa.DataType, spelling: Spelling) -> pa.Array | None:
        """Arrow's own cast, where it reads the same spelling. It takes 0x1F for 31, so it gets no integers."""
        if (
            not self.settings.date_format
            if is_time(target)
            else pa.types.is_floating(target) and spelling.decimal == "."
        ):
            with suppress(pa.ArrowInvalid):
                return self._without_sentinels(text.cast(target))
        return None

    def _without_sentinels(self, array: pa.Array) -> pa.Array:
        for written in self.settings.na_values if is_number(array.type) else ():
            with suppress(ValueError, OverflowError):
                value = float(written)
                same = pa.scalar(value if pa.types.is_floating(array.type) or value % 1 else int(value)).cast(
                    array.type
                )
                array = only(array, pc.not_equal(array, same))
        return array

    def _reject(self, name: str, before: pa.Array, after: pa.Array, reason: str) -> pa.Array:
        if after.null_count > before.null_count:
            rows = np.flatnonzero(to_mask(pc.and_(before.is_valid(), after.is_null())))
            self.failures.append(Failure(name, "type", reason, rows))
        return after

    def _note_zone(self, name: str, zoned: bool, target: pa.DataType) -> None:
        zone = getattr(target, "tz", None)
        if zoned != bool(zone):
            fact = f"has no time zone; it was taken as {zone}" if zone else "has time zones; it was read in UTC"
            self.notes.append(assumed("time_zone", f"{name} {fact}", name))


def _called(target: pa.DataType) -> str:
    if pa.types.is_integer(target):
        return "a whole number" if target == pa.int64() else f"a whole number that fits {target}"
    return "a date" if pa.types.is_date(target) else "a date and time" if is_time(target) else "a number"
