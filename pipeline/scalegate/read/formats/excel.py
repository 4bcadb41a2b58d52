"""One worksheet of a workbook."""

from __future__ import annotations

import os
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any
from weakref import WeakKeyDictionary
from xml.etree import ElementTree

import pyarrow as pa

from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import quoted, suggestion
from scalegate.errors import UnreadableData, needs_extra
from scalegate.parse.header import SEARCHED_ROWS, Layout, cells_of
from scalegate.parse.margins import may_follow_data, table_end
from scalegate.parse.raw import DATES, EMPTY_ROWS, FRACTIONS, RawChunk, Reading
from scalegate.parse.values import to_table
from scalegate.read.files import File

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Rows = list[list[Any]]
COVER_ROWS = 5
XML_BLOCK_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 10_000_000
"""A sheet is read whole, at about 80 bytes for each cell and 32 for an empty one."""
RAW_CHUNK_CELLS = 500_000
SUMMED_ROWS = 2000
# A cell that has only a format closes at once, and takes no room.
FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})([0-9]{1,7})["'][^<>/]*+>\s*+<[^/]""")

# A job reads its source more than once, so the latest sheet is kept, but only for as long as the job has the file.
_latest: WeakKeyDictionary[File, dict[str | None, tuple[Rows, tuple[Finding, ...]]]] = WeakKeyDictionary()


def read(file: File, reading: Reading) -> Iterator[RawChunk]:
    name = reading.settings.sheet
    if not (loaded := _latest.get(file, {}).get(name)):
        _latest.clear()
        _latest[file] = {name: (loaded := _load(file, name))}
    rows, notes = loaded
    layout = Layout.find(rows[: (reading.settings.header or 0) + 2 * SEARCHED_ROWS], reading)
    rows, notes = rows[layout.skip :], notes + layout.notes
    last = next((row for row in reversed(rows) if not layout.is_blank(row)), None)
    if last and (reading.settings.skip_last or may_follow_data(cells_of([last])[0])):
        start, margin = max(len(rows) - SUMMED_ROWS, 0), layout.fields.index(layout.names[0])
        tail = cells_of(row[margin:] for row in rows[start:])
        end, footer_notes = table_end(tail, len(layout.names), not start, reading.settings)
        rows, notes = rows[: start + end], (*notes, *footer_notes)
    if any(map(layout.is_blank, rows)):
        notes += (EMPTY_ROWS,)
    step = RAW_CHUNK_CELLS // len(layout.fields)
    for start in range(0, max(len(rows), 1), step):
        raw = layout.arrange(enumerate(rows[start : start + step], layout.skip + start + 1), _to_table)
        yield replace(raw, notes=notes, padded=True)


def _load(file: File, name: str | None) -> tuple[Rows, tuple[Finding, ...]]:
    with needs_extra("excel", f"{file.location.name}: reading a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    try:
        with file.open_copy(MAX_UNPACKED_BYTES) as content:
            _require_small(content)
            with CalamineWorkbook.from_filelike(content) as book:
                visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
                if name is not None and name not in book.sheet_names:
                    hint = suggestion(name, book.sheet_names)
                    raise UnreadableData(f'it has no sheet "{name}". {hint} Correct read.sheet')
                sheet = _first_table(book, content, [name] if name else visible or book.sheet_names)
    except (CalamineError, IndexError) as error:
        raise UnreadableData(
            f"it is damaged, locked, too large or not a workbook ({error}). Get a fresh copy, or save it as CSV"
        ) from None
    others = [other for other in visible if other != sheet.name and name is None]
    note = Kind.SHEET.info(f'sheet "{sheet.name}" was read; read.sheet can choose {quoted(others)}')
    return _rows(sheet), (note,) if others else ()


def _first_table(book: CalamineWorkbook, content: IO[bytes], names: Sequence[str]) -> CalamineSheet:
    """A sheet with a few lines in one column is a cover, unless there is nothing better."""
    for name in names:
        _require_few_cells(name, *_reach(content, name))
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end:
            _require_few_cells(name, sheet.end[0] + 1, sheet.end[1] + 1)
        if sheet.width > 1 or sheet.height > COVER_ROWS:
            return sheet
    return book.get_sheet_by_name(names[0], load_merged_cells=False)


def _require_few_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise UnreadableData(
            f'sheet "{name}" reaches row {rows:,} and column {columns:,}, which is over the limit of {MAX_CELLS:,} '
            "cells. Delete any stray cell beyond the table, or save the sheet as CSV"
        )


def _rows(sheet: CalamineSheet) -> Rows:
    """From A1. An error such as #DIV/0! is a bad cell, not an empty one."""
    if not sheet.start:
        return []
    margin = [None] * sheet.start[1]
    return [margin + [_cell(cell) for cell in row] for row in sheet.iter_rows(preserve_errors=True)]


def _require_small(content: IO[bytes]) -> None:
    unpacked = content.seek(0, os.SEEK_END)
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise UnreadableData("the workbook unpacks to more than the limit of 1 GiB. Save the sheet as CSV")
    content.seek(0)


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text. An error has a `value`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str):
        return sys.intern(value) or None  # a label that repeats is then held once
    return getattr(value, "value", value)


def _to_table(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> pa.Table:
    """A number that was pasted into a sheet often stays text there."""
    table = to_table(names, columns)
    fields = (field.with_metadata(FRACTIONS) if field.metadata == DATES else field for field in table.schema)
    return pa.table(table.columns, schema=pa.schema(fields))


def _reach(workbook: IO[bytes], sheet: str) -> tuple[int, int]:
    """The rows and columns from A1 to the last cells that are filled, in an .xlsx workbook; otherwise zeros.

    calamine tells only once it has made room for every empty cell.
    """
    rows = columns = 0
    with (
        suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError),
        zipfile.ZipFile(workbook) as archive,
        archive.open(_member(archive, sheet)) as xml,
    ):
        text = b""
        while block := xml.read(XML_BLOCK_BYTES):
            text = text[-1000:] + block  # a cell may lie across two blocks
            if cells := FILLED_CELL.findall(text):
                rows = max(rows, *map(int, {row for _, row in cells}))
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
    return rows, columns


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link_ids = {tag.get("name"): value for tag in sheets for key, value in tag.items() if key.endswith("}id")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return "xl/" + targets[link_ids[sheet]].removeprefix("/").removeprefix("xl/")


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"AW")
    49
    """
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
