"""The command line, from a first file to a rollback."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import scalegate


@pytest.fixture
def project(cli, here):
    rng = np.random.default_rng(0)
    for name, mean in {"train": 10, "same": 10, "moved": 14}.items():
        pd.DataFrame({"x": rng.normal(mean, 2, 400), "kind": rng.choice(["a", "b"], 400)}).to_csv(
            f"{name}.csv", index=False
        )
    (here / "broken.csv").write_text("x,kind\n1,a\noops,b\n")
    assert cli("init", "train.csv").code == cli("fit").code == 0
    return here


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [("same.csv --strict", 0), ("moved.csv", 0), ("moved.csv --strict", 1), ("same.csv broken.csv", 1)],
)
def test_check_exits_with_the_verdict_and_writes_nothing(cli, project, arguments, code):
    before = files(project)
    assert cli("check", *arguments.split()).code == code
    assert files(project) == before


def test_the_command_and_the_library_agree(cli, project):
    fitted = scalegate.Store("artifacts").load()
    pd.testing.assert_frame_equal(
        fitted.parameters(), scalegate.fit(pd.read_csv("train.csv", engine="pyarrow")).parameters(), check_exact=True
    )
    assert cli("check", "moved.csv", "--json").json == fitted.check("moved.csv").to_dict()


def test_a_refit_waits_for_promotion(cli, project):
    assert "nothing new was saved" in cli("fit").out
    assert "v1 stays current" in cli("fit", "moved.csv").out
    assert cli("diff", "v1", "v2", "--json").json["columns"][0]["typical"] == pytest.approx(2, abs=0.3)
    assert cli("check", "moved.csv", "--strict", "--version", "v2").code == 0
    currents = []
    for command in (["show"], ["promote", "v2"], ["rollback"]):
        assert cli(*command).code == 0
        currents += [each["version"] for each in cli("versions", "--json").json if each["current"]]
    assert currents == ["v1", "v2", "v1"]


def test_fit_can_write_the_scaled_partitions(cli, project):
    assert cli("fit", "--out", "scaled").code == 0
    train, test = (pd.read_parquet(f"scaled/{name}.parquet") for name in ("train", "test"))
    assert (len(train), len(test), round(train.x.std(ddof=0), 9)) == (320, 80, 1)


def test_a_failed_batch_publishes_no_data(cli, project):
    assert cli("apply", "broken.csv", "--out", "out.parquet").code == 1
    assert not (project / "out.parquet").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check gone.csv", "gone.csv: there is no such file"),
        ("check same.csv -c gone.yaml", "gone.yaml: No such file"),
        ("check same.csv --version v9", "there is no version v9"),
        ("apply same.csv --out same.csv", "would replace the input"),
        ("apply same.csv --out schemas", "not an earlier output"),
        ("fit moved.csv --out train.csv", "train.csv"),
        ("init train.csv", "overwrites nothing"),
        ("rollback", "no promotion to undo"),
        ("chekc", "check"),
    ],
)
def test_a_command_that_cannot_run_exits_2_and_changes_nothing(cli, project, arguments, message):
    before = files(project)
    ran = cli(*arguments.split())
    assert (ran.code, message in ran.err, "Traceback" in ran.err) == (2, True, False)
    assert files(project) == before


def test_with_nothing_to_check_against_the_gate_does_not_pass(cli, here):
    (here / "b.csv").write_text("x\n1\n")
    assert cli("check", "b.csv").code == 2


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "pandas numpy pyarrow pydantic"),
        ("check same.csv", "prefect scipy sklearn matplotlib dask sqlalchemy"),
    ],
)
def test_slow_libraries_stay_unimported(project, arguments, absent):
    script = (
        f"import sys, scalegate.cli as c; c.run({arguments.split()}); print(set(sys.modules) & {set(absent.split())})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.endswith(
        "set()\n"
    )
