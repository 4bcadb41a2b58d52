"""A scheduler and two worker processes give the single machine's results."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from servers import free_port

import scalegate
from scalegate.engine import cluster as cluster_module
from scalegate.engine import engine
from scalegate.jobs import training_rows

SCHEMA = """
import os, signal
import pandera.pandas as pa

def survives(x):
    '''Kills its worker the first time that it meets the marked row.'''
    if x == -7 and os.getpid() != {pid}:
        try:
            os.remove({fuse!r})
        except FileNotFoundError:
            return True
        os.kill(os.getpid(), signal.SIGKILL)
    return True

schema = pa.DataFrameSchema({{
    "key": pa.Column(int, unique=True),
    "x": pa.Column(float, [pa.Check.le(30), pa.Check(survives, element_wise=True)]),
}})
"""


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def config(here, monkeypatch):
    monkeypatch.setattr(engine, "SMALL_BYTES", 1)  # a task for each file
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", 2000)
    rng, rows = np.random.default_rng(0), 12_000
    table = pd.DataFrame(
        {
            "key": np.arange(rows) % (rows - 2),
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(rows) * 5, "min"),
            "x": np.where(np.arange(rows) == 5500, -7, rng.lognormal(size=rows)),
            "kind": rng.choice(["a", "b"], rows),
        }
    )
    Path("data").mkdir()
    for start in range(0, rows, 1000):
        part = table.iloc[start : start + 1000]
        part.to_parquet(f"data/{start:05}.parquet") if start % 2000 else part.to_csv(
            f"data/{start:05}.csv", index=False
        )
    Path("rules.py").write_text(SCHEMA.format(pid=os.getpid(), fuse=str(here / "fuse")))
    return {"schema": "rules:schema", "time": "at", "passthrough": ["key"], "validation": {"max_rejected": 0.01}}


def outputs(config, out):
    report = scalegate.Store("artifacts", config).load().write("data", out)
    return report.to_dict(), pd.read_parquet(out), pd.read_parquet(f"_quarantine/{out}.parts.parquet")


def assert_same(one, other):
    assert one[0] == other[0]
    assert one[0]["rows"]["quarantined"] > 4
    pd.testing.assert_frame_equal(one[1], other[1], check_exact=True)
    pd.testing.assert_frame_equal(one[2], other[2])


def test_parameters_findings_and_rows_equal_the_single_machines(config, address):
    spread = config | {"engine": {"dask": address}}
    here, there = scalegate.fit("data", config), scalegate.fit("data", spread)
    assert there.artifact.identity() == here.artifact.identity()
    assert there.report == here.report
    scalegate.Store("artifacts").save(there)
    assert_same(outputs(spread, "there"), outputs(config, "here"))
    with Client(address, set_as_default=False) as client:
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_encoders_and_cross_fitted_rows_equal_the_single_machines(config, address):
    encode = {"target": "x", "columns": {"kind": "target", "at": ["hour"]}}
    alone, spread = (
        scalegate.fit("data", {"time": "at", "encode": encode, "engine": {"dask": dask}}) for dask in (None, address)
    )
    assert spread.artifact.encoders == alone.artifact.encoders
    assert spread.xy("data", "train")[0].equals(alone.xy("data", "train")[0])


def test_killing_a_worker_mid_run_loses_and_repeats_nothing(config, address):
    scalegate.Store("artifacts").save(scalegate.fit("data", config))
    Path("fuse").touch()
    survived = outputs(config | {"engine": {"dask": address}}, "there")
    assert not Path("fuse").exists()
    assert_same(survived, outputs(config, "here"))


def test_the_command_line_uses_the_cluster_and_a_damaged_file_is_reported(cli, config, address):
    Path("config.yaml").write_text(f"engine: {{dask: '{address}'}}")
    assert cli("fit", "data").code == 0
    Path("data/11000.parquet").write_bytes(b"PAR1 cut short")
    ran = cli("apply", "data", "--out", "out")
    assert (ran.code, "11000.parquet: it is damaged" in ran.out, Path("out").exists()) == (1, True, False)


def test_a_scheduler_that_does_not_answer_is_a_clear_error(config, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with pytest.raises(scalegate.StorageError, match="no scheduler answers"):
        scalegate.fit("data", {"engine": {"dask": f"tcp://127.0.0.1:{free_port()}"}})


def test_a_sweep_uses_the_cluster(config, address):
    spread = config | {"engine": {"dask": address}, "batches": "data/0[01]*", "flows": {"settle_seconds": 0}}
    scalegate.Store("artifacts").save(scalegate.fit("data", config))
    assert len(list(scalegate.Sweep(spread).run())) == 2
    assert len(pd.read_parquet("output/data")) > 1990
