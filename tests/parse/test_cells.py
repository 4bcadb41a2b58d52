"""What one cell means, whatever its neighbours are."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import scalegate
from scalegate.core.schema import Locale

BAD = object()
TIME, INSTANT = "datetime64[us]", "datetime64[us, UTC]"
UNSPLIT = {"split": {"by": "none"}}
MEANINGS = {
    "float64": {
        **dict.fromkeys(["", "NA", "n/a", "NaN", "-nan", "null", "#N/A"]),
        "1e3": 1000.0,
        "+.5": 0.5,
        "5.": 5.0,
        " 2.5 ": 2.5,
        "\u22124": -4.0,
        "1 234.5": 1234.5,
        "5-": -5.0,
        "\uff11\uff12\uff0e\uff15": 12.5,
        "\u0663\u066b\u0665": 3.5,
        "..": None,
        "-inf": -1e999,
        **dict.fromkeys(
            ["oops", "0x1F", "1_000", "5%", "5 kg", "(5)", "5²", "#DIV/0!", "1.2.3", "12 34", "1e", "true"], BAD
        ),
    },
    "int64": {
        "7.0": 7,
        "7e2": 700,
        "+7": 7,
        "007": 7,
        "9007199254740993": 2**53 + 1,
        "NA": None,
        **dict.fromkeys(["2.9", "0x1F", "0X1F", "9223372036854775808", "1e30", "inf"], BAD),
    },
    "uint8": {"255": 255, "256": BAD, "-1": BAD},
    "bool": {"TRUE": True, "Yes": True, "1": True, "f": False, " no": False, "0.0": False, "NA": None, "2": BAD},
    "str": {"007": "007", "07": "07", "NA": "NA", "None": "None", "12E3": "12E3", "": None, " a ": "a"},
    "date": {
        **dict.fromkeys(["2025-03-04", "2025/3/4", "20250304", "4 March 2025", "Mar 4, 2025"], date(2025, 3, 4)),
        **dict.fromkeys(["04-Mar-25", "04MAR2025", "2025-03-04 00:00", "2025-03-04T00:00+02:00"], date(2025, 3, 4)),
        **dict.fromkeys(["2025-02-30", "2025-03-04 10:00", "May 2025", "45720"], BAD),
    },
    TIME: {
        **dict.fromkeys(["2025-03-04T15", "2025-03-04 3:00 PM", "2025-03-04T16:00+01"], datetime(2025, 3, 4, 15)),
        "2025-03-04 12:05 am": datetime(2025, 3, 4, 0, 5),
        **dict.fromkeys(["2025-02-28 24:00", "2025-02-28T24:00:00.0", "1 Mar 2025"], datetime(2025, 3, 1)),
        "2025-02-28T24:00+01:00": datetime(2025, 2, 28, 23),
        "2025-02-28 10:24:00": datetime(2025, 2, 28, 10, 24),
        **dict.fromkeys(["2025-02-28 24:01", "2025-02-28 24:00:01"], BAD),
        "9999-12-31": datetime(9999, 12, 31),
        **dict.fromkeys(["2025-03-04 25:00", "2025-03-04 10:00+25:00"], BAD),
    },
    "decimal(5, 2)": {
        **dict.fromkeys(["1.1", "1.10000", "001.10", "11e-1", "+1.1"], Decimal("1.10")),
        "-999.99": Decimal("-999.99"),
        ".5": Decimal("0.5"),
        "5.": 5,
        "0": 0,
        "NA": None,
        **dict.fromkeys(["oops", "1.001", "1000", "1e3", "1e99999", "inf"], BAD),
    },
    "timedelta": {
        **dict.fromkeys(["90min", "01:30:00", "0 days 01:30:00", "PT1H30M", "1.5 h"], timedelta(minutes=90)),
        **dict.fromkeys(["-1 day, 23:00:00", "-1 days +23:00:00", "-1h"], timedelta(hours=-1)),
        **dict.fromkeys(["90", "1e3", "soon", "3 pears", "999999 days"], BAD),
    },
    "time": {
        **dict.fromkeys(["15:00", "15:00:00.000", "3 PM"], time(15)),
        **dict.fromkeys(["15", "24:00", "25:00", "2025-03-04 15:00", "15:00:00.1234567"], BAD),
    },
    "datetime64[ns]": {"2025-03-04": datetime(2025, 3, 4), "9999-12-31": BAD},
    "datetime64[us, Europe/Berlin]": {
        "2025-07-01 12:00": datetime(2025, 7, 1, 10, tzinfo=UTC),
        "2025-10-26 02:30": BAD,
        "2025-03-30 02:30": BAD,
    },
}


@pytest.mark.parametrize("dtype", MEANINGS)
def test_a_cell_means_the_same_alone_and_beside_bad_ones(read, dtype):
    cells = MEANINGS[dtype]
    for written in [*([cell] for cell in cells), list(cells)]:
        for chunk_rows in (None, 1):
            seen = read("k,x\n" + "".join(f'1,"{cell}"\n' for cell in written), {"x": dtype}, chunk_rows=chunk_rows)
            found = [BAD if row in seen.rejected else value for row, value in enumerate(seen.columns["x"])]
            assert dict(zip(written, found, strict=True)) == {cell: cells[cell] for cell in written}


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([7.0, float("nan"), 2.9, 2.0**60], "int64", [7, None, BAD, BAD]),
        ([300, 5], "int8", [BAD, 5]),
        ([Decimal("1.234"), Decimal("2.000")], "float64", [1.234, 2.0]),
        ([timedelta(seconds=5)], "float64", [BAD]),
        ([1, 0, 2], "bool", [True, False, BAD]),
        ([uuid.UUID(int=1)], "str", [str(uuid.UUID(int=1))]),
        ([[1], None], "str", [BAD, None]),
        ([datetime(2025, 3, 4), datetime(2025, 3, 4, 1)], "date", [date(2025, 3, 4), BAD]),
    ],
)
def test_a_stored_value_is_converted_or_rejected_but_never_changed(read, values, dtype, expected):
    for chunk_rows in (None, 1):
        seen = read(pa.table({"x": values}), {"x": dtype}, chunk_rows=chunk_rows, decimal=",")
        assert [BAD if row in seen.rejected else value for row, value in enumerate(seen.columns["x"])] == expected


def test_codes_are_guessed_to_be_text(read, workbook):
    seen = read("a,b,c,d\n007,12E3,+4930123456,12345678901234567890\n7,5,+4930123457,1\n")
    assert set(seen.dtypes.values()) == {"str"}
    assert seen.columns["a"] == ["007", "7"]
    assert read('{"a": "0042"}\n{"a": "42"}\n', name="t.jsonl").columns == {"a": ["0042", "42"]}
    assert read(workbook(s=[["a", "b"], ["12E3", "12E3"], ["7", 5]])).columns == {
        "a": ["12E3", "7"],
        "b": ["12E3", "5"],
    }


def test_what_only_looks_like_a_date_is_guessed_to_be_text(read):
    assert set(read("a,b\nMay 2025,2025-02-30\nJune 2025,2025-02-28\n").dtypes.values()) == {"str"}


def test_a_long_key_beside_a_null_is_exact_in_the_output(here):
    Path("t.csv").write_text("key,x\n9007199254740993,1\n,2\n")
    assert scalegate.fit("t.csv", UNSPLIT).apply("t.csv").data.key.tolist() == [2**53 + 1, pd.NA]


def test_only_the_bad_cell_far_down_a_column_is_rejected(read):
    seen = read("k,x\n" + "a,5\n" * 50_000 + "a,5.5\na,oops\n", {"x": "float64"}, chunk_rows=4096)
    assert seen.rejected == [50_001]
    assert seen.columns["x"][-3:] == [5, 5.5, None]


def test_the_last_row_can_change_a_guess(read):
    assert read("k,x\n" + "a,5\n" * 50_000 + "a,5.5\n").dtypes["x"] == "float64"


def test_a_sentinel_is_missing_however_it_is_written(read):
    assert read("k,x\na,-200\na,-200.0\na,3\n", na_values=[-200]).columns["x"] == [None, None, 3]
    assert read(pa.table({"x": [-200, 3]}), na_values=[-200, "?", 0.5, "inf"]).columns["x"] == [None, 3]


def test_a_repeated_clock_time_is_two_instants(read):
    seen = read("t\n2025-10-26T02:30+02:00\n2025-10-26T02:30+01:00\n")
    assert seen.columns["t"] == [datetime(2025, 10, 26, hour, 30, tzinfo=UTC) for hour in (0, 1)]


def test_assumptions_about_times_are_noted(read):
    assert read("t\n2025-10-26 02:30Z\n2025-10-26 02:30\n", {"t": INSTANT}).notes == {"time_zone"}
    assert read("t\n25/03/68\n", {"t": "date"}).notes == {"century", "date_order"}


def test_the_order_of_day_and_month_is_stored_with_the_fit(here):
    Path("train.csv").write_text("day,x\n25/03/2025,1\n26/03/2025,2\n")
    Path("batch.csv").write_text("day,x\n04/03/2025,1\n")
    store = scalegate.Store("store")
    store.save(scalegate.fit("train.csv", UNSPLIT))
    assert store.load().apply("batch.csv").data.day.tolist() == [date(2025, 3, 4)]


def test_a_date_with_two_readings_asks_for_its_format(read):
    seen = read("day\n04/03/2025\n")
    assert "read.date_format" in seen.said
    assert "2025-03-04 or 2025-04-03" in seen.said
    assert read("day\n04/03/2025\n", date_format="%m/%d/%Y").columns["day"] == [date(2025, 4, 3)]


def test_one_odd_date_does_not_overturn_the_stored_order(read):
    trained = Locale(date_order="day")
    seen = read("day\n04/03/2025\n03/25/2025\n", {"day": "date"}, trained=trained)
    assert (seen.columns["day"][0], seen.rejected) == (date(2025, 3, 4), [1])
    seen = read("day\n04/03/2025\n03/25/2025\n03/26/2025\n", {"day": "date"}, trained=trained)
    assert (seen.columns["day"][0], seen.rejected) == (date(2025, 4, 3), [])


def test_a_number_with_two_readings_names_both(read):
    assert "read.decimal is set in 1 row: row 1 (1,234 could be 1234 or 1.234)" in read('k,x\na,"1,234"\n').said
    assert read("k;x\na;1.234\n").rejected == [0]


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ('k,x\na,"1,234"\na,2.5\n', {}, 1234),
        ("k;x\na;1,234\na;2,5\n", {}, 1.234),
        ("k;x\na;1.234\na;2,5\n", {}, 1234),
        ("k,x\na,1.234\n", {}, 1.234),
        ("k,x\na,1.234\n", {"trained": Locale(decimal=",")}, 1.234),
        ("k;x\na;1,234\n", {"trained": Locale(decimal=",")}, 1.234),
        ("k;x\na;1,234\n", {"decimal": "."}, 1234),
        ("k;x\n" + "a;1,234\n" * 30_000 + "a;2,5\n", {}, 1.234),
        ('k,x\na,1.234\na,2.345\na,"1,5"\n', {}, None),
        ("k;x\na;1,234\na;2,345\na;1.5\n", {}, None),
    ],
    ids=range(10),
)
def test_other_cells_or_the_fit_decide_such_a_number_but_one_slip_does_not(read, text, options, first):
    assert read(text, {"x": "float64"}, **options).columns["x"][0] == first


def test_a_stored_number_beside_text_is_not_respelled(read, workbook):
    cells = [1.234, "2,5", "1.234", "n/a"]
    for data in (workbook(s=[["k", "x"], *(["a", cell] for cell in cells)]), pd.DataFrame({"x": cells})):
        assert read(data, {"x": "float64"}, decimal=",").columns["x"] == [1.234, 2.5, 1234, None]


@pytest.mark.parametrize(
    ("date_format", "written", "meant"),
    [
        ("%d/%m/%Y", "05.06.2017", date(2017, 6, 5)),
        ("%d/%m/%Y", "05/06/17", date(2017, 6, 5)),
        ("%d/%m/%Y", "5 June 2017", date(2017, 6, 5)),
        ("%m/%d/%Y", "06-05-2017", date(2017, 6, 5)),
        ("%d/%m/%Y", "06/25/2017", None),
        ("%m/%d/%Y", "05.06.2017", None),
        ("%y/%m/%d", "25/02/30", None),
    ],
)
def test_a_date_format_also_reads_the_spellings_that_it_leaves_in_no_doubt(date_format, written, meant):
    config = {"read": {"date_format": date_format}, "split": {"by": "none"}}
    fitted = scalegate.fit(pd.DataFrame({"day": [date(2017, 1, 1), date(2017, 1, 2)], "x": [1, 2]}), config)
    Path("batch.csv").write_text(f"day,x\n{written},1\n")
    if meant:
        assert fitted.apply("batch.csv").data.day[0] == fitted.apply_record({"day": written, "x": 1})["day"] == meant
    else:
        assert f"read.date_format ({date_format})" in fitted.check("batch.csv").problems[0].message
