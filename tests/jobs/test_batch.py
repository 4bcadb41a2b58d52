"""What `check` and `apply` promise about a batch's rows and columns."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import scalegate

ALL = {"split": {"by": "none"}}
TRAIN = pd.DataFrame(
    {
        "x": np.arange(100.0) % 10,
        "key": pd.array(range(100), "Int64"),
        "kind": pd.Categorical(["a", "b"] * 50),
        "on": [True, False] * 50,
    }
)


@pytest.fixture(scope="module")
def fitted():
    return scalegate.fit(TRAIN, ALL | {"passthrough": ["key"], "validation": {"max_rejected": 0.5}})


def test_apply_keeps_the_rows_order_index_and_dtypes_and_leaves_its_input_alone(fitted):
    batch = TRAIN.iloc[[5, 3, 3, 8], ::-1].set_axis(["p", "q", "q", "r"])
    before = batch.copy()
    result = fitted.apply(batch)
    pd.testing.assert_frame_equal(batch, before)
    assert list(result.data.columns) == [*TRAIN.columns, "is_outlier"]
    pd.testing.assert_frame_equal(result.data.drop(columns=["x", "is_outlier"]), batch.drop(columns="x").iloc[:, ::-1])
    pd.testing.assert_series_equal(fitted.inverse(result.data).x, batch.x)
    result.data.loc["p", "on"] = not result.data.loc["p", "on"]
    result.data.loc["p", "x"] = 0
    pd.testing.assert_frame_equal(batch, before)


def test_columns_that_are_not_named_by_text_keep_their_labels():
    data = pd.DataFrame(np.arange(20.0).reshape(10, 2))
    assert list(scalegate.fit(data, ALL).apply(data).data.columns) == [0, 1, "is_outlier"]


@pytest.mark.parametrize("chunk_rows", [1, 7, 1000])
def test_rows_and_report_do_not_depend_on_chunking(tmp_path, fitted, chunk_rows):
    batch = TRAIN.astype({"x": object}).head(40)
    batch.loc[[0, 1, 20], "x"] = ["oops", np.inf, 25]
    scalegate.Store(tmp_path).save(fitted)
    chunked = scalegate.Store(tmp_path, {"engine": {"chunk_rows": chunk_rows}}).load()
    result, expected = chunked.apply(batch), fitted.apply(batch)
    pd.testing.assert_frame_equal(result.data, expected.data)
    pd.testing.assert_frame_equal(result.quarantine, expected.quarantine)
    assert result.report.to_dict() == expected.report.to_dict() | {"version": "v1"}
    assert result.report.to_dict()["rows"] == {"read": 40, "accepted": 38, "quarantined": 2, "outliers": 1}


@pytest.mark.parametrize("out", ["x.parquet", "x.csv", "parts"])
def test_files_hold_what_apply_returns(tmp_path, fitted, out):
    TRAIN.to_parquet(source := tmp_path / "in.parquet")
    scalegate.Store(tmp_path / "store").save(fitted)
    stored = scalegate.Store(tmp_path / "store", {"engine": {"chunk_rows": 16}}).load()
    assert stored.write(source, tmp_path / out).status == "pass"
    if out == "x.csv":
        written = pd.read_csv(tmp_path / out)
    else:
        written = pd.read_parquet(tmp_path / out)
        assert pq.read_table(tmp_path / out).schema.metadata[b"scalegate.version"] == b"v1"
    pd.testing.assert_frame_equal(written, fitted.apply(source).data)


def test_a_missing_column_fails_and_names_what_was_found(fitted):
    batch = TRAIN.rename(columns={"x": "x_cm"})
    assert 'column "x" is missing; found "x_cm"' in str(fitted.check(batch))
    with pytest.raises(scalegate.BatchRejected) as rejected:
        fitted.apply(batch)
    assert rejected.value.report.status == "fail"


def test_scaled_data_is_not_scaled_twice(fitted):
    assert "may be scaled already" in str(fitted.check(fitted.apply(TRAIN).data).problems[0].message)


def test_an_extra_column_passes_through_and_is_mentioned(fitted):
    result = fitted.apply(TRAIN.assign(tags=[[1, 2]] * 100))
    assert result.data.tags[0] == [1, 2]
    assert "passed through unchecked" in str(result.report)


@pytest.mark.parametrize("content", [b"", b"x,key,kind,on\n", None])
def test_an_empty_batch_fails_and_says_so(tmp_path, fitted, content):
    if content is not None:
        (tmp_path / "b.csv").write_bytes(content)
    report = fitted.check(TRAIN.head(0) if content is None else tmp_path / "b.csv")
    assert (report.status, report.problems[0].kind) == ("fail", "empty")


def test_thresholds_follow_the_config_at_once_and_scaling_waits_for_a_refit(tmp_path):
    scalegate.Store(tmp_path).save(scalegate.fit(TRAIN, ALL))
    moved = TRAIN.assign(x=TRAIN.x + 6)
    assert scalegate.Store(tmp_path).load().check(moved).status == "warn"
    report = scalegate.Store(tmp_path, {"drift": {"ignore": "x"}, "scaling": {"method": "minmax"}}).load().check(moved)
    assert report.status == "pass"
    assert "scaling changed after this version was fitted" in str(report)
