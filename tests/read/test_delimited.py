"""Delimited text as people save it."""

from pathlib import Path

import pytest

import scalegate
from scalegate.errors import UnreadableData
from scalegate.read import text
from scalegate.read.formats import delimited

TYPES = {"city": "str", "temp": "float64"}
CLEAN = {"city": ["Köln", "Zürich"], "temp": [1.5, 1200.25]}


@pytest.mark.parametrize("dtypes", [TYPES, None], ids=["schema", "guessed"])
@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("city,temp\nKöln,1.5\nZürich,1200.25", set()),
        ("\ufeffcity,temp\r\nKöln,1.5\r\nZürich,1200.25\r\n", set()),
        ("city,temp\rKöln,1.5\rZürich,1200.25\r".encode(), set()),
        ("city,temp\nKöln,1.5\nZürich,1200.25\n".encode("cp1252"), {"encoding"}),
        ("city\ttemp\nKöln\t1.5\nZürich\t1200.25\n".encode("utf-16"), {"encoding", "delimiter"}),
        ("sep=|\ncity|temp\nKöln|1.5\nZürich|1200.25\n", {"delimiter"}),
        ('city, temp\n"Köln", 1.5\n "Zürich", "1,200.25"\n', {"decimal"}),
        ("city ,temp\n Köln ,1.5\nZürich,1200.25\n", {"padding"}),
        ("Exported today\ncity,temp,\nKöln,1.5,\nZürich,1200.25,\n", {"title"}),
        (
            "Weather, 2025;;;\n;;;\ncity;temp;;\nKöln;1,5;;\n;;;\n\nZürich;1.200,25;;\n",
            {"title", "delimiter", "decimal", "empty_rows"},
        ),
    ],
    ids=range(10),
)
def test_a_saved_file_reads_as_the_clean_one_and_says_what_was_assumed(read, content, notes, dtypes):
    seen = read(content, dtypes)
    assert (seen.columns, seen.rejected, seen.notes) == (CLEAN, [], notes)


