"""Settling the decimal mark and the order of day and month, from the cells that can be read only one way."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Locale
from scalegate.core.wording import listed
from scalegate.parse import dates, numbers
from scalegate.parse.amounts import Amounts
from scalegate.parse.cells import MIXED, as_text, is_any_number, is_text, is_time, matching, present, unmixed
from scalegate.parse.numbers import OTHER
from scalegate.parse.raw import RawChunk, Reading

Mark = Literal[".", ","]
Order = Literal["day", "month"]
COMMA_GROUPS = set("$£¥₹₩円元")  # $1,200 has one reading, but 1,659 € may be the price of petrol


@dataclass
class Marks:
    """What the numbers show. 1,5 proves a decimal comma; 1.234,5 proves grouping too; 1,234 can go two ways."""

    delimiter: str | None = None
    proven: Counter[str] = field(default_factory=Counter)
    two_way: Counter[str] = field(default_factory=Counter)
    grouped: int = 0

    def add(self, text: pa.Array) -> None:
        has = {mark: pc.match_substring(text, mark) for mark in OTHER}
        fits = {mark: matching(text, numbers.pattern(mark)) for mark in OTHER}
        for mark, other in OTHER.items():
            proof = pc.and_not(fits[mark], fits[other])
            self.proven[mark] += proof.true_count
            self.grouped += pc.and_(proof, has[other]).true_count
            self.two_way[mark] += pc.and_(pc.and_(fits[mark], fits[other]), has[mark]).true_count

    @property
    def seen(self) -> bool:
        return bool(self.proven.total() or self.two_way.total())

    @property
    def in_doubt(self) -> bool:
        """Between commas, 1.234 is taken at its word."""
        return not self.proven.total() and bool(self.two_way[","] or (self.two_way["."] and self.delimiter != ","))

    def groups_with(self, mark: str) -> bool:
        return bool(self.grouped or self.two_way[mark])

    def settle(self, trained: Locale) -> tuple[Mark | None, bool]:
        """The decimal mark, and whether the other mark groups thousands."""
        usual = "," if self.delimiter == ";" else "."
        if self.proven.total():
            mark: Mark = "." if self.proven["."] >= self.proven[","] else ","
            if self.proven[OTHER[mark]]:
                return mark, False
            # One mistyped 1,5 must not turn a column of 1.234 into thousands.
            outnumbered = self.proven[mark] < self.two_way[OTHER[mark]]
            is_as_trained = trained.grouped and trained.decimal == mark
            return mark, mark == usual or bool(self.grouped) or is_as_trained or not outnumbered
        if trained.decimal == "," and self.delimiter == "," and not self.two_way[","]:
            return None if trained.grouped and self.two_way["."] else ".", False
        if trained.decimal:
            return trained.decimal, trained.grouped
        return None if usual == "," or self.two_way[","] else ".", False


@dataclass
class Days:
    """What dates such as 25/03/2025 show: their distinct leading pairs, each with its separator."""

    pairs: set[tuple[int, int, str]] = field(default_factory=set)

    @property
    def in_doubt(self) -> bool:
        return bool(self.pairs) and sum(max(first, second) > 12 for first, second, _ in self.pairs) < 2

    def settle(self, trained: Order | None) -> Order | None:
        day_first = sum(first > 12 for first, _, _ in self.pairs)
        month_first = sum(second > 12 for _, second, _ in self.pairs)
        # One odd date does not overturn the training data's order, if the reading of other dates hangs on it.
        at_stake = any(max(first, second) <= 12 for first, second, _ in self.pairs)
        if abs(day_first - month_first) >= (2 if trained and at_stake else 1):
            return "day" if day_first > month_first else "month"
        return trained or ("day" if any(mark == "." for *_, mark in self.pairs) else None)


@dataclass
class Evidence:
    reading: Reading
    marks: Marks = field(default_factory=Marks)
    days: Days = field(default_factory=Days)
    currencies: dict[str, str] = field(default_factory=dict)
    has_written_numbers: bool = False

    @staticmethod
    def concerns(kind: pa.DataType | None) -> bool:
        return kind is not None and (is_any_number(kind) or is_time(kind))

    def add(self, raw: RawChunk) -> None:
        self.marks.delimiter = raw.delimiter
        columns, times = self._written(raw, is_any_number), self._written(raw, is_time)
        if columns:
            self._add_numbers(columns)
        if times and self.reading.settings.date_format in (None, "excel"):
            self.days.pairs.update(dates.day_and_month(_joined(times.values())))

    def _add_numbers(self, columns: dict[str, pa.Array]) -> None:
        self.has_written_numbers, text = True, _joined(columns.values())
        if matching(text, r"\d.*[^\d.,eE+]|[^-+\d.,].*\d|[^\x00-\x7f]").true_count:  # more than digits and marks
            text = _joined(self._digits(name, cells) for name, cells in columns.items())
        if not self.reading.settings.decimal:
            self.marks.add(text)

    @property
    def in_doubt(self) -> bool:
        return self.marks.in_doubt or self.days.in_doubt

    def settle(self, trained: Locale) -> Locale:
        """`trained` is what the training data did. It decides only what this table leaves open."""
        given = self.reading.settings.decimal
        decimal, grouped = (given, True) if given else self.marks.settle(trained)
        order, currencies = self.days.settle(trained.date_order), self.currencies | trained.currencies
        return Locale(decimal=decimal, grouped=grouped, date_order=order, currencies=currencies)

    def shown(self) -> Locale:
        """What is worth remembering: only what this table really showed."""
        locale = self.settle(Locale())
        if not locale.decimal or not self.marks.seen:
            return Locale(date_order=locale.date_order, currencies=locale.currencies)
        return locale.model_copy(update={"grouped": locale.grouped and self.marks.groups_with(OTHER[locale.decimal])})

    def notes(self, locale: Locale) -> tuple[Finding, ...]:
        notes = []
        if locale.decimal == "," and self.marks.seen:
            notes.append(Kind.DECIMAL.info("a comma was read as the decimal mark"))
        elif locale.grouped and self.marks.groups_with(","):
            notes.append(Kind.DECIMAL.info("a comma was read as grouping thousands"))
        if locale.date_order and self.days.pairs:
            notes.append(Kind.DATE_ORDER.info(f"dates were read {locale.date_order} first"))
        if self.currencies:
            amounts = listed(f"{name} ({locale.currencies[name]})" for name in self.currencies)
            notes.append(Kind.CURRENCY.info(f"read as amounts of money: {amounts}"))
        return tuple(notes)

    def _digits(self, name: str, cells: pa.Array) -> pa.Array:
        """Without what is around them. A column's currency is its commonest, if most of its amounts have one."""
        amounts = Amounts.of(present(cells, ()))
        money = amounts.units.filter(amounts.in_currency())
        if len(money) and 2 * len(money) >= pc.count(amounts.units).as_py():
            self.currencies.setdefault(name, Counter(money.to_pylist()).most_common(1)[0][0])
        if self.currencies.get(name) in COMMA_GROUPS and self.marks.delimiter != ";":
            return pc.replace_substring_regex(amounts.digits, r"^(\d{1,3},\d{3})$", r"\1.0")
        return amounts.digits

    def _written(self, raw: RawChunk, suits: Callable[[pa.DataType], bool]) -> dict[str, pa.Array]:
        """The text in the columns of one kind."""
        columns = {}
        for name, column in zip(raw.table.column_names, raw.table.columns, strict=True):
            if (target := self.reading.types.get(name)) is not None and suits(target):
                if column.type == MIXED:
                    columns[name] = unmixed(column.combine_chunks())[1]
                elif is_text(column.type):
                    columns[name] = as_text(column.combine_chunks())
        return columns


def _joined(columns: Iterable[pa.Array]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.concat_arrays([pa.nulls(0, pa.string()), *columns]))
