"""How far a sheet of an .xlsx workbook reaches. calamine tells only once it has made room for every empty cell."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from typing import IO
from xml.etree import ElementTree

BLOCK_BYTES = 2**20
# A cell that has only a format closes at once, and takes no room.
FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})([0-9]{1,7})["'][^<>/]*+>\s*+<[^/]""")


def reach(workbook: IO[bytes], sheet: str) -> tuple[int, int]:
    """The rows and columns from A1 to the last cells that are filled. Zeros for a workbook of another format."""
    rows = columns = 0
    with (
        suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError),
        zipfile.ZipFile(workbook) as archive,
        archive.open(_member(archive, sheet)) as xml,
    ):
        text = b""
        while block := xml.read(BLOCK_BYTES):
            text = text[-1000:] + block  # a cell may lie across two blocks
            if cells := FILLED_CELL.findall(text):
                rows = max(rows, *map(int, {row for _, row in cells}))
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
    return rows, columns


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link_ids = {each.get("name"): value for each in sheets for key, value in each.items() if key.endswith("}id")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return "xl/" + targets[link_ids[sheet]].removeprefix("/").removeprefix("xl/")


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"AW")
    49
    """
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
