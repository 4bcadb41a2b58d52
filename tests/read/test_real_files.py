"""Files from banks, statistics offices and sensors give the clean file's result, or advice that leads to it."""

import gzip
import json
import lzma
import re
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pandera.polars
import polars as pl
import pyarrow as pa
import pytest
import yaml

import scalegate
from scalegate.errors import ConfigError, UnreadableData
from scalegate.read import text

CLEAN = {"city": ["Bonn", "Ulm", "Kiel"], "x": [120.5, -30.25, 1200], "n": [1, 2, 4]}
TYPES = {"city": "str", "x": "float64", "n": "int64"}
HEADER, BODY = "city,x,n\n", "Bonn,120.5,1\nUlm,-30.25,2\nKiel,1200,4\n"
FRAME = pd.DataFrame(CLEAN)
ROWS = FRAME.to_dict("records")
UNSPLIT = {"split": {"by": "none"}}


def with_x(*cells, delimiter=","):
    return FRAME.assign(x=cells).to_csv(index=False, sep=delimiter)


AS_CLEAN = {
    "dollars": with_x("$120.50", "($30.25)", "$1,200.00"),
    "accounting": with_x(" $  120.50 ", " $ (30.25)", " $1,200.00 "),
    "minus first": with_x("£120.50", "-£30.25", "£1,200"),
    "euros": with_x("120,50 €", "-30,25\u00a0€", "1.200,00 €", delimiter=";"),
    "codes": with_x("CHF 120.50", "CHF -30.25", "CHF 1'200.00"),
    "minus last": with_x("120,50", "30,25-", "1.200,00", delimiter=";"),
    "full width": with_x(
        "\uff11\uff12\uff10.5", "\uff0d\uff13\uff10\uff0e\uff12\uff15", "\uff11\uff0c\uff12\uff10\uff10"
    ),
    "units": f"{HEADER},°C,count\n{BODY}",
    "units in brackets": f"{HEADER}[-],[m/s],[1]\n{BODY}",
    "one unit": f"{HEADER},m2,\n{BODY}",
    "two rows of units": f"{HEADER},degC,mm\n,Avg,Tot\n{BODY}",
    "rule": f"{HEADER}----,---,---\n{BODY}",
    "comments": '# a, "quoted; note\n#\n' * 67 + HEADER + BODY,
    "many comments": ("# " + "x" * 99 + "\n") * 2000 + HEADER + BODY,
    "comments as wide as the table": "# a,b,c\n" * 3 + HEADER + BODY,
    "header in a comment": f"# made today\n# {HEADER}{BODY}",
    "long title": "Station 7\n" * 67 + (HEADER + BODY).replace(",", ";"),
    "total": f"{HEADER}{BODY}Total,1290.25,7\n",
    "total and mean": f"{HEADER}{BODY}Total,1290.25,7\nAverage,430.08,2.3\n",
    "DOS's end of file": f"{HEADER}{BODY}\x1a",
    "total and source": f"{HEADER}{BODY}\nSumme 2024,1290.25,\nQuelle: Amt,,\n",
    "total without a label": f"{HEADER}{BODY},1290.25,7",
    "footnotes": f'{HEADER}{BODY}\nFootnotes:\n1,"Revised, in May"\n2,Estimated\n\nHow to cite: us\n',
    "row count": f"{HEADER}{BODY}(3 rows)\n",
    "single quotes": FRAME.to_csv(index=False, quoting=2, quotechar="'"),
    "formulas for text": HEADER + '="Bonn",="120.5",1\n"=""Ulm""",-30.25,2\nKiel,1200,="4"\n',
}


@pytest.mark.parametrize("dtypes", [TYPES, None], ids=["schema", "guessed"])
@pytest.mark.parametrize("case", AS_CLEAN)
def test_text_reads_as_the_clean_file(read, case, dtypes):
    seen = read(AS_CLEAN[case], dtypes)
    assert (seen.columns, seen.rejected) == (CLEAN, [])
    assert "read." not in seen.said


