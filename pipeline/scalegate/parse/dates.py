"""Times and durations as people write them. Each time is rewritten as ISO 8601, which Arrow reads strictly."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.parse.cells import matching, only, unless

MONTHS = "january february march april may june july august september october november december".split()
MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + r"|sept)\.?"
MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
DIGITS = re.compile(r"\d+")
DAY = r"(?:0?[1-9]|[12]\d|3[01])"
YEAR = r"(?:[12]\d{3}|9999)"
YEAR_FIRST = r"\d{4}[-/.](?:0?[1-9]|1[0-2])[-/.]" + DAY
YEAR_LAST = rf"{DAY}(?:[-/.]{DAY}[-/.]{YEAR}|/{DAY}/\d\d|\.(?:0[1-9]|1[0-2])\.\d\d)"
NTH = rf"{DAY}(?:st|nd|rd|th)?"
WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
WORDED = rf"(?:{WEEKDAY},? )?(?:{NTH}\.?[-/ ]?{MONTH},?[-/ ]?|{MONTH}[-/ ]{NTH}(?:, ?|[-/ ]))(?:{YEAR}|\d\d)"
DATE = f"(?:{YEAR_FIRST}|{YEAR_LAST}|{WORDED})"
CLOCK = r"(?:\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\W?[ap]m)?|\d\d? ?[ap]m|\d\d)"
ZONE = r"(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
THEN = "(?:t|,? +)"
PARTS = rf"(?i)^(?P<date>{DATE}|{YEAR}\d{{4}})(?:{THEN}(?P<clock>{CLOCK}) ?(?P<zone>{ZONE})?)?$"
ZONED = rf"(?i)\d{THEN}{CLOCK} ?{ZONE}$"
SHORT_YEAR = rf"(?i)^(?:{DAY}[/.]{DAY}[/.]|{DAY}[-/ ]?{MONTH}[-/ ]?|{MONTH}[-/ ]{NTH},?[-/ ])\d\d(?:\D|$)"
FINER_THAN_MICROSECONDS = r"(:\d\d[.,]\d{6})0{0,2}[1-9]\d{0,2}"
FIRST_SHORT_YEAR = 1969  # as in POSIX, two digits stand for 1969 to 2068
NANOSECOND_YEARS = range(1678, 2262)  # the whole years that 64 bits of nanoseconds reach
HALF_DAYS = {"am": 0, "pm": 12}
TWO_READINGS = "two readings"
SERIAL = r"^[2-6]\d{4}(?:[.,]\d+)?$"  # a spreadsheet's days from 1954 to 2091
SERIAL_EPOCH = pa.scalar(datetime(1899, 12, 30), pa.timestamp("s"))
END_OF_DAY = r"(^|[ tT])24(:00(?::00(?:[.,]0+)?)?(?:[^:.,\d]|$))"


def day_and_month(text: pa.Array) -> list[tuple[int, int, str]]:
    """The distinct leading pairs of dates such as 25/03/2025, each with its separator."""
    dates = pc.extract_regex(text, rf"^(?P<date>{YEAR_LAST})(?:\D|$)").flatten()[0].unique().drop_null()
    pairs = (re.split(r"(\D)", written) for written in dates.to_pylist())
    return [(int(first), int(second), mark) for first, mark, second, *_ in pairs]


def explain(value: str) -> str:
    written = re.split(r"[ ,tT]", value)[0]
    return f"{written} could be {_iso_date(written, 'day')} or {_iso_date(written, 'month')}"


def parse(text: pa.Array, target: pa.DataType, order: str | None, date_format: str | None) -> tuple[pa.Array, pa.Array]:
    """The times, null where there is none of this type, and which cells have two readings."""
    ends_day = matching(text, END_OF_DAY).fill_null(False)
    if ends_day.true_count:
        text = pc.replace_substring_regex(text, END_OF_DAY, r"\100\2")
    if date_format == "excel":
        text = pc.coalesce(_from_serials(text), text)
    elif date_format:
        order, others = _settled_by(date_format)
        text = pc.coalesce(_formatted(text, date_format), only(text, matching(text, others)))
    written, clocks, zones = pc.extract_regex(text, PARTS).flatten()
    days = _map_distinct(written, lambda value: _iso_date(value, order))
    ambiguous = pc.equal(days, TWO_READINGS)
    iso = pc.binary_join_element_wise(unless(days, ambiguous), _map_distinct(clocks, _iso_clock), " ")
    unit = getattr(target, "unit", "us")
    if unit == "ns":
        iso = only(iso, pc.and_(pc.greater(iso, "1677-09-23"), pc.less(iso, "2262-04-10")))
    else:
        iso = unless(iso, matching(iso, r"\.\d{7}"))
    local = iso.cast(pa.timestamp(unit))
    if ends_day.true_count:
        local = pc.if_else(ends_day, pc.add(local, pa.scalar(timedelta(days=1), pa.duration(unit))), local)
    offsets = _map_distinct(zones, _offset_seconds, pa.duration("s")).cast(pa.duration(unit))
    instants = pc.subtract(local, offsets).cast(pa.timestamp(unit, "UTC"))
    if pa.types.is_date(target):  # midnight names its own day in any zone
        return retime(local, target), ambiguous
    return pc.coalesce(retime(instants, target), retime(only(local, pc.equal(zones, "")), target)), ambiguous


def durations(text: pa.Array) -> pa.Array:
    """Such as `1 days 02:00:00`, `90min` or `PT1H30M`. A bare number is none, since it has no unit."""
    with_unit = only(text, matching(text, r"(?i)\d:\d|\d ?[a-df-zµ]"))
    # In Python's "-1 day, 23:00:00" the clock counts forward, which pandas marks with a plus.
    respelt = pc.replace_substring_regex(with_unit, r"^(-\d+ days?), ", r"\1 +")
    return _map_distinct(respelt, _nanoseconds, pa.int64()).cast(pa.duration("ns"))


def times_of_day(text: pa.Array, target: pa.DataType) -> pa.Array:
    """Such as `15:04`, `15:04:05.25` or `3 pm`."""
    clocks = only(text, pc.and_(matching(text, f"(?i)^{CLOCK}$"), matching(text, r"\D")))
    clocks = unless(clocks, matching(clocks, END_OF_DAY))  # without a date, it would pass for the day's start
    moments, _ = parse(pc.binary_join_element_wise("2000-01-01", clocks, " "), pa.timestamp("ns"), None, None)
    return exactly(moments.cast(pa.time64("ns")), target)


def retime(times: pa.Array, target: pa.DataType) -> pa.Array:
    """The same moments in another type, null where it cannot hold them. No zone means UTC."""
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("s"))
    if pa.types.is_date(target):
        local = pc.local_timestamp(times)
        return only(local.cast(target, safe=False), pc.equal(pc.floor_temporal(local, unit="day"), local))
    if target.tz and not times.type.tz:
        # A clock time that a change of daylight saving repeats or skips has no one meaning.
        early, late = (pc.assume_timezone(times, target.tz, ambiguous=w, nonexistent=w) for w in ("earliest", "latest"))
        times = only(early, pc.equal(early, late))
    return exactly(times, target)


def exactly(times: pa.Array, target: pa.DataType) -> pa.Array:
    """In another unit, null where that is too coarse or does not reach so far."""
    converted = times.cast(target, safe=False)
    return only(converted, pc.equal(converted.cast(times.type, safe=False), times))


def without_nanoseconds(times: pa.Array) -> pa.Array:
    """Times, or their text, cut to the microsecond."""
    if pa.types.is_string(times.type) and matching(times, FINER_THAN_MICROSECONDS).true_count:
        return pc.replace_substring_regex(times, FINER_THAN_MICROSECONDS, r"\1")
    if getattr(times.type, "unit", None) == "ns":
        return pc.floor_temporal(times.view(pa.timestamp("ns")), unit="microsecond").view(times.type)
    return times


def _from_serials(text: pa.Array) -> pa.Array:
    """To the second, since a spreadsheet saves too few digits of a day for more."""
    days = pc.replace_substring(only(text, matching(text, r"^\d{3,6}([.,]\d+)?$")), ",", ".").cast(pa.float64())
    seconds = pc.round(pc.multiply(days, 86400)).cast(pa.int64()).cast(pa.duration("s"))
    return pc.add(SERIAL_EPOCH, seconds).cast(pa.string())


def _settled_by(date_format: str) -> tuple[str | None, str]:
    """The format's order, and the other spellings that it leaves in no doubt. With dots, the day is always first.

    ISO 8601 is always among them, since that is how stored times arrive in mixed columns.
    """
    plain = rf"(?i)^(?:\d{{4}}-\d\d-\d\d|{WORDED})"
    if re.match(r"%d\W%m", date_format):
        return "day", f"{plain}|^{YEAR_LAST}"
    if re.match(r"%m\W%d", date_format):
        return "month", f"{plain}|^{DAY}[-/]{DAY}[-/]"
    return None, plain


def _formatted(text: pa.Array, date_format: str) -> pa.Array:
    zoned = "%z" in date_format.lower()
    try:
        times = pd.to_datetime(text.to_pandas(), format=date_format, errors="coerce", utc=zoned)
    except (ValueError, re.error):  # the format itself is wrong, so nothing fits it
        return pa.nulls(len(text), pa.string())
    return pa.array(times).cast(pa.string())


def _map_distinct(text: pa.Array, function: Callable[[str], object], type: pa.DataType | None = None) -> pa.Array:
    coded = text.dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), type or pa.string()).take(coded.indices)


def _iso_date(written: str, order: str | None) -> str | None:
    parts = [written[:4], written[4:6], written[6:]] if written.isdigit() else DIGITS.findall(written)
    first, second, last = int(parts[0]), int(parts[1]), int(parts[-1])
    if len(parts) == 2:  # the month is a word
        day, month, year = first, MONTH_NUMBERS[re.findall(MONTH, written.lower())[-1][:3]], last
    elif len(parts[0]) == 4:
        year, month, day = first, second, last
    elif order is None and first != second and first <= 12 and second <= 12:
        return TWO_READINGS
    elif order == "day" or (order is None and first > 12):
        day, month, year = first, second, last
    else:
        month, day, year = first, second, last
    if len(parts[0]) < 4 and len(parts[-1]) < 4:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None


def _iso_clock(written: str) -> str | None:
    hour, minute, second, fraction = (*DIGITS.findall(written), "0", "0", "0", "0")[:4]
    half = written[-2:].lower()
    hours = int(hour)
    if half in HALF_DAYS:
        if hours > 12:
            return None
        hours = hours % 12 + HALF_DAYS[half]
    with suppress(ValueError):
        return f"{time(hours, int(minute), int(second))}.{fraction.rstrip('0') or 0}"
    return None


def _nanoseconds(written: str) -> int | None:
    with suppress(ValueError, OverflowError):
        return int(pd.Timedelta(written).as_unit("ns").value)
    return None


def _offset_seconds(zone: str) -> int | None:
    if not zone or zone[0] not in "+-":
        return 0 if zone else None
    digits = zone[1:].replace(":", "")
    hours, minutes = int(digits[:2]), int(digits[2:] or 0)
    sign = -1 if zone[0] == "-" else 1
    return sign * (hours * 3600 + minutes * 60) if hours < 24 and minutes < 60 else None
