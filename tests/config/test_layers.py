"""A config that extends another."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from jsonschema import Draft202012Validator

from scalegate import ConfigError, Store, fit, load_config
from scalegate.config.json_schema import json_schema

pytestmark = pytest.mark.usefixtures("here")
TABLE = pd.DataFrame({"x": [float(n * n % 37) for n in range(50)]})
VALIDATOR = Draft202012Validator(json_schema())


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def save(path):
    return Store.from_config(path).save(fit(TABLE, config=path))


@pytest.mark.parametrize(
    ("base", "child", "whole"),
    [
        ("outliers: {k: 3, action: clip}", "outliers: {k: 2}", "outliers: {k: 2, action: clip}"),
        ("passthrough: [a, b]", "passthrough: [c]", "passthrough: [c]"),
        ("outliers: {k: 3, action: clip}", "outliers: {k: null}", "outliers: {action: clip}"),
        ("outliers: {k: 3}\nstore: s", "outliers:\nstore:", ""),
        ("", "drift: {ignore: null}", ""),
        ("roles: {a: label, b: label}", "roles: {a: null}", "roles: {b: label}"),
        ("outliers: {action: clip}", "outliers: {action: null}", "outliers: {action: 'null'}"),
        ("scaling: {fill: 0}", "scaling: {columns: {a: {fill: null}}}", "scaling: {fill: 0, columns: {a: {fill: }}}"),
        (
            "scaling: {columns: {a: robust}}",
            "scaling: {columns: {a: {fill: 0}}}",
            "scaling: {columns: {a: {method: robust, fill: 0}}}",
        ),
        ("train: {url: 'x://', query: q}", "train: {url: 'y://'}", "train: {url: 'y://', query: q}"),
        ("store: ${NO_SUCH_VARIABLE}", "store: ${NO_SUCH_VARIABLE:-s}", "store: s"),
    ],
)
def test_two_files_say_what_one_would(base, child, whole):
    write("base.yaml", base)
    extended = load_config(write("a.yaml", f"extends: base.yaml\n{child}"))
    VALIDATOR.validate(yaml.safe_load(Path("a.yaml").read_text()))
    assert extended.model_dump(exclude_unset=True) == load_config(write("a.yaml", whole)).model_dump(exclude_unset=True)


def test_the_childs_patterns_are_tried_first():
    write("base.yaml", "scaling: {columns: {'*': robust}}")
    scaling = load_config({"extends": "base.yaml", "scaling": {"columns": {"p*": "maxabs"}}}).scaling
    assert (scaling.of("price").method, scaling.of("temp").method) == ("maxabs", "robust")


def test_each_path_in_a_chain_starts_at_the_file_that_states_it(monkeypatch):
    monkeypatch.setenv("BASE", "base")
    write("common/root.yaml", "schema: s.yaml\ntrain: {url: 'sqlite:///t.db', query: a}")
    write("base.yaml", "extends: common/root.yaml\nname: w\ntrain: {query: b}")
    config = load_config(write("envs/ci.yaml", "extends: ../${BASE}.yaml\nname: w\nbatches: in"))
    assert (config.schema_, config.batches, config.store) == ("common/s.yaml", "envs/in", "artifacts")
    assert config.train.url.get_secret_value() == "sqlite:///common/t.db"


@pytest.mark.parametrize(
    ("base", "child", "message"),
    [
        ("extends: a.yaml", "", "cycle: a.yaml extends base.yaml extends a.yaml"),
        ("extends: gone.yaml", "", "^base.yaml: extends: there is no file gone.yaml"),
        ("extends: [b.yaml]", "", "^base.yaml: extends: expected the path of one file"),
        ("extend: b.yaml", "", '^base.yaml: extend: unknown key.*"extends"'),
        ("outliers: {k: -1}", "outliers: {action: clip}", "^base.yaml: outliers.k"),
        ("outliers: {k: 1}", "outliers: {acton: clip}", "^a.yaml: outliers.acton"),
        ("outliers: {k: ${NO_SUCH_VARIABLE}}", "outliers: {action: clip}", "^base.yaml: outliers: the environment"),
        ("name: w\ntrain: eu.csv", "train: us.csv", '^a.yaml: it changes "train"'),
        ("", "read: &loop {units: *loop}", "nested too deeply"),
    ],
)
def test_an_error_names_the_file_that_is_wrong(base, child, message):
    write("base.yaml", base)
    with pytest.raises(ConfigError, match=message):
        load_config(write("a.yaml", f"extends: base.yaml\n{child}"))


def test_environments_share_the_versions_of_their_named_base():
    write("base.yaml", "name: w")
    save(write("prod.yaml", "extends: base.yaml\nname: w\ntrain: all.csv"))
    assert Store.from_config(write("envs/ci.yaml", "extends: ../base.yaml\nbatches: in")).load().version == "v1"


@pytest.mark.parametrize("names", [("", ""), ("name: eu", "name: us")])
def test_two_pipelines_cannot_share_the_store_of_their_base(here, names):
    write("base.yaml", f"store: {here}/artifacts")
    save(write("eu/config.yaml", f"extends: ../base.yaml\ntrain: t.csv\n{names[0]}"))
    with pytest.raises(ConfigError, match="this store belongs to"):
        save(write("us/config.yaml", f"extends: ../base.yaml\ntrain: t.csv\n{names[1]}"))