@pytest.mark.parametrize("written", ["Temp ", "TEMP"])
def test_a_name_is_matched_despite_case_and_spacing(read, written):
    seen = read(f"city,{written}\nBonn,1\n", TYPES)
    assert (seen.columns["temp"], seen.notes) == ([1], {"header"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Temp,TEMP\n1,2\n", '"Temp", "TEMP" could each be "temp"'),
        ("temp,temp\n1,2\n", '2 columns are named "temp"'),
        ("39,State-gov\n50,Private\n", "read.names"),
        ("2013,UA\n2013,AA\n", "read.names"),
        ("city,,temp\na,1,2\n", "column 2 has values but no name"),
        ('city,temp\na,1\n"b,2\nc,3\n', "a quote opens on line 3"),
        ('city,temp\n"a,1\nb,2\n"c",3\n', "a quote opens on line 2"),
        (b"city,temp\nK\xc3\xb6ln,1\nK\xf6ln,2\n", "not all utf-8"),
        (b"\x89PNG\x00\x00\x00", "not plain text"),
        (b"", "empty"),
        (b"\n\n", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(UnreadableData, match=f"t.csv: .*{cause}"):
        read(content, TYPES)


def test_an_exact_name_wins_over_a_near_one(read):
    assert read("TEMP,temp\n1,2\n", {"temp": "int64"}).columns == {"TEMP": ["1"], "temp": [2]}


@pytest.mark.parametrize("good", ["", "3,4\n" * 5])
def test_a_row_with_a_field_too_many_is_rejected_and_never_shifted(read, good):
    seen = read("qty,price\n2,1,500\n" + good, {"qty": "int64", "price": "float64"})
    assert (seen.rejected, seen.columns["qty"][0], seen.columns["price"][0]) == ([0], None, None)
    assert "line 2 has 3 fields" in seen.said


def test_the_quarantine_keeps_every_field_of_a_broken_row(here):
    Path("train.csv").write_text("qty,price\n1,2\n3,4\n")
    Path("batch.csv").write_text("qty,price\n1,2\n2,1,500\n7\n3,oops\n")
    config = {"split": {"by": "none"}, "validation": {"max_rejected": 1}, "engine": {"chunk_rows": 1}}
    quarantine = scalegate.fit("train.csv", config).apply("batch.csv").quarantine
    assert quarantine[["qty", "price"]].fillna("").to_numpy().tolist() == [["2", "1,500"], ["7", ""], ["3", "oops"]]


def test_row_numbers_from_r_are_a_column_but_unquoted_decimal_commas_are_not(read):
    assert read('"a","b"\n"1",5,6\n"2",7,8\n').columns == {"row_name": [1, 2], "a": [5, 7], "b": [6, 8]}
    assert read('"a","b"\n"x",5,6\n"y",7,8\n').rejected == [0, 1]


def test_given_names_lose_no_row(read):
    assert read("1,,\n2,3,4\n5,6,7\n", names=list("abc")).columns["a"] == [1, 2, 5]
    assert read("A,B\n1,2\n", names=list("ab")).columns == {"a": [1], "b": [2]}
    assert read("x,y\nkg,m\n1,2\n", names=list("ab"), header=2).columns == {"a": [1], "b": [2]}


def test_a_title_may_fill_several_cells(read):
    assert read("Exported,today\na,b,c\nx,1,2\ny,3,4\n").columns["c"] == [2, 4]


def test_years_can_be_names(read):
    assert read("state,2023,2024\nOhio,5,6\n").columns["2024"] == [6]


def test_a_missing_value_is_a_row_but_an_empty_line_is_not(read):
    assert read('x\n1\n""\n\n2\n').columns["x"] == [1, None, 2]
    assert read("x,y\n1,2\nNA,NA\n,\n", {"x": "int64", "y": "int64"}).columns["x"] == [1, None]


def test_columns_may_be_lined_up_with_spaces(read):
    assert read("  a   b\n  1  22\n333   4\n", delimiter=" ").columns == {"a": [1, 333], "b": [22, 4]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_block_edges_change_nothing(read, monkeypatch, encoding):
    monkeypatch.setattr(text, "FIRST_BYTES", 64)
    monkeypatch.setattr(text, "BLOCK_BYTES", 301)
    monkeypatch.setattr(delimited, "TAIL_BYTES", 40)
    cells = ["plain"] * 20 + ['5" nail', "two\r\nlines, €", 'say "hi"'] * 400
    rows = [cell if cell in ("plain", '5" nail') else '"' + cell.replace('"', '""') + '"' for cell in cells]
    content = "n,what\r\n" + "".join(f"{n},{row}\r\n" for n, row in enumerate(rows)) + "1,2,3\r\n"
    seen = read(content.encode(encoding), {"n": "int64", "what": "str"})
    assert seen.columns["what"] == [*cells, None]
    assert "line 1622 has 3 fields" in seen.said


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["Köln", "€", "café"])
def test_the_first_letter_beyond_ascii_may_come_anywhere_and_is_never_garbled(read, monkeypatch, encoding, word):
    monkeypatch.setattr(text, "FIRST_BYTES", 16)
    monkeypatch.setattr(text, "BLOCK_BYTES", 16)
    refusals = []
    for length in range(40, 56):
        try:
            assert read(f"s\n{'x' * length}\n{word}".encode(encoding)).columns["s"][-1] == word
        except UnreadableData as error:
            refusals.append(str(error))
    # Only the last byte of a block is open to doubt, since it may be half of a UTF-8 character.
    assert len(refusals) <= (1 if encoding == "cp1252" else 0)
    assert all("read.encoding" in refusal for refusal in refusals)


@pytest.mark.parametrize(("city", "encoding"), [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("北京", "gbk")])
def test_another_script_is_not_taken_for_accented_letters(read, city, encoding):
    with pytest.raises(UnreadableData, match=r"read\.encoding"):
        read(f"city,temp\n{city},1.5\n".encode(encoding))


def test_each_file_of_a_table_has_its_own_locale(read):
    Path("in").mkdir()
    Path("in/a.csv").write_text('k,x\na,2.5\na,"1,234"\n')
    Path("in/b.csv").write_text("X;K\n2,5;a\n1,234;a\n")
    assert read("in", {"k": "str", "x": "float64"}).columns["x"] == [2.5, 1234, 2.5, 1.234]


def test_a_clean_file_is_typed_by_arrow_in_one_step(read, monkeypatch):
    monkeypatch.setattr("scalegate.parse.convert.present", lambda *_: pytest.fail("a cell was read the long way"))
    dtypes = {"n": "int64", "x": "float64", "on": "bool", "t": "datetime64[us]", "s": "str"}
    assert read('n,x,on,t,s\n1,NA,true,2025-01-01 10:00,"a, ""b"""\n', dtypes).columns["s"] == ['a, "b"']
