"""A record is a batch of one: pandera's verdict, and the batch path's values."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from fitting import apply, fit
from pandera.errors import SchemaError

import scalegate
from scalegate import BatchRejected, InvalidValue

C = pa.Check
NUMBER_RULES = [
    *(check(bound) for check in (C.gt, C.ge, C.lt, C.le, C.eq, C.ne) for bound in (0.1, 2)),
    *(C.in_range(0.1, 2, include_min=low, include_max=not low) for low in (True, False)),
    C.isin([0.1, 2]),
    C.notin([0.1, 2]),
    C.ge(1, ignore_na=False),
    C(lambda value: value != 2, element_wise=True),
    C(lambda column: column < 2),
]
TEXT_RULES = [
    *(check(["ab", "é"]) for check in (C.isin, C.notin)),
    *(check(pattern) for check in (C.str_matches, C.str_contains) for pattern in (r"\w+$", "b", r"\d")),
    C.str_startswith("a"),
    C.str_endswith("b"),
    C.str_length(2, 2),
    C.str_length(max_value=1),
    C.gt("ab"),
]
DAY, GRADES = pd.Timestamp("2025-03-04"), pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
KINDS = [
    ("float64", NUMBER_RULES, [-1.0, 0.1, float(np.nextafter(0.1, 1)), 1.0, 2.0, 3.0, None]),
    ("float32", NUMBER_RULES, [-1.0, 0.1, 1.0, 2.0, 3.0, None]),
    ("Int64", NUMBER_RULES, [-1, 0, 1, 2, 3, None]),
    ("str", TEXT_RULES, ["ab", "ab\n", " ab", "é", "b", "٣", "", None]),
    (
        "datetime64[ns]",
        [C.ge(DAY), C.lt(DAY), C.isin([DAY])],
        [DAY, DAY + pd.Timedelta(1, "us"), DAY.replace(day=1), None],
    ),
    (GRADES, [C.ge("mid"), C.in_range("low", "mid"), C.ne("low")], ["low", "mid", "high", None]),
]


def accepts(work, *arguments):
    try:
        work(*arguments)
    except (SchemaError, InvalidValue):
        return False
    return True


@pytest.mark.parametrize(("dtype", "rules", "values"), KINDS, ids=[str(kind[0]) for kind in KINDS])
def test_the_verdict_is_panderas(here, dtype, rules, values):
    """Each rule alone, and random pairs. The schema is tightened after the fit, so no value need pass in training."""
    rng = np.random.default_rng(0)
    chosen = [[rule] for rule in rules] + [[rules[i] for i in rng.choice(len(rules), 2)] for _ in range(4)]
    lax = pa.DataFrameSchema({"x": pa.Column(dtype, nullable=True)})
    store = scalegate.Store("store")
    store.save(fit({"x": pd.Series(values, dtype=dtype)}, schema=lax))
    for checks in chosen:
        schema = pa.DataFrameSchema({"x": pa.Column(dtype, checks, nullable=bool(rng.integers(2)))})
        fitted = store.load(config={"schema": schema})
        for value in values:
            expected = accepts(schema.validate, pd.DataFrame({"x": pd.Series([value], dtype=dtype)}))
            assert accepts(fitted.apply_record, {"x": value}) == expected, (checks, value)


CELLS = {
    "float64": [1, "1.5", " 2 ", "1,5", "1e3", "-9999", -9999, "NA", "", "?", True, "x", Decimal("0.1"), np.float32(2)],
    "float32": [0.1, "0.1", 3, -9999.0, 1e39],
    "Int8": [3, 3.0, "3", "3.0", 3.5, 300, "300", "", np.int64(3), "007"],
    "str": ["WD ", " WD", "WD", "", " ", "?", " ? ", "NA", "\tWD", 5, True],
    "boolean": [True, "yes", " N ", 1, 0.0, 2, "", "?"],
    "date": ["2025-03-04", "25/03/2025", "2025-02-30", "4 Mar 2025", date(2025, 3, 4), "2025-03-04 10:00", "", 5],
    "datetime64[ns]": ["2025-03-04", "2025-03-04T10:00", "2025-03-04 10:00:00.25", "2025-03-04T23:00+02:00", "soon"],
    "datetime64[ns, Asia/Tokyo]": ["2025-03-04T23:00:00Z", "2025-03-04 10:00", datetime(2025, 3, 4, 20, tzinfo=UTC)],
}


@pytest.mark.parametrize("dtype", CELLS)
def test_a_cell_is_read_as_it_is_in_a_file(here, dtype):
    is_time = dtype.startswith("date")
    Path("train.csv").write_text(
        "x,k\n" + {"str": "WD", "boolean": "true"}.get(dtype, "2025-01-01" if is_time else "1") + ",a\n"
    )
    config = {
        "schema": {"columns": {"x": {"dtype": dtype, "nullable": True}}},
        "read": {"na_values": ["?", -9999]},
        "encode": {"columns": {"x": ["day", "hour"] if is_time else "onehot" if dtype == "str" else "none"}},
        "drift": {"ignore": "*"},
    }
    fitted = scalegate.fit("train.csv", config)
    for cell in CELLS[dtype]:
        pd.DataFrame({"x": [cell], "k": "a"}).to_csv("batch.csv", index=False)
        try:
            expected = fitted.apply("batch.csv", output="arrow").data.to_pylist()
        except BatchRejected:
            expected = None
        record = [{"x": cell, "k": "a"}]
        found = fitted.apply_record(record) if accepts(fitted.apply_record, record) else None
        assert found == expected or (cell is True and dtype != "boolean"), cell


def test_a_frame_is_served_as_its_records_are_if_a_file_was_fitted(here):
    Path("train.csv").write_text("x,k\nWD ,1\nNew,2\n")
    schema = pa.DataFrameSchema({"x": pa.Column(str, C.isin(["WD", "New"]))})
    fitted = scalegate.fit("train.csv", {"schema": schema, "split": {"by": "none"}, "encode": {"method": "onehot"}})
    frame = pd.read_csv("train.csv")
    assert fitted.transform(frame).x_WD.tolist() == fitted.transform(frame.to_dict("records")).x_WD.tolist() == [1, 0]


def test_text_keeps_its_spaces_if_the_training_table_did():
    schema = pa.DataFrameSchema({"x": pa.Column(str, C.isin(["WD ", ""]))})
    fitted = fit({"x": ["WD ", ""]}, schema=schema)
    assert [fitted.apply_record({"x": text})["x"] for text in ("WD ", "")] == ["WD ", ""]


def test_rules_of_whole_rows_are_enforced_and_those_of_whole_tables_are_not():
    columns = {"a": pa.Column(int, C(lambda column: column.mean() < 3), unique=True), "b": pa.Column(int)}
    schema = pa.DataFrameSchema(
        columns | {"y": pa.Column(int)}, [C(lambda df: df.a < df.b), C(lambda df: df.y > 0)], strict=True
    )
    fitted = fit({"a": [1, 2], "b": [5, 6], "y": 1}, schema=schema, encode={"target": "y"})
    records = [{"a": 4, "b": 5}, {"a": 5, "b": 5}, {"a": 4, "b": 5, "y": 0}, {"a": 4, "b": 5, "other": 1}]
    assert [accepts(fitted.apply_record, record) for record in records] == [True, False, False, False]


def test_absent_and_unknown_fields_fare_as_in_a_batch():
    columns = {"a": pa.Column(float), "b": pa.Column(float, default=2.0), "c": pa.Column(str, required=False)}
    schema = pa.DataFrameSchema(columns, strict="filter", add_missing_columns=True)
    fitted = fit({"a": [1.0, 3], "b": [1.0, 5], "c": ["x", "y"]}, schema=schema, encode={"method": "onehot"})
    record = {"stray": 1, "a": 2.0}
    [expected] = apply(fitted, [record]).data.to_dict("records")
    assert list(fitted.apply_record(record).items()) == list(expected.items())
