"""What Prefect adds to each batch, and how long an idle sweep takes: `python benchmarks/sweep.py`."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import scalegate
from scalegate.sweep.ledger import key

BATCHES, PROCESSED = 100, 10_000
CONFIG = "batches: incoming\nflows: {settle_seconds: 0}\n"


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def pipeline(folder, batches):
    """A fitted pipeline with some batches waiting."""
    (folder / "incoming").mkdir(parents=True)
    (config := folder / "config.yaml").write_text(CONFIG)
    rows = np.random.default_rng(0).normal
    scalegate.Store.from_config(config).save(scalegate.fit(pd.DataFrame(rows(size=(5000, 3)), columns=[*"abc"])))
    for number in range(batches):
        pd.DataFrame(rows(size=(50, 3)), columns=[*"abc"]).to_csv(folder / f"incoming/{number:05}.csv", index=False)
    return str(config)


def long_in_use(folder):
    """One batch is processed, and its records are repeated under the names of the others, to save some minutes."""
    scalegate.Sweep(config := pipeline(folder, 1)).run()
    [claim] = folder.glob("artifacts/processed/*/[0-9a-f]*.json")
    for number in range(1, PROCESSED):
        shutil.copy(folder / "incoming/00000.csv", folder / f"incoming/{number:05}.csv")
    for name, batch in scalegate.Sweep(config).batches.items():
        (claim.parent / f"{key(name)}-1.json").write_bytes(claim.read_bytes())
        (claim.parent / f"{key(name)}-1.{key(batch.stamp)}.pass").touch()
    return config


def main(folder):
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(
        PREFECT_HOME=str(folder / "prefect"), PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL", DO_NOT_TRACK="1"
    )
    from scalegate_flows import sweep
    from scalegate_flows.server import connected

    alone, under_prefect = pipeline(folder / "library", BATCHES), pipeline(folder / "flow", BATCHES)
    library = timed(lambda: scalegate.Sweep(alone).run()) / BATCHES
    with connected():
        flow = timed(lambda: sweep(under_prefect)) / BATCHES
        print(f"each of {BATCHES} batches: {library:.3f} s in the library, and Prefect adds {flow - library:.3f} s")
        many = long_in_use(folder / "many")
        started = time.perf_counter()
        assert sweep(many, return_state=True).name == "Idle"
        print(f"an idle sweep among {PROCESSED:,} processed batches: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
