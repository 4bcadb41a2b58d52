import pandas as pd
import pytest

import scalegate


def loaded(folder, text):
    (folder / "config.yaml").write_text(text)
    return scalegate.load_config(folder / "config.yaml")


def test_paths_are_relative_to_the_file(tmp_path):
    config = loaded(tmp_path, "train: data/t.csv\nbatches: s3://bucket/*.csv")
    assert (config.train, config.batches) == (str(tmp_path / "data/t.csv"), "s3://bucket/*.csv")
    assert config.store == str(tmp_path / "artifacts")


def test_variables_work_inside_braces_and_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("DB", "postgresql://ann:p#a, ss}@db/x")
    config = loaded(tmp_path, "train: {url: ${DB}, query: select 1}")
    assert config.train.url.get_secret_value() == "postgresql://ann:p#a, ss}@db/x"
    assert "p#a" not in repr(config)


def test_an_unset_variable_matters_only_where_it_is_used(tmp_path):
    config = loaded(tmp_path, "train: ${NOT_SET}/t.csv")
    with pytest.raises(scalegate.ConfigError, match="NOT_SET is not set"):
        scalegate.fit(None, config)


def test_yaml_s_own_words_mean_what_the_user_meant(tmp_path):
    config = loaded(tmp_path, "outliers: {action: null, columns: {no: clip, 007: {k: 3}}}\npassthrough: [2020, No, on]")
    assert (config.outliers.action, config.outliers.of("no").action) == ("null", "clip")
    assert (config.outliers.of("007").k, config.outliers.of("007").action) == (3, "null")
    assert config.passthrough == ("2020", "No", "on")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scalling: {}", 'scalling: unknown key. Did you mean "scaling"?'),
        ("scaling: {columns: {x: {metod: robust}}}", 'scaling.columns.x.metod: unknown key. Did you mean "method"?'),
        ("train: {url: x, qeury: y}", 'Did you mean "query"?'),
        ("scaling: {method: zscore}", "scaling.method: it should be 'standard'"),
        ("scaling: robust", "scaling: expected a section with keys such as method"),
        ("split: {test: 1.5}", "split.test: it should be less than 1"),
        ("split: {by: group}", '"column" goes with by: group'),
        ("split: {by: time}", 'needs "time" to name a column'),
        ("store: ${NOT_SET}", "store: the environment variable NOT_SET is not set"),
        ("a: [", "line 2"),
        ("- a", "expected lines of `key: value`"),
        ("time: a\ntime: b", '"time" is repeated'),
    ],
)
def test_a_wrong_config_names_the_key_and_the_cause(tmp_path, text, message):
    with pytest.raises(scalegate.ConfigError) as error:
        loaded(tmp_path, text)
    assert str(error.value).startswith(str(tmp_path / "config.yaml"))
    assert message in str(error.value)


@pytest.mark.parametrize("config", [{"time": "tmp"}, {"passthrough": "tmp"}, {"scaling": {"columns": {"tmp": "none"}}}])
def test_a_setting_that_names_no_column_suggests_the_nearest(config):
    with pytest.raises(scalegate.ConfigError, match=r'no column "tmp". Did you mean "temp"\?'):
        scalegate.fit(pd.DataFrame({"temp": [1, 2]}), config)
