"""Input past a stated limit is refused, and the message gives the limit."""

import gzip
import json
import zipfile

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from scalegate.errors import UnreadableData
from scalegate.parse.raw import MAX_COLUMNS
from scalegate.read.formats import excel
from scalegate.read.formats import json_records as records
from scalegate.read.text import MAX_LINE_BYTES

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


@pytest.mark.parametrize(
    ("cell", "reach"), [("AW1000000", "row 1,000,000 and column 49"), ("XFD1048576", "row 1,048,576 and column 16,384")]
)
def test_a_stray_cell_is_refused_before_the_sheet_is_loaded(read, monkeypatch, cell, reach):
    monkeypatch.setattr(excel, "XML_BLOCK_BYTES", 7)
    monkeypatch.delattr(CalamineWorkbook, "get_sheet_by_name")
    book = openpyxl.Workbook()
    book.active["A1"], book.active[cell] = "a", 1
    book.save("t.xlsx")
    with pytest.raises(UnreadableData, match=f"{reach}, which is over the limit of 10,000,000 cells"):
        read("t.xlsx")


def test_neither_a_far_format_nor_another_sheet_counts_against_a_table(read, workbook):
    book = openpyxl.load_workbook(workbook(table=[[], [], [None, None, "a", "b"], [None, None, 1, 2]], other=[]))
    book["table"]["XFD1048576"].number_format = "0.00"
    book["other"]["XFD1048576"] = 1
    book.save("t.xlsx")
    assert read("t.xlsx").columns == read("t.xlsx", header=3).columns == {"a": [1], "b": [2]}


def test_records_that_share_almost_no_keys(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_SPARSE_CELLS", 10_000)
    with pytest.raises(UnreadableData, match=r"200 records have 200 different keys, and the limit .* is 10,000 cells"):
        read("".join(json.dumps({name: 1}) + "\n" for name in NAMES[:200]), name="t.jsonl")
    full = json.dumps(dict.fromkeys(NAMES[:20], 1)) + "\n"
    assert len(read(full * 1000, name="t.jsonl").columns) == 20


def test_thousands_of_sparse_keys_have_a_lower_limit(read):
    with pytest.raises(UnreadableData, match=r"5,000 different keys, .* is 20,000,000 cells"):
        read("".join(json.dumps({name: 1}) + "\n" for name in NAMES[:5000]), name="t.jsonl")