@pytest.mark.parametrize(
    "rows",
    [
        [*FRAME.to_numpy().tolist(), [], ["Footnotes:"], ["1. Revised"], ["2. Estimated"]],
        [*FRAME.to_numpy().tolist(), [], ["Footnotes:"], [1, "Revised"], [2, "Estimated"]],
        [*FRAME.to_numpy().tolist(), ["Grand Total", 1290.25, 7], ["(1) Revised"]],
        [[None, "°C", "mm"], *FRAME.to_numpy().tolist()],
        [["Bonn", "120,5", 1], ["Ulm", "-30,25", 2], ["Kiel", "1 200,00", 4]],
    ],
    ids=range(5),
)
def test_a_sheet_reads_as_the_clean_file(read, workbook, rows):
    seen = read(workbook(s=[list(CLEAN), *rows]))
    assert (seen.columns, seen.rejected) == (CLEAN, [])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("k,x\nTotal,1\nb,2\nTotal,3\n", 3),
        ("k,x\na,1\nb,2\nTotal Energies,9\n", 3),
        ("k,x\n,oops\na,oops\nb,1\nc,2\n", 4),
        ("k,x\na,oops\nb,1\nc,2\n", 3),
        ("x,y\nERR,ERR\n1,2\n3,4\n", 3),
        ("#,k\n1,a\n2,b\n", 2),
        ("#k,x\n#fff,1\n#000,2\nred,3\n", 3),
        ("k,x\na,1\nb,2\nSmith\n", 3),
        ("k,x\na,1\nb,2\nSt. Louis,\n", 3),
        ("id,k,x\n0,a,5\n1,b,6\n2,c,5\n3,All Saints,7\n", 4),
        ("k,x\na,1\nb,2\nNew York,\n", 3),
        ('k,x\n1,a\n2,"b\n\nSource: c"\n', 2),
    ],
    ids=range(12),
)
def test_no_row_of_data_is_taken_for_a_margin(read, content, rows):
    assert {len(cells) for cells in read(content).columns.values()} == {rows}


def test_a_total_is_left_out_of_a_file_of_many_blocks(read):
    seen = read("k,x\n" + "a,5\n" * 100_000 + "Total,500000\n\nSource: the till\n")
    assert (len(seen.columns["x"]), seen.notes) == (100_000, {"total_row", "footnotes"})


def test_a_logger_s_header_of_four_lines(read):
    seen = read(
        '"TOA5","Hut"\n"TIMESTAMP","Site","AirT"\n"TS","name","Deg C"\n"","","Avg"\n'
        + '"2024-03-01 24:00:00","a",1.5\n' * 5
    )
    assert seen.columns == {"TIMESTAMP": [datetime(2024, 3, 2)] * 5, "Site": ["a"] * 5, "AirT": [1.5] * 5}


def test_a_name_may_start_with_a_hash(read):
    assert list(read("# of rooms,x\n3,1\n4,2\n").columns) == ["# of rooms", "x"]


def test_names_and_units_may_both_be_comments(read):
    assert read("#YY WSPD\n#yr m/s\n2024 5.5\n2024 6.5\n", delimiter=" ").columns == {
        "#YY": [2024] * 2,
        "WSPD": [5.5, 6.5],
    }


def test_day_numbers_in_a_column_of_dates_name_their_setting(read, workbook):
    data = workbook(s=[["when", "x"], [45352, 1], [45353, 2]])
    settings = advised(read(data, {"when": "date"}).said)
    assert read(data, {"when": "date"}, **settings).columns["when"] == [date(2024, 3, 1), date(2024, 3, 2)]


def advised(message):
    """The first value that a message gives for each setting under `read`."""
    message = re.sub(r"\(or, .*?\)", "", message)
    found = re.findall(r'read\.(\w+): (\{.*?\}|".*?"|[\w-]+)', message)
    return {key: yaml.safe_load(value) for key, value in reversed(found)}


