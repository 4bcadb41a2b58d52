"""The type of a column that no schema declares: the narrowest that every one of its cells fits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import plain
from scalegate.config import Read
from scalegate.tables import dates, numbers
from scalegate.tables.convert import as_text, is_text, present
from scalegate.tables.piece import ANYTHING, DATES

# Codes, phone numbers and long keys look like numbers, but reading them so would change them.
CODE = r"^(0\d+|\+\d{7,}|-?\d{19,})$"
TIMES = {
    "date": f"(?i)^{dates.DATE}$",
    "datetime64[us]": rf"(?i)^{dates.DATE}((t|,? +){dates.CLOCK})?$",
    "datetime64[us, UTC]": rf"(?i)^{dates.DATE}(t|,? +){dates.CLOCK} ?{dates.ZONE}$",
}
SHAPES = {
    "bool": "(?i)^(true|false)$",
    "int64": r"^[-+]?\d+$",
    "point": numbers.pattern("."),
    "comma": numbers.pattern(","),
} | TIMES


@dataclass(frozen=True)
class Guess:
    """`fits` is None while every cell has been missing, which fits anything."""

    fits: frozenset[str] | None
    cells: int = 0
    numeric: int = 0
    nanoseconds: bool = False
    if_empty: str = "float64"

    @classmethod
    def of(cls, field: pa.Field, array: pa.Array, settings: Read, is_time: bool) -> Guess:
        """`is_time` says that the config names this as the time column."""
        if not is_text(array.type):
            return cls._of_typed(array)
        shapes = SHAPES if field.metadata == ANYTHING else TIMES if field.metadata == DATES or is_time else {}
        if not shapes:
            return cls(frozenset({"str"}), len(array))
        cells = present(as_text(array), settings).drop_null()
        if not len(cells):
            worded = pc.any(numbers.where(as_text(array), "(?i)none")).as_py() or shapes is TIMES
            return cls(None, if_empty="str" if worded else "float64")
        distinct = cells.unique()
        is_code = pc.any(numbers.where(distinct, CODE)).as_py()
        fits = {
            name
            for name, shape in shapes.items()
            if all(pc.all(numbers.where(some, shape)).as_py() for some in (distinct[:8], distinct))
            and (name in TIMES or not is_code)
        }
        may_be_formatted = settings.date_format and (shapes is TIMES or is_time or not fits & {"point", "comma"})
        if may_be_formatted and not dates.parse(distinct, pa.timestamp("us"), None, settings.date_format)[0].null_count:
            zoned = "%z" in str(settings.date_format)
            fits = {"datetime64[us, UTC]" if zoned else "datetime64[us]"} | fits & set(TIMES)
        numeric = len(cells) if fits & {"point", "comma"} else 0
        if not fits and shapes is SHAPES and not is_code:
            numeric = numbers.where(cells, SHAPES["point"]).true_count
        fine = bool(fits & set(TIMES)) and pc.any(numbers.where(distinct, r"[.,]\d{6}0*[1-9]")).as_py()
        return cls(frozenset({*fits, "str"}), len(cells), numeric, fine)

    @classmethod
    def _of_typed(cls, array: pa.Array) -> Guess:
        kind = array.type
        if pa.types.is_null(kind):
            return cls(None)
        if pa.types.is_integer(kind):
            fits = {"uint64" if kind == pa.uint64() else "int64", "point", "comma"}
        elif pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            fits = {
                "float32" if kind == pa.float32() else "decimal" if pa.types.is_decimal(kind) else "",
                "point",
                "comma",
            }
        elif pa.types.is_timestamp(kind):
            fits = {f"datetime64[us, {kind.tz}]", "datetime64[us, UTC]"} if kind.tz else {"datetime64[us]"}
        elif pa.types.is_date(kind):
            fits = {"date", "datetime64[us]"}
        elif pa.types.is_boolean(kind):
            fits = {"bool"}
        else:
            return cls(frozenset({"any"}), len(array))
        count = len(plain(array)) - array.null_count
        return cls(frozenset({*fits, "str"}), count, count * ("point" in fits), getattr(kind, "unit", "") == "ns")

    def __add__(self, other: Guess) -> Guess:
        both = [fits for fits in (self.fits, other.fits) if fits is not None]
        return Guess(
            frozenset.intersection(*both) if both else None,
            self.cells + other.cells,
            self.numeric + other.numeric,
            self.nanoseconds or other.nanoseconds,
            max(self.if_empty, other.if_empty),
        )

    def dtype(self, mark: str, scaled: bool) -> str:
        if self.fits is None:
            return self.if_empty
        kept = ["decimal", "float32"] if not scaled else []
        zones = sorted((name for name in self.fits if name.startswith("datetime64")), key=lambda name: "UTC" in name)
        for name in ("bool", "int64", "uint64", *kept, mark, "date", *zones, "str"):
            if name in self.fits:
                dtype = {mark: "float64", "decimal": "any"}.get(name, name)
                return dtype.replace("[us", "[ns") if self.nanoseconds else dtype
        return "any"


def decimal_mark(guesses: Mapping[str, Guess], settings: Read) -> str:
    """A table has one decimal mark. A column that needs the other, such as a list 1,2, is text."""
    if settings.decimal:
        return "point" if settings.decimal == "." else "comma"
    return max(("point", "comma"), key=lambda mark: sum(mark in (guess.fits or ()) for guess in guesses.values()))
