"""Numbers as people write them."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.schema import Spelling

OTHER = {".": ",", ",": "."}
SPACERS = " \u00a0\u202f\u2009'\u2019"
SIGN = "[-+\u2212]?"


def pattern(decimal: str) -> str:
    """Any number with this decimal mark. Thousands may be grouped, in threes or the Indian way."""
    groups = rf"([{OTHER[decimal]}{SPACERS}]\d{{3}})+" + (r"|(,\d\d)+,\d{3}" if decimal == "." else "")
    whole = rf"\d+|[1-9]\d{{0,2}}({groups})"
    return rf"(?i)^{SIGN}((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def two_readings(mark: str) -> str:
    """Such as 1,234, where the mark may be decimal or may group thousands."""
    return rf"^{SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def explain(value: str) -> str:
    return f"{value} could be {value.replace(',', '').replace('.', '')} or {value.replace(',', '.')}"


def where(text: pa.Array, regex: str) -> pa.Array:
    return pc.match_substring_regex(text, regex)


def only(array: pa.Array, keep: pa.Array) -> pa.Array:
    return pc.if_else(keep, array, None)


def parse(text: pa.Array, target: pa.DataType, spelling: Spelling) -> tuple[pa.Array, pa.Array]:
    """The numbers, null where there is none of this type, and which cells have two readings."""
    unsure = OTHER[spelling.decimal] if spelling.decimal else ".,"
    ambiguous = pc.and_(where(text, two_readings(unsure)), not spelling.grouped)
    clear = only(text, pc.invert(ambiguous))
    plain = pc.coalesce(*(_plain(clear, mark) for mark in spelling.decimal or ".,"))
    return _integers(plain, target) if pa.types.is_integer(target) else plain.cast(target), ambiguous


def _plain(text: pa.Array, decimal: str) -> pa.Array:
    digits = pc.replace_substring_regex(only(text, where(text, pattern(decimal))), f"[+{OTHER[decimal]}{SPACERS}]", "")
    return pc.replace_substring(pc.replace_substring(digits, ",", "."), "\u2212", "-")


def _integers(plain: pa.Array, target: pa.DataType) -> pa.Array:
    """7.0 is 7, but 2.9 is no integer. Decimals keep keys beyond 2**53 exact."""
    wide = pa.decimal128(38, 0)
    written_out = only(plain, where(plain, r"^-?\d{1,38}(\.0*)?$"))
    exact = pc.replace_substring_regex(written_out, r"\.0*$", "").cast(wide)
    floats = only(plain, where(plain, "[eE]")).cast(pa.float64())
    whole = only(floats, pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 2.0**53)))
    values = pc.coalesce(exact, whole.cast(pa.int64()).cast(wide))
    limits = np.iinfo(target.to_pandas_dtype())
    low, high = (pa.scalar(Decimal(limit), wide) for limit in (limits.min, limits.max))
    return only(values, pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high))).cast(target)
