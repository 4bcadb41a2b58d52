"""Reading the usual cells of a record without Arrow. Each shortcut gives only what the batch path would."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.config.models import Read
from scalegate.core.schema import Column, Locale, arrow_type
from scalegate.parse.convert import Converter
from scalegate.parse.dates import NANOSECOND_YEARS
from scalegate.parse.numbers import missing_numbers

Shortcut = Callable[[Any], Any]
UNREAD: Any = object()
"""What a shortcut gives for a cell that must go the long way."""
EXACT = 2**53
LARGEST_SINGLE = float(np.finfo(np.float32).max)
WHOLE = re.compile(r"-?[0-9]{1,15}")
WITH_POINT = re.compile(r"-?[0-9]+(\.[0-9]+)?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII)


def shortcut(name: str, column: Column, settings: Read, locale: Locale, trims: bool) -> Shortcut:
    """From a cell to its value, None for a null, or UNREAD."""
    kind, marks = arrow_type(column.dtype), settings.missing_in(name)
    null = Converter(settings, locale).as_declared(name, pa.nulls(1), column, kind)[0].as_py()
    read: Shortcut

    def otherwise(cell: Any) -> Any:
        if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and cell != cell):
            return null
        if isinstance(cell, np.float64 | np.integer | np.bool_ | np.str_):
            return read(cell.item())
        if type(cell) is str and not cell and trims:
            return null
        return cell if kind is None and not isinstance(cell, str) else UNREAD

    if kind is None:
        read = otherwise
    elif pa.types.is_floating(kind):
        read = _of_floats(kind, frozenset(missing_numbers(marks, False)), locale, otherwise)
    elif pa.types.is_integer(kind):
        read = _of_integers(np.iinfo(column.dtype), frozenset(missing_numbers(marks, False)), otherwise)
    elif pa.types.is_string(kind):
        read = _of_text(frozenset(marks), trims, otherwise)
    elif pa.types.is_boolean(kind):
        read = _of_booleans(otherwise)
    elif pa.types.is_date(kind) or (getattr(kind, "unit", None) in ("us", "ns") and pa.types.is_timestamp(kind)):
        read = _of_times(kind, frozenset(marks), not settings.date_format, otherwise)
    else:
        read = otherwise
    return read


def _of_floats(kind: pa.DataType, marks: frozenset[float], locale: Locale, otherwise: Shortcut) -> Shortcut:
    written = WITH_POINT if locale.decimal == "." else WHOLE

    def double(cell: Any) -> Any:
        if type(cell) is float:
            return cell if cell == cell and cell not in marks else otherwise(cell)
        if (type(cell) is int and -EXACT < cell < EXACT) or (type(cell) is str and written.fullmatch(cell)):
            return double(float(cell))
        return otherwise(cell)

    def single(cell: Any) -> Any:
        is_usual = type(cell) is float and abs(cell) < LARGEST_SINGLE and cell not in marks
        return float(np.float32(cell)) if is_usual else otherwise(cell)

    return double if kind == pa.float64() else single


def _of_integers(limits: "np.iinfo[Any]", marks: frozenset[float], otherwise: Shortcut) -> Shortcut:
    least, most = limits.min, limits.max

    def read(cell: Any) -> Any:
        if type(cell) is int:
            return cell if least <= cell <= most and float(cell) not in marks else UNREAD
        if (type(cell) is float and cell.is_integer() and abs(cell) < EXACT) or (
            type(cell) is str and WHOLE.fullmatch(cell)
        ):
            return read(int(cell))
        return otherwise(cell)

    return read


def _of_text(marks: frozenset[str], trims: bool, otherwise: Shortcut) -> Shortcut:
    def read(cell: Any) -> Any:
        if type(cell) is not str:
            return otherwise(cell)
        if not trims:
            return UNREAD if cell in marks else cell
        text = cell.strip(" ")
        return text if text and text == text.strip() and text not in marks else otherwise(cell)

    return read


def _of_booleans(otherwise: Shortcut) -> Shortcut:
    return lambda cell: cell if type(cell) is bool else otherwise(cell)


def _of_times(kind: pa.DataType, marks: frozenset[str], is_iso: bool, otherwise: Shortcut) -> Shortcut:
    is_date = pa.types.is_date(kind)
    zone = None if is_date else pa.scalar(0, kind).as_py().tzinfo
    written, parse = (ISO_DATE, date.fromisoformat) if is_date else (ISO_TIME, datetime.fromisoformat)

    def read(cell: Any) -> Any:
        at = cell
        if type(cell) is str and is_iso and written.fullmatch(cell) and cell not in marks:
            with suppress(ValueError):
                at = parse(cell)
        elif type(cell) is pd.Timestamp and not cell.nanosecond and cell.year in NANOSECOND_YEARS:
            at = cell.to_pydatetime()
        if type(at) is date and is_date:
            return at
        if type(at) is datetime and not is_date and at.year in NANOSECOND_YEARS and (zone is None) == (not at.tzinfo):
            return at.astimezone(zone) if zone else at
        return otherwise(cell)

    return read
