"""Settling the decimal mark and the order of day and month, from the cells that can be read only one way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config import Read
from scalegate.report import Finding
from scalegate.schema import Spelling
from scalegate.tables import dates, numbers
from scalegate.tables.convert import as_text, is_number, is_text, is_time
from scalegate.tables.piece import Piece, Reading, assumed


@dataclass
class Evidence:
    settings: Read
    delimiter: str | None = None
    marks: Counter[str] = field(default_factory=Counter)
    """Cells by the decimal mark that they prove; `.?` and `,?` count cells such as 1.234 and 1,234."""
    pairs: set[tuple[int, int, str]] = field(default_factory=set)

    @classmethod
    def gather(cls, pieces: Iterable[Piece], reading: Reading) -> Evidence:
        """Reads on only while something is in doubt, so a clean file pays for its first rows alone."""
        evidence = cls(reading.settings)
        for piece in pieces:
            evidence._add(piece, reading)
            if not evidence._in_doubt():
                break
        return evidence

    def spelling(self, habit: Spelling) -> Spelling:
        """`habit` is what the training data did. It decides only what this table leaves open."""
        decimal, grouped = self._decimal(habit)
        return Spelling(decimal=decimal, grouped=grouped, date_order=self._date_order(habit))

    def habit(self) -> Spelling:
        """What is worth remembering: only what this table really showed."""
        found = self.spelling(Spelling())
        decimal = found.decimal if any(self.marks.values()) else None
        grouped = bool(decimal and found.grouped and self.marks[numbers.OTHER[decimal] + "?"] + self.marks["groups"])
        return Spelling(decimal=decimal, grouped=grouped, date_order=found.date_order)

    def notes(self, spelling: Spelling) -> Iterator[Finding]:
        if spelling.decimal == "," and not self.settings.decimal and any(self.marks.values()):
            yield assumed("decimal", "a comma was read as the decimal mark")
        elif spelling.grouped and not self.settings.decimal and self.marks[",?"] + self.marks["groups"]:
            yield assumed("decimal", "a comma was read as grouping thousands")
        if spelling.date_order and self.pairs:
            yield assumed("date_order", f"dates were read {spelling.date_order} first")

    def _add(self, piece: Piece, reading: Reading) -> None:
        self.delimiter = piece.delimiter
        cells: dict[bool, list[pa.Array]] = {True: [], False: []}
        for name, column in zip(piece.table.column_names, piece.table.columns, strict=True):
            target = reading.types.get(name)
            if target is not None and is_text(column.type) and (is_number(target) or is_time(target)):
                cells[is_number(target)] += map(as_text, column.chunks)
        if cells[True]:
            self._add_numbers(pc.utf8_trim_whitespace(pa.concat_arrays(cells[True])))
        if cells[False] and not self.settings.date_format:
            self.pairs.update(dates.day_and_month(pc.utf8_trim_whitespace(pa.concat_arrays(cells[False]))))

    def _add_numbers(self, text: pa.Array) -> None:
        text = text.filter(pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ",")))
        fits = {mark: numbers.where(text, numbers.pattern(mark)) for mark in ".,"}
        for mark, other in numbers.OTHER.items():
            proven = pc.and_not(fits[mark], fits[other])
            self.marks[mark] += proven.true_count
            self.marks["groups"] += pc.and_(proven, pc.match_substring(text, other)).true_count
            self.marks[mark + "?"] += pc.and_(
                pc.and_(fits[mark], fits[other]), pc.match_substring(text, mark)
            ).true_count

    def _votes(self) -> tuple[int, int]:
        """For a point, and for a comma. 1.234 has a decimal point unless something suggests otherwise."""
        plain = self.delimiter is None or (self.delimiter != ";" and not self.marks[","] and not self.marks[",?"])
        return self.marks["."] + plain * self.marks[".?"], self.marks[","]

    def _in_doubt(self) -> bool:
        two_ways = self.marks[".?"] + self.marks[",?"]
        sure = (
            self.marks["."] + self.marks[","]
            or self.settings.decimal
            or (self.delimiter == "," and not self.marks[",?"])
        )
        return bool(two_ways and not sure) or (bool(self.pairs) and sum(max(pair[:2]) > 12 for pair in self.pairs) < 2)

    def _decimal(self, habit: Spelling) -> tuple[Literal[".", ","] | None, bool]:
        point, comma = self._votes()
        if self.settings.decimal:
            return self.settings.decimal, True
        if point or comma:
            if not self.marks["."] and not comma and habit.decimal == "," and self.delimiter not in (",", None):
                return ",", habit.grouped
            return "." if point >= comma else ",", not (point and comma)
        if habit.decimal and (self.delimiter != "," or self.marks[",?"]):
            return habit.decimal, habit.grouped
        return None if self.delimiter == ";" or self.marks[",?"] else ".", False

    def _date_order(self, habit: Spelling) -> Literal["day", "month"] | None:
        """One odd date does not overturn the habit, unless there is nothing else to go by. Dots mean day first."""
        weight = 1.5 if any(max(pair[:2]) <= 12 for pair in self.pairs) else 0.25
        lead = sum((first > 12) - (second > 12) for first, second, _ in self.pairs) + 0.0
        lead += {"day": weight, "month": -weight, None: 0}[habit.date_order]
        lead += 0.5 * (not habit.date_order and any(mark == "." for *_, mark in self.pairs))
        return "day" if lead > 0 else "month" if lead < 0 else None
