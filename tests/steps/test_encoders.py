"""Encoders against scikit-learn, and the laws that keep them from leaking."""

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from fitting import apply, fit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

import scalegate
from scalegate import ConfigError

LABELS = ["city", "open", "grade"]
SPLITS = {
    "none": {"split": {"by": "none"}},
    "random": {"split": {"by": "random"}},
    "group": {"split": {"by": "group", "column": "shop"}},
    "time": {"split": {"by": "time"}, "time": "at"},
}


def table(seed, rows=600, cities=12):
    rng = np.random.default_rng(seed)
    city = pd.Series(np.minimum(rng.geometric(0.3, rows), cities)).map("c{}".format)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-12-20") + pd.to_timedelta(np.arange(rows) // 3 * 7, "h"),
            "city": city.mask(rng.random(rows) < 0.1),
            "open": rng.random(rows) < 0.3,
            "grade": rng.choice([2, 10, 33], rows),
            "shop": rng.integers(0, 40, rows),
            "size": rng.normal(size=rows),
            "price": rng.normal(100 + 5 * city.str.len(), 3),
        }
    )


def encoded(train, batch=None, **encode):
    return fit(train, encode=encode).transform(pd.DataFrame(train if batch is None else batch))


@pytest.mark.parametrize(
    "pooling", [{}, {"min_frequency": 20}, {"max_categories": 3}, {"min_frequency": 9, "max_categories": 9}], ids=str
)
def test_one_hot_equals_scikit_learn(pooling):
    train, batch = table(0)[LABELS], table(1, cities=20)[LABELS]
    theirs = OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False, **pooling).fit(train)
    ours = encoded(train, batch, method="onehot", columns={"grade": "onehot"}, **pooling)
    assert list(ours) == list(theirs.get_feature_names_out())
    assert_array_equal(ours, theirs.transform(batch))


def test_ordinal_equals_scikit_learn():
    train, batch = table(0)[LABELS], table(1, cities=20)[LABELS]
    theirs = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1).fit(train)
    assert_array_equal(encoded(train, batch, method="ordinal", columns={"grade": "ordinal"}), theirs.transform(batch))


@pytest.mark.parametrize(
    "column",
    [
        pa.Column(str, pa.Check.isin(["low", "mid", "high"])),
        pa.Column(pd.CategoricalDtype(["low", "mid", "high"], True)),
    ],
)
def test_ordinal_follows_the_schema_even_for_a_label_that_training_lacks(column):
    fitted = fit({"x": ["high", "low"]}, schema=pa.DataFrameSchema({"x": column}), encode={"method": "ordinal"})
    assert [fitted.apply_record({"x": label})["x"] for label in ("low", "mid", "high")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("onehot", [[1, 0], [0, 0], [0, 0]]),
        ("ordinal", [[0], [-1], [-1]]),
        ("frequency", [[0.75], [0], [0]]),
        ("target", [[-3 / 13 / 3**0.5], [0], [0]]),
    ],
)
def test_padded_unseen_and_missing_labels(method, expected):
    found = encoded({"x": list("aaab"), "y": [0, 0, 0, 4]}, {"x": [" a ", "new", None]}, method=method, target="y")
    assert_allclose(found, expected)


def test_a_categorical_of_numbers_is_a_label():
    assert list(encoded({"x": pd.Categorical([10, 2, 2])}, method="onehot")) == ["x_2", "x_10"]


def test_long_text_and_a_label_called_nan_keep_their_names():
    assert list(encoded({"x": ["nan", None, "z" * 99]}, method="onehot")) == ["x_nan", "x_" + "z" * 99, "x_None"]


