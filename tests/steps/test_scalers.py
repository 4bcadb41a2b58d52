"""The linear scalers: laws first, then scikit-learn as the oracle."""

import threading
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from fitting import apply, fit, scaled
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing

import scalegate
from scalegate.config.models import Method
from scalegate.engine import engine
from scalegate.jobs import training_rows
from scalegate.read.typed import Reader
from scalegate.steps.scalers import SCALERS, Scaler
from scalegate.steps.step import Step

METHODS = get_args(Method)
ORACLES = [
    ("standard", preprocessing.StandardScaler()),
    ("minmax", preprocessing.MinMaxScaler()),
    ({"method": "minmax", "range": [-1, 3]}, preprocessing.MinMaxScaler((-1, 3))),
    ({"method": "minmax", "range": [-1, 3], "clip": True}, preprocessing.MinMaxScaler((-1, 3), clip=True)),
    ("robust", preprocessing.RobustScaler()),
    ("maxabs", preprocessing.MaxAbsScaler()),
    ("none", preprocessing.FunctionTransformer()),
]


def table(seed, rows=700):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "bell": random.normal(50, 8, rows),
            "skewed": random.lognormal(0, 1, rows),
            "counts": random.poisson(4, rows).astype(float),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.05)


@pytest.mark.parametrize("method", METHODS)
def test_nulls_stay_null_order_is_kept_and_the_inverse_restores(method):
    train = table(0)
    fitted = fit(train, method)
    data = apply(fitted, train).data[train.columns]
    assert data.isna().equals(train.isna())
    assert data.skewed.rank().equals(train.skewed.rank())
    assert_allclose(fitted.inverse(data), train, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_chunk_size_and_workers_change_no_parameter(method, monkeypatch):
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", 400)  # or the sample would be all of the table
    config = {"scaling": {"method": method, "shared": [["bell", "counts"]]}, "outliers": {"action": "clip"}}
    alone = fit(table(1), **config, engine={"workers": 1})

    together, workers, chunk = threading.Barrier(3, timeout=30), set(), Reader.chunk

    def first_three_together(reader, run):
        if len(workers) < 3:
            workers.add(threading.current_thread())
            together.wait()
        return chunk(reader, run)

    monkeypatch.setattr(engine, "TINY_BYTES", 0)
    monkeypatch.setattr(Reader, "chunk", first_three_together)
    shared = fit(table(1), **config, engine={"chunk_rows": 97, "workers": 3})
    assert len(workers - {threading.current_thread()}) == 3
    assert shared.artifact.identity() == alone.artifact.identity()


def test_every_method_of_the_config_has_a_scaler():
    assert set(SCALERS) == set(METHODS)


@pytest.mark.parametrize("forgotten", ["learn", "apply", "inverse"])
def test_a_step_that_forgets_a_method_cannot_be_built(forgotten):
    methods = {"learn": classmethod(lambda *_: None), "apply": lambda *_: None, "inverse": lambda *_: None}
    assert type("Whole", (Step,), methods)().output_columns("x") == ["x"]
    del methods[forgotten]
    with pytest.raises(TypeError, match=forgotten):
        type("Partial", (Step,), methods)()


def test_a_scaler_that_forgets_its_line_cannot_be_built():
    with pytest.raises(TypeError, match="line"):
        type("Partial", (Scaler,), {})(method="standard", center=0, scale=1)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_version_scales_to_the_same_bits(method, tmp_path):
    fitted, store = fit(table(2), {"method": method, "fill": "mean"}), scalegate.Store(tmp_path)
    assert apply(store.load(store.save(fitted)), table(3)).data.equals(apply(fitted, table(3)).data)


@pytest.mark.parametrize(("scaling", "oracle"), ORACLES, ids=str)
def test_equal_to_scikit_learn(scaling, oracle):
    train, batch = table(4).assign(negative=lambda t: -t.bell), (table(5) * 1.5).assign(negative=lambda t: 60 - t.bell)
    data = apply(fit(train, scaling), batch).data[train.columns]
    assert_allclose(data, oracle.fit(train).transform(batch), rtol=1e-12, atol=1e-12)


def test_a_table_larger_than_its_sample_is_scaled_as_exactly():
    train = table(6, 300_000)[["skewed"]]
    fitted = fit(train, "robust", outliers={"action": "null", "k": 3})
    kept = train.where(train <= fitted.parameters().upper_fence.skewed)
    assert_allclose(fitted.scale(train), preprocessing.RobustScaler().fit_transform(kept), rtol=1e-12, atol=1e-12)


def test_a_column_follows_its_own_name_before_a_pattern_and_the_section_otherwise():
    columns = {name: [1.0, 2, 4] for name in ("p1", "p2", "q", "r[1]")}
    scaling = {"method": "minmax", "range": [0, 3], "columns": {"p*": "maxabs", "p2": "none", "r[1]": {"clip": True}}}
    data = apply(fit(columns, scaling), {name: [8.0] for name in columns}).data
    assert data.iloc[0].tolist()[:4] == [2, 8, 7, 3]


def test_pixels_share_the_minimum_and_maximum_of_the_whole_table():
    columns = {"pixel0": [0, 0, 0], "pixel1": [0, 51, 102], "pixel2": [255, 204, 51], "age": [10, 20, 30]}
    data = apply(fit(columns, {"method": "minmax", "shared": "pixel*"}), columns).data
    assert_array_equal(data.filter(like="pixel"), pd.DataFrame(columns).filter(like="pixel") / 255)
    assert data.age.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("method", METHODS)
def test_a_shared_scale_is_that_of_the_columns_stacked(method):
    train = table(7)
    data = apply(fit(train, {"method": method, "shared": [["bell", "skewed"]]}), train).data
    stacked = scaled(pd.concat([train.bell, train.skewed]).to_numpy(), method)
    assert_allclose(pd.concat([data.bell, data.skewed]), stacked, rtol=1e-12, atol=1e-12)


def test_columns_that_share_a_scale_must_share_a_method():
    with pytest.raises(scalegate.ConfigError, match="share a scale but not a method"):
        fit(table(8), {"shared": "*", "columns": {"bell": "robust"}})


@pytest.mark.parametrize(("fill", "value"), [("median", 2), ("mean", 4), (7, 7), (0, 0)])
def test_nulls_are_filled_in_the_columns_own_units_and_do_not_move_the_scale(fill, value):
    assert scaled([1, 2, 9, None], {"method": "minmax", "fill": fill}, [np.nan, 9]).tolist() == [(value - 1) / 8, 1]


def test_drift_is_judged_before_filling():
    fitted = fit(table(9), {"fill": "median"})
    result = apply(fitted, table(10).assign(bell=lambda t: t.bell.mask(t.index % 2 == 0)))
    assert result.data.bell.notna().all()
    assert [(finding.column, finding.kind) for finding in result.report.problems] == [("bell", "missing")]
