import pickle

import numpy as np
import pandas as pd
import pytest
from fitting import apply
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import scalegate
from scalegate.sklearn import GateScaler


@pytest.fixture(scope="module")
def cancer():
    with threadpool_limits(1):  # OpenMP threads spin while they wait, which is slow on shared cores
        yield load_breast_cancer(return_X_y=True, as_frame=True)


@estimator_checks.parametrize_with_checks([GateScaler(), GateScaler("quantile", action="clip", fill="median")])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")  # these checks mix them on purpose
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_scikit_learns_checks_of_names_and_output(check):
    getattr(estimator_checks, check)("GateScaler", GateScaler())


def test_standardising_lifts_nearest_neighbours_from_93_to_97_percent(cancer):
    scaled = cross_val_score(make_pipeline(GateScaler(), KNeighborsClassifier()), *cancer, cv=10)
    assert cross_val_score(KNeighborsClassifier(), *cancer, cv=10).mean().round(2) == 0.93
    assert scaled.mean().round(2) == 0.97
    assert_array_equal(scaled, cross_val_score(make_pipeline(StandardScaler(), KNeighborsClassifier()), *cancer, cv=10))


def test_a_grid_search_finds_a_scaler_whose_version_can_be_saved(cancer, tmp_path):
    X, y = cancer
    grid = {"gatescaler__method": ["none", "robust"], "gatescaler__action": ["flag", "clip"]}
    search = GridSearchCV(make_pipeline(GateScaler(), KNeighborsClassifier()), grid, cv=3).fit(X, y)
    best, store = pickle.loads(pickle.dumps(search.best_estimator_))[0], scalegate.Store(tmp_path)
    assert best.method == "robust"
    assert_array_equal(apply(store.load(store.save(best.fitted_)), X).data[X.columns], best.transform(X))


@pytest.mark.parametrize("order", ["C", "F"])
def test_many_blocks_on_threads_equal_standard_scaler_and_leave_the_input_alone(order):
    X = np.random.default_rng(0).normal(5, 3, (300_001, 4)).copy(order)
    before, scaler = X.copy(), GateScaler().fit(X[:20_000])
    scaled = scaler.transform(X)
    assert_allclose(scaled, StandardScaler().fit(X[:20_000]).transform(X), atol=1e-12)
    assert_allclose(scaler.inverse_transform(scaled), X, atol=1e-12)
    assert_array_equal(X, before)


def test_no_row_is_dropped_even_under_quarantine():
    X = np.array([*range(9), 1000.0])[:, None]
    assert GateScaler("minmax", action="quarantine").fit_transform(X).ravel().tolist() == (X.ravel() / 8).tolist()


def test_a_config_supplies_what_the_arguments_do_not_and_holds_no_row_out():
    X = pd.DataFrame({"a": [0, 2, 4], "b": [1.0, 2, 4], "shop": [7, 8, 9], "kind": list("xyx")}, index=[5, 5, 3])
    config = {"split": {"by": "group", "column": "shop"}, "scaling": {"method": "robust", "columns": {"b": "maxabs"}}}
    scaler = GateScaler("minmax", config=config).set_output(transform="pandas")
    scaled = scaler.fit_transform(X)
    pd.testing.assert_frame_equal(scaled, X.assign(a=[0, 0.5, 1], b=[0.25, 0.5, 1]))
    pd.testing.assert_frame_equal(scaler.inverse_transform(scaled), X, check_dtype=False)


def test_passthrough_and_missing_marks_work_on_arrays():
    scaler = GateScaler("maxabs", config={"passthrough": "x0", "read": {"na_values": [-200]}})
    assert_array_equal(scaler.fit_transform([[-200, 2], [5, -200], [7, 4]])[:, 1], [0.5, np.nan, 1])
    assert_array_equal(scaler.transform([[5, 2]]), [[5, 0.5]])


def test_mistakes_are_named():
    with pytest.raises(scalegate.ConfigError, match=r"scaling\.method"):
        (scaler := GateScaler("zscore")).fit([[1], [2]])
    with pytest.raises(NotFittedError):
        scaler.transform([[1]])
    with pytest.raises(ValueError, match='"x1": inf cannot be scaled'):
        GateScaler(action="clip").fit([[1, 1], [2, 2]]).transform([[1, np.inf]])
    with pytest.raises(scalegate.BatchRejected, match="x0 is infinite"):
        GateScaler().fit([[1], [np.inf]])
