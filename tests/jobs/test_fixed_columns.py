"""Whatever the batches were like, a sweep's output is one table."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import scalegate
from scalegate import Store, Sweep

SCHEMA = """
columns:
  x: {dtype: float64, nullable: true}
  extra: {dtype: float64, nullable: true, required: false}
  shop: {dtype: str, nullable: true, required: false}
  units: {dtype: int64, nullable: true, required: false}
"""
CONFIG = {
    "schema": "schema.yaml",
    "batches": "incoming",
    "passthrough": ["units"],
    "outliers": {"column_flags": True},
    "drift": {"ignore": ["*"]},
    "flows": {"settle_seconds": 0},
}


def rows(seed, count=40):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "at": pd.date_range("2025-01-01", periods=count, freq="h", tz="UTC", unit="us") + pd.Timedelta(days=seed),
            "shop": rng.choice(["north", "south"], count),
            "x": rng.normal(size=count),
            "extra": rng.normal(size=count),
            "units": rng.integers(0, 9, count),
            "open": rng.random(count) < 0.5,
            "note": None,
        }
    )


def fitted_with(config):
    Path("schema.yaml").write_text(SCHEMA)
    Path("incoming").mkdir()
    Store.from_config(config).save(scalegate.fit(rows(0, 400), config))


def one_table(folder="output/data"):
    files = sorted(Path(folder).glob("*.parquet"))
    assert len({str(pq.read_schema(file).remove_metadata()) for file in files}) == 1
    assert len({str(pq.ParquetFile(file).schema).partition("\n")[2] for file in files}) == 1
    table = pq.read_table(folder).replace_schema_metadata()
    for other in (
        pa.Table.from_pandas(pd.read_parquet(folder)),
        pl.read_parquet(f"{folder}/*.parquet").to_arrow(),
        pa.table(duckdb.sql(f"from '{folder}/*.parquet'")),
    ):
        assert other.replace_schema_metadata().cast(table.schema).equals(table)
    return table


def test_four_readers_see_one_table(here):
    fitted_with(CONFIG)
    rows(1).to_csv("incoming/1.csv", index=False)
    rows(2)[["x"]].to_csv("incoming/2.csv", index=False)
    rows(3).iloc[:, ::-1].astype({"shop": "category", "units": "int8", "x": "float32"}).to_parquet("incoming/3.parquet")
    rows(4).assign(shop=None, extra=None, units=None, open=None, at=None).to_parquet("incoming/4.parquet")
    finer = rows(5)["at"].dt.as_unit("ns").dt.tz_convert("Asia/Tokyo") + pd.Timedelta(1)
    rows(5).assign(at=finer, units=[None, 2.0] * 20, note=7).to_parquet("incoming/5.parquet")
    rows(6).assign(note=[[1, 2]] * 40).to_parquet("incoming/6.parquet")
    rows(7).assign(note="late", stray=1).to_json("incoming/7.jsonl", orient="records", lines=True, date_format="iso")
    assert "fail" not in [outcome.report.status for outcome in Sweep(CONFIG).run()]

    table = one_table()
    assert table.column_names == [*rows(0), "x_is_outlier", "extra_is_outlier", "is_outlier"]
    assert (len(table), table["units"].type, table["extra"].null_count) == (280, pa.int64(), 80)
    assert table["note"].unique().to_pylist() == [None, "7", "[1, 2]", "late"]


def test_encoded_columns_are_one_table_too(here):
    encode = {"method": "onehot", "columns": {"at": ["hour"], "units": "ordinal"}}
    config = CONFIG | {"encode": encode, "scaling": {"indicator": True, "columns": {"extra": {"indicator": True}}}}
    fitted_with(config | {"engine": {"chunk_rows": 16}})
    rows(1).assign(shop="east", stray=1).to_csv("incoming/1.csv", index=False)
    rows(2).drop(columns=["shop", "extra", "units"]).assign(at=None).to_parquet("incoming/2.parquet")
    rows(3).astype({"shop": "category"}).to_parquet("incoming/3.parquet")
    assert "fail" not in [outcome.report.status for outcome in Sweep(config).run()]
    sums = one_table().to_pandas()[["shop_north", "shop_south", "extra_missing", "open_True", "open_False"]].sum()
    assert [sums.iloc[:2].sum(), sums.extra_missing, sums.iloc[3:].sum()] == [40, 40, 120]


def test_lists_keep_their_type(here):
    config = {
        "batches": "incoming",
        "validation": {"max_rejected": 0.5},
        "drift": CONFIG["drift"],
        "flows": CONFIG["flows"],
    }
    Store.from_config(config).save(scalegate.fit(rows(0).assign(note=[[0.5, 1.5]] * 40), config))
    Path("incoming").mkdir()
    rows(1).assign(note=[[1, 2]] * 40).to_parquet("incoming/1.parquet")
    rows(2).assign(note=["no list", None] + ["[3.5]"] * 38).to_csv("incoming/2.csv", index=False)
    rows(3).assign(note=[[4]] * 40).to_json("incoming/3.jsonl", orient="records", lines=True, date_format="iso")
    assert [outcome.report.rows.quarantined for outcome in Sweep(config).run()] == [0, 1, 0]
    assert one_table()["note"].to_pylist()[39::20] == [[1, 2], [3.5], [4], [4]]


def test_an_unknown_column_alerts_once(here):
    fitted_with(CONFIG)
    for day, strays in enumerate([{"a": 1}, {"a": 1}, {"a": 1, "b": 2}], 1):
        rows(day).assign(**strays).to_csv(f"incoming/{day}.csv", index=False)
    reports = [outcome.report for outcome in Sweep(CONFIG).run()]
    assert [[each.column for each in report.alerts] for report in reports] == [["a"], [], ["b"]]
    assert [each.severity for each in reports[0].findings if each.kind == "extra_column"] == ["warn"]
    assert "a" in Store.from_config(CONFIG).load().apply("incoming/1.csv").data


def test_a_value_that_the_versions_type_cannot_hold_is_rejected(here):
    config = CONFIG | {"validation": {"max_rejected": 0.5}}
    fitted_with(config)
    Path("schema.yaml").write_text(SCHEMA.replace("int64", "float64"))
    rows(1).assign(units=[2.5] + [3.0] * 39).to_csv("incoming/1.csv", index=False)
    [outcome] = Sweep(config).run()
    assert outcome.report.rows.quarantined == 1
    assert one_table()["units"].to_pylist() == [3] * 39


def test_a_version_of_format_1_has_fixed_columns_too(here):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format1", here, dirs_exist_ok=True)
    fitted, batch = Store.from_config("config.yaml").load(), pd.read_csv("incoming/clean.csv")
    fitted.write("incoming/clean.csv", "out/1.parquet", fixed_columns=True)
    fitted.write(batch.iloc[:, ::-1].assign(stray=1), "out/2.parquet", fixed_columns=True)
    assert one_table("out").column_names == [*batch, "is_outlier"]
