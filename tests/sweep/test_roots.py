"""However `batches` changes, each file has one output: nothing is replaced, and nothing doubled."""

import itertools
import os
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

import scalegate
from scalegate.storage import atomic
from scalegate.storage.location import Location

SETTINGS = "passthrough: id\nsplit: {by: none}\nflows: {settle_seconds: 0}\n"


class Project:
    """Each file has one row with an id of its own, so the output shows what became of it."""

    def __init__(self):
        self.ids, self.config = itertools.count(), Path("config.yaml")
        fitted = scalegate.fit(pd.DataFrame({"id": range(50), "x": range(50)}), {"passthrough": "id"})
        scalegate.Store("artifacts").save(fitted)

    def drop(self, *paths):
        for path in paths:
            (place := Location.of(path)).remove()
            atomic.create(place, f"id,x\n{next(self.ids)},25\n".encode())

    def sweep(self, batches):
        self.config.write_text(f"{SETTINGS}batches: '{batches}'")
        outcomes = scalegate.Sweep(self.config).run()
        assert not [each.error for each in outcomes if each.error]
        return [each.batch for each in outcomes if each.report]

    def published(self):
        return sorted(pd.read_parquet(self.config.with_name("output") / "data").id)

    def forget_roots(self):
        """What is left is a ledger of format 1."""
        for path in [*Path().glob("artifacts/processed/*/roots-*"), Path("output/.pipeline.json")]:
            path.unlink()


@pytest.fixture
def project(here):
    (here / "project").mkdir()
    os.chdir("project")
    project = Project()
    project.drop("in/2025/jan.csv", "in/2025/feb.csv")
    return project


@pytest.fixture(params=["recorded", "format 1"])
def started(request, project):
    assert project.sweep("in/2025/*.csv") == ["feb.csv", "jan.csv"]
    if request.param == "format 1":
        project.forget_roots()
    return project


def test_batches_may_move_on_widen_narrow_and_go_back(started):
    started.drop("in/2026/jan.csv")
    assert started.sweep("in/2026/*.csv") == ["2026@2/jan.csv"]
    assert started.sweep("in/*/*.csv") == []
    started.drop("in/2027/jan.csv")
    assert started.sweep("in") == ["in@3/2027/jan.csv"]
    assert started.sweep("in/2027/jan.csv") == started.sweep("in/2025") == started.sweep("**/jan.csv") == []
    assert started.published() == [0, 1, 2, 3]
    started.drop("in/2025/jan.csv")
    assert started.sweep("in/*/*.csv") == ["jan.csv"]
    assert started.published() == [1, 2, 3, 4]


def test_batches_may_widen_at_once_over_an_identical_namesake(started):
    shutil.copytree("in/2025", "in/2024")
    assert started.sweep("in/*/*.csv") == ["in@2/2024/feb.csv", "in@2/2024/jan.csv"]


@pytest.mark.parametrize("old_folder_stays", [True, False])
def test_one_shared_file_does_not_make_a_new_folder_the_old_one(started, old_folder_stays):
    started.drop("in/2026/jan.csv")
    shutil.copy2("in/2025/feb.csv", "in/2026")
    if not old_folder_stays:
        shutil.rmtree("in/2025")
    assert started.sweep("in/2026") == ["2026@2/feb.csv", "2026@2/jan.csv"]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("batches", ["data/2025/*.csv", "data/*/*.csv"])
def test_a_folder_that_moved_with_its_files_is_the_same_folder(started, move, batches):
    move("in", "data")
    started.drop("data/2025/mar.csv")
    assert started.sweep(batches) == ["mar.csv"]


def test_a_file_may_be_corrected_while_its_folder_is_renamed(started):
    os.rename("in", "data")
    started.drop("data/2025/jan.csv")
    assert (started.sweep("data/2025"), started.published()) == (["jan.csv"], [1, 2])


def test_a_folder_may_move_to_a_bucket(started, s3):
    for path in Path("in/2025").iterdir():
        atomic.create(Location.of(f"{s3}/in/{path.name}"), path.read_bytes())
    started.drop(f"{s3}/next/jan.csv")
    assert started.sweep(f"{s3}/in/*.csv") == []
    assert started.sweep(f"{s3}/*/*.csv")[0].endswith("@2/next/jan.csv")
    assert started.published() == [0, 1, 2]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_project_keeps_its_names_even_if_every_file_is_corrected(started, here, move):
    os.chdir(here)
    move("project", "moved")
    started.config = Path("moved/config.yaml")
    started.drop("moved/in/2025/jan.csv", "moved/in/2025/feb.csv")
    assert (started.sweep("in/2025/*.csv"), started.published()) == (["feb.csv", "jan.csv"], [2, 3])


@pytest.mark.parametrize(("key", "old"), [("store", "artifacts"), ("output", "output")])
def test_names_outlast_a_move_of_the_store_or_the_output(started, key, old):
    started.drop("in/2026/jan.csv")
    started.sweep("in/2026")
    os.renames(old, "elsewhere/new")
    config = {"batches": "in/2026", key: "elsewhere/new", "flows": {"settle_seconds": 0}}
    assert [each.batch for each in scalegate.Sweep(config).run()] == ["2026@2/jan.csv"]


def test_a_new_folder_in_the_place_of_one_that_moved_is_new(project):
    project.sweep("in")
    project.sweep("in/2025")
    os.rename("in/2025", "in/old")
    assert project.sweep("in/old") == []
    project.drop("in/2025/jan.csv")
    assert (project.sweep("in"), project.published()) == (["@2025/jan.csv"], [0, 1, 2])


def test_a_batch_is_reprocessed_by_its_name_or_its_path(started):
    started.drop("in/2026/jan.csv")
    started.sweep("in/2026")
    for name in ("jan.csv", "2026@2/jan.csv"):
        assert scalegate.Sweep(started.config).process(name, again=True).batch == "2026@2/jan.csv"


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_changes_publishes_each_file_once(project, seed):
    chance, top, seen = random.Random(seed), "in", set()
    years = ["2025", "2026", "2027"]
    project.drop("in/2026/jan.csv", "in/2027/jan.csv")
    batches = "2025/*.csv"
    for step in range(14):
        if step and chance.random() < 0.3:
            top = shutil.move(top, f"moved{step}")
        else:
            batches = f"{chance.choice([*years, '*'])}/*.csv"
        if not Path(path := f"{top}/{chance.choice(years)}/{chance.choice('abc')}.csv").exists():
            project.drop(path)
        project.sweep(f"{top}/{batches}")
        seen |= {pd.read_csv(path).id[0] for path in Path(top).glob(batches)}
        assert project.published() == sorted(seen)
