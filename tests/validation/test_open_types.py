"""What training leaves open about a column's type: the unit and zone of times, and all of an empty column."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pyarrow
import pytest

import scalegate

QUIET = {"split": {"by": "none"}, "drift": {"ignore": ["*"]}}
WHOLE, FINE, FAR = "2025-03-04 10:00:00", "2025-03-04 10:00:00.1234567", "9999-12-31 00:00:00"
DECLARED = pa.DataFrameSchema({"t": pa.Column("datetime64[ns]", unique=True)})


def times(here, *cells):
    (here / "t.csv").write_text("t,x\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells)))
    return "t.csv"


@pytest.mark.parametrize("schema", [DECLARED, None])
def test_training_on_whole_seconds_shuts_out_neither_nanoseconds_nor_far_years(here, schema):
    fitted = scalegate.fit(times(here, WHOLE), QUIET | {"schema": schema, "engine": {"chunk_rows": 1}})
    cells = [WHOLE, FINE, FINE + "01", "1969-12-31 23:59:59.999999999"]
    exact = [pd.Timestamp(cell) for cell in cells]
    for batch in (times(here, *cells), pd.DataFrame({"t": exact, "x": 0}), pd.DataFrame({"t": cells, "x": 0})):
        assert fitted.apply(batch).data.t.tolist() == exact
        for out in ("out.parquet", "parts"):
            fitted.write(batch, out)
            assert pd.read_parquet(out).t.tolist() == exact
    assert fitted.apply(times(here, WHOLE, FAR)).data.t[1] == datetime(9999, 12, 31)


@pytest.mark.parametrize("schema", [DECLARED, None])
def test_nanoseconds_give_way_to_a_far_year_with_a_note(here, schema):
    result = scalegate.fit(times(here, FINE, FAR), QUIET | {"schema": schema}).apply("t.csv")
    assert result.data.t.tolist() == [pd.Timestamp(FINE[:-1]), datetime(9999, 12, 31)]
    assert "t has nanoseconds; it was read to the microsecond" in str(result.report)


def test_nanoseconds_far_down_the_training_table_reach_its_split(here):
    cells = [*pd.date_range("2024", periods=1500, freq="s"), FINE]
    parts = scalegate.fit(times(here, *cells), {"schema": DECLARED}).split("t.csv")
    assert pd.concat(parts.values()).t.max() == pd.Timestamp(FINE)


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=2)), timezone(-timedelta(hours=3.5)), "Asia/Kolkata", "UTC"])
def test_a_drafted_schema_fits_times_in_any_zone(cli, zone):
    moments = pd.date_range("2025", periods=400, freq="h", tz=zone)
    pd.DataFrame({"t": moments, "x": np.random.default_rng(0).normal(size=400)}).to_parquet("t.parquet")
    assert [cli("init", "t.parquet").code, cli("fit", "--out", "scaled").code] == [0, 0]
    assert pd.read_parquet("scaled/train.parquet").t[0].isoformat() == moments[0].isoformat()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize("drafted", [False, True])
def test_an_empty_column_passes_through_whatever_comes_later(cli, here, name, drafted):
    def save(cells):
        frame = pd.DataFrame({"x": [1.0, 2, 3], "later": cells})
        frame.to_csv("t.csv", index=False)
        frame.to_parquet("t.parquet")
        frame.to_json("t.jsonl", orient="records", lines=True)

    save(np.nan)
    if drafted:
        cli("init", name)
        assert "later: {nullable: true}" in (here / "schemas/t.yaml").read_text()
    fitted = scalegate.fit(name, "config.yaml" if drafted else QUIET)
    assert "later: no training values and no declared type" in str(fitted.report)
    assert fitted.apply(name).data.later.isna().all()
    for cells in (["a", "b", "c"], [7, 8, 9]):
        save(cells)
        assert fitted.apply(name).data.later.astype(str).tolist() == list(map(str, cells))


def test_an_empty_columns_rules_judge_its_first_values(here):
    schema = pa.DataFrameSchema({"t": pa.Column(checks=pa.Check.ge(0), nullable=True)})
    fitted = scalegate.fit(times(here, "", ""), QUIET | {"schema": schema})
    assert fitted.check(times(here, 5, -1, "")).problems[0].details["rows"] == [2]


def test_an_empty_column_that_is_declared_a_number_is_an_error():
    schema = pa.DataFrameSchema({"x": pa.Column(float, nullable=True)})
    with pytest.raises(scalegate.ConfigError, match="is missing in every training row"):
        scalegate.fit(pd.DataFrame({"x": [np.nan] * 3}), {"schema": schema})


def test_a_column_with_values_in_held_out_rows_alone_passes_through():
    frame = pd.DataFrame({"t": pd.date_range("2025", periods=50), "x": 1.0, "new": [np.nan] * 48 + [4.5, 5.5]})
    fitted = scalegate.fit(frame, {"time": "t"})
    assert "new: no training values" in str(fitted.report)
    assert fitted.split(frame)["test"].new.dropna().tolist() == [4.5, 5.5]


def test_a_column_whose_values_start_late_is_not_empty():
    table = pyarrow.table({"x": [None] * 5000 + [1.0, 2.0], "none": [None] * 5002})
    assert list(scalegate.fit(table, QUIET).parameters().index) == ["x"]
