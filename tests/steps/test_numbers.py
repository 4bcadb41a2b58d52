"""Known answers, and the inputs on which scalers are known to go wrong."""

from math import sqrt

import numpy as np
import pandas as pd
import pytest
from fitting import apply, fit, scaled
from numpy.testing import assert_allclose

import scalegate


def constructed(middle):
    """NIST's Statistical Reference Datasets NumAcc2 to 4: a value, then 500 pairs 0.1 below and above it."""
    return [float(f"{middle}.2"), *[float(f"{middle}.1"), float(f"{middle}.3")] * 500]


def test_five_odd_numbers():
    assert_allclose(scaled([1, 3, 5, 7, 9]), [-1.41421, -0.70711, 0, 0.70711, 1.41421], atol=1e-5)
    assert scaled([1, 3, 5, 7, 9], "minmax").tolist() == [0, 0.25, 0.5, 0.75, 1]


def test_two_columns_of_different_size():
    columns = {"a": [12, 45, 75, 7, 15], "b": [0.007, 1.5, 2.005, 0.8, 0.045]}
    data = apply(fit(columns), columns).data
    assert_allclose(data.loc[[0, 2], ["a", "b"]], [[-0.72905466, -1.09507083], [1.71405403, 1.43610862]], atol=1e-8)


def test_zeros_and_ones():
    assert scaled([0, 1, 0, 1]).tolist() == [-1, 1, -1, 1]
    assert scaled([0, 0, 1, 1]).tolist() == [-1, -1, 1, 1]


def test_a_wide_spread():
    values = [1, 99, 789, 5, 6859, 541, 94142, 7, 50826, 35464]
    own = fit({"x": values}).parameters().loc["x"]
    assert (own["mean"], own["std"]) == pytest.approx((18873.3, 30314.435779), abs=1e-6)
    assert scaled(values)[6] == pytest.approx(2.48293257, abs=1e-8)


@pytest.mark.parametrize("chunk_rows", [7, 500, None])
@pytest.mark.parametrize(
    ("values", "mean", "deviation"),
    [
        ([10000001, 10000003, 10000002], 10000002, 1),
        (constructed(1), 1.2, 0.1),
        (constructed(1000000), 1000000.2, 0.1),
        (constructed(10000000), 10000000.2, 0.1),
    ],
    ids=["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4"],
)
def test_certified_moments_in_any_chunking(values, mean, deviation, chunk_rows):
    own = fit({"x": values}, engine={"chunk_rows": chunk_rows}).parameters().loc["x"]
    assert own["mean"] == pytest.approx(mean, rel=1e-14, abs=0)
    assert own["std"] * sqrt(len(values) / (len(values) - 1)) == pytest.approx(deviation, rel=1e-8, abs=0)


@pytest.mark.parametrize("method", ["standard", "minmax", "robust"])
@pytest.mark.parametrize("values", [[0.1, 0.1, 0.1], [0.3, 0.1 + 0.2, 0.3]])
def test_a_constant_is_centred_and_noted(values, method):
    fitted = fit({"x": values}, method)
    assert fitted.parameters().scale.x == 1
    assert "constant" in [finding.kind for finding in fitted.report.findings]
    assert_allclose(apply(fitted, {"x": [*values, values[0] + 0.1]}).data.x, [0, 0, 0, 0.1], atol=1e-15)


def test_small_is_not_constant():
    assert_allclose(scaled([1e-16, 2e-16, 3e-16], "minmax"), [0, 0.5, 1], atol=1e-15)
    assert_allclose(scaled([1e-16, 2e-16, 3e-16], "robust"), [-1, 0, 1], atol=1e-15)


def test_robust_without_an_iqr_falls_back_and_says_so():
    values = [4, 4, 4, 4, 4, 4, 9]
    assert_allclose(scaled(values, "robust"), [0] * 6 + [5 / np.std(values)])
    assert b"the scale is the standard deviation" in fit({"x": values}, "robust").artifact.to_json()


def test_float32_is_summed_in_double_precision():
    assert fit({"x": np.float32([16777216, 1, 1, 1, 1])}).parameters()["mean"].x == 3355444
    assert scaled(np.float32([-3e20, 3e20])).tolist() == [-1, 1]


def test_squares_neither_overflow_nor_vanish():
    assert_allclose(scaled([-1e250, 1e250]), [-1, 1])
    assert_allclose(scaled([1e-250, 3e-250]), [-1, 1])


def test_a_chunk_of_nulls_and_a_chunk_of_one(tmp_path):
    for index, values in enumerate([[None], [2], [4, 6, 8]]):
        pd.DataFrame({"x": values}, dtype=float).to_parquet(tmp_path / f"{index}.parquet")
    own = scalegate.fit(tmp_path, {"split": {"by": "none"}, "engine": {"chunk_rows": 1}}).parameters().loc["x"]
    assert (own["count"], own["mean"], own["std"]) == (4, 5, sqrt(5))


def test_an_infinite_value_rejects_its_row_and_touches_no_parameter():
    values = [1, np.inf, 2, -np.inf, 3]
    fitted = fit({"x": values}, validation={"max_rejected": 0.5})
    assert fitted.parameters().equals(fit({"x": [1, 2, 3]}).parameters())
    assert apply(fitted, {"x": values}).quarantine.rejected_reasons.tolist() == ["x is infinite"] * 2


def test_a_declared_number_with_no_training_value_points_to_passthrough():
    with pytest.raises(scalegate.ConfigError, match=r'"gone".*passthrough'):
        fit({"x": [1, 2], "gone": [np.nan, np.nan]}, schema={"columns": {"gone": {"dtype": "float", "nullable": True}}})


def test_held_out_values_change_nothing_that_is_learned():
    tables = [pd.DataFrame({"x": [1, 2, 3, held], "part": ["train"] * 3 + ["test"]}) for held in (1000, -1000)]
    one, other = (fit(table, "minmax", split={"by": "column", "column": "part"}) for table in tables)
    assert one.artifact.parameters == other.artifact.parameters
    assert one.artifact.baseline.model_dump() == other.artifact.baseline.model_dump()
    assert one.split(tables[0])["test"].x.tolist() == [499.5]


def test_columns_are_matched_by_name():
    fitted = fit({"a": [0, 10], "b": [0, 100]}, "minmax")
    batch = pd.DataFrame({"b": [50], "a": [1]})
    assert apply(fitted, batch).data.to_dict("list") == {"b": [0.5], "a": [0.1], "is_outlier": [False]}
    assert fitted.scale(batch).to_dict("list") == {"b": [0.5], "a": [0.1]}
