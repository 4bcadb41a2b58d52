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
import pyarrow.parquet as pq
import pytest

import scalegate
from scalegate import ConfigError, places
from scalegate.places import Place, scratch
from scalegate.tables.sinks import staged

GOOD = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30), "label": ["a", "b,\n", 'c"'] * 10})
MIXED = GOOD.assign(x=["oops", *map(repr, GOOD.x.tolist()[1:])])
BAD = GOOD.assign(x="oops")


@pytest.fixture
def fitted(here):
    config = {"split": {"by": "none"}, "validation": {"max_rejected": 0.5}, "engine": {"chunk_rows": 7}}
    store = scalegate.Store("artifacts", config)
    return store.load(store.save(scalegate.fit(GOOD, config)))


def listing(folder):
    place = Place.of(folder)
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
    out = Place.of(f"{folder}/x.parquet")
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
    assert len(pq.read_table(io.BytesIO(Place.of(f"{s3}/x/part-0.parquet").read()))) == 20


@pytest.mark.parametrize("platform", [sys.platform, "without a swap"])
def test_a_replaced_folder_keeps_no_old_part(fitted, monkeypatch, platform):
    fitted.write(GOOD, "x")
    monkeypatch.setattr(places, "sys", type("sys", (), {"platform": platform}))
    fitted.write(GOOD[:5], "x")
    assert len(pd.read_parquet("x")) == 5
    assert sorted(os.listdir()) == ["_reports", "artifacts", "x"]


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


def test_leftovers_go_but_a_live_run_keeps_its_staging(fitted):
    Path("out/.scalegate-0123456789abcdef/parts").mkdir(parents=True)
    Path("out/.scalegate-notes").touch()
    with scratch(Place.of("out")) as live:
        fitted.write(GOOD, "out/x.parquet")
        assert live.exists()
    assert sorted(os.listdir("out")) == [".scalegate-notes", "_reports", "x.parquet"]


def test_on_s3_only_old_leftovers_go(fitted, s3, monkeypatch):
    (leftover := Place.of(f"{s3}/.scalegate-0123456789abcdef/parts/whole")).create(b"x")
    fitted.write(GOOD, f"{s3}/x.parquet")
    assert leftover.exists()
    monkeypatch.setattr(places, "ABANDONED_AFTER", timedelta(0))
    places.clear_leftovers(Place.of(s3))
    assert listing(s3) == ["_reports/x.json", "x.parquet"]


def test_a_copy_of_an_output_can_stage_parts_in_another_process(here):
    with staged(Place.of("x.parquet"), Place.of("."), {}) as output:
        parts = {0: pickle.loads(pickle.dumps(output)).stage(0, pa.table({"x": [1]}))}
        output.finish(pickle.loads(pickle.dumps(parts)))
        output.publish()
    assert pd.read_parquet("x.parquet").x.tolist() == [1]
