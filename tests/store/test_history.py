"""What a new batch needs of the history does not grow with the reports in it."""

import json
import subprocess
from pathlib import Path

import pytest

from scalegate import Store
from scalegate.core.verdict import Figures
from scalegate.report import Report
from scalegate.store.history import trimmed

FIGURES = Figures(missing=0, level=0.5, bins=(1, 2), training_shares=(0, 1, 0), batch_shares=(0, 1, 0))
REPORT = Report(source="a", version="v1", columns={"x": FIGURES, "label": Figures(missing=0)})


@pytest.fixture
def history(here):
    history = Store().history
    history.add(REPORT, None)
    return history


def test_trends_read_no_report(history):
    next(Path("artifacts/history").glob("*.json")).write_text("never read")
    assert [batch.levels for batch in history.recent("v1")] == [{"x": 0.5}]


def test_missing_levels_are_taken_from_the_report_and_kept(history):
    (levels := next(Path("artifacts/history").glob("*.trace"))).unlink()
    assert [batch.levels for batch in history.recent("v1")] == [{"x": 0.5}]
    assert json.loads(levels.read_text())["levels"] == {"x": 0.5}


def test_damaged_levels_are_taken_from_the_report(history):
    next(Path("artifacts/history").glob("*.trace")).write_text("{")
    assert [batch.levels for batch in history.recent("v1")] == [{"x": 0.5}]


def test_a_trimmed_report_leaves_out_what_its_reader_does_not_show():
    assert trimmed(REPORT).columns == {}
    assert trimmed(REPORT, figures=True).columns["x"] == Figures(missing=0, level=0.5)


def test_the_command_lists_whole_reports_as_json(history, cli):
    history.add(REPORT, "out")
    assert [entry["columns"] for entry in json.loads(cli("history", "--json").out)] == [REPORT.to_dict()["columns"]] * 2


def test_git_sees_only_versions_and_promotions(history):
    for name in ("v1.json", "promotions/000001.json", "processed/a/b.json", "told/c"):
        Path("artifacts", name).parent.mkdir(parents=True, exist_ok=True)
        Path("artifacts", name).touch()
    subprocess.run(["git", "init", "-q"], check=True)
    seen = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd="artifacts", text=True)
    assert seen.split() == [".gitignore", "promotions/000001.json", "v1.json"]


def test_a_gitignore_of_the_users_is_left_alone(history):
    Path("artifacts/.gitignore").write_text("mine")
    history.add(REPORT, None)
    assert Path("artifacts/.gitignore").read_text() == "mine"
