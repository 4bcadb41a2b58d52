"""One worksheet of a workbook."""

from __future__ import annotations

import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, quoted, suggestion
from scalegate.errors import UnreadableData, needs_extra
from scalegate.parse.header import SEARCHED_ROWS, Layout, total_word
from scalegate.parse.raw import EMPTY_ROWS, TOTAL_ROW, RawChunk, Reading
from scalegate.parse.values import to_table
from scalegate.read.files import File
from scalegate.read.formats import xlsx

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

COVER_ROWS = 5
BLOCK_BYTES = 4 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 10_000_000
"""A sheet is read whole, at about 80 bytes for each cell and 32 for an empty one."""
PIECE_CELLS = 500_000
FOOTNOTE = re.compile(r"(?i)\s*(notes?|sources?)\b|\s*\*|\S+(\s+\S+){7}")


@dataclass(frozen=True)
class _Sheet:
    rows: list[list[Any]]
    notes: tuple[Finding, ...]


def read(file: File, reading: Reading) -> Iterator[RawChunk]:
    sheet = _load(file, reading.settings.sheet)
    layout = Layout.find(sheet.rows[: (reading.settings.header or 0) + 2 * SEARCHED_ROWS], reading)
    end = _table_end(sheet.rows, layout)
    notes = (*sheet.notes, *layout.notes)
    if below := sum(any(cell is not None for cell in row) for row in sheet.rows[end:]):
        notes += (Kind.FOOTNOTES.info(f"{counted(below, 'row')} of notes from row {end + 1} on were left out"),)
    rows = sheet.rows[layout.skip : end]
    if any(map(layout.is_blank, rows)):
        notes += (EMPTY_ROWS,)
    totals = [total_word(row) for row in rows if any(row)]
    if totals and totals[-1] and totals.count(totals[-1]) == 1:
        notes += (TOTAL_ROW,)
    step = PIECE_CELLS // len(layout.fields)
    for start in range(0, max(len(rows), 1), step):
        piece = layout.arrange(enumerate(rows[start : start + step], layout.skip + start + 1), to_table)
        yield replace(piece, notes=notes, padded=True)


@lru_cache(1)  # a job reads its source more than once, and a file's stamp is part of the key
def _load(file: File, name: str | None) -> _Sheet:
    with needs_extra("excel", f"{file.location.name}: reading a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    try:
        with _content(file) as content, CalamineWorkbook.from_filelike(content) as book:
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
    return _Sheet(_rows(sheet), (note,) if others else ())


def _first_table(book: CalamineWorkbook, content: IO[bytes], names: Sequence[str]) -> CalamineSheet:
    """A sheet with a few lines in one column is a cover, unless there is nothing better."""
    sheets = (_sheet(book, content, name) for name in names)
    tables = (sheet for sheet in sheets if sheet.width > 1 or sheet.height > COVER_ROWS)
    return next(tables, None) or _sheet(book, content, names[0])


def _sheet(book: CalamineWorkbook, content: IO[bytes], name: str) -> CalamineSheet:
    _require_few_cells(name, *xlsx.reach(content, name))
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.end:
        _require_few_cells(name, sheet.end[0] + 1, sheet.end[1] + 1)
    return sheet


def _require_few_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise UnreadableData(
            f'sheet "{name}" reaches row {rows:,} and column {columns:,}, which is over the limit of {MAX_CELLS:,} '
            "cells. Delete any stray cell beyond the table, or save the sheet as CSV"
        )


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """From A1. An error such as #DIV/0! is a bad cell, not an empty one."""
    if not sheet.start:
        return []
    margin = [None] * sheet.start[1]
    return [margin + [_cell(cell) for cell in row] for row in sheet.iter_rows(preserve_errors=True)]


@contextmanager
def _content(file: File) -> Iterator[IO[bytes]]:
    with file.open() as stream, tempfile.SpooledTemporaryFile(BLOCK_BYTES) as content:
        while content.tell() <= MAX_UNPACKED_BYTES and (more := stream.read(BLOCK_BYTES)):
            content.write(more)
        unpacked = content.tell()
        if zipfile.is_zipfile(content):
            with zipfile.ZipFile(content) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise UnreadableData("the workbook unpacks to more than the limit of 1 GiB. Save the sheet as CSV")
        content.seek(0)
        yield content


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text. An error has a `value`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str):
        return sys.intern(value) or None  # a label that repeats is then held once
    return getattr(value, "value", value)


def _table_end(rows: list[list[Any]], layout: Layout) -> int:
    """Notes under a table fill only its first column, and begin with a word such as "Source" or a sentence."""
    end, first = len(rows), layout.fields.index(layout.names[0])
    for index in reversed(range(layout.skip, len(rows) if len(layout.names) > 1 else 0)):
        cells = [cell for cell in rows[index] if cell is not None]
        if len(cells) > 1 or (cells and not isinstance(rows[index][first], str)):
            break
        if cells and FOOTNOTE.match(cells[0]):
            end = index
    return end
