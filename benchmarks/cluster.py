"""What a Dask task costs, and how much travels back from it, on two local workers: python benchmarks/cluster.py"""

import pickle
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from distributed import LocalCluster
from tables import mixed, schema
from timing import scratch

import scalegate
from scalegate.engine import cluster, fold

ROWS, GROUPS, EMPTY_TASKS = 1_000_000, 20, 1000


def main(folder, address):
    rng = np.random.default_rng(3)
    table = mixed(ROWS, rng)
    with pq.ParquetWriter(data := folder / "data.parquet", table.schema) as writer:
        for _ in range(GROUPS):
            writer.write_table(mixed(ROWS, rng))
    print(f"{GROUPS} row groups of {ROWS:,} rows, {data.stat().st_size / GROUPS / 1e6:.0f} MB each")
    cluster.fold_on(address, 2, [0, 1], abs, lambda _: None)
    start = time.perf_counter()
    cluster.fold_on(address, 2, range(EMPTY_TASKS), abs, lambda _: None)
    print(f"an empty task: {1000 * (time.perf_counter() - start) / EMPTY_TASKS:.1f} ms")

    config, sizes, merge = {"schema": schema(table), "engine": {"dask": address}}, [], fold.merge
    fitted = scalegate.fit(data, config)  # the workers import their libraries
    fold.merge = lambda total, one: sizes.append(len(pickle.dumps(one))) or merge(total, one)
    jobs = {
        "fit": lambda: scalegate.fit(data, config),
        "check": lambda: fitted.check(data),
        "apply": lambda: fitted.write(data, folder / "out"),
    }
    for name, job in jobs.items():
        sizes.clear()
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
        print(f"{name}: {seconds:.1f} s; results of {sum(sizes) / (GROUPS - 1) / 1e3:,.0f} KB a row group in all")


if __name__ == "__main__":
    workers = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with scratch() as place, workers:
        main(Path(place), workers.scheduler_address)
