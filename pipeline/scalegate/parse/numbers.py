"""Numbers as people write them."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from math import isfinite

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.schema import Locale
from scalegate.parse.cells import matching, only, unless

OTHER = {".": ",", ",": "."}
SPACERS = " \u00a0\u202f\u2009'\u2019"
SIGN = "[-+\u2212]?"
WIDE = pa.decimal128(38, 0)  # holds every int64 and uint64


def pattern(decimal: str) -> str:
    """Any number with this decimal mark. Thousands may be grouped by one mark, in threes or the Indian way."""
    groups = rf"([{OTHER[decimal]}]\d{{3}})+|([{SPACERS}]\d{{3}})+" + (r"|(,\d\d)+,\d{3}" if decimal == "." else "")
    whole = rf"\d+|[1-9]\d{{0,2}}({groups})"
    return rf"(?i)^{SIGN}((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def missing_numbers(na_values: Sequence[str], is_single: bool) -> list[float]:
    """The numbers among the marks for missing, each twice: as it is, and as float32 has it.

    -999.9 is still the mark after a trip through float32. 999999999 becomes 1e9, so only float32 itself is taken so.
    """
    marks = []
    for written in na_values:
        with suppress(ValueError), np.errstate(over="ignore"):
            mark = float(written)
            is_rounded = is_single or mark % 1 != 0 or abs(mark) > 2**53
            single = float(np.float32(mark))
            marks += [mark, single if is_rounded and isfinite(single) else mark]
    return marks


def explain(value: str) -> str:
    return f"{value} could be {value.replace(',', '').replace('.', '')} or {value.replace(',', '.')}"


def parse(text: pa.Array, target: pa.DataType, locale: Locale) -> tuple[pa.Array, pa.Array]:
    """The numbers, null where there is none of this type, and which cells have two readings."""
    if (quick := _cast(text, target, locale)) is not None:
        return quick, pa.repeat(False, len(text))
    unsure = OTHER[locale.decimal] if locale.decimal else ".,"
    ambiguous = pc.and_(matching(text, rf"^{SIGN}[1-9]\d{{0,2}}[{unsure}]\d{{3}}$"), not locale.grouped)
    clear = unless(text, ambiguous)
    plain = pc.coalesce(*(_plain(clear, mark) for mark in locale.decimal or ".,"))
    if pa.types.is_decimal(target):
        return _decimals(plain, target), ambiguous
    return (_integers(plain, target) if pa.types.is_integer(target) else plain.cast(target)), ambiguous


def retype(values: pa.Array, target: pa.DataType) -> pa.Array:
    """The same numbers in another type, null where an integer type cannot hold them."""
    if values.type == target or pa.types.is_floating(target):
        return values.cast(target, safe=False)
    if pa.types.is_floating(values.type):
        values = _whole(values.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        return values.cast(target)
    return _narrowed(values.cast(WIDE), target)


def _cast(text: pa.Array, target: pa.DataType, locale: Locale) -> pa.Array | None:
    """Arrow's own reading, if it suits every cell. It alone would take 0x1F for 31, and nan(1) for missing."""
    with suppress(pa.ArrowInvalid):
        if pa.types.is_integer(target):
            values = text.cast(target)
            return None if pc.match_substring(pc.ascii_lower(text), "x").true_count else values
        if locale.decimal == "." and pa.types.is_floating(target):
            values = text.cast(target)
            return None if pc.is_nan(values).true_count else values
    return None


def _plain(text: pa.Array, decimal: str) -> pa.Array:
    digits = pc.replace_substring_regex(
        only(text, matching(text, pattern(decimal))), f"[+{OTHER[decimal]}{SPACERS}]", ""
    )
    return pc.replace_substring(pc.replace_substring(digits, ",", "."), "\u2212", "-")


def _integers(plain: pa.Array, target: pa.DataType) -> pa.Array:
    """7.0 and 7e2 are integers, but 2.9 is none. Decimals keep keys beyond 2**53 exact."""
    written_out = only(plain, matching(plain, r"^-?\d{1,38}(\.0*)?$"))
    exact = pc.replace_substring_regex(written_out, r"\.0*$", "").cast(WIDE)
    scientific = _whole(only(plain, matching(plain, "[eE]")).cast(pa.float64()))
    return _narrowed(pc.coalesce(exact, scientific.cast(WIDE)), target)


def _decimals(plain: pa.Array, target: pa.DataType) -> pa.Array:
    """Null where a number has more digits, before or after the point, than the type holds."""
    if (scientific := matching(plain, r"(?i)e[-+]?\d{1,3}$")).true_count:
        written_out = [f"{Decimal(cell):f}" for cell in plain.filter(scientific).to_pylist()]
        plain = pc.replace_with_mask(plain, scientific.fill_null(False), pa.array(written_out))
    before, after = target.precision - target.scale, target.scale
    fitting = only(plain, matching(plain, rf"^-?0*\d{{0,{before}}}(\.\d{{0,{after}}}0*)?$"))
    return pc.replace_substring_regex(fitting, rf"(\.\d{{{after}}})0+$", r"\1").cast(target)


def _whole(floats: pa.Array) -> pa.Array:
    """From 2**53 on, a float may be the rounding of another integer."""
    exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 2.0**53))
    return only(floats, exact).cast(pa.int64())


def _narrowed(wide: pa.Array, target: pa.DataType) -> pa.Array:
    limits = np.iinfo(target.to_pandas_dtype())
    low, high = (pa.scalar(Decimal(limit), WIDE) for limit in (limits.min, limits.max))
    return only(wide, pc.and_(pc.greater_equal(wide, low), pc.less_equal(wide, high))).cast(target)
