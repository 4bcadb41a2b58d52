"""Every type and built-in check that pandera can declare, from every format, against plain pandera."""

import enum
import json
import warnings
from datetime import date, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pandera.pandas as pa
import pyarrow
import pyarrow.parquet
import pytest
from pandera.engines import pandas_engine

import scalegate
from scalegate.validation.checks import BUILT_IN

C, Arrow = pa.Check, pd.ArrowDtype
LENIENT = {"split": {"by": "none"}, "validation": {"max_rejected": 1}, "drift": {"ignore": ["*"]}}
WHOLE, FRACTIONS, WORDS = [1, 2, 3, 100], [-1.5, 0.25, 2.0, 1024.0], ["ab", "b", "info", "warn"]
DAYS = [date(2024, 2, 29), date(2025, 1, 1), date(2025, 3, 4), date(2031, 12, 31)]
MOMENTS = [pd.Timestamp(day) + pd.Timedelta("90min") for day in DAYS]
SPANS = [pd.Timedelta(text) for text in ("5s", "90min", "2 days", "10 days")]
CLOCKS = [time(0, 5), time(9, 30), time(10, 0, 1), time(23, 59)]
MONEY = [Decimal(text) for text in ("-3.50", "0.10", "2.20", "10.00")]
EAST = timezone(timedelta(hours=2))


def zoned(zone):
    return [moment.tz_localize(zone) for moment in MOMENTS]


def ordered(values):
    return pd.CategoricalDtype(values, ordered=True), values


SIZES = [f"{kind}{bits}" for kind in ("int", "uint", "Int", "UInt") for bits in (8, 16, 32, 64)]
# Each type, with four of its values in rising order.
TYPES = {
    **{name: (name, WHOLE) for name in (*SIZES, "int8[pyarrow]", "int64[pyarrow]", "uint32[pyarrow]")},
    **{name: (name, FRACTIONS) for name in ("float16", "float32", "float64", "Float32", "Float64")},
    **{name: (name, FRACTIONS) for name in ("float[pyarrow]", "double[pyarrow]")},
    **{name: (name, [False, False, True, True]) for name in ("bool", "boolean", "bool[pyarrow]")},
    **{name: (name, WORDS) for name in ("str", "string", "object", "large_string[pyarrow]")},
    **{name: (name, MOMENTS) for name in ("datetime64[ns]", "timestamp[ms][pyarrow]")},
    **{name: (name, SPANS) for name in ("timedelta64[ns]", "duration[s][pyarrow]")},
    **{name: (name, DAYS) for name in ("date32[pyarrow]", "date64[pyarrow]")},
    "Berlin": (pd.DatetimeTZDtype("ns", "Europe/Berlin"), zoned("Europe/Berlin")),
    "offset": (pd.DatetimeTZDtype("ns", EAST), zoned(EAST)),
    "Arrow UTC": (Arrow(pyarrow.timestamp("us", "UTC")), zoned("UTC")),
    "date": (pandas_engine.Date(), DAYS),
    "time32": (Arrow(pyarrow.time32("s")), CLOCKS),
    "time64": (Arrow(pyarrow.time64("us")), CLOCKS),
    "Decimal": (pandas_engine.Decimal(6, 2), MONEY),
    "decimal128": (Arrow(pyarrow.decimal128(6, 2)), MONEY),
    "binary": (Arrow(pyarrow.binary()), [word.encode() for word in WORDS]),
    "ordered words": ordered(["low", "mid", "high", "top"]),
    "ordered integers": ordered([3, 1, 20, 2]),
    "ordered fractions": ordered([0.5, 0.25, 2.0, 1.5]),
    "ordered times": ordered(MOMENTS[::-1]),
    "no type": (None, FRACTIONS),
}
TEXT_CHECKS = [
    C.str_matches("a|w"),
    C.str_contains("n"),
    C.str_startswith("a"),
    C.str_endswith("b"),
    C.str_length(2, 3),
]


def checks_on(values):
    """Each passes the second value, which the fit sees."""
    first, second, third, last = values
    checks = [C.eq(second), C.ne(last), C.ge(second), C.lt(last), C.le(second), C.isin([second, third])]
    checks += [C.notin([last]), C.ge(second, ignore_na=False), C.in_range(second, second)]
    if first != second:
        checks.append(C.gt(first))
    if first < second < third:
        checks.append(C.in_range(first, third, include_min=False))
    return checks


