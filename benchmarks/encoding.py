"""One-hot encoding beside a ColumnTransformer and a Polars script, and a validated record.

python benchmarks/encoding.py [--runs 3] [--rows 1000000]
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median
from timeit import repeat

import numpy as np
import pyarrow.parquet as pq
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import LABELS, mixed, save_yaml, schema
from timing import scalegate as command
from timing import scratch, timed

import scalegate

RIVALS = str(Path(__file__).resolve().with_name("rivals.py"))
CONFIG = {"split": {"by": "random"}, "encode": {"method": "onehot"}}
TRAINING_ROWS = 200_000


def seconds(work):
    """On the wall clock, and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def in_memory(train, batch, runs):
    fitted = scalegate.fit(train, CONFIG | {"schema": schema(train)})
    frame, numbers = batch.to_pandas(), list(fitted.parameters().index)
    for kind, sparse in (("dense", False), ("sparse", True)):
        labels = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=100, sparse_output=sparse)
        theirs = make_column_transformer((StandardScaler(), numbers), (labels, list(LABELS))).fit(train.to_pandas())
        assert len(theirs.get_feature_names_out()) == len(fitted.features)
        turns = [
            [seconds(lambda work=work: work(frame)) for work in (fitted.apply, theirs.transform)] for _ in range(runs)
        ]
        cells = [f"{wall:.2f} s ({cpu:.2f} of CPU)" for wall, cpu in np.median(turns, axis=0)]
        row(f"In memory, {len(frame):,} rows, beside {kind} output", cells, turns)


def file_to_file(train, batches, runs):
    with scratch() as folder:
        pq.write_table(train, f"{folder}/train.parquet")
        save_yaml(f"{folder}/schema.yaml", schema(train))
        save_yaml(f"{folder}/config.yaml", CONFIG | {"schema": "schema.yaml"})
        command("fit", "train.parquet", folder)
        timed([sys.executable, RIVALS, "polars", "fit", "train.parquet"], folder)
        rival = [sys.executable, RIVALS, "polars", "encode", "batch.parquet"]
        for batch in batches:
            pq.write_table(batch, f"{folder}/batch.parquet")
            turns = [[command("apply", "batch.parquet", folder), timed(rival, folder)] for _ in range(runs)]
            cells = [f"{wall:.2f} s, {peak:,.0f} MB" for wall, peak in np.median(turns, axis=0)]
            row(f"File to file, {len(batch):,} rows", cells, turns)


def one_record(train):
    table = train.select([*train.column_names[:13], *LABELS])[:20_000]
    record = table[:1].to_pylist()[0]
    for method in ("none", "ordinal", "onehot"):
        fitted = scalegate.fit(table, {"schema": schema(table), "encode": {"method": method}})
        best = min(repeat(lambda fitted=fitted: fitted.apply_record(record), number=2000, repeat=7)) / 2000
        print(f"| One record of 16 columns, encoder {method} | {best * 1e6:.1f} µs | | |", flush=True)


def row(case, cells, turns):
    ratio = median(theirs[0] / ours[0] for ours, theirs in turns)
    print(f"| {case} | {' | '.join(cells)} | {ratio:.1f}x |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments, rng = parser.parse_args(), np.random.default_rng(7)
    train, batch = mixed(TRAINING_ROWS, rng), mixed(arguments.rows, rng)
    print("| Case | scalegate | Rival | Faster by |\n|---|---|---|---|")
    in_memory(train, batch, arguments.runs)
    file_to_file(train, (batch, mixed(4 * arguments.rows, rng)), arguments.runs)
    one_record(train)
