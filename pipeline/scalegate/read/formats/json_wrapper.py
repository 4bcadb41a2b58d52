"""Rows inside one JSON object, as an API answers: `{"count": 2, "data": [...]}`."""

from collections.abc import Iterator
from typing import Any

from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import quoted, suggestion
from scalegate.errors import UnreadableData
from scalegate.parse.header import known_names
from scalegate.parse.raw import Reading

Record = dict[str, Any]
PAGE_KEYS = ("data", "results", "records", "rows", "value")


def unwrapped(document: Record, reading: Reading, notes: list[Finding]) -> list[Record]:
    """The rows of a file that is a single object. That is itself the row if it holds no table, or fits the schema."""
    tables = dict(_tables(document))
    inner = max((known_names(list(rows[0]), reading) for rows in tables.values() if rows), default=0)
    if not tables or known_names(list(document), reading) > inner:
        _require_row(document, reading)
        return [document]
    top = min(path.count(".") for path in tables)
    paths = [path for path, rows in tables.items() if rows and path.count(".") == top] or list(tables)[:1]
    if len(paths) > 1:
        raise UnreadableData(f"it is one object, with rows under {quoted(paths)}. Set read.records to one of them")
    if paths[0]:
        notes.append(Kind.RECORDS.info(f'the rows were taken from "{paths[0]}"'))
    return tables[paths[0]]


def rows_at(document: Record, path: str) -> list[Record]:
    """The rows that `read.records` names."""
    tables = dict(_tables(document))
    if path not in tables:
        hint = suggestion(path, tables) if tables else "It holds no list of objects."
        raise UnreadableData(f'it has no rows under "{path}". {hint} Correct read.records')
    return tables[path]


def _tables(value: Any, path: str = "") -> Iterator[tuple[str, list[Record]]]:
    """Lists of objects, and objects of equally long lists, each with the keys that lead to it."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, dict) and _are_columns(list(value.values())):
        yield path, [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _tables(item, f"{path}.{key}" if path else key)


def _are_columns(values: list[Any]) -> bool:
    if not all(isinstance(cells, list) and cells and not isinstance(cells[0], dict | list) for cells in values):
        return False
    return len(set(map(len, values))) == 1


def _require_row(document: Record, reading: Reading) -> None:
    """A lone object with lists in it may be a table in some other shape."""
    lists = [key for key, value in document.items() if _holds_many(value)]
    if lists and not known_names(list(document), reading):
        raise UnreadableData(
            f"it is one object, with many values under {quoted(lists)}. Save one object a line, or an array of objects"
        )


def _holds_many(value: Any) -> bool:
    if isinstance(value, dict):
        return sum(isinstance(item, dict) for item in value.values()) > 1 or any(map(_holds_many, value.values()))
    return isinstance(value, list) and len(value) > 1


def doubt_of_pages(record: Record) -> Iterator[Finding]:
    """An order may hold its items, so a list inside each of many records is no sure sign."""
    for key in PAGE_KEYS:
        if isinstance(rows := record.get(key), list) and rows and isinstance(rows[0], dict):
            message = (
                f'the records hold lists under "{key}". Set read.records: {key} if those are the rows, or "" if not'
            )
            yield Kind.RECORDS.warn(message)