def series(dtype, cells):
    return pd.Series(cells, dtype=object if isinstance(dtype, pandas_engine.DataType) else dtype)


def can_be_null(dtype):
    return not (isinstance(dtype, str) and dtype in (*SIZES[:8], "bool"))


def written(cell):
    """As JSON or a workbook holds it."""
    if pd.isna(cell):
        return None
    if isinstance(cell, np.generic):
        return cell.item()
    return cell if isinstance(cell, bool | int | float) else cell.decode() if isinstance(cell, bytes) else str(cell)


def in_a_workbook(cell):
    if isinstance(cell, date | time | timedelta | Decimal) and not pd.isna(cell) and not getattr(cell, "tzinfo", None):
        return cell
    return written(cell)


def every_format(frame):
    table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    pyarrow.parquet.write_table(table, "t.parquet")
    rows = [list(row) for row in zip(*(cells.astype(object) for _, cells in frame.items()), strict=True)]
    plain = [list(map(written, row)) for row in rows]
    pd.DataFrame(plain, columns=frame.columns, dtype=object).to_csv("t.csv", index=False)
    with open("t.jsonl", "w") as file:
        file.writelines(json.dumps(dict(zip(frame, row, strict=True))) + "\n" for row in plain)
    book = openpyxl.Workbook()
    for row in [list(frame), *([in_a_workbook(cell) for cell in row] for row in rows)]:
        book.active.append(row)
    book.save("t.xlsx")
    return {"frame": frame, "arrow": table} | {name: name for name in ("t.parquet", "t.csv", "t.jsonl", "t.xlsx")}


def stored(train, schema, **options):
    """The version as a store gives it back, with no schema at hand."""
    store = scalegate.Store("store")
    return store.load(store.save(scalegate.fit(train, LENIENT | {"schema": schema} | options)))


def rejections(fitted, data):
    """Each rejected row, counted from 0, with the first word of each of its reasons."""
    try:
        quarantine = fitted.apply(data).quarantine
    except scalegate.BatchRejected as rejected:
        quarantine = rejected.quarantine
    rows = zip(quarantine.rejected_row, quarantine.rejected_reasons, strict=True)
    return {(row - 1, reason.split()[0]) for row, reasons in rows for reason in reasons.split("; ")}


def panderas_failures(schema, frame):
    with pytest.raises(pa.errors.SchemaErrors) as raised, warnings.catch_warnings(action="ignore"):
        schema.validate(frame, lazy=True)
    cases = raised.value.failure_cases
    assert cases["index"].notna().all(), cases[cases["index"].isna()].to_dict("records")
    return cases


@pytest.mark.parametrize("name", TYPES)
def test_each_check_on_each_type_rejects_panderas_rows_from_every_format(here, name):
    dtype, values = TYPES[name]
    rng = np.random.default_rng(0)
    checks = checks_on(values) + (TEXT_CHECKS if values is WORDS else [])
    columns = {f"c{index}": pa.Column(dtype, check, nullable=True) for index, check in enumerate(checks)}
    columns |= {"full": pa.Column(dtype), "key": pa.Column(dtype, unique=True, report_duplicates="exclude_first")}
    schema = pa.DataFrameSchema(columns | {"row": pa.Column(int)})
    cells = [*values, *values, None] if can_be_null(dtype) else [*values, *values]
    batch = pd.DataFrame({column: series(dtype, [cells[i] for i in rng.permutation(len(cells))]) for column in columns})
    train = pd.DataFrame({column: series(dtype, [values[1]]) for column in columns} | {"row": 0})
    if values is WORDS:
        train.iloc[0, len(checks) - len(TEXT_CHECKS) : len(checks)] = ["ab", "info", "ab", "ab", "ab"]
    fitted = stored(train, schema)

    cases = panderas_failures(schema, batch := batch.assign(row=range(len(batch))))
    expected = set(zip(cases["index"], cases.column, strict=True))
    for place, data in every_format(batch).items():
        assert rejections(fitted, data) == expected, place


