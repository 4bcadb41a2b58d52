"""The type of a column that no schema declares: the narrowest that every one of its cells fits."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import Read, lookup
from scalegate.core.schema import UNTYPED
from scalegate.parse import dates, numbers
from scalegate.parse.amounts import ACCOUNTING_ZERO, AMOUNT, Amounts
from scalegate.parse.cells import MIXED, SHEET_ERROR, as_text, is_text, matching, present, unless, unmixed
from scalegate.parse.raw import ANYTHING, DATES, DECIMALS, FRACTIONS

# Codes, phone numbers and long keys look like numbers, but reading them so would change them.
CODE = r"^(0\d+|\+\d{7,}|-?\d{19,}|\d+E\d+)$"
# Such as 12%, 5 kg, (2.25) or <0.5, but not 3rd or 12A. The user may well expect a number.
NUMBER_LIKE = (
    r"^[-+(<>~'$€£¥ ]*\d+([.,' ]\d{3})*([.,]\d+)?( \S{1,8}|[^\w\s/:-]\D{0,5}|[kmgclh][a-z/]{0,3})?$|^[$€£][\d.]+[KMB]$"
)
FRACTION = r"^-?\d+[.,]\d+$"
DATE_NAME = re.compile(
    r"(?i:(^|[^a-z])(?<!per[ _])(date|day|week|month|period|when|time|timestamp|datetime|dob|ts|datum|fecha)(?![a-z])"
    r"|[ _](at|on)$|^(dt|start|end|created|updated)$)|[a-z]Date|日"
)
FEW_ODDITIES = 3
NAIVE, ZONED = "datetime64[us]", "datetime64[us, UTC]"
TIMES = {
    "date": f"(?i)^{dates.DATE}$",
    NAIVE: f"(?i)^{dates.DATE}({dates.THEN}{dates.CLOCK})?$",
    ZONED: f"(?i)^{dates.DATE}{dates.THEN}{dates.CLOCK} ?{dates.ZONE}$",
}
NUMBERS = {"int64": r"^[-+]?\d+$", "point": numbers.pattern("."), "comma": numbers.pattern(",")}
BOOLEANS = {"bool": "(?i)^(true|false)$"}
TEXT = frozenset({"str"})
FLOAT = TEXT | {"point", "comma"}


@dataclass(frozen=True)
class Guess:
    """`fits` are dtypes, or the decimal mark that a float needs. They give way to any guess that has seen cells.

    `numeric` counts the cells that look like numbers. Far years, such as 9999, are beyond the reach of nanoseconds.
    `words` and `units` are a few of the things that keep the column from being numbers.
    """

    fits: frozenset[str]
    cells: int = 0
    numeric: int = 0
    nanoseconds: bool = False
    has_codes: bool = False
    has_far_years: bool = False
    words: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()
    are_serials: bool = False
    is_typed_as_text: bool = False

    @classmethod
    def of(cls, field: pa.Field, array: pa.Array, settings: Read, is_time: bool) -> Guess:
        """`is_time` says that the config names this as the time column."""
        guess = cls._of_cells(field, array, settings, is_time)
        may_be_serials = guess.numeric or (settings.date_format == "excel" and "date" not in guess.fits)
        if not may_be_serials or not (is_time or DATE_NAME.search(field.name)):
            return guess
        if settings.date_format != "excel":
            array = array.drop_null()[:100]
        text = present(as_text(array), settings.missing_in(field.name)).drop_null()
        is_serial = matching(text, dates.SERIAL)
        if settings.date_format != "excel":
            return replace(guess, are_serials=not is_serial.false_count)
        if not is_serial.true_count or pc.or_(is_serial, matching(text, TIMES[NAIVE])).false_count:
            return guess
        has_clock = matching(text, r":|^\d+[.,]\d*[1-9]\d*$").true_count
        return cls(TEXT | ({NAIVE} if has_clock else {"date", NAIVE}), len(text))

    @classmethod
    def _of_cells(cls, field: pa.Field, array: pa.Array, settings: Read, is_time: bool) -> Guess:
        cells = array.is_null(nan_is_null=True).false_count
        if field.metadata == DECIMALS:
            return cls(FLOAT | {"decimal"}, cells, cells)
        if array.type == MIXED and field.metadata == ANYTHING:
            stored, written = unmixed(array)
            return cls._of_stored(stored) + cls._of_text(field, written, settings, is_time)
        if not is_text(array.type) and array.type != MIXED:
            fits = _fits_of_type(array.type)
            return cls(fits, cells, cells if "point" in fits else 0, getattr(array.type, "unit", "") == "ns")
        if field.metadata in (ANYTHING, DATES, FRACTIONS) or is_time:
            return cls._of_text(field, as_text(array), settings, is_time)
        first = as_text(array[:100]).drop_null()
        return cls(TEXT, cells, cells if matching(first, FRACTION).true_count > 0.9 * len(first) else 0)

    @classmethod
    def _of_stored(cls, numbers_as_text: pa.Array) -> Guess:
        cells = numbers_as_text.drop_null()
        fits = FLOAT if matching(cells, r"^-?\d{1,18}$").false_count else FLOAT | {"int64"}
        return cls(TEXT if matching(cells, CODE).true_count else fits, len(cells), len(cells))

    @classmethod
    def _of_text(cls, field: pa.Field, text: pa.Array, settings: Read, is_time: bool) -> Guess:
        """Text from a format that has numbers of its own is no number. It may still be a date."""
        untyped = field.metadata in (ANYTHING, FRACTIONS)
        written, counts = _counted(text)
        distinct = present(written, settings.missing_in(field.name))
        if pc.starts_with(distinct, "#").true_count or pc.starts_with(distinct, "Err:").true_count:
            distinct = unless(distinct, matching(distinct, SHEET_ERROR))  # it costs its row, and not the column
        distinct, counts = distinct.drop_null(), counts.filter(distinct.is_valid())
        if not len(distinct):
            return cls(FLOAT if untyped and not matching(written, "(?i)none").true_count else TEXT)
        has_codes = bool(matching(distinct, CODE).true_count)
        fits = TEXT | _shapes_of(distinct, BOOLEANS | NUMBERS) if untyped and not has_codes else TEXT
        cells = pc.sum(counts).as_py()
        if (is_time or fits == TEXT) and (times := _times(distinct, settings.date_format)):
            return cls(
                TEXT | times, cells, nanoseconds=_has_nanoseconds(distinct), has_far_years=_has_far_years(distinct)
            )
        if fits == TEXT and untyped and not has_codes and (bare := _bare(distinct, field.name, settings)):
            return cls(TEXT | _shapes_of(bare, NUMBERS), cells, cells)
        if fits & {"point", "comma"}:
            return cls(fits, cells, cells, is_typed_as_text=field.metadata == FRACTIONS)
        is_like = matching(distinct, NUMBER_LIKE)
        numeric = pc.sum(counts.filter(is_like), min_count=0).as_py()
        words = _few(distinct.filter(pc.invert(is_like))[:1000] if numeric else distinct[:1000])
        units = _few(_units(distinct.filter(is_like)[:1000])) if numeric else frozenset()
        return cls(fits, cells, numeric, has_codes=has_codes, words=words, units=units, is_typed_as_text=not untyped)

    def __add__(self, other: Guess) -> Guess:
        seen = [guess for guess in (self, other) if guess.cells] or [self, other]
        return Guess(
            frozenset.intersection(*(guess.fits for guess in seen)),
            self.cells + other.cells,
            self.numeric + other.numeric,
            self.nanoseconds or other.nanoseconds,
            self.has_codes or other.has_codes,
            self.has_far_years or other.has_far_years,
            frozenset(sorted(self.words | other.words)[: FEW_ODDITIES + 1]),
            frozenset(sorted(self.units | other.units)[: FEW_ODDITIES + 1]),
            all(guess.are_serials for guess in seen),
            all(guess.is_typed_as_text for guess in seen),
        )

    def in_finest_unit(self, dtype: str) -> str:
        return dtype.replace("[us", "[ns") if self.nanoseconds and not self.has_far_years else dtype

    @property
    def is_mostly_numbers(self) -> bool:
        """Two cells in three or, if the others are a few short marks, one in ten. Many units make it an address."""
        are_marks = len(self.words) <= FEW_ODDITIES and all(len(word) <= 3 for word in self.words)
        is_enough = self.numeric >= (self.cells / 10 if are_marks else 2 * self.cells / 3)
        return self.numeric > 1 and is_enough and len(self.units) <= FEW_ODDITIES and not self.has_codes

    def dtype(self, mark: str, scaled: bool) -> str:
        """`mark` is the table's decimal mark. What is not scaled keeps the precision that it came with."""
        if self.is_typed_as_text and "int64" in self.fits:  # digits that a sheet holds as text are often codes
            return "str"
        kept = [] if scaled else ["decimal", "float32"]
        zones = sorted((name for name in self.fits if name.startswith("datetime64")), key=lambda name: "UTC" in name)
        for name in ("bool", "int64", "uint64", *kept, mark, "date", *zones, "str"):
            if name in self.fits:
                return self.in_finest_unit({mark: "float64", "decimal": UNTYPED}.get(name, name))
        return UNTYPED


