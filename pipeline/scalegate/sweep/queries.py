"""Batches that come from a query. Their rows are saved, since a database may not give them twice."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.config.models import Query, Read
from scalegate.core.chunk import Hashes
from scalegate.core.schema import Schema
from scalegate.parse.cells import as_text
from scalegate.parse.raw import Reading
from scalegate.read.source import Source, open_source
from scalegate.read.sql.column_types import for_digest
from scalegate.storage.location import Location
from scalegate.sweep.arrivals import Batch, QueryBatch
from scalegate.sweep.outlet import QUERIED, Outlet

SUFFIX = "arrows"


def queried(query: Query) -> dict[str, Batch]:
    """A query's rows, if it has any. Row hashes are summed, since a database may return the same rows in any order."""
    source = open_source(query)
    count = total = 0
    for table in for_digest(lambda: tables(source)):
        count += len(table)
        total += int(text_hashes(table).sum())
    digest = sha256(f"{count} {total % 2**64}".encode()).hexdigest()
    name = f"query-{digest[:16]}"
    return {name: QueryBatch(name, digest, source)} if count else {}


def saved_path(name: str) -> str:
    return f"{QUERIED}/{name}.{SUFFIX}"


def saved_batch(outlet: Outlet, name: str) -> QueryBatch | None:
    if not name.startswith("query-") or not (file := outlet.folder / saved_path(name)).exists():
        return None
    claim = outlet.ledger.latest(name)
    return QueryBatch(name, claim.stamp if claim else name, file)


def save(rows: Iterable[pa.Table], file: Location) -> int:
    """How many there were. The tables have one schema, and there is at least one."""
    rows = iter(rows)
    count = len(first := next(rows))
    file.parent.make_folder()
    with file.faults(), file.open("wb") as stream, pa.ipc.new_stream(stream, first.schema) as writer:
        writer.write_table(first)
        for table in rows:
            writer.write_table(table)
            count += len(table)
    file.sync()
    return count


def tables(source: Source) -> Iterator[pa.Table]:
    return (raw.table for part in source.parts for raw in part.read(Reading(Read(), Schema())))


def text_hashes(table: pa.Table) -> Hashes:
    texts = {index: as_text(column.combine_chunks()).to_pandas() for index, column in enumerate(table.columns)}
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(texts), index=False).to_numpy())
