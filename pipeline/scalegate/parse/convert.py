"""From the values a reader found to the schema's type, without ever changing what a value means.

A cell's fate never depends on its neighbours: each shortcut accepts only what the long way would.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import Read, lookup
from scalegate.core.chunk import Failure, plain, to_mask
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Column, Locale, arrow_type
from scalegate.core.wording import LIST_LIMIT
from scalegate.parse import dates, numbers
from scalegate.parse.amounts import Amounts
from scalegate.parse.cells import (
    FALSE,
    MIXED,
    SHEET_ERROR,
    TRUE,
    as_text,
    is_any_number,
    is_number,
    is_text,
    is_time,
    matching,
    present,
    unless,
    unmixed,
)

PLAIN = Locale(decimal=".")  # how Arrow and Python write a number, whatever the rest of the table does
SERIAL_REASON = "is a number, not a date (read.date_format: excel reads a spreadsheet's day numbers)"


@dataclass
class Converter:
    """Converts the columns of one chunk. A cell that does not fit becomes null, and a failure."""

    settings: Read
    locale: Locale
    padded: bool = False
    failures: list[Failure] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def __call__(self, name: str, array: pa.Array, target: pa.DataType | None) -> pa.Array:
        if target is None:
            untyped = as_text(array) if array.type == MIXED else array
            return self._tidy(name, untyped) if self.padded and pa.types.is_string(untyped.type) else untyped
        if array.null_count == len(array):
            return pa.nulls(len(array), target)
        if pa.types.is_string(target):
            return self._label(name, array)
        array = plain(array)
        if pa.types.is_binary(target):
            return self._bytes(name, array)
        if pa.types.is_duration(target) or pa.types.is_time(target):
            return self._clock(name, array, target)
        if is_any_number(target):
            return self._number(name, array, target)
        if is_time(target):
            return self._time(name, array, target)
        return self._boolean(name, array)

    def as_declared(self, name: str, array: pa.Array, column: Column, target: pa.DataType | None) -> pa.Array:
        if target is None and (is_text(array.type) or array.type == MIXED):  # text would only make its checks raise
            target = arrow_type(column.implied_dtype)
        array = self(name, array, target)
        if column.default is not None:
            array = _filled(plain(array), column.default)
        if column.categories is not None:  # NaN would be counted as a label
            array = _without_nan(array)
        if array.type == pa.string() and any(rule.name == "isin" for rule in column.rules):
            return array.dictionary_encode()  # so that the rules and the summaries look at each label once
        return array

    def _label(self, name: str, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type) and is_text(array.type):
            labels = array.dictionary.cast(pa.string())
            tidy = self._tidy(name, labels)
            if tidy.equals(labels) and not labels.null_count and len(labels.unique()) == len(labels):
                return pa.DictionaryArray.from_arrays(array.indices.cast(pa.int32()), labels, safe=False)
            return tidy.take(array.indices).dictionary_encode()
        if pa.types.is_nested(array.type) and array.type != MIXED:
            return self._reject(name, array, pa.nulls(len(array), pa.string()), "is not text")
        return self._tidy(name, as_text(_without_nan(array)))

    def _tidy(self, name: str, text: pa.Array) -> pa.Array:
        missing = list(self.settings.missing_in(name))
        if self.padded:
            missing.append("")
            if not (trimmed := pc.utf8_trim_whitespace(text)).equals(text):
                self.notes.append(Kind.PADDING.info("spaces around cells were dropped"))
                text = trimmed
        return unless(text, pc.is_in(text, pa.array(missing))) if missing else text

    def _present(self, name: str, array: pa.Array) -> pa.Array:
        return present(as_text(array), self.settings.missing_in(name))

    def _bytes(self, name: str, array: pa.Array) -> pa.Array:
        if is_text(array.type) or array.type == MIXED:
            return self._tidy(name, as_text(array)).cast(pa.binary())
        if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
            return array.cast(pa.binary())
        return self._reject(name, array, pa.nulls(len(array), pa.binary()), "is not bytes")

    def _clock(self, name: str, array: pa.Array, target: pa.DataType) -> pa.Array:
        is_kind = pa.types.is_duration if pa.types.is_duration(target) else pa.types.is_time
        if is_kind(array.type):
            return self._reject(name, array, dates.exactly(array, target), f"does not fit {_called(target)}")
        text = self._present(name, array)
        values = dates.durations(text) if pa.types.is_duration(target) else dates.times_of_day(text, target)
        return self._reject(name, text, values, f"is not {_called(target)}")

    def _boolean(self, name: str, array: pa.Array) -> pa.Array:
        if pa.types.is_boolean(array.type):
            return array
        text = self._present(name, array)
        word = pc.index_in(pc.utf8_lower(text), pa.array(TRUE + FALSE))
        return self._reject(name, text, pc.less(word, len(TRUE)), "is not true or false")

    def _number(self, name: str, array: pa.Array, target: pa.DataType) -> pa.Array:
        reason = f"is not {_called(target)}"
        if array.type == MIXED:
            stored, written = unmixed(array)
            return pc.coalesce(self._parsed(name, stored, target, PLAIN), self._number(name, written, target))
        if pa.types.is_temporal(array.type):  # its ticks would pass for a number, in a unit that nobody chose
            return self._reject(name, array, pa.nulls(len(array), target), reason)
        if pa.types.is_decimal(target) or not (is_number(array.type) or pa.types.is_boolean(array.type)):
            return self._parsed(name, array, target, self.locale if is_text(array.type) else PLAIN)
        array = self._without_sentinels(name, array)
        if pa.types.is_integer(target):
            array = _without_nan(array)
        return self._reject(name, array, numbers.retype(array, target), reason)

    def _parsed(self, name: str, cells: pa.Array, target: pa.DataType, locale: Locale) -> pa.Array:
        text = self._present(name, cells)
        values, ambiguous = numbers.parse(text, target, locale)
        if values.null_count > text.null_count + ambiguous.true_count:
            text = self._bare(name, text, unless(text, values.is_valid()))
            values, ambiguous = numbers.parse(text, target, locale)
        text = self._reject_ambiguous(name, text, ambiguous, numbers.explain, "decimal")
        return self._without_sentinels(name, self._reject(name, text, values, f"is not {_called(target)}"))

    def _bare(self, name: str, text: pa.Array, unread: pa.Array) -> pa.Array:
        """The text with the column's own unit taken off. A cell that a setting could mend is rejected with it."""
        amounts = Amounts.of(unread)
        unit = lookup(self.settings.units, name) or self.locale.currencies.get(name, "")
        bare = amounts.bare(pc.equal(amounts.units, unit), self.settings.brackets)
        is_foreign = pc.invert(pc.is_in(amounts.units, pa.array([unit, "", None])))
        foreign = f"is not in {unit}, the column's unit" if unit else "is not a bare number (read.units allows a unit)"
        reasons = {
            foreign: is_foreign,
            "has brackets (set read.brackets to minus or ignore)": pc.and_(amounts.in_brackets, bare.is_null()),
            "is a spreadsheet error (read.na_values can make it missing)": matching(unread, SHEET_ERROR),
        }
        for reason, cells in reasons.items():
            text = self._reject(name, text, unless(text, cells.fill_null(False)), reason)
        return pc.coalesce(bare, text)

    def _without_sentinels(self, name: str, array: pa.Array) -> pa.Array:
        """With -200 in `na_values`, -200.0 is missing too."""
        if pa.types.is_floating(array.type):
            for mark in set(numbers.missing_numbers(self.settings.missing_in(name), array.type != pa.float64())):
                array = unless(array, pc.equal(array.cast(pa.float64()), mark))
            return array
        for written in self.settings.missing_in(name):
            with suppress(ValueError, ArithmeticError):  # it is no number, or none that this column can hold
                value = Decimal(written)
                if pa.types.is_decimal(array.type):
                    array = unless(array, pc.equal(array, pa.scalar(value, array.type)))
                elif pa.types.is_integer(array.type) and value == int(value):
                    array = unless(array, pc.equal(array, pa.scalar(int(value), array.type)))
        return array

    def _time(self, name: str, array: pa.Array, target: pa.DataType) -> pa.Array:
        if array.type == target:
            return array
        if is_time(array.type):
            self._note_zones(name, pa.array([bool(getattr(array.type, "tz", None))]), target)
            array = self._coarsened(name, array, target)
            return self._reject(name, array, dates.retime(array, target), f"does not fit {_called(target)}")
        date_format = self.settings.date_format or ""
        may_be_iso = not date_format
        if may_be_iso and is_text(array.type) and not self.settings.missing_in(name) and (iso := _iso(array, target)):
            return iso
        text = self._present(name, array)
        if may_be_iso and (iso := _iso(text, target)):
            return iso
        text = self._coarsened(name, text, target)
        values, ambiguous = dates.parse(text, target, self.locale.date_order, self.settings.date_format)
        text = self._reject_ambiguous(name, text, ambiguous, dates.explain, "date_format")
        self._note_zones(name, matching(text.filter(values.is_valid()), dates.ZONED), target)
        if "%y" not in date_format and matching(text, dates.SHORT_YEAR).true_count:
            self.notes.append(Kind.CENTURY.info(f"{name} has two-digit years; they were read as 1969 to 2068", name))
        if values.null_count > text.null_count:
            is_serial = pc.and_kleene(values.is_null(), matching(text, dates.SERIAL)).fill_null(False)
            text = self._reject(name, text, unless(text, is_serial), SERIAL_REASON)
        as_set = f" as read.date_format ({date_format}) has it" if date_format else ""
        return self._reject(name, text, values, f"is not {_called(target)}{as_set}")

    def _coarsened(self, name: str, times: pa.Array, target: pa.DataType) -> pa.Array:
        """The note makes a batch be read again in nanoseconds, if they reach all of the column's years."""
        if getattr(target, "unit", None) != "us" or (cut := dates.without_nanoseconds(times)).equals(times):
            return times
        self.notes.append(Kind.NANOSECONDS.info(f"{name} has nanoseconds; it was read to the microsecond", name))
        return cut

    def _note_zones(self, name: str, zoned: pa.Array, target: pa.DataType) -> None:
        zone = getattr(target, "tz", None)
        if zone and zoned.false_count:
            self.notes.append(Kind.TIME_ZONE.info(f"{name} has no time zone; it was taken as {zone}", name))
        elif not zone and zoned.true_count and not pa.types.is_date(target):
            self.notes.append(Kind.TIME_ZONE.info(f"{name} has time zones; it was read in UTC", name))

    def _reject(self, name: str, before: pa.Array, after: pa.Array, reason: str) -> pa.Array:
        if after.null_count > before.null_count:
            rows = np.flatnonzero(to_mask(pc.and_(before.is_valid(), after.is_null())))
            self.failures.append(Failure(name, Kind.TYPE, reason, rows))
        return after

    def _reject_ambiguous(
        self, name: str, text: pa.Array, ambiguous: pa.Array, explain: Callable[[str], str], key: str
    ) -> pa.Array:
        if not ambiguous.true_count:
            return text
        rows = np.flatnonzero(to_mask(ambiguous))
        details = [explain(value) for value in text.take(rows[:LIST_LIMIT]).to_pylist()]
        self.failures.append(
            Failure(name, Kind.AMBIGUOUS, f"can be read two ways until read.{key} is set", rows, details)
        )
        return unless(text, ambiguous.fill_null(False))


