"""A store of format 1 opens, and gives the outputs that it gave then. Never edit the fixtures."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import scalegate


@pytest.fixture
def store(here):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format1", here, dirs_exist_ok=True)
    return scalegate.Store.from_config("config.yaml")


def test_versions_promotions_and_history_open(store):
    assert [store.load(version).version for version in store.versions()] == ["v1", "v2"]
    assert (store.current(), [entry.action for entry in store.promotions()]) == ("v1", ["promote", "rollback"])
    assert [entry.report.status for entry in store.history.entries()] == ["pass", "warn"]


def test_batches_get_the_same_verdicts_and_values(store):
    with Path("config.yaml").open("a") as config:
        config.write("drift: {reject_faults: false}\n")  # the changelog's step for the earlier default
    store = scalegate.Store.from_config("config.yaml")
    for entry in store.history.entries():
        report = store.load().write(entry.report.source, "again.csv")
        then, now = ([(each.column, each.kind) for each in own.problems] for own in (entry.report, report))
        assert (report.rows, now) == (entry.report.rows, then)
        expected = pd.read_csv(Path("expected", Path(report.source).name))
        pd.testing.assert_frame_equal(pd.read_csv("again.csv"), expected, rtol=1e-12, atol=1e-12)


def test_the_ledger_still_knows_what_was_processed(store):
    assert [outcome.state for outcome in scalegate.Sweep("config.yaml").run()] == ["done", "done"]
    assert len(store.history.entries()) == 2
