import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import scalegate
from scalegate.config.json_schema import json_schema

ROOT = Path(__file__).parents[2]
VALIDATOR = Draft202012Validator(json_schema())


def test_the_shipped_schema_is_current(cli):
    Draft202012Validator.check_schema(VALIDATOR.schema)
    shipped = json.loads((ROOT / "config.schema.json").read_text())
    assert shipped == cli("config-schema").json, "run: scalegate config-schema > config.schema.json"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param((ROOT / "config.yaml").read_text(), id="the example"),
        "scaling: {method: minmax, range: [-1, 1], columns: {precip: maxabs, 'p*': {method: quantile, fill: 0}}}",
        "scaling: {shared: 'pixel*', fill: median}",
        "scaling: {shared: ['pixel*', [a, b]]}",
        "outliers: {action: null, columns: {a: null, b: clip, c: {action: null, bounds: [15, null]}}}",
        "read: {na_values: [-200, 9.5, '?']}",
        "read: {na_values: -200, sheet: 2024}",
        "passthrough: target\ndrift:\ntrain:",
        "drift: {false_alarm_rate: 1e-3, limits: {a: {psi: 0.2}}}",
        "train: {url: 'sqlite://', query: select 1}",
        "outliers:\n  k: ${K}",
    ],
)
def test_it_accepts_what_scalegate_accepts(text, tmp_path, monkeypatch):
    monkeypatch.setenv("K", "3")
    (tmp_path / "config.yaml").write_text(text)
    scalegate.load_config(tmp_path / "config.yaml")
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "scalling: {}",
        "scaling: {method: zscore}",
        "scaling: {columns: {a: zscore}}",
        "scaling: {columns: {a: {metod: robust}}}",
        "outliers: {k: -1}",
        "split: {test: 2}",
        "passthrough: {a: b}",
    ],
)
def test_it_refuses_what_scalegate_refuses(text):
    with pytest.raises(scalegate.ConfigError):
        scalegate.load_config(yaml.safe_load(text))
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
