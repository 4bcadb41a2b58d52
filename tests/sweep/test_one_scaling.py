import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from pipelines import day, drop, outputs, pipeline, promote_another, swept, versions

from scalegate import Store, Sweep
from scalegate.storage import atomic
from scalegate.storage.location import Location


@pytest.fixture
def config(root):
    config = pipeline(root, key="order")
    drop(a=day(0), b=day(1).eval("amount = amount + 40"), c=day(2))
    assert swept(config) == {"a": "pass", "b": "warn", "c": "pass"}
    return config


def test_a_promotion_and_a_rollback_make_the_batches_again_and_tell_nobody_twice(config):
    store, before = Store.from_config(config), outputs(config)
    promote_another(config)
    Path("in/c.csv").unlink()
    assert (sweep := Sweep(config)).run() == []
    assert (sweep.rescaled.remade, sweep.rescaled.set_aside) == (["a.csv", "b.csv"], {"c.csv": "_v1"})
    assert (versions(config), versions(config, "_v1")) == ({"a": "v2", "b": "v2"}, {"c": "v1"})
    assert outputs(config)["a"]["amount"].to_pylist() == pytest.approx(store.load().apply(day(0)).data.amount.tolist())
    store.rollback()
    assert (swept(config), outputs(config), outputs(config, "_v1")) == ({}, before, {})
    assert len(store.history.entries()) == 3


class Killed(BaseException):
    pass


def test_a_sweep_that_dies_at_any_step_shows_one_scaling_and_the_next_one_finishes(config, monkeypatch):
    Path("in/c.csv").unlink()
    promote_another(config)
    for allowed in itertools.count(1):
        steps = itertools.count()

        def dying(work, steps=steps, allowed=allowed):
            def step(*arguments):
                is_output = any(
                    "/output/" in getattr(each, "path", "") and ".scalegate-" not in each.path for each in arguments
                )
                if is_output and next(steps) == min(allowed, 2):
                    raise Killed
                return work(*arguments)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(atomic, "move", dying(atomic.move))
            try:
                Sweep(config).run()
                break
            except Killed:
                assert len(set(versions(config).values())) <= 1
        if allowed > 3:  # an object store repeats its copies, so it needs one whole turn in the end
            Sweep(config).run()
    assert (versions(config), versions(config, "_v1")) == ({"a": "v2", "b": "v2"}, {"c": "v1"})
    output = Location.of(config["output"])
    assert not [path for path in output.fs.find(output.path) if ".next" in path]


def test_sweeps_from_before_and_after_a_promotion_agree_on_one_version(config):
    drop(d=day(3), e=day(4))
    early = Sweep(config)
    promote_another(config)
    with ThreadPoolExecutor(3) as pool:
        outcomes = [each for found in pool.map(Sweep.run, [early, Sweep(config), Sweep(config)]) for each in found]
    assert sorted(each.batch for each in outcomes if each.verdict or each.error) == ["d.csv", "e.csv"]
    assert versions(config) == dict.fromkeys("abcde", "v2")


def test_promote_says_beforehand_how_much_work_it_is(cli, here):
    (here / "config.yaml").write_text("{train: train.parquet, batches: in, time: at, flows: {settle_seconds: 0}}")
    config = pipeline()
    drop(a=day(0), b=day(1))
    swept(config)
    Path("in/b.csv").unlink()
    pd.concat(map(day, range(-50, 0))).to_parquet("other.parquet")
    cli("fit", "other.parquet")
    said = cli("promote", "v2", "--dry-run").out
    assert f"makes 1 earlier batch ({len(day(0))} rows) again" in said
    assert ("will move from data to _v1: b.csv" in said, Store().current()) == (True, "v1")


@pytest.mark.parametrize("key", [[], ["order_id"]])
def test_a_store_and_an_output_of_the_first_release_carry_on(here, key):
    """Its output has two scalings, a stray column and five repeated keys, and one batch's file is gone."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/swept1", here, dirs_exist_ok=True)
    with open("config.yaml", "a") as file:
        file.write(f"key: {key}\n")
    plain, config = Path("output/data/plain.csv.parquet").read_bytes(), {"output": "output"}
    assert set(swept("config.yaml").values()) == {"done"}
    assert (versions(config), versions(config, "_v1")) == (
        dict.fromkeys(["first", "plain", "stray"], "v2"),
        {"gone": "v1"},
    )
    assert pl.read_parquet("output/data").shape == (55 if key else 60, 3)
    assert key or Path("output/data/plain.csv.parquet").read_bytes() == plain
    shutil.copy("in/first.csv", "in/again.csv")
    assert (swept("config.yaml"), len(Store().history.entries())) == ({"again": "fail"}, 5)
