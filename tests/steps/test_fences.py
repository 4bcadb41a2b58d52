import numpy as np
import pandas as pd
import pytest
from fitting import apply, fit, scaled
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

TEMP = [*range(1, 10), 100]
RAIN = [0] * 8 + [3, 5]


@pytest.mark.parametrize("rows", [2, 5, 1000, 300_001])
def test_fences_stand_on_numpys_quartiles(rows):
    values = np.random.default_rng(rows).standard_t(3, rows)
    own = fit({"x": values}, outliers={"k": 2}).parameters().loc["x"]
    q1, q3 = np.quantile(values, [0.25, 0.75])
    assert (own.q1, own.q3, own.lower_fence, own.upper_fence) == (q1, q3, q1 - 2 * (q3 - q1), q3 + 2 * (q3 - q1))


@pytest.mark.parametrize("action", ["flag", "clip", "null", "quarantine"])
def test_a_zero_iqr_means_no_fences_and_the_fit_says_so(action):
    fitted = fit({"rain": RAIN}, "none", outliers={"action": action})
    data = apply(fitted, {"rain": RAIN}).data
    assert fitted.parameters().loc["rain", ["lower_fence", "upper_fence"]].isna().all()
    assert [finding.column for finding in fitted.report.findings if finding.kind == "no_fences"] == ["rain"]
    assert data.rain.tolist() == RAIN
    assert not data.is_outlier.any()


def test_flagging_changes_no_value():
    columns = {"rain": RAIN, "temp": TEMP}
    fitted = fit(columns, "none")
    result = apply(fitted, columns)
    assert fitted.parameters().loc["temp", ["lower_fence", "upper_fence"]].tolist() == [-3.5, 14.5]
    assert result.data.to_dict("list") == columns | {"is_outlier": [False] * 9 + [True]}
    assert result.report.rows.outliers == 1


def test_a_value_on_a_fence_or_a_null_is_no_outlier():
    data = apply(fit({"x": TEMP}), {"x": [-3.5, 14.5, None, np.nextafter(14.5, 15), -3.6]}).data
    assert data.is_outlier.tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("action", "last"), [("flag", [100]), ("clip", [14.5]), ("null", [np.nan]), ("quarantine", [])]
)
def test_scalers_are_fitted_on_the_treated_values(action, last):
    treated = np.array([*range(1, 10), *last], float)[:, None]
    assert_allclose(scaled(TEMP, outliers={"action": action}), StandardScaler().fit_transform(treated).ravel(), 1e-12)


def test_a_quarantined_row_is_left_out_of_every_columns_scale():
    columns = {"temp": TEMP, "other": range(10)}
    fitted = fit(columns, outliers={"columns": {"temp": "quarantine"}})
    result = apply(fitted, columns)
    assert fitted.parameters().loc["other", ["count", "max"]].tolist() == [9, 8]
    assert result.quarantine[["temp", "rejected_reasons"]].to_numpy().tolist() == [[100, "temp is outside its fences"]]
    assert (result.report.rows.accepted, result.report.rows.quarantined) == (9, 1)


def test_k_and_the_action_can_be_set_for_a_column_or_a_pattern():
    columns = dict.fromkeys(["a", "b1", "b2", "c", "d"], TEMP)
    rules = {"action": "clip", "column_flags": True, "columns": {"b*": {"k": 3}, "c": None, "d": "none"}}
    last = apply(fit(columns, "none", outliers=rules), columns).data.iloc[-1]
    assert_array_equal(last[list(columns)].astype(float), [14.5, 21.25, 21.25, np.nan, 100])
    assert last[[f"{name}_is_outlier" for name in columns]].tolist() == [True, True, True, True, False]


def test_a_nulled_outlier_can_be_filled():
    assert scaled(TEMP, {"method": "none", "fill": "median"}, outliers={"action": "null"})[-1] == 5


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"bounds": [2, 50]}, [2, 5, 50, np.nan]),
        ({"bounds": [None, 50]}, [-20, 5, 50, np.nan]),
        ({"bounds": [2, 50], "action": "clip"}, [2, 5, 14.5, np.nan]),
        ({"bounds": [20, 50], "action": "clip"}, [20, 20, 20, np.nan]),
    ],
)
def test_known_bounds_clip_beside_the_fences(rule, expected):
    assert_array_equal(scaled(TEMP, "none", [-20, 5, 70, None], outliers={"columns": {"x": rule}}), expected)


def test_the_scale_is_learned_within_the_bounds():
    weights = pd.Series([3, 15, 57.5, 100, 900])
    assert scaled(weights, "minmax", outliers={"bounds": [15, 100]}).tolist() == [0, 0, 0.5, 1, 1]
