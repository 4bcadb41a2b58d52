"""Input past a stated limit is refused, and the message gives the limit."""

import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from scalegate.errors import UnreadableData
from scalegate.tables import excel, records
from scalegate.tables.piece import MAX_COLUMNS
from scalegate.tables.text import MAX_LINE_BYTES

NAMES = [f"c{index}" for index in range(MAX_COLUMNS + 1)]


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", ",".join(NAMES)), ("t.jsonl", json.dumps(dict.fromkeys(NAMES, 1)))],
    ids=["csv", "json"],
)
def test_too_many_columns(read, name, content):
    with pytest.raises(UnreadableData, match="20,001 columns and the limit is 20,000"):
        read(content + "\n", name=name)


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [("t.csv.gz", b"", 1), ("t.csv.gz", b"a,b\n" + b"x,2\n" * 9, 11), ("t.jsonl.gz", b'{"a": 1}\n', 2)],
    ids=["header", "row", "json"],
)
def test_an_endless_line_is_refused_before_its_end(read, name, start, line):
    endless = gzip.compress(start) + gzip.compress(b"x" * MAX_LINE_BYTES, 1) * 4 + b"never reached"
    with pytest.raises(UnreadableData, match=f"line {line} is longer than the limit of 16 MiB"):
        read(endless, name=name)


def test_a_long_cell_within_the_limit_is_read(read):
    assert len(read("a,b\n1," + "x" * 2**22 + "\n").columns["b"][0]) == 2**22


def test_a_workbook_that_unpacks_to_too_much(read, workbook, monkeypatch):
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(workbook(s=[["a"], [1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2**20)
    with pytest.raises(UnreadableData, match="unpacks to more than the limit"):
        read("t.xlsx")


def test_a_sheet_with_a_cell_in_its_far_corner(read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save("t.xlsx")
    with pytest.raises(UnreadableData, match="limit of 50,000,000 cells"):
        read("t.xlsx")


def test_a_json_array_too_large_to_hold(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(UnreadableData, match="Save it as JSON Lines"):
        read(pd.DataFrame({"x": range(50)}).to_json(orient="records").encode(), name="t.json")
