"""What each awkward input or setting costs, against the plain case. One run each, on 2M x 20 unless it says less.

python benchmarks/awkward.py [WORD ...]     only the cases whose names hold one of these words
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from tables import mixed, save_yaml, schema
from timing import scalegate, scratch

ROWS = 2_000_000
rng = np.random.default_rng(11)
TABLE = mixed(ROWS, rng)


def parquet(table, **options):
    def write(folder):
        pq.write_table(table(), folder / "data.parquet", **options)
        return "data.parquet"

    return write


def spoiled(share):
    return lambda: TABLE.set_column(0, "normal0", pa.array(np.where(rng.random(ROWS) < share, 1e7, TABLE["normal0"])))


def with_stores():
    return TABLE.append_column("store", pa.array([f"s{n:02}" for n in range(100)]).take(rng.integers(0, 100, ROWS)))


def tiny_csv_files(folder):
    (folder / "data").mkdir()
    for number in range(1000):
        pyarrow.csv.write_csv(TABLE.slice(400 * number, 400), folder / f"data/{number:04}.csv")
    return "data"


def tiny_files(folder):
    (folder / "data").mkdir()
    for number in range(5000):
        pq.write_table(TABLE.slice(400 * number, 400), folder / f"data/{number:04}.parquet")
    return "data"


def gzipped(folder):
    with pa.CompressedOutputStream(folder / "data.csv.gz", "gzip") as file:
        pyarrow.csv.write_csv(TABLE[:500_000], file)
    return "data.csv.gz"


def plain_csv(folder):
    pyarrow.csv.write_csv(TABLE[:500_000], folder / "data.csv")
    return "data.csv"


def sqlite(folder):
    with closing(sqlite3.connect(folder / "data.db")) as database:
        TABLE[:500_000].to_pandas().to_sql("data", database, index=False)


PLAIN = parquet(lambda: TABLE)
KEYED = {"passthrough": ["key"], "columns": {"key": {"dtype": "int64", "unique": True}}}
CASES = {
    "plain": (PLAIN, {}),
    "calibrated by day": (PLAIN, {"time": "ts"}),
    "and in 100 segments": (parquet(with_stores), {"time": "ts", "drift": {"segments": ["store"]}}),
    "10% bad rows": (parquet(spoiled(0.1)), {"validation": {"max_rejected": 0.2}}),
    "100% bad rows": (parquet(spoiled(1)), {"train": PLAIN, "expect": 1}),
    "unique key": (parquet(lambda: TABLE.append_column("key", pa.array(rng.permutation(ROWS)))), KEYED),
    "a million distinct strings": (
        parquet(lambda: TABLE.append_column("note", pa.array(rng.integers(10**12, 10**12 + 10**6, ROWS)).cast("str"))),
        {},
    ),
    "one row group": (parquet(lambda: TABLE, row_group_size=ROWS), {}),
    "5,000 files": (tiny_files, {}),
    "400k rows in 1,000 CSV files": (tiny_csv_files, {}),
    "500k rows of CSV, no schema": (plain_csv, {"schema": None}),
    "500k rows of gzipped CSV": (gzipped, {}),
    "500k rows of SQLite": (sqlite, {"train": {"url": "sqlite:///data.db", "query": "select * from data"}}),
    **{method: (PLAIN, {"scaling": {"method": method}}) for method in ("minmax", "robust", "power", "quantile")},
    **{f"outliers: {action}": (PLAIN, {"outliers": {"action": action}}) for action in ("clip", "null", "quarantine")},
    "HTML report": (PLAIN, {"options": ["--html", "page.html"]}),
}

print("| Case | fit | check | apply |\n|---|---|---|---|")
for name, (write, settings) in CASES.items():
    if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
        continue
    with scratch() as place:
        folder, config = Path(place), {"schema": "schema.yaml"} | settings
        rules, options, expect = schema(TABLE), config.pop("options", []), config.pop("expect", 0)
        rules["columns"] |= config.pop("columns", {})
        data = config.pop("train")(folder) if callable(config.get("train")) else write(folder)
        save_yaml(folder / "schema.yaml", rules)
        save_yaml(folder / "config.yaml", config)
        times = [scalegate("fit", data or "--promote", folder, *options)]
        if data:
            data = write(folder) if expect else data
            times += [scalegate(job, data, folder, *options, expect=expect) for job in ("check", "apply")]
        print(f"| {name} | {' | '.join(f'{seconds:.1f} s, {peak:,.0f} MB' for seconds, peak in times)} |", flush=True)
