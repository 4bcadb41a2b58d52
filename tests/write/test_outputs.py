import csv
import io
import json
import os
import pickle
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from systems import needs_links

import scalegate
from scalegate import ConfigError, StorageError
from scalegate.storage import atomic, scratch
from scalegate.storage.location import Location
from scalegate.write.staging import staged

GOOD = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30), "label": ["a", "b,\n", 'c"'] * 10})
MIXED = GOOD.assign(x=["oops", *map(repr, GOOD.x.tolist()[1:])])
BAD = GOOD.assign(x="oops")


@pytest.fixture
def fitted(here):
    config = {"split": {"by": "none"}, "validation": {"max_rejected": 0.5}, "engine": {"chunk_rows": 7}}
    store = scalegate.Store("artifacts", config)
    return store.load(store.save(scalegate.fit(GOOD, config)))


def listing(folder):
    place = Location.of(folder)
    return sorted(path.removeprefix(f"{place.path}/") for path in place.fs.find(place.path))


@pytest.mark.parametrize("name", ["x.parquet", "x.csv", "x"])
def test_each_format_holds_exactly_what_apply_returns_and_records_its_version(fitted, name):
    fitted.write(GOOD, f"out/{name}")
    written = (pd.read_csv if name.endswith(".csv") else pd.read_parquet)(f"out/{name}")
    assert written.to_dict("list") == fitted.apply(GOOD).data.to_dict("list")
    [report] = Path("out/_reports").iterdir()
    assert json.loads(report.read_text())["version"] == "v1"
    assert all(pq.read_schema(path).metadata[b"scalegate.version"] == b"v1" for path in Path().rglob("*.parquet"))


def test_a_folder_of_outputs_reads_as_one_table(fitted):
    for name, batch in {"a": GOOD, "b": MIXED, "c": BAD}.items():
        fitted.write(batch, f"out/{name}.parquet")
    assert pd.read_parquet("out").shape == pl.read_parquet("out/*.parquet").shape == (59, 3)


@pytest.mark.parametrize("kind", ["disk", "s3"])
def test_companions_follow_their_output_and_a_failure_leaves_it_alone(fitted, request, kind):
    folder = request.getfixturevalue("s3") if kind == "s3" else "out"
    out = Location.of(f"{folder}/x.parquet")
    fitted.write(MIXED, out.name)
    assert listing(folder) == ["_quarantine/x.parquet", "_reports/x.json", "x.parquet"]
    before = out.read()
    assert fitted.write(BAD, out.name).status == "fail"
    assert listing(folder) == ["_quarantine/x.parquet", "_rejected/x.parquet", "_reports/x.json", "x.parquet"]
    assert out.read() == before
    fitted.write(GOOD, out.name)
    assert listing(folder) == ["_reports/x.json", "x.parquet"]


def test_on_s3_a_folder_is_one_part_so_that_it_appears_at_once(fitted, s3):
    for batch in (GOOD, GOOD[:20]):
        fitted.write(batch, f"{s3}/x")
    assert listing(s3) == ["_reports/x.parts.json", "x/part-0.parquet"]
    assert len(pq.read_table(io.BytesIO(Location.of(f"{s3}/x/part-0.parquet").read()))) == 20


@pytest.mark.parametrize("platform", [sys.platform, "without a swap"])
def test_a_replaced_folder_keeps_no_old_part(fitted, monkeypatch, platform):
    fitted.write(GOOD, "x")
    monkeypatch.setattr(atomic, "sys", type("sys", (), {"platform": platform}))
    fitted.write(GOOD[:5], "x")
    assert len(pd.read_parquet("x")) == 5
    assert sorted(os.listdir()) == ["_reports", "artifacts", "x"]


@needs_links
def test_an_output_that_is_a_link_is_written_where_it_leads(fitted):
    Path("big disk/x").mkdir(parents=True)
    Path("x").symlink_to("big disk/x")
    fitted.write(GOOD, "x")
    assert Path("x").is_symlink()
    assert len(pd.read_parquet("big disk/x")) == 30


@pytest.mark.parametrize(
    ("out", "fact"),
    [("in/a.csv", "would replace the input"), ("notes", "not an earlier output"), ("x.xlsx", "does not write")],
)
def test_only_an_earlier_output_is_replaced(fitted, out, fact):
    for folder in ("in", "notes"):
        Path(folder).mkdir()
        GOOD.to_csv(f"{folder}/a.csv", index=False)
    before = listing(".")
    with pytest.raises(ConfigError, match=fact):
        fitted.write("in/a.csv", out)
    assert listing(".") == before


def arrow_csv(frame):
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), content := io.BytesIO())
    return content.getvalue()


FLAGGED = GOOD.assign(is_outlier=False)
USERS_FILES = [
    ("x.csv", "x.csv", b"id,is_outlier_manual\n1,true\n"),
    ("x.csv", "x.csv", b"id,is_outlier\n1,true\n"),
    ("x.csv", "x.csv", b"one line"),
    ("x.csv", "x.csv", arrow_csv(FLAGGED)),
    ("x.csv", "x.csv", FLAGGED.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode()),
    ("x.parquet", "x.parquet", b"notes"),
    ("x.parquet", "x.parquet", b"PAR1 and no more than that\x08\0\0\0PAR1"),
    ("x.parquet", "x.parquet", FLAGGED.to_parquet()),
    ("x.parquet", "_quarantine/x.parquet", GOOD.to_parquet()),
    ("x.parquet", "_rejected/x.parquet", b"notes"),
    ("x.parquet", "_reports/x.json", b'{"status": "pass"}'),
    ("x.parquet", "_reports/x.json/notes", b"notes"),
    ("x", "x/part-0.parquet", b"notes"),
    ("x", "x/part-0.parquet/notes", b"notes"),
]