def decimal_mark(guesses: Mapping[str, Guess], settings: Read) -> str:
    """A table has one decimal mark. A column that needs the other, such as a list 1,2, is text."""
    if settings.decimal:
        return "point" if settings.decimal == "." else "comma"
    return max(("point", "comma"), key=lambda mark: sum(mark in guess.fits for guess in guesses.values()))


def _fits_of_type(kind: pa.DataType) -> frozenset[str]:
    if pa.types.is_integer(kind):
        return FLOAT | {"uint64" if kind == pa.uint64() else "int64"}
    if pa.types.is_decimal(kind):
        return FLOAT | {"decimal"}
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return FLOAT | {"float32"} if kind == pa.float32() else FLOAT
    if pa.types.is_timestamp(kind):
        return TEXT | ({f"datetime64[us, {kind.tz}]", ZONED} if kind.tz else {NAIVE})
    if pa.types.is_date(kind):
        return TEXT | {"date", NAIVE}
    return TEXT | {"bool"} if pa.types.is_boolean(kind) else frozenset()


def _bare(distinct: pa.Array, name: str, settings: Read) -> pa.Array | None:
    """The numbers alone, if every cell is an amount of money or of the column's unit."""
    if not _shapes_of(distinct, {"amount": f"{AMOUNT}|{ACCOUNTING_ZERO}"}):
        return None
    amounts = Amounts.of(distinct)
    allowed = pc.or_(amounts.in_currency(), pc.equal(amounts.units, lookup(settings.units, name) or ""))
    bare = amounts.bare(allowed, settings.brackets)
    return None if bare.null_count else bare