@pytest.mark.parametrize(
    "name",
    ["Int64", "float64", "str", "datetime64[ns]", "offset", "timedelta64[ns]", "date", "Decimal", "ordered words"],
)
def test_each_check_on_a_whole_frame_rejects_panderas_rows_from_every_format(here, name):
    dtype, values = TYPES[name]
    batch = pd.DataFrame({"a": series(dtype, [*values, values[1]]), "b": series(dtype, [values[1]] * 4 + [values[3]])})
    formats = every_format(batch)
    for check in checks_on(values):
        schema = pa.DataFrameSchema({"a": pa.Column(dtype), "b": pa.Column(dtype)}, checks=check)
        fitted, expected = stored(batch[1:2], schema), set(panderas_failures(schema, batch)["index"])
        for place, data in formats.items():
            assert {row for row, _ in rejections(fitted, data)} == expected, (place, check)


@pytest.mark.parametrize("name", ["int64", "float64", "str", "date", "timedelta64[ns]", "Decimal", "ordered integers"])
def test_the_set_of_a_columns_values_is_judged_from_every_format(here, name):
    dtype, values = TYPES[name]
    whole = pd.DataFrame({"x": series(dtype, values), "row": range(4)})
    fitted = stored(whole, pa.DataFrameSchema({"x": pa.Column(dtype, C.unique_values_eq(values))}))
    for frame, status in ((whole, "pass"), (whole[:3], "fail")):
        assert {fitted.check(data).status for data in every_format(frame).values()} == {status}


def test_no_built_in_check_is_left_untried():
    tried = {check.name for check in (*checks_on(WHOLE), *TEXT_CHECKS)} | {"unique_values_eq"}
    assert tried == BUILT_IN


@pytest.mark.parametrize(
    "name", [name for name, (_, values) in TYPES.items() if values is not WORDS and name != "binary"]
)
def test_a_stray_word_is_rejected_in_training_whatever_the_type(here, name):
    dtype, values = TYPES[name]
    pd.DataFrame({"x": [*map(written, values), "oops"], "row": range(5)}).to_csv("t.csv", index=False)
    schema = pa.DataFrameSchema({"x": pa.Column(dtype, C.isin(values) if dtype is None else None)})
    fitted = stored("t.csv", schema)
    assert rejections(fitted, "t.csv") == {(4, "x")}
    fitted.write("t.csv", "out.csv")
    assert scalegate.check_schema(pd.read_csv("t.csv", dtype=str)[:4], {"schema": schema}).status == "pass"
    if "x" not in fitted.parameters().index:  # what was written can be read again
        assert scalegate.check_schema(pd.read_csv("out.csv", dtype=str)[["x"]], {"schema": schema}).status == "pass"


@pytest.mark.parametrize(
    "dtype",
    [
        "complex128",
        "period[M]",
        pd.IntervalDtype("int64"),
        list[int],
        dict,
        tuple,
        Arrow(pyarrow.list_(pyarrow.int64())),
        Arrow(pyarrow.struct({"a": pyarrow.int64()})),
        Arrow(pyarrow.map_(pyarrow.string(), pyarrow.int64())),
        Arrow(pyarrow.binary(4)),
        Arrow(pyarrow.null()),
    ],
    ids=str,
)
def test_a_type_that_cannot_be_checked_is_refused_by_name(dtype):
    for job in (scalegate.fit, scalegate.check_schema):
        with pytest.raises(scalegate.ConfigError, match='column "x": scalegate cannot check the type'):
            job(pd.DataFrame({"x": [1]}), {"schema": pa.DataFrameSchema({"x": pa.Column(dtype)})})


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


