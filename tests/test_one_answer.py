"""`apply`, `write`, `scale`, `apply_record` and `GateScaler` give one answer, whatever the settings and types."""

import warnings
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import scalegate
from scalegate.config.models import Method
from scalegate.sklearn import GateScaler

METHODS = get_args(Method)
DTYPES = ["float64", "float32", "Float64", "Float32", "float[pyarrow]", "int64", "int32", "Int64", "int64[pyarrow]"]
MARKS = [[], [-999.9], [-1, "?"], [999_999_999]]


def numbers(rng, dtype, marks, rows):
    values = rng.lognormal(1, 1, rows) * 10
    is_whole = "int" in dtype.lower()
    for mark in marks:
        if not isinstance(mark, str) and not (is_whole and mark % 1):
            values[rng.random(rows) < 0.1] = mark
    series = pd.Series(values.round() if is_whole else values).astype(dtype)
    return series if dtype in ("int64", "int32") else series.mask(rng.random(rows) < 0.1)


def case(seed):
    """Random types and settings, a training table, and a batch whose columns come in another order."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    dtypes, marks = {f"c{index}": pick(*DTYPES) for index in range(6)}, MARKS[seed % len(MARKS)]
    scaling = {
        name: {
            "method": pick(*METHODS),
            "fill": pick(None, None, "median", "mean", 3.5),
            "range": pick([0, 1], [-2, 3]),
            "clip": pick(True, False),
            "distribution": pick("uniform", "normal"),
        }
        for name in list(dtypes)[1:]
    }
    outliers = {
        name: {"action": pick("flag", "clip", "null", "none"), "bounds": pick([None, None], [5, None], [2, 90])}
        for name in scaling
    }
    config = {
        "split": {"by": "none"},
        "passthrough": ["c0"],
        "read": {"na_values": marks},
        "scaling": {"columns": scaling},
        "outliers": {"columns": outliers, "column_flags": pick(True, False)},
        "engine": {"chunk_rows": 17},
    }
    if seed % 3:
        declared = {
            name: {"dtype": "Int64" if "int" in dtype.lower() else pick("float32", "float64"), "nullable": True}
            | pick({}, {"default": 7})
            for name, dtype in reversed(dtypes.items())
        }
        config["schema"] = {"columns": declared}

    def table(rows):
        columns = {name: numbers(rng, dtype, marks, rows) for name, dtype in dtypes.items()}
        return pd.DataFrame(columns).assign(label=rng.choice(["a", "b", "?"], rows))

    return config, table(120), table(40).iloc[:, rng.permutation(7)]


def assert_same(found, expected):
    assert list(found.columns) == list(expected.columns)
    assert found.label.fillna("").tolist() == expected.label.fillna("").tolist()
    ours, theirs = (each.drop(columns="label").astype("Float64") for each in (found, expected))
    # A column that is only passed through keeps the precision that it came with.
    np.testing.assert_allclose(*(each.pop("c0").to_numpy(float, na_value=np.nan) for each in (ours, theirs)), 1e-7)
    assert_array_equal(*(each.to_numpy(float, na_value=np.nan) for each in (ours, theirs)))


@pytest.mark.parametrize("seed", range(48))
def test_every_path_gives_the_same_bits_in_the_training_order(here, seed):
    config, train, batch = case(seed)
    store = scalegate.Store("store", config)
    fitted = store.load(store.save(scalegate.fit(train, config)))
    with warnings.catch_warnings(action="ignore", category=scalegate.DriftWarning):
        expected = fitted.apply(batch).data
    assert list(expected.columns[:7]) == list(train.columns)

    batch.to_parquet("batch.parquet")
    fitted.write("batch.parquet", "out.parquet")
    assert_same(pd.read_parquet("out.parquet"), expected)
    cells = batch.astype({name: "float32" for name in batch if batch[name].dtype == "float[pyarrow]"})
    records = [{name: cells[name].array[row] for name in batch} for row in range(len(batch))]
    assert_same(pd.DataFrame(map(fitted.apply_record, records), dtype=object), expected)
    assert_same(fitted.scale(batch), expected[train.columns])
    assert_same(GateScaler(config=config).fit(train).transform(batch[train.columns]), expected[train.columns])
    for name in fitted.parameters().index:
        if batch[name].dtype in (np.float32, np.float64):
            others = dict.fromkeys(fitted.parameters().index, 10)
            array = pd.DataFrame(others | {name: batch[name]}).to_numpy(batch[name].dtype)
            column = list(fitted.parameters().index).index(name)
            assert_array_equal(fitted.scale(array)[:, column], expected[name].to_numpy(float, na_value=np.nan))
