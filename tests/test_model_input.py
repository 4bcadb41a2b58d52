"""From a raw table to a model's input, by every way in and out."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pa
import polars as pl
import pyarrow
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import scalegate
from scalegate import BatchRejected, ConfigError, Store
from scalegate.compare import compare
from scalegate.sklearn import FrozenGate, GateScaler
from scalegate_flows import pages

PENGUINS = Path(__file__).parents[1] / "examples/penguins"
CONFIG = {
    "time": "at",
    "scaling": {"fill": "median", "indicator": True},
    "outliers": {"column_flags": True},
    "encode": {"method": "onehot", "target": "price", "columns": {"agent": "target", "at": ["weekday"]}},
}
FEATURES = ["at_weekday", "city_Lima", "city_Oslo", "city_Rome", "agent", "size", "size_missing"]


def sales(seed, rows=300):
    rng = np.random.default_rng(seed)
    city, agent, size = rng.integers(0, 3, rows), rng.integers(0, 8, rows), rng.normal(80, 10, rows)
    return pd.DataFrame(
        {
            "order_id": np.arange(rows) + 1000 * seed,
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(rows) + 300 * seed, "h"),
            "city": np.array(["Oslo", "Rome", "Lima"])[city],
            "agent": [f"a{each}" for each in agent],
            "size": np.where(rng.random(rows) < 0.1, np.nan, size),
            "price": size + 30 * city + 5 * agent + rng.normal(size=rows),
        },
        index=np.arange(rows)[::-1],
    )


@pytest.fixture(scope="module")
def fitted():
    return scalegate.fit(sales(0), CONFIG)


def test_features_have_no_key_time_target_or_flag(fitted):
    assert (fitted.features, fitted.inputs) == (FEATURES, ["at", "city", "agent", "size"])
    assert list(fitted.apply(sales(1)).data) == ["order_id", "at", *FEATURES, "price", "size_is_outlier", "is_outlier"]
    assert scalegate.fit(sales(0), {"passthrough": "price"}).features == ["size"]


def test_every_path_gives_the_same_bits(fitted, here):
    batch, store = sales(1), Store("store")
    loaded = store.load(store.save(fitted))
    expected = fitted.apply(batch).data
    batch.to_csv("batch.csv", index=False)
    loaded.write("batch.csv", "out.parquet", fixed_columns=True)
    records = batch.astype({"at": str}).to_dict("records")
    assert list(loaded.apply_record(records[0])) == list(expected) == pq.read_schema("out.parquet").names
    for found in (
        pd.read_parquet("out.parquet")[FEATURES],
        pd.DataFrame(loaded.apply_record(records))[FEATURES],
        loaded.scale(batch)[FEATURES],
        loaded.xy("batch.csv")[0],
        loaded.transform(records),
        loaded.transform(batch[fitted.inputs[::-1]]),
    ):
        assert_array_equal(found, expected[FEATURES])


def test_x_and_y_of_a_partition_or_a_batch(fitted):
    train = fitted.split(sales(0))["train"]
    X, y = fitted.xy(sales(0), "train")
    pd.testing.assert_frame_equal(X, train[FEATURES].astype(float))
    pd.testing.assert_series_equal(y, train.price)
    X, y = fitted.xy(sales(1).drop(columns="price"), output="numpy", dtype="float32")
    assert (X.shape, X.dtype, y) == ((300, 7), np.float32, None)
    with pytest.raises(ConfigError, match='Did you mean "train"'):
        fitted.xy(sales(0), "training")


def test_a_partition_leaves_out_rows_without_a_target_and_a_batch_keeps_them():
    rows = sales(0).assign(price=lambda rows: rows.price.mask(rows.index < 10))
    fitted = scalegate.fit(rows, {"split": {"by": "none"}, "encode": {"target": "price"}})
    assert [len(fitted.xy(rows, partition)[1]) for partition in ("train", None)] == [290, 300]


def test_an_absent_optional_column_is_a_missing_value_among_the_features():
    optional = {name: pa.Column(kind, nullable=True, required=False) for name, kind in [("size", float), ("city", str)]}
    config = {"schema": pa.DataFrameSchema(optional), "scaling": {"fill": "mean"}, "encode": {"target": "price"}}
    for method, expected in [("none", [0]), ("ordinal", [-1, 0])]:
        config["encode"]["columns"] = {"city": method}
        fitted = scalegate.fit(sales(0), config)
        batch = sales(1).drop(columns=list(optional))
        assert fitted.xy(batch)[0].iloc[0].tolist() == fitted.transform({}).iloc[0].tolist() == expected


@pytest.mark.parametrize(("output", "kind"), [("polars", pl.DataFrame), ("arrow", pyarrow.Table)])
def test_polars_and_arrow_in_and_out(output, kind):
    schema = pa.DataFrameSchema({"size": pa.Column(float, pa.Check.gt(0), nullable=True)})
    fitted = scalegate.fit(sales(0), CONFIG | {"schema": schema, "validation": {"max_rejected": 0.1}})
    batch = sales(1).reset_index(drop=True).assign(size=lambda rows: rows["size"].mask(rows.index == 5, -1))
    expected = fitted.apply(batch).data.reset_index(drop=True)
    for given in (batch, pl.from_pandas(batch), pyarrow.table(batch)):
        result = fitted.apply(given, output=output)
        assert type(result.data) is type(result.quarantine) is kind
        pd.testing.assert_frame_equal(result.data.to_pandas(), expected)
        assert result.quarantine.to_pandas()[["rejected_row", "size"]].to_numpy().tolist() == [[6, -1]]
    assert type(fitted.split(sales(0), output=output)["test"]) is kind
    X, y = fitted.xy(batch, output=output)
    assert (type(X), len(y), X.to_pandas().shape) == (kind, 299, (299, 7))
    assert fitted.inverse(X).to_pandas().city.tolist() == batch.city.drop(5).tolist()


def test_the_targets_drift_is_apart_from_the_inputs(fitted):
    report = fitted.check(sales(1).assign(price=lambda rows: rows.price + 60, size=lambda rows: rows["size"] + 15))
    assert [each.column for each in report.input_drift] == ["size"]
    [finding] = report.target_drift
    assert (finding.message[:19], finding.details["target"]) == ("target drift: price", True)
    assert fitted.check(sales(1).drop(columns="price")).status == "pass"


def test_an_encoded_output_is_not_taken_for_raw_data(fitted):
    assert "already_scaled" in [each.kind for each in fitted.check(sales(1).assign(city_Oslo=1)).problems]


def test_diff_shows_the_labels_and_features_that_come_and_go(cli):
    store, config = Store("artifacts"), {"encode": {"method": "onehot", "columns": {"agent": "ordinal"}}}
    for rows in (sales(0), sales(0).replace({"Lima": "Pisa", "a6": "b"})):
        store.save(scalegate.fit(rows, config))
    found = scalegate.diff(store.load("v1"), store.load("v2"))
    assert (found.features.added, found.features.removed) == (("city_Pisa",), ("city_Lima",))
    assert [(each.added, each.removed, each.changed) for each in found.labels] == [
        (("Pisa",), ("Lima",), ()),
        (("b",), ("a6",), ("a7",)),
    ]
    Path("config.yaml").write_text("{}")
    assert "city_Pisa" in cli("diff", "v1", "v2").out
    assert "city_Pisa" in pages.differences(found, {}, "").replace("\\", "")


@pytest.mark.parametrize(
    ("settings", "consequence"),
    [
        ({"key": ["order_id", "city"]}, "a model trained on v1 cannot read v2"),
        ({"encode": {"columns": {"city": "frequency"}}}, "changes the values of a model's inputs"),
        ({"outliers": {"k": 3}}, "inputs would stay as they are"),
    ],
)
def test_a_diff_ends_in_what_it_means_for_a_model(cli, settings, consequence):
    config = {"passthrough": ["price"], "encode": {"columns": {"city": "ordinal"}}}
    for each in (config, config | settings):
        Store("artifacts").save(scalegate.fit(sales(0), each))
    Path("config.yaml").write_text("{}")
    printed = cli("diff", "v1", "v2").out
    assert consequence in printed.splitlines()[-1]
    assert ("new labels" in printed) == ("encode" in settings)


def test_init_drafts_a_config_whose_outputs_a_model_can_take(cli):
    rows = sales(0, 600).assign(street=lambda rows: (rows.index % 50).map("s{}".format), same="x")
    rows.to_csv("sales.csv", index=False)
    assert cli("init", "sales.csv", "--target", "price", "--encode").code == 0
    rules = scalegate.load_config("config.yaml").encode.columns
    assert (rules["street"].method, rules["same"].method, rules["at"].parts) == ("target", "none", ("weekday", "hour"))
    assert "city_Lima" in cli("fit", "--out", "scaled").out
    features = Store("artifacts").load().features
    assert np.isfinite(pd.read_parquet("scaled/train.parquet")[features].to_numpy(float)).all()


def test_a_saved_model_carries_its_version_through_a_promotion(here):
    Path("schema.yaml").write_text("columns: {size: {dtype: float64, nullable: true}}")
    config = CONFIG | {"schema": "schema.yaml"}
    Store.from_config(config).save(scalegate.fit(sales(0), config))
    Path("schema.yaml").write_text("columns: {size: {dtype: float64, nullable: true, greater_than: 0}}")
    store = Store.from_config(config)
    model = make_pipeline(FrozenGate(store.load()), Ridge().fit(*store.load().xy(sales(0), "train")))
    saved, batch = pickle.dumps(model), sales(1).drop(columns=["price", "order_id"])
    expected = model.predict(batch)

    store.promote(store.save(scalegate.fit(sales(2), config)))
    Path("schema.yaml").unlink()
    model = pickle.loads(saved)
    assert model[0].fitted.version == "v1"
    for given in (batch, batch.to_dict("records"), pl.from_pandas(batch), batch.to_numpy()):
        np.testing.assert_allclose(model.predict(given), expected, rtol=1e-14)
    with pytest.raises(BatchRejected, match="size is at or below"):
        model.predict(batch.assign(size=-9999))
    assert len(model.set_params(frozengate__validate=False).predict(batch.assign(size=-9999))) == 300
    with pytest.warns(UserWarning, match="does not cross-fit"):
        refitted = clone(model).fit(sales(3), sales(3).price)
    assert_array_equal(refitted[0].transform(batch), model[0].transform(batch))


def test_a_frozen_version_drops_no_row_and_pickles_without_python_checks():
    schema = pa.DataFrameSchema({"order_id": pa.Column(int, pa.Check(lambda ids: ids >= 0), unique=True)})
    fitted = scalegate.fit(sales(0), {"schema": schema, "outliers": {"action": "quarantine"}})
    gate, twice = pickle.loads(pickle.dumps(FrozenGate(fitted))), sales(1).iloc[[0, 0]].assign(size=1e6)
    assert gate.transform(twice).shape == gate.transform(twice.to_dict("records")).shape == (2, 2)


@pytest.mark.parametrize("encode", [None, "onehot", "ordinal", "frequency", "target"])
def test_gate_scaler_gives_the_same_numbers_for_an_array_and_a_frame(encode):
    X = sales(0).drop(columns=["at"] if encode else ["at", "city", "agent"]).assign(big=lambda rows: rows.price > 130)
    y = X.pop("price")
    named, nameless = (GateScaler(encode=encode, fill="mean", indicator=bool(encode)) for _ in range(2))
    array = X.to_numpy(object if encode else float)
    assert_array_equal(named.fit_transform(X, y), nameless.fit_transform(array, y))
    assert_array_equal(named.transform(X), nameless.transform(array))
    assert list(named.get_feature_names_out()) == list(nameless.get_feature_names_out(X.columns))
    assert list(named.set_output(transform="pandas").transform(X)) == named.fitted_.features
    assert np.array_equal(named.fit_transform(X, y), named.transform(X)) == (encode != "target")


def test_gate_scaler_cross_fits_in_the_configs_groups_and_undoes_labels():
    X = sales(0)[["city", "agent"]].assign(again=lambda rows: rows.agent)
    config = {"split": {"by": "group", "column": "agent"}, "encode": {"columns": {"again": "target"}}}
    scaler = GateScaler(encode="onehot", config=config).set_output(transform="pandas")
    found = scaler.fit_transform(X, sales(0).price)
    assert (found.again == 0).all()
    assert scaler.inverse_transform(found).city.tolist() == X.city.tolist()


def test_compare_includes_the_encoded_columns():
    plain, encoded = (compare(sales(0), "price", config, "linear", folds=2) for config in ({"time": "at"}, CONFIG))
    assert list(encoded.features) == FEATURES
    assert plain.scores[0].mean < 0.3 < 0.85 < encoded.scores[0].mean


def test_the_example_scores_level_with_a_column_transformer_built_by_hand():
    fitted = scalegate.fit(config=PENGUINS / "config.yaml")
    (X, y), (X_test, y_test) = (fitted.xy(PENGUINS / "penguins.csv", part) for part in ("train", "test"))
    raw = pd.read_csv(PENGUINS / "penguins.csv")
    dated = raw.assign(month=pd.to_datetime(raw["Date Egg"]).dt.month)
    train, test = (dated.loc[fitted.xy(raw, part)[1].index] for part in ("train", "test"))
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    labels = ["Species", "Island", "Clutch Completion", "Sex"]
    by_hand = make_column_transformer(
        (numbers, [*fitted.parameters().index, "month"]), (OneHotEncoder(handle_unknown="ignore"), labels)
    )
    theirs = make_pipeline(by_hand, Ridge()).fit(train, y).score(test, y_test)
    assert Ridge().fit(X, y).score(X_test, y_test) == pytest.approx(theirs, abs=0.01)
    assert theirs > 0.8
