"""CPU seconds to check one table in each of its spellings, beside Arrow's bare parse of the clean CSV.

Run: python benchmarks/reading.py [ROWS] [COLUMNS]
"""

import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

import scalegate


def show(label, job):
    seconds = []
    for _ in range(2):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    print(f"{label:34}{min(seconds):6.2f} s")


def main(rows=500_000, columns=10):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(500, 100, (rows, columns)).round(4)).add_prefix("x")
    frame["label"] = rng.choice(["north", "south", "east"], rows)
    frame.to_parquet("clean.parquet")
    frame.to_csv("clean.csv", index=False)
    frame.to_csv("semicolons.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    frame.to_json("lines.jsonl", orient="records", lines=True)
    Path("one-bad-cell.csv").write_text(Path("clean.csv").read_text() + "oops," * columns + "north\n")
    Path("one-short-row.csv").write_text(Path("clean.csv").read_text() + "1\n")

    fitted = scalegate.fit("clean.parquet")
    show("pyarrow.csv.read_csv clean.csv", partial(pyarrow.csv.read_csv, "clean.csv"))
    for path in sorted(Path().iterdir()):
        show(f"check {path}", partial(fitted.check, path))
    show("fit clean.parquet", partial(scalegate.fit, "clean.parquet"))
    show("fit clean.csv, guessing its types", partial(scalegate.fit, "clean.csv"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(*map(int, sys.argv[1:]))
