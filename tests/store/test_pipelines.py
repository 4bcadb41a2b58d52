"""A store serves one pipeline, and a gate that cannot judge does not pass."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scalegate


@pytest.fixture(autouse=True)
def _tables(here):
    for name, mean in (("eu", 10), ("jp", 1500)):
        Path(name).mkdir()
        prices = np.random.default_rng(0).normal(mean, 1, 200)
        pd.DataFrame({"price": prices}).to_csv(f"{name}/train.csv", index=False)


def test_pipelines_drafted_in_one_folder_keep_their_own_scalers(cli):
    for name in ("eu", "jp"):
        assert cli("init", f"{name}/train.csv", "-c", f"{name}.yaml").code == 0
        assert cli("fit", "--promote", "-c", f"{name}.yaml").code == 0
    assert cli("apply", "eu/train.csv", "--out", "out.parquet", "-c", "eu.yaml").code == 0
    assert abs(pd.read_parquet("out.parquet").price.mean()) < 0.2
    assert scalegate.load_config("eu.yaml").output != scalegate.load_config("jp.yaml").output


@pytest.mark.parametrize(("eu", "jp"), [("name: eu", "name: jp"), ("", ""), ("name: eu", ""), ("", "name: jp")])
def test_another_pipelines_store_is_refused(cli, eu, jp):
    Path("eu.yaml").write_text(f"train: eu/train.csv\n{eu}")
    Path("jp.yaml").write_text(f"train: jp/train.csv\n{jp}")
    assert cli("fit", "-c", "eu.yaml").code == 0
    for command in (["fit"], ["check", "jp/train.csv"], ["promote", "v1"]):
        ran = cli(*command, "-c", "jp.yaml")
        assert (ran.code, "this store belongs to" in ran.err) == (2, True)
    assert scalegate.Store("artifacts").versions() == ["v1"]


def test_one_pipeline_may_have_two_configs_or_rename_its_file(cli):
    Path("prod.yaml").write_text("train: eu/train.csv")
    cli("fit", "-c", "prod.yaml")
    Path("prod.yaml").rename("live.yaml")
    assert cli("check", "eu/train.csv", "-c", "live.yaml").code == 0
    for name in ("prod", "ci"):
        Path(f"{name}.yaml").write_text("name: eu")
    assert cli("check", "eu/train.csv", "-c", "ci.yaml").code == 0


def test_a_strict_gate_with_a_misspelt_store_does_not_pass(cli):
    cli("init", "eu/train.csv")
    cli("fit")
    Path("config.yaml").write_text(Path("config.yaml").read_text().replace("artifacts", "artefacts"))
    ran = cli("check", "jp/train.csv", "--strict")
    assert (ran.code, "artefacts has no version" in ran.out) == (1, True)


def test_a_diff_shows_fences_that_appear_and_the_rows_that_they_take(cli):
    Path("config.yaml").write_text("outliers: {action: quarantine}\nsplit: {by: none}")
    rng = np.random.default_rng(0)
    for wet in (0.1, 0.4):
        rain = rng.exponential(1, 1000) * (rng.random(1000) < wet)
        pd.DataFrame({"rain": rain}).to_csv("t.csv", index=False)
        quarantined = cli("fit", "t.csv", "--json").json["rows"]["quarantined"]
    (move,) = cli("diff", "v1", "v2", "--json").json["columns"]
    assert (move["old"]["fences"], move["old"]["flagged"], move["new"]["flagged"]) == (None, 0, quarantined)
    assert f"0 quarantined → {quarantined} quarantined" in cli("diff", "v1", "v2").out
