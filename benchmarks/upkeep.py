"""Whether a sweep slows down as a feed ages: `python benchmarks/upkeep.py [--days 1095] [--rows 2000]`.

Every day is really swept, with a key, and files older than 180 days are archived. At some ages, a fresh process then
sweeps each of five more days. Its time leaves out Python's imports.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import scalegate

TRAINED, KEPT, TIMED = 60, 180, 5
CONFIG = "batches: in\ntime: at\nkey: order_id\nflows: {settle_seconds: 0}\n"


def day(number, rows, has_order):
    rng = np.random.default_rng(number)
    table = pd.DataFrame(rng.normal(size=(rows, 8)), columns=[*"abcdefgh"])
    seconds = 86_400 * number + rng.integers(0, 86_400, rows)
    keys = number * rows + np.arange(rows) if has_order else rng.integers(0, 2**62, rows)
    return table.assign(at=pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s"), order_id=keys)


def timed_sweep(config):
    import scalegate.sweep.sweep

    started = time.perf_counter()
    [outcome] = scalegate.Sweep(config).run()
    assert outcome.output
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(folder, days, rows, has_order):
    (folder / "in").mkdir()
    (config := folder / "config.yaml").write_text(CONFIG)
    train = pd.concat(day(number, rows, has_order) for number in range(TRAINED))
    scalegate.Store.from_config(config).save(scalegate.fit(train, config))
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1)
    ages, figures = [age for age in (30, 365, 1095, 3650) if age <= days], []
    for age in range(ages[-1] + TIMED):
        day(TRAINED + age, rows, has_order).to_parquet(folder / f"in/{age:05}.parquet")
        (folder / f"in/{age - KEPT:05}.parquet").unlink(missing_ok=True)
        if any(0 <= age - each < TIMED for each in ages):
            figures.append(fresh.submit(timed_sweep, config).result())
        elif (age + 1) % 100 == 0 or age + 1 in ages:
            scalegate.Sweep(config).run()
        if len(figures) == TIMED:
            seconds, megabytes = map(statistics.median, zip(*figures, strict=True))
            print(f"after {age + 1 - TIMED:,} days: {seconds:.2f} s and {megabytes:.0f} MB", flush=True)
            figures.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=1095)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--random-keys", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), options.days, options.rows, not options.random_keys)
