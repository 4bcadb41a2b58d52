"""Tables and folders that are legal but unusual."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest

import scalegate

ALL = {"split": {"by": "none"}}
pytestmark = pytest.mark.usefixtures("here")


def table(rows=200):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.normal(size=rows), "y": rng.lognormal(size=rows)})


@pytest.mark.parametrize(
    ("own", "out"), [("raw.csv", "raw.csv"), ("raw.parquet", "raw.parquet"), ("lake/part-0.parquet", "lake")]
)
def test_an_output_never_replaces_a_table_of_the_users(own, out):
    Path(own).parent.mkdir(exist_ok=True)
    table().to_csv(own) if own.endswith("csv") else table().to_parquet(own)
    before = Path(own).read_bytes()
    with pytest.raises(scalegate.ConfigError, match="not an earlier output"):
        scalegate.fit(table(), ALL).write(table(), out)
    assert Path(own).read_bytes() == before


def test_a_split_replaces_all_of_an_earlier_one_and_nothing_else():
    scalegate.fit(table(), {"split": {"validation": 0.2}}).write_split(table(), "parts")
    scalegate.fit(table()).write_split(table(), "parts")
    assert sorted(path.name for path in Path("parts").glob("*.parquet")) == ["test.parquet", "train.parquet"]
    table().to_parquet("parts/test.parquet")
    with pytest.raises(scalegate.ConfigError, match="not an earlier output"):
        scalegate.fit(table()).write_split(table(), "parts")


def test_rows_without_their_split_column_never_count_as_training():
    marked = table().assign(part=["train", "test"] * 100)
    with pytest.raises(scalegate.BatchRejected):
        scalegate.fit(marked, {"split": {"by": "column", "column": "part"}}).split(table())


def test_ties_at_the_cut_go_to_the_nearer_side_and_a_lopsided_split_warns():
    def fitted(*sizes):
        days = pd.to_datetime(np.repeat(np.arange(len(sizes)), sizes), unit="D")
        return scalegate.fit(table(100).assign(day=days), {"time": "day"})

    assert fitted(5, 90, 5).artifact.lineage.rows["train"] == 95
    assert "95% of the rows were held out" in str(fitted(5, 95).report)


def test_an_optional_column_is_judged_although_some_files_lack_it():
    schema = pa.DataFrameSchema(
        {"x": pa.Column(float), "y": pa.Column(float, pa.Check(lambda y: y > 0), required=False)}
    )
    Path("in").mkdir()
    table()[["x"]].to_parquet("in/a.parquet")
    table().to_parquet("in/b.parquet")
    fitted = scalegate.fit("in", ALL | {"schema": schema})
    assert fitted.parameters()["count"].tolist() == [400, 200]
    for factor, kind in ((-1, "check"), (1000, "unit_change")):
        table().eval(f"y = y * {factor}").to_parquet("in/b.parquet")
        assert fitted.check("in").problems[0].kind == kind


def test_files_with_only_a_header_and_paths_that_overlap_add_no_rows():
    Path("in").mkdir()
    for name, text in {"a": "x,y\n", "b": "x,y\n1,1\n", "c": "y,x\n", "d": "x,y\n"}.items():
        Path(f"in/{name}.csv").write_text(text)
    fitted = scalegate.fit(table(), ALL)
    assert len(fitted.apply(["in/b.csv", "in"]).data) == fitted.write("in", "out").rows.accepted == 1


def test_unusual_pandas_columns_come_back_as_they_were():
    data = table().assign(bin=pd.cut(range(200), 3), big=np.arange(200.0).astype(">f8"), half=np.float16(1))
    fitted = scalegate.fit(data, ALL | {"read": {"na_values": []}})
    pd.testing.assert_series_equal(fitted.apply(data).data.bin, data.bin)
    assert fitted.write(data, "out.csv").status == "pass"
    assert fitted.check(pd.DataFrame(index=range(5))).rows.read == 0


def test_a_key_is_not_scaled():
    assert list(scalegate.fit(table().assign(order_id=range(200)), ALL).parameters().index) == ["x", "y"]


def test_a_new_column_under_a_regex_does_not_pass_unchecked():
    schema = pa.DataFrameSchema({"[xyz]": pa.Column(float, regex=True)})
    assert scalegate.fit(table(), {"schema": schema}).check(table().assign(z=1.0)).status == "fail"


def test_deleting_a_section_from_the_config_brings_back_its_defaults(cli):
    table().to_csv("train.csv", index=False)
    Path("bad.csv").write_text("x,y\n0,1\noops,1\n")
    Path("config.yaml").write_text("validation: {max_rejected: 0.5}")
    assert cli("fit", "train.csv").code == cli("check", "bad.csv").code == 0
    Path("config.yaml").write_text("name: strict")
    assert cli("check", "bad.csv").code == 1


def test_a_drafted_target_is_not_scaled_and_batches_may_lack_it(cli):
    table().assign(sold=[0, 1] * 100).to_csv("train.csv", index=False)
    table().to_csv("new.csv", index=False)
    assert cli("init", "train.csv", "--target", "sold").code == cli("fit", "--out", "parts").code == 0
    assert set(pd.read_parquet("parts/train.parquet").sold) == {0, 1}
    assert cli("check", "new.csv", "--strict").code == 0


def test_the_name_of_a_deleted_version_is_not_used_again():
    store = scalegate.Store("store")
    store.promote([store.save(scalegate.fit(table(rows))) for rows in (50, 60)][1])
    Path("store/v2.json").unlink()
    assert store.save(scalegate.fit(table(70))) == "v3"


def test_sqlite_stays_read_only_whatever_its_url():
    with closing(sqlite3.connect("shop.db")) as database:
        table().to_sql("sales", database)
    with pytest.raises(scalegate.ConfigError, match="readonly"):
        scalegate.fit({"url": "sqlite:///shop.db?timeout=5", "query": "drop table sales"})


def test_undeclared_columns_that_differ_between_files_are_joined():
    Path("in").mkdir()
    table(1).assign(n=[1], e=[[1]]).to_parquet("in/a.parquet")
    table(1).assign(n=[1.5], e=["text"], late=[True]).to_parquet("in/b.parquet")
    data = scalegate.fit(table(), ALL).apply("in").data
    assert list(data) == ["x", "y", "n", "e", "late", "is_outlier"]
    assert (data.n.tolist(), data.e.tolist()) == ([1, 1.5], ["[1]", "text"])