POLISH = "k,x\nŁódź,1\nGdańsk,2\nWrocław,3\n"
ADVICE = {
    "cp1250": (POLISH.encode("cp1250"), {"k": ["Łódź", "Gdańsk", "Wrocław"]}),
    "cp1250, one word": ("k,x\nŁódź,1\nb,2\n".encode("cp1250"), {"k": ["Łódź", "b"]}),
    "cp1251": ("k,x\nМосква,1\nb,2\n".encode("cp1251"), {"k": ["Москва", "b"]}),  # noqa: RUF001
    "shift-jis": ("k,x\n東京,1\n大阪,2\n".encode("cp932"), {"k": ["東京", "大阪"]}),
    "mac": ("k,x\nKöln,1\nZürich,2\n".encode("mac-roman"), {"k": ["Köln", "Zürich"]}),
    "utf-16": ("k,x\na,1\nb,2\n".encode("utf-16-le"), {"k": ["a", "b"]}),
    "garbled before": ("k,x\nKÃ¶ln,1\nb,2\n", {"x": [1, 2]}),
    "stray quotes": ('k\tx\n"a\t1\nb\t2\n5"\t3\nd\t4\n', {"k": ['"a', "b", '5"', "d"]}),
    "stray quotes, commas": ('x,k\n1,"a\n2,b\n3,5"\n4,d\n', {"k": ['"a', "b", '5"', "d"]}),
    "nickname": ('k,x\n"Big" Jim,1\nb,2\n', {"k": ['"Big" Jim', "b"]}),
    "backslashes": ('k,x\n"say \\"hi\\"",1\nb,2\n', {"k": ['say "hi"', "b"]}),
    "some single quotes": ("k,x\n'a b',1\nb,2\nc,3\n", {"k": ["a b", "b", "c"]}),
    "spaces": ("k x\na 1\nb 2\n", {"x": [1, 2]}),
    "marks": ("k,x\nx,1.5\nb,x\nc,2\nd,:\n", {"k": list("xbcd"), "x": [1.5, None, 2, None]}),
    "percent": ("k,x\na,12%\nb,7.5%\n", {"x": [12, 7.5]}),
    "unit": ("k,x\na,12 kg\nb,7.5 kg\nc,?\n", {"x": [12, 7.5, None]}),
    "brackets": ("k,x\na,(2.25)\nb,3\n", {"x": [-2.25, 3]}),
    "units or data": ("k,x,y\nname,kg,m\n" + "a,1,2\n" * 3, {"x": [1] * 3}),
    "total first": ("k,x\nTotal,3\na,1\nb,2\n", {"x": [1, 2]}),
    "balance": ("k,x\na,1\nb,2\nClosing balance,9\n", {"x": [1, 2]}),
    "stray quotes in two columns": ('k\tx\tn\n"a\te\t1\nb\t5"\t2\nc\td\t3\n', {"n": [1, 2, 3]}),
    "pages": (json.dumps([{"count": 2, "data": [{"x": 1}, {"x": 2}]}]), {"x": [1, 2]}),
    "whole dollars": ('k,x\na,"$1,200"\nb,$5\nc,n/k\n', {"x": [1200, 5, None]}),
    "subtotal": ("k,x\na,1\nb,2\nSubtotal,3\nc,5\n", {"x": [1, 2, 3, 5]}),
    "total or data": ("k,x\na,1\nb,2\nTotal,9\n", {"x": [1, 2]}),
    "day numbers": ("date,x\n45352,1\n45353,2\n", {"date": [date(2024, 3, 1), date(2024, 3, 2)]}),
    "day fractions": (
        "sold_at,x\n45352.5,1\n45353.25,2\n",
        {"sold_at": [datetime(2024, 3, 1, 12), datetime(2024, 3, 2, 6)]},
    ),
}


@pytest.mark.parametrize("case", ADVICE)
def test_a_file_in_doubt_never_passes_and_the_advice_settles_it(cli, case):
    content, expected = ADVICE[case]
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    first = cli("init", "t.csv")
    assert "PASS" not in first.out
    settings = advised(first.out + first.err)
    if first.code:
        assert [path.name for path in Path().iterdir()] == ["t.csv"]
    else:
        Path("config.yaml").unlink()
        Path("schemas/t.yaml").unlink()
    assert cli("init", "t.csv", "--read", json.dumps(settings)).out.startswith("PASS")
    config = (
        scalegate.load_config("config.yaml").model_dump(exclude_unset=True) | UNSPLIT | {"scaling": {"method": "none"}}
    )
    data = pa.Table.from_pandas(scalegate.fit("t.csv", config).apply("t.csv").data).to_pydict()
    assert {name: data[name] for name in expected} == expected


