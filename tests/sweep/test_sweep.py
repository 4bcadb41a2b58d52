import io
import os
import pickle
import shutil
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from systems import needs_links, not_on_windows

import scalegate
from scalegate import ConfigError, StorageError, Store, Sweep
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.sweep import arrivals, ledger
from scalegate.sweep.owner import OWNER_FILE


def rows(seed, shift=0.0, count=50):
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(shift, size=count)})


def drop(name, content):
    path = Path("incoming", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
    return path


def configured(root="."):
    config = {
        "batches": "incoming",
        "store": f"{root}/artifacts",
        "output": f"{root}/output",
        "validation": {"max_rejected": 0.4},
        "flows": {"settle_seconds": 0},
    }
    Store.from_config(config).save(scalegate.fit(rows(0, count=2000), config))
    return config


@pytest.fixture
def config(here):
    return configured()


@pytest.fixture
def anywhere(root):
    return configured(root)


def swept(config, version=None):
    return {each.batch: each.report.status if each.report else each.state for each in Sweep(config, version).run()}


def read(config, path):
    return pq.read_table(io.BytesIO((Location.of(config["output"]) / path).read()))


def files(config):
    output = Location.of(config["output"])
    return sorted(
        path.removeprefix(f"{output.path}/") for path in output.fs.find(output.path) if not path.endswith(OWNER_FILE)
    )


def history(config):
    return Store.from_config(config).history.entries()


def test_a_rerun_does_nothing_and_a_correction_replaces_its_output(anywhere):
    drop("a[1].csv", "x\n0.1\n0.2\noops\n")
    assert swept(anywhere) == {"a[1].csv": "warn"}
    assert read(anywhere, "_quarantine/a[1].csv.parquet")["x"].to_pylist() == ["oops"]
    assert swept(anywhere) == {}
    drop("a[1].csv", "x\n0.1\n0.2\n0.3\n")
    assert swept(anywhere) == {"a[1].csv": "pass"}
    assert files(anywhere) == ["_reports/a[1].csv.json", "data/a[1].csv.parquet"]
    assert len(read(anywhere, "data/a[1].csv.parquet")) == 3
    assert len(history(anywhere)) == 2


def test_an_outcome_holds_no_figures_but_can_read_them(anywhere):
    drop("a.csv", rows(1))
    [outcome] = pickle.loads(pickle.dumps(Sweep(anywhere).run()))
    assert (outcome.status, outcome.verdict.columns) == ("pass", {})
    assert outcome.report == history(anywhere)[0].report
    assert outcome.report.columns["x"].bins


def test_batches_may_be_on_s3(config, s3):
    config |= {"batches": f"{s3}/in/*.csv", "flows": {}}
    place = Location.of(f"{s3}/in/a.csv")
    for value in "12":
        place.fs.pipe_file(place.path, f"x\n0.{value}\n".encode())
        assert (swept(config), swept(config)) == ({"a.csv": "pass"}, {})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_holds_up_nothing(config):
    drop(os.fsdecode(b"caf\xe9.csv"), rows(1))
    drop("z.csv", rows(2))
    verdicts = swept(config)
    assert (list(verdicts), verdicts["z.csv"], swept(config)) == (["caf\\udce9.csv", "z.csv"], "pass", {})


def test_a_touched_file_is_not_processed_again(config):
    path = drop("a.csv", rows(1))
    swept(config)
    os.utime(path, (1, 1))
    assert swept(config) == {"a.csv": "done"}
    assert swept(config) == {}
    assert len(history(config)) == 1


@not_on_windows("it keeps no time of the last change")
def test_a_correction_that_keeps_the_size_and_time_is_found_and_so_is_its_undoing(config):
    for value in "121":
        time.sleep(0.02)  # the file system's clock moves in ticks
        os.utime(drop("a.csv", f"x\n0.{value}\n"), (1, 1))
        assert swept(config) == {"a.csv": "pass"}


def test_namesakes_do_not_collide_and_the_folder_reads_as_one_table(config):
    drop("eu/a.csv", rows(1))
    drop("us/a.csv", rows(2))
    drop("us/a.tsv", "x\n0.1\n0.2\noops\n")
    drop("bad.csv", "x\noops\n")
    assert list(swept(config).values()) == ["fail", "pass", "pass", "warn"]
    assert len(pd.read_parquet("output")) == len(pd.read_parquet("output/data")) == 102
    assert pl.read_parquet("output/data").shape == (102, 2)


def test_a_rejected_batch_stays_rejected_until_it_is_corrected(anywhere):
    drop("a.parquet", "not a table")
    drop("b.csv", "x\noops\n")
    drop("c.csv", rows(1))
    assert swept(anywhere) == {"a.parquet": "fail", "b.csv": "fail", "c.csv": "pass"}
    assert files(anywhere) == ["_rejected/b.csv.parquet", "_reports/c.csv.json", "data/c.csv.parquet"]
    assert (swept(anywhere), Sweep(anywhere).rejected()) == ({}, ["a.parquet", "b.csv"])
    drop("b.csv", rows(2))
    assert (swept(anywhere), Sweep(anywhere).rejected()) == ({"b.csv": "pass"}, ["a.parquet"])
    assert "_rejected/b.csv.parquet" not in files(anywhere)


def test_a_rejected_correction_leaves_the_earlier_output(config):
    drop("a.csv", rows(1))
    swept(config)
    drop("a.csv", "x\noops\n")
    assert swept(config) == {"a.csv": "fail"}
    assert len(read(config, "data/a.csv.parquet")) == 50


def test_a_storage_fault_in_one_batch_leaves_it_pending_and_the_others_done(config):
    drop("a.csv", rows(1))
    drop("b.csv", rows(2))
    Path("output/data/a.csv.parquet/in the way").mkdir(parents=True)
    assert swept(config) == {"a.csv": "error", "b.csv": "pass"}
    shutil.rmtree("output/data/a.csv.parquet")
    assert swept(config) == {"a.csv": "pass"}


def test_overlapping_sweeps_publish_each_batch_once(anywhere):
    names = [drop(f"{seed}.csv", rows(seed)).name for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        outcomes = [each for found in pool.map(Sweep.run, [Sweep(anywhere) for _ in range(3)]) for each in found]
    assert {each.state for each in outcomes} == {"processed", "done"}
    assert sorted(each.batch for each in outcomes if each.report) == names
    assert len(history(anywhere)) == 6
    assert files(anywhere) == [f"_reports/{name}.json" for name in names] + [f"data/{name}.parquet" for name in names]


@pytest.fixture
def interrupted(anywhere, monkeypatch):
    """A batch that was claimed, by a sweep that could then move nothing."""

    def claim_and_fail(*arguments):
        claim(*arguments)
        raise StorageError("the connection was lost")

    drop("a.csv", "x\n0.1\n0.2\noops\n")
    claim = ledger.Ledger.claim
    with monkeypatch.context() as patch:
        patch.setattr(ledger.Ledger, "claim", claim_and_fail)
        assert swept(anywhere) == {"a.csv": "error"}
    assert all(path.startswith(".sweeps/") for path in files(anywhere))
    return anywhere


def test_the_next_sweep_finishes_a_claimed_batch_even_if_its_file_is_gone(interrupted):
    os.remove("incoming/a.csv")
    assert swept(interrupted) == {"a.csv": "warn"}
    assert files(interrupted) == ["_quarantine/a.csv.parquet", "_reports/a.csv.json", "data/a.csv.parquet"]


def test_a_claimed_batch_whose_staged_files_were_lost_is_processed_again(interrupted):
    Location.of(interrupted["output"]).remove()
    assert swept(interrupted) == {"a.csv": "warn"}
    assert (swept(interrupted), len(history(interrupted))) == ({}, 1)


def test_a_file_that_changes_after_the_listing_waits(config):
    path = drop("a.csv", "x\n0.1\n")
    sweep = Sweep(config)
    path.write_text("x\n0.1\n0.2\n")
    assert sweep.process("a.csv").state == "waiting"
    assert not Path("output/data").exists()


def test_a_file_that_grows_while_it_should_rest_waits(config, monkeypatch):
    path = drop("a.csv", "x\n0.1\n")
    monkeypatch.setattr(arrivals.time, "sleep", lambda seconds: seconds > 50 and path.write_text("x\n0.1\n0.2\n"))
    assert swept(config | {"flows": {"settle_seconds": 600}}) == {"a.csv": "waiting"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_file_whose_writer_has_paused_waits(config):
    config["flows"] = {"settle_seconds": 0.01}
    drop("b.csv.part", "x\n0.1\n")
    with drop("a.csv", "x\n0.1\n").open("a") as file:
        assert swept(config) == {"a.csv": "waiting"}
        file.write("0.2\n")
    assert swept(config) == {"a.csv": "pass"}
    assert len(read(config, "data/a.csv.parquet")) == 2


def test_one_sweep_uses_one_version_and_a_promotion_takes_effect_on_the_next(config):
    drop("a.csv", rows(1))
    sweep, store = Sweep(config), Store.from_config(config)
    store.promote(store.save(scalegate.fit(rows(9, count=2000), config)))
    sweep.run()
    drop("b.csv", rows(2))
    swept(config)
    drop("c.csv", rows(3))
    swept(config, "v1")
    Sweep(config).process("a.csv", again=True)
    made = [(Path(each.output).name[0], each.report.version) for each in history(config)]
    assert made == [("a", "v1"), ("b", "v2"), ("c", "v1"), ("a", "v2")]
    recorded = [read(config, f"data/{name}.csv.parquet").schema.metadata[b"scalegate.version"] for name in "abc"]
    assert recorded == [b"v2"] * 3


def test_finding_that_nothing_is_new_opens_no_batch_and_no_record(config, monkeypatch):
    drop("a.csv", rows(1))
    swept(config)
    sweep = Sweep(config)
    for reader in ("open", "read"):
        monkeypatch.delattr(Location, reader)
    assert sweep.run() == []


def test_a_moved_project_keeps_its_ledger_and_a_new_output_folder_starts_afresh(config, here, monkeypatch):
    drop("a.csv", rows(1))
    swept(config)
    monkeypatch.chdir(shutil.copytree(here, here.with_name(f"{here.name}-moved")))
    assert swept(config) == {"a.csv": "done"}
    assert swept(config | {"output": "other"}) == {"a.csv": "pass"}


@pytest.mark.parametrize(
    "path", ["data/b.csv.parquet", "_quarantine/b.csv.parquet", "_rejected/b.csv.parquet", "_reports/b.csv.json"]
)
def test_a_file_of_the_user_s_holds_up_its_batch_and_no_other(anywhere, path):
    drop("a.csv", rows(1))
    drop("b.csv", rows(2))
    atomic.create((mine := Location.of(anywhere["output"]) / path), content := rows(3).to_parquet())
    published, refused = Sweep(anywhere).run()
    assert (published.state, mine.read()) == ("processed", content)
    assert str(refused.error).startswith(f"{mine.name}: it is not an earlier output")
    mine.remove()
    assert swept(anywhere) == {"b.csv": "pass"}


def test_a_file_of_the_user_s_that_came_after_the_claim_is_kept(interrupted):
    atomic.create((mine := Location.of(interrupted["output"]) / "data/a.csv.parquet"), b"mine")
    assert (swept(interrupted), mine.read()) == ({"a.csv": "error"}, b"mine")
    mine.remove()
    assert swept(interrupted) == {"a.csv": "warn"}


def another(config, **settings):
    other = config | {"store": config["store"] + "-2"} | settings
    Store.from_config(other).save(scalegate.fit(rows(9, count=200), other))
    return other


@pytest.mark.parametrize("settings", [{}, {"name": "other"}])
def test_another_pipeline_s_output_folder_is_refused(anywhere, settings):
    drop("a.csv", rows(1))
    other = another(anywhere, **settings)
    started_at_once = Sweep(other)
    swept(anywhere)
    before = read(anywhere, "data/a.csv.parquet")
    assert "an output of its own" in str(started_at_once.run()[0].error)
    with pytest.raises(ConfigError, match="Give this one an output of its own"):
        Sweep(other)
    assert read(anywhere, "data/a.csv.parquet") == before
    assert list(swept(other | {"output": "other"})) == ["a.csv"]


@pytest.mark.parametrize("settings", [{"batches": "incoming/jp"}, {"name": "other"}])
def test_it_is_refused_even_if_no_owner_was_recorded(config, settings):
    drop("eu/a.csv", rows(1))
    drop("jp/a.csv", rows(2))
    swept(config := config | {"batches": "incoming/eu"})
    os.remove(f"output/{OWNER_FILE}")
    with pytest.raises(ConfigError, match="an output of its own"):
        Sweep(another(config, **settings))
    shutil.rmtree("artifacts/processed")
    assert swept(config) == {"a.csv": "pass"}


def test_a_pipeline_keeps_its_output_folder_when_its_store_is_made_again_or_moved(config):
    drop("a.csv", rows(1))
    swept(config)
    shutil.rmtree("artifacts")
    assert swept(configured()) == {"a.csv": "pass"}
    os.rename("artifacts", "state")
    assert swept(config | {"store": "state"}) == {}
    with pytest.raises(ConfigError, match="an output of its own"):
        Sweep(configured())


@needs_links
def test_a_dangling_link_names_itself_and_stops_no_other_batch(config):
    drop("b.csv", rows(1))
    Path("incoming/a.csv").symlink_to("../late.csv")
    broken, published = Sweep(config).run()
    assert str(broken.error).startswith("incoming/a.csv: it is a link to")
    assert published.state == "processed"
    rows(2).to_csv("late.csv", index=False)
    assert swept(config) == {"a.csv": "pass"}


def test_a_link_to_the_outputs_brings_no_batch(config):
    drop("a.csv", rows(1))
    swept(config)
    Path("incoming/scaled").symlink_to("../output/data")
    assert swept(config) == {}


def test_a_missing_bucket_is_not_taken_for_silence_but_an_empty_one_is_silent(config, s3):
    assert swept(config | {"batches": f"{s3}/in/*.csv"}) == {}
    for batches in ("s3://misspelt/in/*.csv", "s3://misspelt/in", "memory://misspelt/*.csv"):
        with pytest.raises(ConfigError, match=r"there is no (bucket|folder) .*misspelt"):
            Sweep(config | {"batches": batches})


def test_outputs_inside_the_folder_of_batches_are_not_batches(config):
    drop("a.csv", rows(1))
    config["output"] = "incoming/output"
    assert (swept(config), swept(config)) == ({"a.csv": "pass"}, {})


def test_only_a_listed_batch_can_be_named(config):
    drop("monday.csv", rows(1))
    with pytest.raises(ConfigError, match=r'no such batch\. Did you mean "monday\.csv"'):
        Sweep(config).process("../monday.csv")


def test_slow_drift_shows_across_sweeps(config):
    for day in range(14):
        drop(f"{day:02}.csv", rows(day + 1, shift=0.25))
        if day in (5, 13):
            last = Sweep(config).run()[-1]
    assert "trend" in [finding.kind for finding in last.report.findings]


def test_a_missing_folder_is_not_taken_for_silence(config):
    with pytest.raises(scalegate.ConfigError, match="there is no folder incomnig"):
        list(Sweep(config | {"batches": "incomnig/*.csv"}).run())


def test_silence_is_noticed_only_if_asked_for(config):
    Path("incoming").mkdir(exist_ok=True)
    assert Sweep(config).silent_since() is None
    assert Sweep(config | {"flows": {"max_silence_hours": 1}}).silent_since() is None
    assert Sweep(config | {"flows": {"max_silence_hours": 1e-9}}).silent_since()


def test_a_query_is_a_new_batch_when_its_rows_change_but_not_their_order(config):
    def query(order):
        return config | {"batches": {"url": "sqlite:///db.sqlite", "query": f"select x from t order by x {order}"}}

    with closing(sqlite3.connect("db.sqlite", isolation_level=None)) as database:
        database.execute("create table t (x real)")
        assert swept(query("asc")) == {}
        database.execute("insert into t values (0.1), (0.2)")
        assert list(swept(query("asc")).values()) == ["pass"]
        assert swept(query("desc")) == {}
        database.execute("update t set x = x + 0.2")
        assert list(swept(query("asc")).values()) == ["pass"]
    assert len(pd.read_parquet("output")) == 4