@pytest.mark.parametrize(
    ("column", "listed"),
    [
        (pa.Column(pd.CategoricalDtype([1, 2, 3])), {"1", "2", "3"}),
        (pa.Column(pd.CategoricalDtype([1.0, 2.0, 2.5])), {"1", "2", "2.5"}),
        (pa.Column(pd.CategoricalDtype([1, 2, "other"])), {"1", "2", "other"}),
        (pa.Column(Size), {"1", "2"}),
        (pa.Column("category", C.isin([1, 2])), {"1", "2"}),
        (pa.Column("category"), set()),
        (pa.Column(Arrow(pyarrow.dictionary(pyarrow.int8(), pyarrow.int64()))), set()),
    ],
)
def test_categories_of_any_type_are_unscaled_and_watched_as_labels(here, column, listed):
    pd.DataFrame({"x": [1, 1, 1, 2] * 100, "row": 0}).to_csv("t.csv", index=False)
    fitted = stored("t.csv", pa.DataFrameSchema({"x": column}), drift={})
    assert fitted.artifact.schema_.columns["x"].listed_labels == listed
    assert fitted.apply("t.csv").data.x.astype(float).tolist() == [1, 1, 1, 2] * 100
    assert [(each.check, each.column) for each in fitted.check(pd.DataFrame({"x": [2] * 200, "row": 0})).problems] == [
        ("drift", "x")
    ]


@pytest.mark.parametrize("dtype", ["category", pd.CategoricalDtype(["low", "mid", "high"]), None])
def test_categories_are_never_compared_by_spelling(dtype):
    train = pd.DataFrame({"x": series(*ordered(["low", "mid", "high"]))})
    with pytest.raises(scalegate.ConfigError, match="needs the order of the categories"):
        scalegate.fit(train, {"schema": pa.DataFrameSchema({"x": pa.Column(dtype, C.le("mid"))})})


def test_a_custom_check_sees_the_declared_categories():
    dtype, values = TYPES["ordered words"]
    schema = pa.DataFrameSchema({"x": pa.Column(dtype, C(lambda x: x.cat.codes < 2))})
    fitted = scalegate.fit(pd.DataFrame({"x": ["low"]}), LENIENT | {"schema": schema})
    assert rejections(fitted, pd.DataFrame({"x": [*values, "odd"]})) == {(2, "x"), (3, "x"), (4, "x")}


def test_bins_are_categories(here):
    bins = pd.DataFrame({"x": pd.cut([1, 15, 150], [0, 10, 100, 1000]), "row": 0})
    bins.to_csv("t.csv", index=False)
    fitted = stored(bins, pa.DataFrameSchema({"x": pa.Column(bins.x.dtype, C.le(pd.Interval(10, 100)))}))
    assert rejections(fitted, bins) == rejections(fitted, "t.csv") == {(2, "x")}


def test_a_decimal_is_scaled_or_else_kept_exact(here):
    (here / "t.csv").write_text("x;y\n1,10;1,10\n2,20;2,20\noops;3\n")
    schema = pa.DataFrameSchema({"x": pa.Column(Decimal), "y": pa.Column(Decimal, C.ge(1.1))})
    data = stored("t.csv", schema, passthrough=["y"]).apply("t.csv").data
    assert (data.x.round(9).tolist(), data.y.tolist()) == ([-1, 1], [Decimal("1.1"), Decimal("2.2")])


@pytest.mark.parametrize(
    ("check", "cells"),
    [(C.isin(["inf", "-inf"]), ["inf", "x"]), (C.lt(np.inf), [1, np.inf]), (C.notin([-np.inf]), [1, -np.inf])],
)
def test_infinity_and_its_spelling_stay_apart_in_a_frame_check(here, check, cells):
    frame = pd.DataFrame({"x": cells})
    fitted = stored(frame[:1], pa.DataFrameSchema(checks=check), passthrough=["x"])
    assert rejections(fitted, frame) == {(1, "the")}


def test_a_frames_type_holds_for_columns_that_the_schema_does_not_name(here):
    fitted = stored(pd.DataFrame({"a": [1], "b": [2]}), pa.DataFrameSchema(dtype=int))
    assert rejections(fitted, pd.DataFrame({"a": [1, 1], "b": [2, 2.5]})) == {(1, "b")}


def test_order_is_asked_only_of_the_declared_columns(here):
    frame = pd.DataFrame({"a": [1], "other": [1], "b": [1]})
    fitted = stored(frame, pa.DataFrameSchema({"a": pa.Column(int), "b": pa.Column(int)}, ordered=True))
    statuses = [fitted.check(frame[names]).status for names in (["other", "a", "b"], ["b", "a", "other"])]
    assert statuses == ["pass", "fail"]