@pytest.mark.parametrize("case", ["marks", "unit", "brackets", "day numbers"])
def test_a_drafted_column_in_doubt_warns_at_each_fit_until_the_config_settles_it(cli, case):
    header, _, body = ADVICE[case][0].partition("\n")
    Path("t.csv").write_text(f"{header}\n{body * 10}")
    cli("init", "t.csv")
    doubts = [
        finding for finding in scalegate.fit("t.csv", "config.yaml").report.problems if "read." in finding.message
    ]
    with Path("config.yaml").open("a") as config:
        config.write(f"read: {json.dumps(advised(doubts[0].message))}\n")
    assert doubts[0].kind not in {finding.kind for finding in scalegate.fit("t.csv", "config.yaml").report.findings}


@pytest.mark.parametrize(
    "words", ["°C µg/m³ £5", "Besançon Orléans Saint-Étienne", "Málaga Logroño Peña", "Tromsø Århus Køge"]
)
def test_western_text_needs_no_setting(read, words):
    seen = read(("k\n" + words.replace(" ", "\n") + "\n").encode("cp1252"))
    assert (seen.columns["k"], seen.said) == (words.split(), "the text was read as cp1252")


def test_letters_that_give_an_encoding_away_may_come_late(read, monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", 64)
    with pytest.raises(UnreadableData, match="cp1250"):
        read(("k,x\n" + "Kraków,1\n" * 50 + POLISH[4:]).encode("cp1250"))


def test_a_feed_that_moves_to_utf8_is_not_garbled_by_its_old_setting(read):
    assert read(POLISH.encode("utf-8-sig"), encoding="cp1250").columns["k"][0] == "Łódź"
    assert "Remove read.encoding" in read("k\nKraków\n", encoding="cp1250").said


def test_a_column_has_one_currency_which_the_version_keeps(read):
    assert read("k,x\na,$5\nb,€6\nc,$7\nd,0\n").rejected == [1]
    assert read('k,x\na,"\uff11\uff0c\uff12\uff10\uff10円"\nb,\uff15円\n').columns["x"] == [1200, 5]
    assert read("k,x\na,5 kg\nb,6 lb\n", {"x": "float64"}, units={"x": "kg"}).rejected == [1]
    assert read("k,x\na,5\nb,$6\nc,7\n", {"x": "float64"}).rejected == [1]
    Path("train.csv").write_text("k,x\na,$5\nb,$6\n")
    Path("batch.csv").write_text("k,x\na,€5\nb,€6\n")
    (store := scalegate.Store("store")).save(scalegate.fit("train.csv", UNSPLIT))
    assert "x is not in $" in str(store.load().check("batch.csv"))


def test_an_error_cell_costs_its_row_and_the_draft_allows_for_it(cli):
    Path("t.csv").write_text("k,x\na,#DIV/0!\n" + "".join(f"a,{n}.5\n" for n in range(30)))
    assert "spreadsheet error" in cli("init", "t.csv").out
    assert cli("fit").code == 0
    assert scalegate.Store("artifacts").load().parameters().index.tolist() == ["x"]


def test_a_mark_for_one_column_holds_there_alone_on_every_path(here):
    frame = pd.DataFrame({"a": [1.0, 2, -9], "b": [1.0, 2, -9]})
    frame.to_csv("t.csv", index=False)
    fitted = scalegate.fit("t.csv", UNSPLIT | {"read": {"na_values": {"a": -9}}})
    results = fitted.apply("t.csv").data.iloc[2], fitted.scale(frame).iloc[2], fitted.apply_record({"a": -9, "b": -9})
    assert [(pd.isna(row["a"]), pd.isna(row["b"])) for row in results] == [(True, False)] * 3
    with pytest.raises(ConfigError, match=r'read\.na_values: there is no column "c"'):
        scalegate.fit("t.csv", {"read": {"na_values": {"c": -9}}})


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"count": 3, "data": ROWS},
        {"ok": True, "result": {"next": None, "items": ROWS}},
        {"latitude": 52.5, "hourly": CLEAN},
        CLEAN,
        json.loads(FRAME.to_json(orient="table", index=False)),
    ],
    ids=range(5),
)
def test_rows_are_found_inside_a_json_object(read, document, indent):
    assert read(json.dumps(document, indent=indent).encode(), name="t.json").columns == CLEAN