@pytest.mark.parametrize("batch", [GOOD, BAD], ids=["passes", "fails"])
@pytest.mark.parametrize(("out", "path", "content"), USERS_FILES, ids=range(len(USERS_FILES)))
def test_no_file_of_the_user_s_is_replaced_or_removed(fitted, batch, out, path, content):
    fitted.write(GOOD, "out/other.csv")
    atomic.create(Location.of(f"out/{path}"), content)
    before = listing("out")
    with pytest.raises(ConfigError, match=r"not an earlier output|in the way"):
        fitted.write(batch, f"out/{out}")
    assert (listing("out"), Path("out", path).read_bytes()) == (before, content)


@pytest.mark.parametrize("path", ["test.parquet", "validation.parquet", "_reports/split.json"])
def test_no_file_of_the_user_s_gives_way_to_a_partition(fitted, path):
    atomic.create(Location.of(f"out/{path}"), b"notes")
    with pytest.raises(ConfigError, match="not an earlier output"):
        fitted.write_split(GOOD, "out")
    assert listing("out") == [path]


@pytest.mark.parametrize("kind", ["disk", "s3"])
def test_a_csv_output_is_known_without_its_report_until_the_user_saves_over_it(fitted, request, kind):
    out = Location.of(f"{request.getfixturevalue('s3') if kind == 's3' else 'out'}/x.csv")
    atomic.create(out, b"")
    fitted.write(GOOD, out.name)
    out.sibling("_reports").remove()
    fitted.write(GOOD, out.name)
    out.fs.pipe_file(out.path, pd.read_csv(io.BytesIO(out.read())).to_csv(index=False).encode())
    with pytest.raises(ConfigError, match="not an earlier output"):
        fitted.write(GOOD, out.name)


@pytest.mark.parametrize("report", ["_reports/x.csv.json", ".scalegate-0123456789abcdef/report"])
def test_a_csv_output_of_format_1_is_replaced_even_after_a_run_that_died(fitted, monkeypatch, report):
    def die(*_):
        raise StorageError("the disk is gone")

    atomic.create(Location.of("out/x.csv"), arrow_csv(FLAGGED))
    Path("out", report).parent.mkdir()
    Path("out", report).write_text(json.dumps(fitted.check(GOOD).to_dict()))
    with monkeypatch.context() as patch, pytest.raises(StorageError):  # noqa: PT012
        patch.setattr(atomic, "move", die)
        fitted.write(GOOD[:5], "out/x.csv")
    fitted.write(GOOD[:5], "out/x.csv")
    assert (len(pd.read_csv("out/x.csv")), listing("out")) == (5, ["_reports/x.csv.json", "x.csv"])


FORMULAS = ["=2+2", "@SUM(A1)", "+A1", "-2+3", "-cmd|' /C calc'!A0", "\t=1", "  =1", "\r\n@x", "+1\n+A1", "-E1", "-(1)"]
HARMLESS = ["-", "--", "+", "+1", "-1.5", "-1e-5", "-1,234.5", "-5%", "+44 20 7946", "+/-", "a=b", "'=1", "é"]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string()), pa.binary()])
def test_what_a_spreadsheet_would_run_is_made_text_in_csv_alone(here, kind):
    labels = FORMULAS + HARMLESS
    table = pa.table({"=x": -np.arange(1.0, len(labels) + 1), "label": pa.array(labels).cast(kind)})
    config = {"split": {"by": "none"}, "passthrough": "=x", "engine": {"chunk_rows": 7}}
    fitted = scalegate.fit(table, config)
    report = fitted.write(table, "x.csv")
    with open("x.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=x", "label", "is_outlier"]
    assert [row[1] for row in rows] == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert [float(row[0]) for row in rows] == table["=x"].to_pylist()
    [finding] = [finding for finding in report.findings if finding.kind == "formula"]
    assert finding.details == {"cells": {"=x": 1, "label": len(FORMULAS)}}
    assert json.loads(Path("_reports/x.csv.json").read_text()) == report.to_dict()

    assert "formula" not in str(fitted.write(table, "x.parquet"))
    assert pq.read_table("x.parquet")["label"].cast(pa.string()).to_pylist() == labels


def test_leftovers_go_but_a_live_run_keeps_its_staging(fitted):
    Path("out/.scalegate-0123456789abcdef/parts").mkdir(parents=True)
    Path("out/.scalegate-notes").touch()
    with scratch.scratch(Location.of("out")) as live:
        fitted.write(GOOD, "out/x.parquet")
        assert live.exists()
    assert sorted(os.listdir("out")) == [".scalegate-notes", "_reports", "x.parquet"]


def test_on_s3_only_old_leftovers_go(fitted, s3, monkeypatch):
    atomic.create((leftover := Location.of(f"{s3}/.scalegate-0123456789abcdef/parts/whole")), b"x")
    fitted.write(GOOD, f"{s3}/x.parquet")
    assert leftover.exists()
    monkeypatch.setattr(scratch, "ABANDONED_AFTER", timedelta(0))
    scratch.clear_leftovers(Location.of(s3))
    assert listing(s3) == ["_reports/x.json", "x.parquet"]


def test_a_copy_of_an_output_can_stage_parts_in_another_process(here):
    with staged(Location.of("x.parquet"), Location.of("."), {}) as output:
        parts = {0: pickle.loads(pickle.dumps(output)).stage(0, pa.table({"x": [1]}))}
        output.finish(pickle.loads(pickle.dumps(parts)))
        output.publish()
    assert pd.read_parquet("x.parquet").x.tolist() == [1]
