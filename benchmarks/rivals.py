"""What a user would write instead of scalegate, two ways.

    python rivals.py usual|polars fit|check|apply FILE [OUT]  (in a folder that holds schema.yaml)
    python rivals.py polars encode FILE                       (apply, with one-hot columns for the labels)

usual   pandas, pandera, scikit-learn and scipy, as the tutorials combine them
polars  a hand-tuned Polars script under pandera's Polars back end: the fastest rival found.
        It does less than scalegate: no calibration, quarantine, versions or memory bound.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import yaml

COLUMNS = yaml.load(Path("schema.yaml").read_text(), yaml.CSafeLoader)["columns"]
NUMBERS = [name for name, column in COLUMNS.items() if "in_range" in column]
LABELS = [name for name, column in COLUMNS.items() if "isin" in column]
MAX_CATEGORIES = 100


def schema(pa, timestamp):
    columns = {name: pa.Column(timestamp) for name in COLUMNS}
    for name in NUMBERS:
        kind = int if COLUMNS[name]["dtype"] == "int64" else float
        columns[name] = pa.Column(kind, pa.Check.in_range(-1e6, 1e6), nullable=COLUMNS[name]["nullable"])
    for name in LABELS:
        columns[name] = pa.Column(str, pa.Check.isin(COLUMNS[name]["isin"]))
    return pa.DataFrameSchema(columns, coerce=True)


def usual(job, path, out="rival.parquet"):
    import pandas as pd
    import pandera.pandas as pa
    from scipy import stats
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    if path.endswith("jsonl"):
        frame = pd.read_json(path, lines=True, engine="pyarrow")
    else:
        frame = pd.read_csv(path) if path.endswith("csv") else pd.read_parquet(path)
    frame = schema(pa, "datetime64[us]").validate(frame, lazy=True)
    saved = Path("usual.pickle")
    if job == "fit":
        train, _ = train_test_split(frame, test_size=0.2, random_state=0)
        reference = train.sample(min(len(train), 100_000), random_state=0)
        fitted = train[NUMBERS].quantile([0.25, 0.75]), StandardScaler().fit(train[NUMBERS]), reference
        saved.write_bytes(pickle.dumps(fitted))
        return
    quartiles, scaler, reference = pickle.loads(saved.read_bytes())
    for name in NUMBERS:
        stats.ks_2samp(reference[name].dropna(), frame[name].dropna(), method="asymp")
    for name in LABELS:
        frame[name].value_counts()
    q1, q3, numbers = quartiles.iloc[0], quartiles.iloc[1], frame[NUMBERS]
    outlier = ((numbers < q1 - 1.5 * (q3 - q1)) | (numbers > q3 + 1.5 * (q3 - q1))).any(axis=1)
    if job == "apply":
        scaled = pd.DataFrame(scaler.transform(numbers), columns=NUMBERS)
        parts = [scaled, frame.drop(columns=NUMBERS), outlier.rename("is_outlier")]
        frame = pd.concat(parts, axis=1)
        frame.to_csv(out, index=False) if out.endswith("csv") else frame.to_parquet(out)


def polars(job, path, out="rival.parquet"):
    import pandera.polars as pa
    import polars as pl

    floats = {name: pl.Float64 for name in NUMBERS if COLUMNS[name]["dtype"] == "float64"}
    if path.endswith("csv"):
        frame = pl.read_csv(path, schema_overrides={"ts": pl.Datetime("us"), **floats})
    elif path.endswith("jsonl"):  # its reader is slow at times, so they are converted afterwards
        times = pl.col("ts").str.to_datetime("%F %T", time_unit="us")
        frame = pl.read_ndjson(path, schema_overrides=floats).with_columns(times)
    else:
        frame = pl.read_parquet(path)
    frame = schema(pa, pl.Datetime("us")).validate(frame, lazy=True)
    saved = Path("polars.pickle")
    if job == "fit":
        frame = frame.filter(np.random.default_rng(0).random(len(frame)) < 0.8)
    counts = {name: frame[name].value_counts(sort=job == "fit") for name in LABELS}
    if job == "fit":
        Path("labels.pickle").write_bytes(pickle.dumps({name: counts[name][name].to_list() for name in LABELS}))
        edges = frame.select(pl.col(NUMBERS).quantile([i / 20 for i in range(1, 20)], "linear"))
        mean, sd = frame.select(pl.col(NUMBERS).mean()), frame.select(pl.col(NUMBERS).std(0))
        fitted = {n: (edges[n].explode().to_list(), mean[n][0], sd[n][0] or 1.0) for n in NUMBERS}
        saved.write_bytes(pickle.dumps(fitted))
        return
    below, outside, scaled = [], [], []
    for name, (edges, mean, sd) in pickle.loads(saved.read_bytes()).items():
        column, q1, q3 = pl.col(name), edges[4], edges[14]
        below += [(column <= edge).sum().alias(f"{name}/{edge}") for edge in set(edges)]
        outside.append(~column.is_between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)))
        scaled.append((column - mean) / sd)
    frame.select(below)
    frame = frame.with_columns(is_outlier=pl.any_horizontal(outside))
    if job == "apply":
        frame = frame.with_columns(scaled)
        frame.write_csv(out) if out.endswith("csv") else frame.write_parquet(out, compression="snappy")
    if job == "encode":
        codes, dummies = [], []
        for name, labels in pickle.loads(Path("labels.pickle").read_bytes()).items():
            labels = labels if len(labels) < MAX_CATEGORIES else [*labels[: MAX_CATEGORIES - 1], "other"]
            codes.append(pl.col(name).cast(pl.Enum(labels), strict=False).to_physical().fill_null(len(labels) - 1))
            dummies += [
                (pl.col(name) == code).cast(pl.Int8).alias(f"{name}_{each}") for code, each in enumerate(labels)
            ]
        encoded = frame.lazy().with_columns(*scaled, *codes).with_columns(dummies).drop(LABELS)
        encoded.sink_parquet("rival.parquet", compression="snappy", statistics=False)


if __name__ == "__main__":
    {"usual": usual, "polars": polars}[sys.argv[1]](*sys.argv[2:5])
