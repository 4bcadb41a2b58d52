"""A pipeline over a folder of shop days, and ways to look at its output."""

import io
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from shops import shop_day

import scalegate
from scalegate.storage.location import Location

TRAINED = 60


def pipeline(root=".", make=shop_day, **settings):
    pd.concat(map(make, range(TRAINED))).to_parquet("train.parquet")
    config = {"train": "train.parquet", "batches": "in", "time": "at", "flows": {"settle_seconds": 0}} | settings
    config |= {"store": f"{root}/artifacts", "output": f"{root}/output"}
    Path("in").mkdir(exist_ok=True)
    scalegate.Store.from_config(config).save(scalegate.fit(config=config))
    return config


def day(number, **options):
    return shop_day(TRAINED + number, **options)


def drop(**batches):
    for name, rows in batches.items():
        rows.to_csv(f"in/{name}.csv", index=False)


def swept(config, *reprocess):
    return {
        each.batch.removesuffix(".csv"): each.error or each.status for each in scalegate.Sweep(config).run(reprocess)
    }


def outputs(config, folder="data"):
    """Each table in a folder of the output, by its batch."""
    files = Location.of(config["output"]) / folder
    return {name.split(".")[0]: pq.read_table(io.BytesIO((files / name).read())) for name in files.children()}


def versions(config, folder="data"):
    return {
        name: table.schema.metadata[b"scalegate.version"].decode() for name, table in outputs(config, folder).items()
    }


def promote_another(config, seed=1):
    store, rows = scalegate.Store.from_config(config), pd.concat(shop_day(each, seed=seed) for each in range(TRAINED))
    return store.promote(store.save(scalegate.fit(rows, config)))
