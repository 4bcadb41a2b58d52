"""What the manual claims of S3, HTTP and SFTP, each against a real server."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest

import scalegate
from scalegate import Store, Sweep
from scalegate.errors import StorageError
from scalegate.storage import atomic
from scalegate.storage.location import Location, may_hold_secret
from scalegate.storage.sftp import Sftp
from scalegate.write.overwrite import require_replaceable

FRAME = pd.DataFrame({"x": np.random.default_rng(0).integers(100, 999, 300)})
UNSPLIT = {"split": {"by": "none"}}


def swept(**config):
    return [outcome.report.rows.read for outcome in Sweep({"flows": {"settle_seconds": 0}, **config}).run()]


@pytest.mark.parametrize("site", ["full", "bare"])
def test_large_files_and_globs_are_read_with_or_without_ranges(here, nginx, site):
    folder, url = nginx[0], nginx[1][site]
    large = pd.DataFrame({"x": np.random.default_rng(0).random(700_000)})
    large.to_parquet(folder / "a.parquet")
    large[:300_000].to_csv(folder / "a.csv", index=False)
    FRAME.to_csv(folder / "b c.csv", index=False)
    FRAME.to_csv(folder / "a.zip", index=False)
    fitted = scalegate.fit(FRAME * 1.0, UNSPLIT)
    counts = [fitted.check(f"{url}/{name}").rows.accepted for name in ("a.parquet", "*.csv", "a.zip")]
    assert counts == [700_000, 300_300, 300]


def test_a_web_folder_and_a_failing_server_are_told_from_data(cli, nginx):
    folder, url = nginx[0], nginx[1]["full"]
    (folder / "in").mkdir()
    FRAME.to_csv(folder / "in/a.csv", index=False)
    for name in ("in", "in/"):
        assert f"such as {url}/in/*.csv" in cli("fit", f"{url}/{name}").err
    assert cli("fit", f"{url}/in/*.csv").code == 0
    assert "no such file" in cli("fit", f"{url}/absent.csv").err
    assert "only reads" in cli("apply", f"{url}/in/a.csv", "--out", f"{url}/out.csv").err
    with pytest.raises(StorageError, match="503") as fault:
        scalegate.open_source(f"{url.replace('//', '//ann:hunter2@')}/busy.csv?key=hunter2")
    assert "hunter2" not in str(fault.value) + cli("fit", "sftp://ann:hunter2/x@127.0.0.1:1/a.csv").err


@pytest.mark.parametrize("site", ["full", "bare"])
@pytest.mark.parametrize("name", ["a.csv", "*.csv"])
def test_a_correction_of_the_same_size_is_processed_once(here, nginx, site, name):
    Store("artifacts").save(scalegate.fit(FRAME))
    file, batches = nginx[0] / "a.csv", f"{nginx[1][site]}/{name}"
    for second, frame in enumerate([FRAME, FRAME[::-1]]):
        frame.to_csv(file, index=False)
        os.utime(file, (1e9, 1e9 + second))
        assert [swept(batches=batches), swept(batches=batches)] == [[300], []]


def test_init_keeps_a_url_s_plain_parameters_and_puts_a_secret_in_a_variable(cli, nginx, monkeypatch):
    FRAME.to_csv(nginx[0] / "export", index=False)
    url = f"{nginx[1]['bare']}/export?format=csv"
    assert [cli("init", url).code, cli("fit").code] == [0, 0]
    assert scalegate.load_config("config.yaml").train == url
    assert "TRAIN_URL" in cli("init", f"{url}&token=hunter2", "-c", "other/config.yaml").out
    assert "hunter2" not in Path("other/config.yaml").read_text()
    monkeypatch.setenv("TRAIN_URL", f"{url}&token=hunter2")
    assert cli("fit", "-c", "other/config.yaml").code == 0


def test_which_urls_may_be_written_down():
    plain = ["abfss://box@account.dfs.example/a.csv", "sftp://ann@example/a.csv", "https://example/a?station=7"]
    secret = ["sftp://ann:pw@example/a", "https://token@example/a", "abfss://box@account/a?sv=1&sig=x"]
    assert list(map(may_hold_secret, plain + secret)) == [False] * 3 + [True] * 3


def test_a_whole_pipeline_runs_over_sftp(cli, sftp):
    url, folder = sftp
    (folder / "in/eu").mkdir(parents=True)
    FRAME.to_csv(folder / "in/a.csv", index=False)
    (FRAME + 1).to_parquet(folder / "in/eu/b.parquet")
    assert cli("init", f"{url}/in").code == 0
    config = {"train": f"{url}/in", "store": f"{url}/store", "output": f"{url}/out", "batches": f"{url}/in/**/*.*"}
    Store.from_config(config).save(fitted := scalegate.fit(config["train"]))
    assert [swept(**config), swept(**config)] == [[300, 300], []]
    assert len(pd.read_parquet(folder / "out/data")) == 600
    large = pd.DataFrame({"x": np.random.default_rng(0).normal(500, 250, 200_000)})
    for name in ("large.parquet", "large.parquet", "parts"):
        fitted.write(large, f"{url}/{name}")
        assert fitted.inverse(pd.read_parquet(folder / name)).x.to_numpy() == pytest.approx(large.x.to_numpy())
    assert (
        scalegate.open_source(f"{url}/large.parquet").files[0].location.read()
        == (folder / "large.parquet").read_bytes()
    )
    assert not list(folder.rglob(".scalegate-*"))


def test_sftp_reconnects_and_refuses_a_host_whose_key_has_changed(sftp, ssh_server):
    location, known = Location.of(sftp[0]), ssh_server[1] / ".ssh/known_hosts"
    with location.fs.client() as client:
        client.get_channel().get_transport().close()
    assert location.exists()
    other_key = (ssh_server[1] / ".ssh/id_ed25519.pub").read_text()
    known.write_text(f"[127.0.0.1]:{ssh_server[0].rpartition(':')[2]} {other_key}")
    Sftp.clear_instance_cache()
    try:
        with pytest.raises(StorageError, match="does not match"):
            Location.of(sftp[0]).exists()
    finally:
        known.unlink()
        Sftp.clear_instance_cache()


@pytest.mark.parametrize("kind", ["s3", "sftp"])
def test_one_of_many_writers_creates_a_file(request, kind):
    url = request.getfixturevalue(kind) if kind == "s3" else request.getfixturevalue(kind)[0]
    with ThreadPoolExecutor(4) as pool:
        wins = list(pool.map(lambda n: atomic.create(Location.of(f"{url}/new/a"), b"%d" % n), range(8)))
    assert (sum(wins), Location.of(f"{url}/new/a").read()) == (1, b"%d" % wins.index(True))


def test_folders_that_a_console_or_hadoop_made_on_s3_are_empty(here, s3):
    fs, prefix = fsspec.url_to_fs(s3)
    for key in ("in/", "in/eu_$folder$", "out/", "out/data/", "parts/", "store/"):
        fs.call_s3("put_object", Bucket="tests", Key=f"{prefix.partition('/')[2]}/{key}", Body=b"")
    fs.pipe_file(f"{prefix}/in/a.parquet", FRAME.to_parquet())
    Store(f"{s3}/store").save(fitted := scalegate.fit(f"{s3}/in"))
    assert [fitted.write(FRAME, f"{s3}/parts").status for _ in range(2)] == ["pass"] * 2
    assert swept(store=f"{s3}/store", output=f"{s3}/out", batches=f"{s3}/in") == [300]


KILLS = """
import itertools, os, signal, sys, json
import pandera.pandas, s3fs, scalegate, scalegate.sweep.sweep