def _few(text: pa.Array) -> frozenset[str]:
    return frozenset(text.unique().drop_null()[: FEW_ODDITIES + 1].to_pylist())


def _units(text: pa.Array) -> pa.Array:
    amounts = Amounts.of(text)
    units = pc.if_else(amounts.in_brackets, "()", amounts.units)
    return units.filter(pc.not_equal(units, ""))


def _counted(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Values and how often each comes. Where few repeat, grouping them costs more than it saves."""
    if len(text[:1000].unique()) > 900:
        return text, pa.repeat(1, len(text))
    values, counts = text.value_counts().flatten()
    return values, counts


def _shapes_of(distinct: pa.Array, shapes: Mapping[str, str]) -> set[str]:
    """A few cells rule out most shapes, and spare Arrow compiling them."""
    first = distinct[:16].to_pylist()
    likely = (name for name, shape in shapes.items() if all(re.match(shape, cell) for cell in first))
    return {name for name in likely if len(distinct) == len(first) or not matching(distinct, shapes[name]).false_count}


def _has_nanoseconds(times: pa.Array) -> bool:
    return bool(matching(times, dates.FINER_THAN_MICROSECONDS).true_count)


def _has_far_years(times: pa.Array) -> bool:
    unusual = times.filter(pc.invert(matching(times, r"^[^:]*(19|20)\d\d")))  # matching is far quicker than extracting
    years = pc.extract_regex(unusual, r"^[^:]*?(?P<year>\d{4})").flatten()[0].drop_null().unique()
    return any(int(year) not in dates.NANOSECOND_YEARS for year in years.to_pylist())


def _times(distinct: pa.Array, date_format: str | None) -> set[str]:
    """The time types that hold every cell. A date that can be read two ways is still a date."""
    fits = _shapes_of(distinct, TIMES)
    if date_format and date_format != "excel":
        fits = fits or {ZONED if "%z" in date_format else NAIVE}
    if not fits:
        return fits
    target = pa.timestamp("us", "UTC" if ZONED in fits else None)
    with suppress(pa.ArrowInvalid):
        distinct.cast(target)
        return fits
    values, ambiguous = dates.parse(dates.without_nanoseconds(distinct), target, None, date_format)
    return fits if values.null_count == ambiguous.true_count else set()