def test_json_with_several_tables_or_pages_takes_a_setting(read):
    content = json.dumps({"data": ROWS, "links": [{"to": "next"}]}).encode()
    with pytest.raises(UnreadableData, match=r'"data", "links"\. Set read\.records'):
        read(content, name="t.json")
    assert read(content, name="t.json", records="data").columns == CLEAN
    assert read(content + b"\n" + content, name="t.jsonl", records="data").columns["n"] == CLEAN["n"] * 2
    assert read(b'{"n": 1, "items": [{"a": 1}, {"a": 2}]}', {"n": "int64"}, name="t.jsonl").columns["n"] == [1]


@pytest.mark.parametrize("name", ["t", "t.csv", "t.parquet.gzip", "t.parquet.gz", "t.xls", "t.json"])
@pytest.mark.parametrize("kind", ["parquet", "feather", "xlsx", "gzip", "xz", "json"])
def test_a_file_is_read_by_its_content_where_its_name_fails(read, workbook, name, kind):
    FRAME.to_feather("a")
    content = {
        "parquet": FRAME.to_parquet(),
        "feather": Path("a").read_bytes(),
        "xlsx": Path(workbook(s=[list(CLEAN), *FRAME.to_numpy().tolist()])).read_bytes(),
        "gzip": gzip.compress((HEADER + BODY).encode()),
        "xz": lzma.compress((HEADER + BODY).encode()),
        "json": json.dumps(ROWS).encode(),
    }
    assert read(content[kind], name=name).columns == CLEAN


@pytest.mark.parametrize("name", ["t.csv", "t.xls"])
def test_a_web_page_is_no_table(read, name):
    with pytest.raises(UnreadableData, match="web page"):
        read("<!DOCTYPE html>\n<html>\n<p>Sign in, please</p>\n", name=name)


def test_what_systems_and_editors_leave_in_a_folder_is_no_data(read):
    Path("in/$RECYCLE.BIN").mkdir(parents=True)
    Path("in/a.csv").write_text(HEADER + BODY)
    for name in ("desktop.ini", "Thumbs.db", "x_$folder$", "a.csv~", "a.csv.bak", "a.csv.md5", "$RECYCLE.BIN/b.csv"):
        Path("in", name).write_text("[junk]\n")
    assert read("in").columns == CLEAN


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_an_unnamed_index_is_kept_unless_it_only_numbers_the_rows(cli, read, suffix):
    times = pd.date_range("2025-03-01", periods=3)
    getattr(FRAME.set_axis([5, 3, 9]), f"to_{suffix}")(f"numbered.{suffix}")
    getattr(FRAME.set_axis(times), f"to_{suffix}")(f"t.{suffix}")
    assert read(f"numbered.{suffix}").columns == CLEAN
    assert read(f"t.{suffix}").columns == CLEAN | {"row_name": list(times)}
    cli("init", f"t.{suffix}")
    assert "time: row_name" in Path("config.yaml").read_text()


def test_what_polars_has_that_cannot_be_read_is_named():
    with pytest.raises(ConfigError, match=r"schema for polars.*pandera\.pandas"):
        scalegate.fit(FRAME, {"schema": pandera.polars.DataFrameSchema({"x": pandera.polars.Column(float)})})
    wide = pl.DataFrame({"x": pl.Series([1, 2], dtype=pl.Int128)})
    with pytest.raises(ConfigError, match='128-bit integers, as in "x"'):
        scalegate.fit(wide)
    assert scalegate.fit(wide.cast(pl.Int64), UNSPLIT).report.status == "pass"


@pytest.mark.parametrize("units", ["-,-,-", ",-,"])
def test_a_row_of_units_that_has_only_dashes_is_no_row(read, units):
    assert read(f"day,x,y\n{units}\n2025-03-25,1.5,a\n2025-03-26,-,b\n").columns["x"] == [1.5, None]
