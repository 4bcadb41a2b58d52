"""log1p, power and quantile."""

import numpy as np
import pandas as pd
import pytest
from fitting import apply, fit, scaled
from numpy.testing import assert_allclose
from sklearn.preprocessing import PowerTransformer, QuantileTransformer

import scalegate

SHAPES = {
    "skewed": lambda random, rows: random.lognormal(1, 1, rows),
    "negative": lambda random, rows: -random.gamma(2, 3, rows),
    "both signs": lambda random, rows: random.gumbel(0.5, 2, rows),
    "mostly negative": lambda random, rows: random.gumbel(-3, 2, rows),
    "tied": lambda random, rows: random.poisson(2, rows).astype(float),
}


def samples(shape, rows):
    random = np.random.default_rng(0)
    return SHAPES[shape](random, rows), np.append(SHAPES[shape](random, 300) * 1.2, [np.nan, -40, 400])


def test_log1p_is_the_plain_logarithm():
    values = np.array([-0.5, 0, 1e-20, 3, 1e200, np.nan])
    assert_allclose(scaled(values, "log1p"), np.log1p(values), rtol=1e-15)


@pytest.mark.parametrize(("values", "fill"), [([-1, 2, 3], None), ([1, 2, 3], -5)])
def test_log1p_refuses_to_learn_from_what_has_no_logarithm(values, fill):
    with pytest.raises(scalegate.ConfigError, match=r'"x" has -\d\. Use power'):
        fit({"x": values}, {"method": "log1p", "fill": fill})


def test_a_later_value_without_a_logarithm_is_quarantined():
    result = apply(fit({"x": [0, 1, 2]}, "log1p", validation={"max_rejected": 0.9}), {"x": [-1, 0, -7]})
    assert result.data.x.tolist() == [0]
    assert result.quarantine.x.tolist() == [-1, -7]


@pytest.mark.parametrize("shape", SHAPES)
def test_power_equals_scikit_learn(shape):
    train, batch = samples(shape, 2000)
    expected = PowerTransformer().fit(train[:, None]).transform(batch[:, None]).ravel()
    fitted = fit({"x": train}, "power")
    data = apply(fitted, {"x": batch}).data
    assert_allclose(data.x, expected, rtol=1e-10, atol=1e-10)
    assert_allclose(fitted.inverse(data).x, batch, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "values",
    [
        [1961, 2012, 2016, 2018, 2019, 2020, 2021],
        [-2021, -2020, -2019, -2018, -2016, -2012, -1961],
        [2003, 2004, 2005, 2006, 2009, 2040],
        [1e9 + 1, 1e9 + 2, 1e9 + 5, 1e9 + 20],
        [1e-16, 2e-16, 3e-16, 9e-16],
        [-1e150, 3e149, 4e150],
        [-1e9, -3, 1, 5, 1e6],
        [0, 1],
    ],
    ids=str,
)
def test_power_is_finite_increasing_and_invertible_on_awkward_values(values):
    fitted = fit({"x": values}, "power")
    data = apply(fitted, {"x": values}).data
    assert (np.diff(data.x) > 0).all()
    assert (data.x.mean(), data.x.std(ddof=0)) == pytest.approx((0, 1), abs=1e-9)
    assert_allclose(fitted.inverse(data).x, values, rtol=1e-9, atol=1e-12 * (0 in values))


@pytest.mark.parametrize("constant", [0, 0.1, -7, 2020, 1e15])
def test_power_on_a_constant_only_centres(constant):
    fitted = fit({"x": [constant] * 5}, "power")
    data = apply(fitted, {"x": [constant, constant + 1, constant - 2]}).data
    assert_allclose(data.x, [0, 1, -2], atol=1e-12)
    assert_allclose(fitted.inverse(data).x, [constant, constant + 1, constant - 2], atol=1e-12)


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
@pytest.mark.parametrize("rows", [40, 5000])
@pytest.mark.parametrize("shape", SHAPES)
def test_quantile_equals_scikit_learn(shape, rows, distribution):
    train, batch = samples(shape, rows)
    oracle = QuantileTransformer(n_quantiles=min(rows, 500), output_distribution=distribution).fit(train[:, None])
    fitted = fit({"x": train}, {"method": "quantile", "distribution": distribution})
    data = apply(fitted, {"x": batch}).data
    assert_allclose(data.x, oracle.transform(batch[:, None]).ravel(), atol=1e-9)
    assert_allclose(fitted.inverse(data).x, batch.clip(train.min(), train.max()), atol=1e-9)


def test_quantile_tells_tiny_values_apart():
    assert_allclose(scaled([1e-16, 2e-16, 3e-16], {"method": "quantile", "distribution": "normal"})[1], 0, atol=1e-12)


@pytest.mark.parametrize("method", ["power", "quantile"])
def test_curves_learned_from_a_sample_are_repeatable_and_close(method):
    train = pd.DataFrame({"x": samples("skewed", 400_000)[0]})
    one, other = (fit(train, method, engine={"chunk_rows": rows}) for rows in (30_000, 131_072))
    oracle = PowerTransformer() if method == "power" else QuantileTransformer(subsample=None)
    assert one.artifact.identity() == other.artifact.identity()
    assert_allclose(one.scale(train[:2000]), oracle.fit(train).transform(train[:2000]), atol=0.02)


def test_a_version_stays_under_25_kb_a_column():
    random = np.random.default_rng(0)
    columns = {f"x{index}": -random.lognormal(-300, 1, 20_000) for index in range(4)}
    times = {"time": pd.date_range("2024-01-01", periods=20_000, freq="10min")}
    assert len(fit(columns | times, "quantile", time="time").artifact.to_json()) < 4 * 25_000