call = s3fs.S3FileSystem._call_s3
for line in sys.stdin:
    config, after = json.loads(line)
    if not os.fork():
        countdown = itertools.count(-after)
        async def dying(self, method, *args, **kwargs):
            answer = await call(self, method, *args, **kwargs)
            if not method.startswith(("get", "head", "list")) and not next(countdown):
                os.kill(os.getpid(), signal.SIGKILL)
            return answer
        s3fs.S3FileSystem._call_s3 = dying
        list(scalegate.Sweep(config).run())
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_kill_after_each_write_to_s3_leaves_nothing_partial_and_the_next_sweep_publishes_once(here, s3):
    fitted, fs = scalegate.fit(FRAME), fsspec.filesystem("s3", use_listings_cache=False)
    FRAME.to_csv("a.csv", index=False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLS], **pipes) as killer:
        for after in range(50):
            config = {"batches": "a.csv", "store": f"{s3}/{after}/store", "output": f"{s3}/{after}/out"}
            (store := Store(config["store"])).save(fitted)
            print(json.dumps([config | {"flows": {"settle_seconds": 0}}, after]), file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())

            def published(folder=f"{config['output']}/data"):
                return [len(pd.read_parquet(f"s3://{path}")) for path in fs.find(folder)]

            assert published() in ([], [300])
            swept(**config)
            assert (published(), len(list(store.history.entries())), swept(**config)) == ([300], 1, [])
            if code != -9:
                break
    assert (code, after > 5) == (0, True)


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_output_that_another_sweep_changes_while_it_is_looked_at_is_still_ours(s3, here, change):
    fitted, target = scalegate.fit(pd.DataFrame({"x": range(9)})), Location.of(f"{s3}/x.parquet")
    fitted.write(pd.DataFrame({"x": [1]}), "other.parquet")
    fitted.write(pd.DataFrame({"x": [1, 2]}), target.name)
    opening = Location.open

    def open_then_change(location, *mode):
        file = opening(location, *mode)
        monkeypatch.undo()
        target.write((here / "other.parquet").read_bytes()) if change == "replaced" else target.remove()
        return file

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Location, "open", open_then_change)
        assert require_replaceable(target)
