"""Numbers with something around them: a currency, a unit, brackets, or a minus at the end."""

import re
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from scalegate.parse.cells import matching, only
from scalegate.parse.numbers import SPACERS

SIGNS = "$\u00a3-\u00a5\u0e3f\u20a0-\u20c0"
CODES = "USD EUR GBP JPY CHF CAD AUD NZD CNY RMB HKD SGD INR KRW SEK NOK DKK PLN CZK HUF RON RUB TRY BRL MXN ZAR AED"
WORDS = "kr Fr Rs Rp zł Kč Ft lei TL руб 円 元 원"  # noqa: RUF001
CURRENCY = re.compile(rf"[A-Z]{{0,3}}[{SIGNS}]|({'|'.join(f'{CODES} {WORDS}'.split())})\.?")
GAP = "[ \u00a0\u202f]"
LETTER = "[^-+\u2212\\d\\s\u00a0\u202f().,'<>=:/]"
AMOUNT = (
    f"^(?P<open>[-+\u2212(]?){GAP}*(?P<prefix>[A-Z]{{0,3}}[{SIGNS}]|(?:[A-Z]{{3}}|kr|Fr|Rs|Rp)\\.?{GAP})?{GAP}*"
    f"(?P<inner>[-+\u2212(]?)(?P<digits>[.,]?\\d(?:[\\d.,{SPACERS}]*\\d)?(?:[eE][-+]?\\d+)?)(?P<close>[-)]?)"
    f"{GAP}*(?P<suffix>{LETTER}(?:{LETTER}|/)*[23.]?)?(?P<end>\\)?)$"
)
ACCOUNTING_ZERO = f"^([A-Z]{{0,3}}[{SIGNS}]){GAP}*-$|^-{GAP}+([{SIGNS}])$"


@dataclass(frozen=True)
class Amounts:
    """Cells taken apart. Each array is null where a cell is no amount. `signs` joins all its signs and brackets."""

    digits: pa.Array
    units: pa.Array
    signs: pa.Array

    @classmethod
    def of(cls, text: pa.Array) -> Self:
        parts = pc.extract_regex(pc.replace_substring_regex(text, ACCOUNTING_ZERO, r"0\1\2"), AMOUNT).flatten()
        opening, prefix, inner, digits, closing, suffix, end = parts
        units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(prefix, suffix, ""))
        return cls(digits, units, pc.binary_join_element_wise(opening, inner, closing, end, ""))

    @property
    def in_brackets(self) -> pa.Array:
        return pc.equal(self.signs, "()")

    def in_currency(self) -> pa.Array:
        currencies = [unit for unit in self.units.unique().drop_null().to_pylist() if CURRENCY.fullmatch(unit)]
        return pc.is_in(self.units, pa.array(currencies, pa.string()))

    def bare(self, allowed: pa.Array, brackets: str | None) -> pa.Array:
        """The numbers alone, where their unit is `allowed` or they have none.

        Brackets are a minus to an accountant, but a doubt to a statistician. Only a currency tells which.
        """
        is_debt = pc.and_(self.in_brackets, brackets == "minus" if brackets else self.in_currency())
        negative = pc.or_(is_debt, matching(self.signs, "^[-\u2212]$"))
        positive = matching(self.signs, r"^(\+|\(\))?$" if brackets == "ignore" else r"^\+?$")
        signed = pc.if_else(negative, pc.binary_join_element_wise("-", self.digits, ""), only(self.digits, positive))
        return only(signed, pc.or_(allowed, pc.equal(self.units, "")))
