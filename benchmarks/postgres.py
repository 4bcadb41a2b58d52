"""A fit on 1M x 20 in PostgreSQL, beside `pandas.read_sql` alone, as whole processes.

python benchmarks/postgres.py URL      of a database in which it may make, and then drop, a table
"""

import io
import sys
from pathlib import Path

import numpy as np
import psycopg
import pyarrow.csv
from tables import mixed, save_yaml, schema
from timing import scalegate, scratch, timed

TYPES = {"double": "float8", "int64": "int8", "string": "text", "timestamp[us]": "timestamp"}
QUERY = "select * from scalegate_benchmark"
url, table = sys.argv[1], mixed(1_000_000, np.random.default_rng(7))
pandas = f"import pandas; pandas.read_sql({QUERY!r}, {url.replace('postgresql:', 'postgresql+psycopg:')!r})"

with psycopg.connect(url, autocommit=True) as connection, scratch() as folder:
    columns = ", ".join(f"{field.name} {TYPES[str(field.type)]}" for field in table.schema)
    connection.execute(f"create table scalegate_benchmark ({columns})")
    try:
        pyarrow.csv.write_csv(table, text := io.BytesIO())
        with connection.cursor().copy("copy scalegate_benchmark from stdin (format csv, header)") as copy:
            copy.write(text.getbuffer())
        connection.execute("vacuum scalegate_benchmark")
        save_yaml(Path(folder, "schema.yaml"), schema(table))
        save_yaml(Path(folder, "config.yaml"), {"schema": "schema.yaml", "train": {"url": url, "query": QUERY}})
        for _ in range(3):
            ours, theirs = scalegate("fit", "--promote", folder), timed([sys.executable, "-c", pandas], folder)
            print(
                *(f"{seconds:.2f} s, {peak:,.0f} MB;" for seconds, peak in (ours, theirs)),
                f"{theirs[0] / ours[0]:.1f}x",
            )
    finally:
        connection.execute("drop table scalegate_benchmark")