def _iso(text: pa.Array, target: pa.DataType) -> pa.Array | None:
    """A cast that fails is slow, so a few cells go first."""
    with suppress(pa.ArrowInvalid):
        text[:LIST_LIMIT].cast(target)
        return text.cast(target)
    return None


def _filled(array: pa.Array, default: object) -> pa.Array:
    if pa.types.is_null(array.type):
        return pa.repeat(default, len(array))
    filler = Converter(Read(), PLAIN)("default", pa.array([str(default)]), array.type)
    return pc.if_else(array.is_null(nan_is_null=True), filler[0], array)


def _without_nan(array: pa.Array) -> pa.Array:
    return unless(array, pc.is_nan(array)) if pa.types.is_floating(array.type) else array


def _called(target: pa.DataType) -> str:
    if pa.types.is_integer(target):
        return "a whole number" if target == pa.int64() else f"a whole number that fits {target}"
    if pa.types.is_decimal(target):
        return f"a number of at most {target.precision - target.scale} digits and {target.scale} decimal places"
    if pa.types.is_timestamp(target):
        return "a date and time from 1678 to 2261" if target.unit == "ns" else "a date and time"
    if pa.types.is_duration(target):
        return "a duration, such as 90min or 01:30:00"
    if pa.types.is_time(target):
        return "a time of day"
    return "a date" if pa.types.is_date(target) else "a number"
