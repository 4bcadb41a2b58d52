import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import yaml
from jsonschema import Draft202012Validator
from systems import needs_any_name, not_on_windows

import scalegate
from scalegate.config.json_schema import json_schema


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


@pytest.mark.parametrize(
    ("written", "value", "meant"),
    [
        ("${V:-a}", None, "a"),
        ("${V:-a}", "", "a"),
        ("${V:-a}", "b", "b"),
        ("x${V-a}", None, "xa"),
        ("x${V-a}", "", "x"),
        ("x${V:-}", None, "x"),
        ("${V:-s3://bucket:9/a}/b", None, "s3://bucket:9/a/b"),
        ("${V:-a, [b]: c #d?}", None, "a, [b]: c #d?"),
        ("${V:-${NOT_SET:-a}/b}", None, "a/b"),
        ("${V:-${NOT_SET}}", "b", "b"),
        ("${V}", "p${a:?}$s", "p${a:?}$s"),
    ],
)
def test_a_default_applies_as_in_a_shell_wherever_it_stands(tmp_path, monkeypatch, written, value, meant):
    if value is not None:
        monkeypatch.setenv("V", value)
    text = "name: @\npassthrough: [@, '@']\nread: {sheet: @}\nscaling: {columns: {@: none}}".replace("@", written)
    config = loaded(tmp_path, text)
    assert {config.name, *config.passthrough, config.read.sheet, *config.scaling.columns} == {meant}
    assert scalegate.load_config({"name": written}).name == meant


@not_on_windows("its home folder is not HOME")
def test_a_default_may_be_a_path_a_number_or_a_choice_and_editors_accept_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    text = """
store: ${V:-versions}
output: ${V:-~/out}
outliers:
  k: ${V:-3}
  action: ${V-clip}
flows:
  notify: ${V:-slack-webhook/team}
"""
    config = loaded(tmp_path, text)
    assert (config.store, config.output) == (str(tmp_path / "versions"), "/home/ann/out")
    assert (config.outliers.k, config.outliers.action, config.flows.notify) == (3, "clip", "slack-webhook/team")
    Draft202012Validator(json_schema()).validate(yaml.safe_load(text))


def test_a_dollar_that_is_no_variable_stays(tmp_path):
    (tmp_path / "US$data").mkdir()
    config = loaded(tmp_path, "train: US$data/t.csv\nbatches: https://ann:p$A@host/a.csv?$limit=5\ntime: $when")
    assert (config.train, config.time) == (str(tmp_path / "US$data/t.csv"), "$when")


def test_an_unset_variable_in_a_query_is_not_sent_as_text(tmp_path):
    config = loaded(tmp_path, "train: {url: 'sqlite://', query: select :day, params: {day: ${NOT_SET}}}")
    with pytest.raises(scalegate.ConfigError, match="NOT_SET is not set"):
        scalegate.fit(None, config)


@pytest.mark.parametrize("url", ["sqlite:///a.db", "sqlite+pysqlite:///./a.db?timeout=1", "sqlite:///{here}/b.db"])
@needs_any_name
def test_a_sqlite_path_starts_at_the_config(here, url):
    (folder := here / "project [old]?").mkdir()
    for path in (folder / "a.db", here / "b.db"):
        with closing(sqlite3.connect(path)) as database:
            pd.DataFrame({"x": range(10)}).to_sql("t", database, index=False)
    config = loaded(folder, f"train: {{url: '{url.format(here=here)}', query: select x from t}}")
    assert scalegate.fit(None, config).report.rows.read == 10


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
        *(
            (f"store: {form}", 'store: a "${" starts no variable')
            for form in ("${V:=a}", "${V:?no}", "${V:+a}", "${V:a}", "${}", "${V", "${{ env.V }}", "${V:-${a.b}}")
        ),
        ("train: {url: ${V:=a}, query: x}", 'train: a "${" starts no variable'),
        ("store: $STORE", "store: a variable needs braces. Write ${STORE}."),
        ("output: out_$stage/x", "Write ${stage}."),
        ("output: s3://$BUCKET/x", "Write ${BUCKET}."),
        pytest.param(
            "output: ~no_such_user/x", "there is no user no_such_user", marks=not_on_windows("any user has a home")
        ),
        ("store: ${NOT_SET:-}", "store: the path is empty"),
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
