"""From a query's text to a statement.

SQLAlchemy alone takes a colon in a literal for a parameter, and misses the one in `:day::date`.
"""

import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql

TOKEN = re.compile(
    r"""(?P<text>\bE'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)"""
    r"|\bin\s*(?:\(\s*:(?P<bracketed>\w+)\s*\)|:(?P<list>\w+))"
    r"|(?<![:\w\\]):(?P<name>\w+)(?P<cast>::)?",
    re.IGNORECASE | re.DOTALL,
)
COLON = re.compile(r"(?<![:\w\\]):(?=\w+(?![:\w]))")


def statement(text: str, params: Mapping[str, Any]) -> sql.TextClause:
    """A list is spread out after `in`, and is one array anywhere else, as in `= any(:ids)`."""
    spread = set()

    def rewritten(match: re.Match[str]) -> str:
        if match["text"] or (match["name"] or "").isdigit():  # the latter as in tags[:2]
            return COLON.sub(r"\\:", match[0])
        if isinstance(params.get(name := match["bracketed"] or match["list"]), list):
            spread.add(name)
            return f"in :{name}"
        return f"(:{match['name']})::" if match["cast"] else match[0]

    clause = sql.text(TOKEN.sub(rewritten, text))
    return clause.bindparams(*(sql.bindparam(name, expanding=True) for name in spread))
