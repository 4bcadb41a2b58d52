"""A feed left alone: daily files from several stores, all that goes wrong with such files, and kills at random moments.

    python benchmarks/soak.py [--days 365] [--seed 0] [--root s3://bucket/prefix]

After every sweep, pandas, Polars, Arrow and DuckDB must read one table from the output, with one scaling and no key
twice, and each row of each file must be published, quarantined or held. At the end, each event must have alerted once.
The store and the output are under `--root`, or else in a temporary folder.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from datetime import date, timedelta
from pathlib import Path

import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pyarrow.parquet as pq

import scalegate

START, TRAINED, STORES = date(2024, 1, 1), 90, ("east", "north", "west")
EVENTS = ("late", "broken", "copied", "partial", "overlapping", "halved", "corrected", "unreadable", "stray", "removed")
SILENT = ("corrected", "removed")
PRELOADED = ["scalegate.sweep.feed", "duckdb", "polars", "pyarrow.dataset"]  # so that a kill lands in the work
DAYS_APART, MENDED_AFTER, KILLED = 4, 2, 0.3


def orders(seed: int, day: int, store: str, raised: bool) -> pd.DataFrame:
    size = 1 + STORES.index(store)
    rng = np.random.default_rng([seed, day, size])
    count = rng.poisson(60 * (0.5 if day % 7 == 6 else 1))
    return pd.DataFrame(
        {
            "order_id": 10**6 + (4 * day + size) * 1000 + np.arange(count),
            "at": pd.Timestamp(START) + pd.to_timedelta(86_400 * day + np.sort(rng.integers(0, 86_400, count)), "s"),
            "store": store,
            "amount": (rng.normal(40 * size + rng.normal(0, size), 6 * size, count) * (1.5 if raised else 1)).round(2),
            "minutes": rng.gamma(5, 4, count).round(1),
        }
    )


def sweep(config: dict) -> None:
    errors = [outcome.error for outcome in scalegate.Sweep(config).run() if outcome.error]
    assert not errors, errors


class Soak:
    def __init__(self, days: int, seed: int, root: str) -> None:
        self.days, self.seed, self.chance, self.counts = days, seed, random.Random(seed), Counter[str]()
        self.config = {
            "name": "orders",
            "train": "train.parquet",
            "batches": "in",
            "store": f"{root}/artifacts",
            "output": f"{root}/output",
            "time": "at",
            "key": "order_id",
            "refit": {"last": "120d"},
            "drift": {"period": "day", "segments": "store"},
            "flows": {"settle_seconds": 0},
        }
        self.store, self.fs = scalegate.Store.from_config(self.config), fsspec.url_to_fs(root)[0]
        self.raised_from = TRAINED + days // 2
        self.due: dict[int, list[tuple[str, pd.DataFrame]]] = defaultdict(list)
        self.files: dict[str, pd.DataFrame | None] = {}
        self.amounts: dict[int, set[float]] = defaultdict(set)
        self.events: dict[int, str] = {}
        self.alerts: dict[int, list[str]] = {}
        self.seconds = 0.1
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(PRELOADED)

    def run(self) -> Counter[str]:
        history = [orders(self.seed, day, store, False) for day in range(TRAINED) for store in STORES]
        pd.concat(history).to_parquet("train.parquet")
        Path("in").mkdir()
        self.store.save(scalegate.fit(config=self.config))
        history_folder = self.store.location / "history"
        month, told = min(30, self.days // 3), 0
        for day in range(TRAINED, TRAINED + self.days):
            if day == self.raised_from:
                scalegate.Feed(self.config).accept("amount", "new prices", until=START + timedelta(day + 2 * month))
            if day > TRAINED and (day - TRAINED) % month == 0:
                self.store.promote(self.store.save(scalegate.fit(config=self.config)))
                self.counts["promotions"] += 1
            if day == TRAINED + month + 3:
                self.store.rollback()
                self.counts["rollbacks"] += 1
            self.deliver(day)
            self.sweep()
            self.check()
            entries = self.store.history.entries(
                sum(name.endswith(".json") for name in history_folder.children()) - told
            )
            self.alerts[day] = [str(each.report) for each in entries if each.report.alerts]
            told += len(entries)
        self.check_alerts()
        return self.counts

    def deliver(self, day: int) -> None:
        number, turn = divmod(day - TRAINED, DAYS_APART)
        event = EVENTS[(number - 1) % len(EVENTS)] if number and not turn and day < TRAINED + self.days - 2 else None
        unlucky = self.chance.choice(STORES)
        for name, rows in self.due.pop(day, ()):
            self.put(name, rows)
        for store in STORES:
            name, before = (f"{START + timedelta(each)}-{store}.csv" for each in (day, day - 1))
            rows = orders(self.seed, day, store, day >= self.raised_from)
            if event and store == unlucky:
                self.events[day] = event
                self.counts[event] += 1
                self.misdeliver(event, day, name, rows, before)
            else:
                self.put(name, rows)

    def misdeliver(self, event: str, day: int, name: str, rows: pd.DataFrame, before: str) -> None:
        earlier = self.files[before]
        wrong = {
            "broken": rows.assign(minutes=rows.minutes * 100),
            "partial": rows[: len(rows) // 4],
            "overlapping": pd.concat([earlier[-10:], rows]),
            "unreadable": None,
            "stray": rows.assign(debug=1),
        }
        if event != "late":
            self.put(name, wrong.get(event, rows))
        if event in ("late", "broken", "partial", "unreadable"):
            self.due[day + MENDED_AFTER].append((name, rows))
        elif event == "copied":
            self.put(f"{before}.copy.csv", earlier)
        elif event == "halved":
            self.put(before, earlier[: len(earlier) // 2])
        elif event == "corrected":
            self.put(before, earlier.assign(amount=earlier.amount + 0.01 * (earlier.index < 3)))
        elif event == "removed":
            Path("in", before).unlink()
            del self.files[before]

    def put(self, name: str, rows: pd.DataFrame | None) -> None:
        Path("in", name).write_text("<html>Bad gateway</html>" if rows is None else rows.to_csv(index=False))
        self.files[name] = rows
        for order, amount in () if rows is None else zip(rows.order_id, rows.amount, strict=True):
            self.amounts[order].add(round(amount, 2))

    def sweep(self) -> None:
        """Two at once on some days, and on some the first is killed, again and again."""
        is_new_version = self.versions() - {self.store.current()}
        while self.chance.random() < (1 - KILLED if is_new_version else KILLED):
            (process := self.processes.Process(target=sweep, args=(self.config,))).start()
            process.join(self.chance.uniform(0, self.seconds * (1 + len(self.files) / 6 if is_new_version else 1)))
            process.kill()
            process.join()
            assert process.exitcode in (0, -9)
            assert len(self.versions()) <= 1, "a killed sweep left two scalings"
            self.counts["kills"] += process.exitcode != 0
        started = time.monotonic()
        pair = [self.processes.Process(target=sweep, args=(self.config,)) for _ in range(self.chance.choice((1, 1, 2)))]
        for process in pair:
            process.start()
        for process in pair:
            process.join()
            assert process.exitcode == 0
        self.seconds = self.seconds if is_new_version else time.monotonic() - started
        self.counts.update(sweeps=1, overlaps=len(pair) - 1)

    def versions(self) -> set[str]:
        files = Path(self.local_output(), "data").glob("*.parquet")
        return {pq.read_schema(file).metadata[b"scalegate.version"].decode() for file in files}

    def local_output(self) -> str:
        """A copy, if it is remote, since each reader would need credentials of its own."""
        output = self.config["output"]
        if "://" not in output:
            return output
        shutil.rmtree("copy", ignore_errors=True)
        self.fs.invalidate_cache()
        if self.fs.exists(output):
            self.fs.get(f"{output}/", "copy", recursive=True)
        return "copy"

    def check(self) -> None:
        output, fitted = Path(self.local_output()), self.store.load()
        data = str(output / "data")
        table = pyarrow.dataset.dataset(data).to_table().sort_by("order_id")
        others = (
            pyarrow.Table.from_pandas(pd.read_parquet(data)),
            pl.read_parquet(data).to_arrow(),
            pyarrow.table(duckdb.sql(f"select * from '{data}/*.parquet'")),
        )
        assert all(other.cast(table.schema).sort_by("order_id").equals(table) for other in others)
        assert self.versions() == {fitted.version}
        raw = fitted.inverse(table.select(["order_id", "amount"]).to_pandas())
        assert all(
            round(amount, 2) in self.amounts[order] for order, amount in zip(raw.order_id, raw.amount, strict=True)
        )

        aside = [pq.read_table(file, columns=["order_id"]) for file in output.glob("_v*/*.parquet")]
        published = Counter(order for each in (table, *aside) for order in each["order_id"].to_pylist())
        assert max(published.values()) == 1, "a key is published twice"
        held = {each.batch for each in scalegate.Feed(self.config).status().held}
        for name in self.files.keys() - held:
            files = (output / folder / f"{name}.parquet" for folder in ("data", "_quarantine"))
            found = [
                int(order) for file in files if file.exists() for order in pq.read_table(file)["order_id"].to_pylist()
            ]
            assert sorted(found) == sorted(self.files[name].order_id), f"{name}: its rows are not all accounted for"
        for name, count in {"rows": len(table), "held": len(held), "set aside": len(aside)}.items():
            self.counts[name] = count

    def check_alerts(self) -> None:
        """A file is late only once the next day's have come."""
        raised = [(day, event, self.alerts.pop(day + (event == "late"))) for day, event in self.events.items()]
        wrong = [(day, event, alerts) for day, event, alerts in raised if len(alerts) != (event not in SILENT)]
        assert not wrong, f"not one alert each: {wrong}"
        self.counts["other alerts"] = sum(map(len, self.alerts.values()))
        for alerts in self.alerts.values():
            print(*alerts, sep="\n", end="\n" if alerts else "", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--root")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(json.dumps(Soak(arguments.days, arguments.seed, arguments.root or folder).run()))
        os.chdir("/")