@pytest.mark.parametrize("kind", ["numbers", "two classes", "three classes"])
def test_target_encoding_is_scikit_learns_less_the_mean_in_standard_deviations(kind):
    train, batch = table(0)[["city", "price"]], table(1, cities=20)[["city"]]
    if kind != "numbers":
        train["price"] = pd.qcut(train.price, 2 if kind == "two classes" else 3, labels=False).map("k{}".format)
    theirs = TargetEncoder(smooth=10.0).fit(train[["city"]], train.price)
    mean = theirs.target_mean_
    std = train.price.std(ddof=0) if kind == "numbers" else np.sqrt(mean * (1 - mean))
    ours = encoded(train, batch, method="target", target="price")
    assert list(ours) == list(theirs.get_feature_names_out())
    assert_allclose(ours, (theirs.transform(batch) - mean) / std, atol=1e-9)


@pytest.mark.parametrize("by", SPLITS)
def test_the_encoding_of_noise_is_uncorrelated_with_a_target_that_has_a_trend_and_group_effects(by):
    rng, rows = np.random.default_rng(1), table(0, 4000)
    rows["noise"] = rng.integers(0, 1000, len(rows)).astype(str)
    rows["price"] += np.linspace(0, 20, len(rows)) + rng.normal(0, 5, 40)[rows.shop]
    encode = {"target": "price", "columns": {"noise": "target"}}
    fitted = scalegate.fit(rows, SPLITS[by] | {"encode": encode, "drift": {"ignore": "*"}})
    X, y = fitted.xy(rows, "train")
    assert abs(X.noise.corr(y)) < 0.06
    with pytest.warns(UserWarning, match="has seen its own target"):
        assert fitted.apply(rows).data.noise[X.index].corr(y) > 0.4


@pytest.mark.parametrize("by", SPLITS)
def test_no_row_sees_its_own_target_nor_its_groups_nor_a_later_one(by):
    rows = table(0)
    config = SPLITS[by] | {"encode": {"method": "target", "target": "price"}, "drift": {"ignore": "*"}}
    before = scalegate.fit(rows, config).xy(rows, "train")[0].city
    row = before.index[200]
    unseen = {"group": rows.shop == rows.shop[row], "time": rows["at"] >= rows["at"][row]}.get(by, rows.index == row)
    changed = rows.assign(price=rows.price + 50 * unseen)
    after = scalegate.fit(changed, config).xy(changed, "train")[0].city
    blind = (rows["at"] <= rows["at"][row] if by == "time" else pd.Series(unseen))[before.index]
    assert_allclose(after[blind], before[blind], atol=1e-8)
    assert not np.allclose(after, before)


@pytest.mark.parametrize("by", ["random", "group", "time"])
def test_held_out_rows_and_chunking_change_nothing_learned(by):
    rows = table(0)
    columns = {"city": "target", "open": "frequency", "grade": "onehot", "note": "ordinal"}
    config = SPLITS[by] | {"encode": {"target": "price", "columns": columns}, "scaling": {"indicator": True}}
    rows["note"] = rows.city
    fitted = scalegate.fit(rows, config)
    held = fitted.split(rows)["test"].index
    changed = rows.copy()
    changed.loc[held, ["city", "note", "open", "grade", "price", "size"]] = "x", "x", True, 7, 1e6, np.nan
    again = scalegate.fit(changed, config | {"engine": {"chunk_rows": 37}})
    assert again.artifact.encoders == fitted.artifact.encoders
    pd.testing.assert_frame_equal(again.xy(changed, "train")[0], fitted.xy(rows, "train")[0], check_exact=True)


def test_folds_by_position_need_the_rows_that_were_fitted():
    fitted = fit(table(0), encode={"method": "target", "target": "price"})
    with pytest.raises(ConfigError, match="not the rows that were fitted"):
        fitted.split(table(0)[::-1])


