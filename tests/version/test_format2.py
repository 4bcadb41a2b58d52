"""A feed of format 2 opens, and carries on where it stopped. Never edit the fixture.

It has segments, encoders, a key and a rollback. Its batches are named for what became of them.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from scalegate import Feed, Store, Sweep

CONFIG = "config.yaml"


@pytest.fixture(autouse=True)
def store(here):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format2", here, dirs_exist_ok=True)
    return Store.from_config(CONFIG)


def processed(config=CONFIG):
    return {outcome.batch: outcome for outcome in Sweep(config).run() if outcome.state != "done"}


def test_versions_history_and_decisions_open(store):
    assert [store.load(version).artifact.format for version in store.versions()] == [2, 2]
    assert (store.current(), [entry.action for entry in store.promotions()]) == ("v1", ["promote", "rollback"])
    assert [entry.report.status for entry in store.history.entries()] == "pass pass fail warn warn fail".split()
    assert processed() == {}
    status = Feed(CONFIG).status()
    assert [each.batch for each in status.held] == ["held.csv"]
    assert [(each.column, each.since) for each in status.episodes] == [("amount", "2024-02-02")]
    assert [each.action for each in status.decisions] == ["withdraw", "release", "accept"]
    assert [(each.column, each.segment) for each in store.decisions.acceptances("v1")] == [("paid_by", {"store": "01"})]


def test_a_version_gives_the_values_that_it_gave(store):
    fitted = store.load()
    published = pd.read_parquet("output/data/clean.csv.parquet")[fitted.features]
    pd.testing.assert_frame_equal(fitted.transform("in/clean.csv"), published.astype(float), rtol=1e-12, atol=1e-12)


def test_episodes_keys_and_contents_are_remembered():
    shutil.copy("later/still.csv", "in")
    [ongoing] = processed()["still.csv"].verdict.problems
    assert (ongoing.details["since"], ongoing.alerts) == ("2024-02-02", False)
    shutil.copy("later/mended.csv", "in")
    assert processed()["mended.csv"].verdict.rows.quarantined == 1
    shutil.copy("in/clean.csv", "in/again.csv")
    assert [each.kind for each in processed()["again.csv"].verdict.problems] == ["resent"]


def test_a_promotion_makes_the_published_batches_again(store):
    store.promote("v2")
    (sweep := Sweep(CONFIG)).run()
    assert (sweep.rescaled.remade, sweep.rescaled.set_aside) == (["clean.csv", "released.csv", "repeats.csv"], {})
    assert pd.read_parquet("output/data").order.is_unique


def test_a_cursor_goes_on_from_its_last_row():
    with closing(sqlite3.connect("rows.db")) as database:
        database.executescript("create table rows (id, x); insert into rows values (1, 3), (2, 4), (2, 5), (3, 6)")
    assert len(processed("queried.yaml")) == 1
    assert sorted(pd.read_parquet("queried/output/data").id) == [1, 2, 2, 3]
