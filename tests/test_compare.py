import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_limits

import scalegate
from scalegate.compare import compare


def table(rows=200):
    """The signal is tiny and the noise is huge, so distances mean nothing until both are scaled."""
    random = np.random.default_rng(0)
    signal = random.normal(0, 1, rows)
    return pd.DataFrame({"signal": signal / 1000, "noise": random.normal(0, 1000, rows), "y": signal * 50})


def means(found):
    return {score.scaler: score.mean for score in found.scores}


def test_the_known_result_on_breast_cancer(cli):
    load_breast_cancer(as_frame=True).frame.to_csv("cancer.csv", index=False)
    with open("config.yaml", "w") as config:
        config.write("split: {by: none}")
    with threadpool_limits(1):  # OpenMP threads spin while they wait, which is slow on shared cores
        found = cli("compare", "cancer.csv", "--target", "target", "--json").json
    scores = {score["scaler"]: score for score in found["scores"]}
    assert (round(scores["none"]["mean"], 2), round(scores["standard"]["mean"], 2)) == (0.93, 0.97)
    assert (found["metric"], len(found["features"]), len(scores["none"]["folds"])) == ("accuracy", 30, 10)
    assert found["scores"][-1]["scaler"] == "none"


def test_the_command_ranks_and_ends_with_a_line_that_the_config_accepts(cli, here):
    table().to_csv("data.csv", index=False)
    ran = cli("compare", "data.csv", "--target", "y", "--folds", 3)
    lines = ran.out.splitlines()
    assert lines[0] == "knn predicting y from 2 columns: 3 folds, 160 training rows"
    assert lines[-4].split()[0::3] == ["none", "worse"]
    assert lines[-3].startswith('log1p was skipped: log1p needs values above -1, and "noise" has')
    assert scalegate.load_config(yaml.safe_load(lines[-1])).scaling.method == lines[2].split()[0]
    assert [path.name for path in here.iterdir()] == ["data.csv"]


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("model", ["linear", "svm", "tree"])
def test_scaling_helps_every_model_but_a_tree(model, classes):
    data = table().assign(y=lambda t: np.where(t.y > 0, "up", "down") if classes else t.y)
    scores = means(compare(data, "y", model=model, folds=2))
    assert scores["standard"] > 0.85
    assert scores["none"] == scores["standard"] if model == "tree" else scores["none"] < 0.65


def test_held_out_rows_have_no_say():
    data = table().assign(part=["train", "test"] * 100)
    spoiled = data.assign(signal=data.signal.where(data.part == "train", 1e6), y=data.y.where(data.part == "train", 0))
    config = {"split": {"by": "column", "column": "part"}}
    assert compare(data, "y", config, folds=2) == compare(spoiled, "y", config, folds=2)


def test_scalers_are_fitted_inside_each_fold(monkeypatch):
    trained = []

    def watched(data, config):
        fitted = scalegate.fit(data, config)
        trained.append(fitted.artifact.lineage.rows["train"])
        return fitted

    monkeypatch.setattr("scalegate.compare.fit", watched)
    compare(table(), "y", folds=4)
    assert trained == [160, *[120] * 32]


def test_the_fits_inside_the_folds_tell_no_progress_of_their_own(monkeypatch):
    monkeypatch.setattr("scalegate.engine.engine.TINY_BYTES", 0)
    stages = []
    with scalegate.progress(lambda stage, *_: stages.append(stage)):
        compare(table(), "y", folds=2)
    assert set(stages[stages.index("comparing") :]) == {"comparing"}


def test_a_group_is_never_on_both_sides_of_a_fold():
    random = np.random.default_rng(1)
    people = pd.DataFrame({"person": range(60), "height": random.normal(size=60), "y": random.normal(size=60)})
    visits = people.loc[people.index.repeat(12)]
    leaky = compare(visits, "y", {"passthrough": "person"}, folds=3)
    grouped = compare(visits, "y", {"split": {"by": "group", "column": "person"}}, folds=3)
    assert means(leaky)["standard"] > 0.9
    assert means(grouped)["standard"] < 0


def test_time_folds_predict_only_the_future():
    data = pd.DataFrame({"day": pd.date_range("2024", periods=200), "x": range(200), "y": np.arange(200) * 0.5})
    shuffled = data.sample(frac=1, random_state=0).assign(late=lambda t: t.x.where(t.x > 100))
    assert means(compare(shuffled, "y", folds=3))["standard"] > 0.9
    assert means(compare(shuffled, "y", {"time": "day"}, folds=3))["standard"] < 0


def test_a_large_table_is_sampled_and_the_configs_exceptions_are_kept():
    data = table(5000).assign(y=lambda t: t.y.mask(t.index % 10 == 0), noise=lambda t: t.noise.mask(t.index % 7 == 0))
    config = {"scaling": {"columns": {"noise": "maxabs", "y": "none"}}, "engine": {"chunk_rows": 20}}
    found = compare(data, "y", config, folds=2, rows=200)
    assert (found.training_rows, 150 < found.rows < 220) == (4000, True)
    assert yaml.safe_load(found.scores[0].config)["scaling"]["columns"]["noise"] == {"method": "maxabs"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "signl"], 'target: there is no column "signl". Did you mean "signal"?'),
        (["--target", "y", "--folds", 90], "160 rows are too few for 90 folds. Use at most 25."),
        (["--target", "y", "--folds", 1], "2 or more folds"),
        (["--target", "y", "--task", "classify"], "too many values to be classes"),
        (["--target", "same"], "does not vary"),
        (["--target", "word", "--task", "regress"], "does not hold numbers"),
    ],
)
def test_mistakes_are_explained(cli, arguments, message):
    table().assign(same=1, word=["a", "b"] * 100).to_csv("data.csv", index=False)
    ran = cli("compare", "data.csv", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
