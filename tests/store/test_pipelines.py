"""A store serves one pipeline, and a gate that cannot judge does not pass."""

import os
import shutil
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


def is_refused(ran):
    return ran.code == 2 and "this store belongs to" in ran.err


def forget_owner():
    """What is left is a store of format 1."""
    Path("artifacts/owner.json").unlink()


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("name", ["", "name: eu"])
@pytest.mark.parametrize("newcomer", [["jp/train.csv"], ["-c", "jp.yaml"]], ids=["no config", "another config"])
def test_a_newcomer_is_refused_and_the_owner_never(cli, newcomer, name, recorded):
    Path("eu.yaml").write_text(f"train: eu/train.csv\n{name}")
    Path("jp.yaml").write_text("train: jp/train.csv")
    cli("fit", "-c", "eu.yaml")
    if not recorded:
        forget_owner()
    assert is_refused(cli("fit", "--promote", *newcomer))
    assert cli("fit", "jp/train.csv", "--promote", "-c", "eu.yaml").code == 0
    assert is_refused(cli("check", "jp/train.csv", "-c", "jp.yaml"))
    assert cli("check", "jp/train.csv", "-c", "eu.yaml").code == cli("show").code == 0


@pytest.mark.parametrize("recorded", [True, False])
def test_namesake_configs_in_two_folders_are_two_pipelines(cli, recorded):
    for name in ("eu", "jp"):
        Path(name, "config.yaml").write_text("train: train.csv\nstore: ../artifacts")
    cli("fit", "-c", "eu/config.yaml")
    if not recorded:
        forget_owner()
    assert is_refused(cli("fit", "-c", "jp/config.yaml"))
    assert cli("fit", "-c", "eu/config.yaml").code == 0


def test_where_nothing_shows_the_owner_nobody_is_locked_out(cli):
    Path("eu.yaml").touch()
    Path("jp.yaml").write_text("train: jp/train.csv")
    cli("fit", "eu/train.csv", "-c", "eu.yaml")
    forget_owner()
    assert cli("fit", "--promote", "-c", "jp.yaml").code == cli("promote", "v1", "-c", "eu.yaml").code == 0


def test_a_damaged_version_lets_no_newcomer_in(cli):
    for name in ("eu", "jp"):
        Path(f"{name}.yaml").write_text(f"train: {name}/train.csv")
    cli("fit", "-c", "eu.yaml")
    Path("artifacts/v1.json").write_text("{")
    assert is_refused(cli("fit", "-c", "jp.yaml"))
    assert cli("fit", "--promote", "-c", "eu.yaml").code == 0


def test_a_renamed_config_still_keeps_others_out(cli):
    Path("eu.yaml").write_text("train: eu/train.csv")
    cli("fit", "-c", "eu.yaml")
    os.rename("eu.yaml", "live.yaml")
    Path("eu.yaml").write_text("train: jp/train.csv\nstore: other")
    Path("jp.yaml").write_text("train: jp/train.csv")
    assert is_refused(cli("fit", "-c", "jp.yaml"))
    assert cli("fit", "-c", "live.yaml").code == 0
    assert "live.yaml" in Path("artifacts/owner.json").read_text()


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("store", ["artifacts", "{here}/shared"])
def test_a_moved_or_copied_project_keeps_its_store(cli, here, move, store):
    Path("eu/config.yaml").write_text(f"train: train.csv\nstore: {store.format(here=here)}")
    cli("fit", "-c", "eu/config.yaml")
    move("eu", "copy")
    for config in Path().glob("*/config.yaml"):
        assert cli("fit", "jp/train.csv", "-c", config).code == 0


def test_a_store_without_a_config_saves_and_loads(cli):
    Path("eu.yaml").write_text("train: eu/train.csv")
    cli("fit", "-c", "eu.yaml")
    store = scalegate.Store("artifacts")
    assert store.load(store.save(scalegate.fit("jp/train.csv", "eu.yaml"))).version == "v2"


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
