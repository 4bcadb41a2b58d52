"""One worksheet of a workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from scalegate.errors import UnreadableData, needs_extra
from scalegate.report import Finding
from scalegate.tables.files import File
from scalegate.tables.layout import SEARCHED_ROWS, Layout
from scalegate.tables.piece import Piece, Reading, assumed
from scalegate.tables.values import to_table
from scalegate.wording import counted, quoted, suggestion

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
    columns, failures = layout.arrange(enumerate(sheet.rows[layout.skip : end], layout.skip + 1))
    yield Piece(to_table(layout.names, columns), failures, notes, padded=True)


@lru_cache(1)  # a job reads its source more than once, and a file's stamp is part of the key
def _load(file: File, name: str | None) -> _Sheet:
    with needs_extra("excel", f"{file.place.name}: reading a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    with file.open() as stream:
        content = io.BytesIO(
            stream.read(min(MAX_UNPACKED_BYTES, 2**30 if file.codec or file.size < 0 else file.size) + 1)
        )
    unpacked = content.getbuffer().nbytes
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise UnreadableData("the workbook unpacks to more than the limit of 1 GiB. Save the sheet as CSV")
    content.seek(0)
    try:
        with CalamineWorkbook.from_filelike(content) as book:
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if name is not None and name not in book.sheet_names:
                raise UnreadableData(
                    f'it has no sheet "{name}". {suggestion(name, book.sheet_names)} Correct read.sheet'
                )
            sheet = book.get_sheet_by_name(name or (visible or book.sheet_names)[0], load_merged_cells=False)
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
                raise UnreadableData(f"the sheet spans more than the limit of {MAX_CELLS:,} cells. Save it as CSV")
            rows = [[_cell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    except (CalamineError, IndexError) as error:
        raise UnreadableData(f"it is damaged, or not a workbook ({error}). Get a fresh copy") from None
    others = [other for other in visible if other != sheet.name and name is None]
    note = assumed("sheet", f'sheet "{sheet.name}" was read; read.sheet can choose {quoted(others)}')
    return _Sheet(rows, (note,) if others else ())


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return None if value == "" else value


def _table_end(rows: list[list[Any]], layout: Layout) -> int:
    """Notes under a table fill one cell a row, and begin with a word such as "Source" or a sentence."""
    end = len(rows)
    for index in reversed(range(layout.skip, len(rows) if len(layout.names) > 1 else 0)):
        cells = [cell for cell in rows[index] if cell is not None]
        if len(cells) > 1 or (cells and not isinstance(cells[0], str)):
            break
        if cells and FOOTNOTE.match(cells[0]):
            end = index
    return end
