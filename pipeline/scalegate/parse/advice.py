"""What to say of a column that no schema types, and that may not be what it seems."""

import json
from collections.abc import Iterator

from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import percent, quoted
from scalegate.parse.infer import FEW_ODDITIES, Guess


def doubts(name: str, guess: Guess, dtype: str) -> Iterator[Finding]:
    """Of a column that would be scaled if it held numbers."""
    if dtype == "str" and guess.is_mostly_numbers:
        message = (
            f"{name} is text, and so is not scaled, although {percent(guess.numeric / guess.cells)} of its cells look "
            f"like numbers. {_step(name, guess)}. If it is text, declare it str or list it under passthrough"
        )
        yield Kind.MOSTLY_NUMBERS.warn(message, name)
    elif guess.are_serials and dtype in ("int64", "float64"):
        message = (
            f"{name} looks like dates that a spreadsheet saved as day numbers. If so, set read.date_format: excel. "
            "If it is a measurement, declare it float64"
        )
        yield Kind.SERIAL_DATES.warn(message, name)


def _step(name: str, guess: Guess) -> str:
    words, units = sorted(guess.words), sorted(guess.units - {"()"})
    if len(units) > 1:
        return f"It mixes {quoted(units)}: convert it to one unit at the source"
    if guess.fits & {"point", "comma"} and not guess.is_typed_as_text:
        return "Its decimal mark is not that of the other columns: save them all with the same one"
    settings = []
    if words and len(words) <= FEW_ODDITIES and all(len(word) <= 20 for word in words):
        settings.append(f"read.na_values: {_json({name: words})}")
    if units:
        settings.append(f"read.units: {_json({name: units[0]})}")
    if "()" in guess.units:
        settings.append("read.brackets: minus (or ignore)")
    if not settings:
        return "To scale it, declare it float64 in the schema, which rejects any cell that is no number"
    declare = "declare it float64 in the schema and " if guess.is_typed_as_text else ""
    step = f"To scale it, {declare}set {' and '.join(settings)}"
    if guess.cells - guess.numeric == 1 and any(map(str.isalpha, "".join(words))):
        return f"{step} (or, if that is in a row of units under the header, read.skip_first: 1)"
    return step


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
