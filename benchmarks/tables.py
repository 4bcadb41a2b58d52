"""Seeded tables for the benchmarks, each with its schema and config.

python tables.py SHAPE FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import yaml

LABELS = {f"label{i}": [f"kind_{j}" for j in range(size)] for i, size in enumerate((4, 30, 300))}


def mixed(rows, rng):
    """Twenty columns: normal, skewed, mostly zero, counts, gappy, labels and a timestamp over 30 days."""
    columns = {f"normal{i}": rng.normal(10 * i, 1 + i, rows) for i in range(5)}
    columns |= {f"skewed{i}": rng.lognormal(3, 0.5 + i / 4, rows).round(2) for i in range(4)}
    columns |= {f"sparse{i}": (rng.random(rows) < 0.2) * rng.exponential(20, rows).round(2) for i in range(2)}
    columns |= {f"count{i}": rng.poisson(3 * 10**i, rows) for i in range(3)}
    columns |= {f"gappy{i}": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.05) for i in range(2)}
    for name, labels in LABELS.items():
        weights = 1 / np.arange(1, len(labels) + 1)
        columns[name] = pa.array(labels).take(rng.choice(len(labels), rows, p=weights / weights.sum()))
    seconds = np.sort(rng.integers(0, 30 * 86_400, rows)).astype("m8[s]")
    return pa.table(columns | {"ts": np.datetime64("2026-01-01", "us") + seconds})


def pixels(rows, rng):
    """784 grey levels a row, like scanned digits: mostly zero, the border always zero."""
    ink = np.outer(np.hanning(28), np.hanning(28)).ravel() * 0.7
    return pa.table({f"pixel{i}": (rng.random(rows) < p) * rng.integers(1, 256, rows) for i, p in enumerate(ink)})


SHAPES = {
    "small": (mixed, 10_000, "csv"),
    "csv": (mixed, 1_000_000, "csv"),
    "jsonl": (mixed, 1_000_000, "jsonl"),
    "files": (mixed, 400_000, "parts"),
    "wide": (pixels, 42_000, "parquet"),
    "tall": (mixed, 5_000_000, "parquet"),
    "huge": (mixed, 20_000_000, "parquet"),
}


def write_parts(table, folder):
    folder.mkdir()
    for number in range(len(table) // 200):
        pyarrow.parquet.write_table(table.slice(200 * number, 200), folder / f"{number:05}.parquet")


WRITERS = {
    "csv": pyarrow.csv.write_csv,
    "jsonl": lambda table, path: polars.from_arrow(table).write_ndjson(path),
    "parts": write_parts,
    "parquet": pyarrow.parquet.write_table,
}


def schema(table):
    def rule(name):
        if name in LABELS:
            return {"dtype": "str", "isin": LABELS[name]}
        if name == "ts":
            return {"dtype": "datetime64[us]"}
        return {
            "dtype": "int64" if pa.types.is_integer(table[name].type) else "float64",
            "nullable": table[name].null_count > 0,
            "in_range": {"min_value": -1_000_000, "max_value": 1_000_000},
        }

    return {"schema_type": "dataframe", "coerce": True, "columns": {name: rule(name) for name in table.column_names}}


def save_yaml(path, document):
    Path(path).write_text(yaml.safe_dump(document, sort_keys=False))


if __name__ == "__main__":
    (make, rows, suffix), folder, rng = SHAPES[sys.argv[1]], Path(sys.argv[2]), np.random.default_rng(7)
    for name in ("train", "batch"):
        table = make(rows, rng)
        WRITERS[suffix](table, folder / f"{name}.{suffix}")
    save_yaml(folder / "schema.yaml", schema(table))
    save_yaml(folder / "config.yaml", {"schema": "schema.yaml", "split": {"by": "random"}})
