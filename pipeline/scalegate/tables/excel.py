"""One worksheet of a workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from scalegate.errors import UnreadableData, needs_extra
from scalegate.report import Finding
from scalegate.tables.files import File
from scalegate.tables.layout import SEARCHED_ROWS, Layout, total_word
from scalegate.tables.piece import EMPTY_ROWS, TOTAL_ROW, Piece, Reading, assumed
from scalegate.tables.values import to_table
from scalegate.wording import counted, quoted, suggestion

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

COVER_ROWS = 5
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000
FOOTNOTE = re.compile(r"(?i)\s*(notes?|sources?)\b|\s*\*|\S+(\s+\S+){7}")


@dataclass(frozen=True)
class _Sheet:
    rows: list[list[Any]]
    notes: tuple[Finding, ...]


def read(file: File, reading: Reading) -> Iterator[Piece]:
    sheet = _load(file, reading.settings.sheet)
    layout = Layout.find(sheet.rows[: (reading.settings.header or 0) + 2 * SEARCHED_ROWS], reading)
    end = _table_end(sheet.rows, layout)
    notes = (*sheet.notes, *layout.notes)
    if below := sum(any(cell is not None for cell in row) for row in sheet.rows[end:]):
        notes += (assumed("footnotes", f"{counted(below, 'row')} of notes from row {end + 1} on were left out"),)
    rows = sheet.rows[layout.skip : end]
    piece = layout.arrange(enumerate(rows, layout.skip + 1), to_table)
    if len(piece.table) < len(rows):
        notes += (EMPTY_ROWS,)
    totals = [total_word(row) for row in rows if any(row)]
    if totals and totals[-1] and totals.count(totals[-1]) == 1:
        notes += (TOTAL_ROW,)
    yield replace(piece, notes=notes, padded=True)


@lru_cache(1)  # a job reads its source more than once, and a file's stamp is part of the key
def _load(file: File, name: str | None) -> _Sheet:
    with needs_extra("excel", f"{file.place.name}: reading a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    too_large = UnreadableData(f"the sheet spans more than the limit of {MAX_CELLS:,} cells. Save it as CSV")
    try:
        with CalamineWorkbook.from_filelike(_content(file)) as book:
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if name is not None and name not in book.sheet_names:
                hint = suggestion(name, book.sheet_names)
                raise UnreadableData(f'it has no sheet "{name}". {hint} Correct read.sheet')
            sheet = _first_table(book, [name] if name else visible or book.sheet_names)
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
                raise too_large
            # An error such as #DIV/0! is a bad cell, not an empty one.
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (CalamineError, IndexError) as error:
        if "Cell limit" in str(error):
            raise too_large from None
        raise UnreadableData(f"it is damaged, locked or not a workbook ({error}). Get a fresh copy") from None
    others = [other for other in visible if other != sheet.name and name is None]
    note = assumed("sheet", f'sheet "{sheet.name}" was read; read.sheet can choose {quoted(others)}')
    return _Sheet([[_cell(cell) for cell in row] for row in cells], (note,) if others else ())


def _first_table(book: CalamineWorkbook, names: Sequence[str]) -> CalamineSheet:
    """A sheet with a few lines in one column is a cover, unless there is nothing better."""
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    tables = (sheet for sheet in sheets if sheet.width > 1 or sheet.height > COVER_ROWS)
    return next(tables, None) or book.get_sheet_by_name(names[0], load_merged_cells=False)


def _content(file: File) -> io.BytesIO:
    content = io.BytesIO()
    with file.open() as stream:
        while content.tell() <= MAX_UNPACKED_BYTES and (more := stream.read(2**24)):
            content.write(more)
    unpacked = content.tell()
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise UnreadableData("the workbook unpacks to more than the limit of 1 GiB. Save the sheet as CSV")
    content.seek(0)
    return content


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text. An error has a `value`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return None if value == "" else getattr(value, "value", value)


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
