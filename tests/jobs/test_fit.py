"""The laws of fitting: only training rows count, and nothing about how the work was done does."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scalegate
from scalegate.jobs import training_rows

SPLITS = {
    "time": {"time": "at"},
    "random": {"split": {"by": "random", "seed": 3}},
    "group": {"split": {"by": "group", "column": "site"}},
    "column": {"split": {"by": "column", "column": "part"}},
    "validation": {"time": "at", "split": {"test": 0.2, "validation": 0.1}},
}
TREATED = {
    "outliers": {"columns": {"x": "clip", "y": "quarantine"}},
    "scaling": {"columns": {"x": "robust", "n": "power"}},
}


def table(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 40 * 24, rows), "h"),
            "x": rng.lognormal(size=rows),
            "y": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(1e6, 3, rows)),
            "n": rng.poisson(4, rows),
            "site": rng.choice([f"s{number}" for number in range(30)], rows),
            "label": rng.choice(["a", "b", "c"], rows),
            "part": rng.choice(["train", "Test"], rows, p=[0.7, 0.3]),
        }
    )


def learned(fitted):
    document = json.loads(fitted.artifact.to_json())
    return document["parameters"], document["baseline"]


@pytest.fixture(params=[250_000, 300], ids=["one pass", "sampled"])
def sample_size(request, monkeypatch):
    """A small sample sends a small table down the path of a large one."""
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", request.param)


@pytest.mark.usefixtures("sample_size")
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("seed", [0, 1])
def test_changing_held_out_measurements_changes_nothing_learned(split, seed):
    data, config, rng = table(seed=seed), SPLITS[split] | (TREATED if seed else {}), np.random.default_rng(seed)
    held_out = ~data.index.isin(scalegate.fit(data, SPLITS[split]).split(data)["train"].index)
    changed = data.copy()
    changed.loc[held_out, ["x", "y"]] = rng.choice([-1e9, 0, np.nan, 1e9], (held_out.sum(), 2))
    changed.loc[held_out, ["n", "label"]] = [999, "new"]
    assert 0.1 < held_out.mean() < 0.4
    assert learned(scalegate.fit(changed, config)) == learned(scalegate.fit(data, config))


@pytest.mark.usefixtures("sample_size")
@pytest.mark.parametrize("split", SPLITS)
def test_parameters_are_those_of_the_training_partition(split):
    data = table()
    fitted = scalegate.fit(data, SPLITS[split])
    parts = fitted.split(data)
    train, found = data.loc[parts["train"].index, ["x", "y", "n"]], fitted.parameters()
    assert sorted(np.concatenate([part.index for part in parts.values()])) == list(data.index)
    np.testing.assert_allclose(found[["mean", "std"]].T, [train.mean(), train.std(ddof=0)], rtol=1e-11)
    np.testing.assert_array_equal(found[["q1", "median", "q3"]].T, np.nanquantile(train, [0.25, 0.5, 0.75], axis=0))
    assert parts["train"].x.mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.usefixtures("sample_size")
@pytest.mark.parametrize("split", ["time", "random", "group"])
def test_format_chunk_size_and_workers_change_no_bit(tmp_path, split):
    data, config = table(), SPLITS[split] | TREATED
    data.to_csv(tmp_path / "t.csv", index=False)
    data.to_parquet(tmp_path / "t.parquet", row_group_size=333)
    ways = [(data, 97, 3), (pa.table(data), 1000, 1), (tmp_path / "t.csv", 211, 2), (tmp_path / "t.parquet", 150, 4)]
    expected = scalegate.fit(data, config)
    for source, rows, workers in ways:
        fitted = scalegate.fit(source, config | {"engine": {"chunk_rows": rows, "workers": workers}})
        assert learned(fitted) == learned(expected)
        assert fitted.artifact.lineage.fingerprint == expected.artifact.lineage.fingerprint


def test_a_time_split_holds_out_the_latest_rows_and_keeps_ties_together():
    data = table()
    train, validation, test = scalegate.fit(data, SPLITS["validation"]).split(data).values()
    assert train["at"].max() < validation["at"].min() <= validation["at"].max() < test["at"].min()
    assert [len(train), len(validation), len(test)] == pytest.approx([1400, 200, 400], abs=8)


def test_a_random_split_has_its_exact_share_and_follows_its_seed():
    data = table(50)
    first, again, other = (
        scalegate.fit(data, {"split": {"seed": seed}}).split(data)["test"].index for seed in (1, 1, 2)
    )
    assert len(first) == 10
    assert list(first) == list(again) != list(other)


def test_no_group_is_on_both_sides():
    data = table()
    parts = scalegate.fit(data, SPLITS["group"]).split(data)
    assert len(parts["test"])
    assert not set(parts["train"].site) & set(parts["test"].site)


def test_a_random_split_of_other_rows_is_refused_since_it_would_leak():
    data = table()
    with pytest.raises(scalegate.ConfigError, match="not the rows that were fitted"):
        scalegate.fit(data).split(data.sample(frac=1, random_state=0))


def test_a_row_that_names_no_partition_is_rejected():
    with pytest.raises(scalegate.BatchRejected, match="part is not train, validation or test in 1 row: row 2"):
        scalegate.fit(pd.DataFrame({"x": [1, 2], "part": ["train", "tset"]}), SPLITS["column"])


@pytest.mark.usefixtures("sample_size")
def test_rejected_rows_teach_nothing():
    data = table()
    schema = {"columns": {"x": {"dtype": "float64", "less_than": 3}}}
    config = {"schema": schema, "validation": {"max_rejected": 0.5}, "split": {"by": "none"}}
    fitted = scalegate.fit(data, config | {"engine": {"chunk_rows": 128}})
    assert fitted.parameters().loc["n", "mean"] == pytest.approx(data.n[data.x < 3].mean(), rel=1e-14)
    assert fitted.report.status == "warn"


def test_a_file_that_changes_between_passes_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", 300)
    table(30_000).to_parquet(path := tmp_path / "t.parquet")

    def rewrite(stage, *_):
        if stage == "validating":
            table(5000, seed=1).to_parquet(tmp_path / "new")
            (tmp_path / "new").replace(path)

    with scalegate.progress(rewrite), pytest.raises(scalegate.StorageError, match="changed while it was being read"):
        scalegate.fit(path)


def test_text_that_spills_to_disk_gives_the_same_version(tmp_path, monkeypatch):
    table().to_csv(path := tmp_path / "t.csv", index=False)
    in_memory = scalegate.fit(path).artifact.identity()
    monkeypatch.setattr("scalegate.read.spool.MEMORY_BYTES", 30_000)
    assert scalegate.fit(path, {"engine": {"chunk_rows": 300}}).artifact.identity() == in_memory
