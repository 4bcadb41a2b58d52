"""How numbers, names and lists are written in messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

LIST_LIMIT = 5


def listed(items: Iterable[object], total: int | None = None) -> str:
    """Join items, stopping at five.

    >>> listed(range(7))
    '0, 1, 2, 3, 4 and 2 more'
    """
    texts = [str(item) for item in items]
    shown = texts[:LIST_LIMIT]
    hidden = (len(texts) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")


def quoted(names: Iterable[object]) -> str:
    return listed(f'"{name}"' for name in names)


def counted(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def number(value: float, digits: int = 5) -> str:
    """Round for reading.

    >>> number(101760.2), number(1017.63), number(4e-12)
    ('101,760', '1,017.6', '4e-12')
    """
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"


def percent(share: float) -> str:
    if share in (0, 1) or 0.095 <= share < 0.995:
        return f"{share:.0%}"
    digits = 4 if share > 0.5 else 2  # enough to tell it from all, or from none
    return f"{100 * share:.{digits}g}%"


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence that offers the nearest option, or lists them when none is near."""
    by_case = {option.casefold(): option for option in options}
    if near := get_close_matches(word.casefold(), by_case, n=1):
        return f'Did you mean "{by_case[near[0]]}"?'
    return f"Choose from {quoted(by_case.values())}."


def printable(text: str) -> str:
    r"""Control characters written out, so that a column's name cannot steer a terminal or add a line.

    >>> printable("a\nb")
    'a\\nb'
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def dated(message: str, since: str) -> str:
    """With an episode's start, unless it says that already.

    >>> dated("x is higher", "2025-03-04"), dated("no rows since 2025-03-04", "2025-03-04")
    ('since 2025-03-04, x is higher', 'no rows since 2025-03-04')
    """
    return message if re.search(rf"(?<!-)since {re.escape(since)}", message) else f"since {since}, {message}"
