"""Time and memory at 10 and 100 million rows, and whether the quartiles are still exact. Needs 25 GB of disk.

python benchmarks/scale.py [ROWS ...]
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tables import mixed, save_yaml, schema
from timing import scalegate, scratch

CHECKED = ("normal0", "skewed3", "sparse0", "count0", "gappy0")

print("| Rows | fit | check | apply | Quartiles equal numpy's |\n|---|---|---|---|---|")
for rows in [int(float(rows)) for rows in sys.argv[1:]] or [10**7, 10**8]:
    with scratch() as place:
        folder, rng = Path(place), np.random.default_rng(rows)
        rules = schema(first := mixed(1000, rng))
        del rules["columns"]["normal0"]["in_range"]
        with pq.ParquetWriter(
            folder / "data.parquet", first.schema, use_dictionary=first.column_names[9:14] + first.column_names[16:19]
        ) as writer:
            for _ in range(rows // 10**6):
                part = mixed(10**6, rng)
                writer.write_table(part.set_column(0, "normal0", pa.array(part["normal0"].to_numpy() + 1e12)))
        save_yaml(folder / "schema.yaml", rules)
        save_yaml(folder / "config.yaml", {"schema": "schema.yaml", "split": {"by": "none"}})
        times = [scalegate(job, "data.parquet", folder) for job in ("fit", "check", "apply")]
        learned = json.loads((folder / "artifacts/v1.json").read_text())["parameters"]
        exact = all(
            np.nanquantile(
                pq.read_table(folder / "data.parquet", columns=[name])[name].to_numpy(), [0.25, 0.5, 0.75]
            ).tolist()
            == [learned[name]["stats"][key] for key in ("q1", "median", "q3")]
            for name in CHECKED
        )
        print(
            f"| {rows:,} | {' | '.join(f'{seconds:.1f} s, {peak:,.0f} MB' for seconds, peak in times)} | {exact} |",
            flush=True,
        )