def test_rows_that_are_quarantined_for_outliers_teach_no_label():
    rows = {"x": [1, 2, 3, 4, 5, 900], "kind": list("aaabbc")}
    assert fit(rows, outliers={"action": "quarantine"}, encode={"method": "onehot"}).features == [
        "x",
        "kind_a",
        "kind_b",
    ]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_time_parts_equal_pandas_and_a_records(zone):
    at = pd.Series(pd.date_range("1969-12-25", periods=200, freq="2777min", tz=zone, unit="us")).mask(
        lambda s: s.index == 3
    )
    parts = ["year", "quarter", "month", "day", "day_of_year", "hour", "minute"]
    expected = [*(getattr(at.dt, part) for part in parts), at.dt.day_of_week, at.dt.isocalendar().week]
    fitted = fit({"at": at}, encode={"columns": {"at": [*parts, "weekday", "week"]}})
    found = apply(fitted, {"at": at}).data
    assert list(found)[:2] == ["at", "at_year"]
    assert_array_equal(found[fitted.features], pd.concat(expected, axis=1).astype(float))
    assert_array_equal(fitted.transform([{"at": each} for each in at]), found[fitted.features])


def test_cyclic_parts_come_round_and_text_that_is_asked_for_parts_is_read_as_dates():
    found = encoded({"on": ["2025-01-06", "2025-04-06"]}, columns={"on": {"parts": ["year", "month"], "cyclic": True}})
    assert found.to_dict("list") == {"on_year": [2025, 2025], "on_month_sin": [0, 1], "on_month_cos": [1, 0]}


def test_an_indicator_marks_what_was_filled_and_lets_inverse_undo_it():
    rows = pd.DataFrame({"a": [1, None, 3, 4, 2, 900], "full": range(6), "named": range(6)})
    scaling = {"fill": "median", "indicator": True, "columns": {"named": {"indicator": True}}}
    fitted = fit(rows, scaling, outliers={"action": "null"})
    found = apply(fitted, rows).data
    assert fitted.features == ["a", "a_missing", "full", "named", "named_missing"]
    assert found.a_missing.tolist() == [0, 1, 0, 0, 0, 1]
    assert_allclose(fitted.inverse(found).drop(columns="is_outlier"), rows.mask(rows > 99), atol=1e-12)


def test_inverse_gives_labels_back_and_null_for_pooled_ones():
    rows = table(0)[LABELS]
    fitted = fit(rows, encode={"method": "onehot", "min_frequency": 20, "columns": {"grade": "ordinal"}})
    expected = rows.assign(city=rows.city.mask(rows.city.map(rows.city.value_counts()) < 20))
    pd.testing.assert_frame_equal(fitted.inverse(fitted.xy(rows)[0]), expected)
    assert pd.DataFrame(fitted.inverse(fitted.xy(rows, output="numpy")[0]))[2].tolist() == rows.grade.tolist()


def test_a_version_holds_no_identifier_free_text_or_pooled_label():
    rows = table(0).assign(
        customer_id=[f"secret{n % 50}" for n in range(600)], remark=[f"secret {n}" for n in range(600)]
    )
    rows.loc[0, "city"] = "secret"
    fitted = fit(rows, encode={"method": "onehot", "min_frequency": 2})
    assert b"secret" not in fitted.artifact.to_json()
    assert [each.details["columns"] for each in fitted.report.findings if each.kind == "not_encoded"] == [["remark"]]
    with pytest.raises(ConfigError, match=r"never stored.*roles: \{customer_id: label\}"):
        fit(rows, encode={"columns": {"customer_id": "target"}, "target": "price"})


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        ({"method": "target"}, "needs a target"),
        ({"method": "target", "target": "at"}, "neither numbers nor"),
        ({"target": "prise"}, 'Did you mean "price"'),
        ({"target": "city", "columns": {"city": "onehot"}}, "is the target"),
        ({"columns": {"city": "month"}}, "holds no dates"),
        ({"columns": {"at": "onehot"}}, "Give it parts"),
        ({"columns": {"at": ["moon"]}}, "parts"),
        ({"method": "onehot"}, 'would make a column "open_True"'),
    ],
)
def test_mistakes_are_named(encode, message):
    with pytest.raises(ConfigError, match=message):
        fit(table(0, 60).assign(open_True=1.5), encode=encode)
