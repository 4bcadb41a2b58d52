"""Rows that want a prediction: they need no target, and how many come together is chance."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.config.models import Validation
from scalegate.core.chunk import Chunk, Failure
from scalegate.core.schema import Column
from scalegate.jobs.scan import Plan
from scalegate.parse.locale import Evidence
from scalegate.parse.raw import HEAD_ROWS, RawChunk, Reading
from scalegate.read.source import Source
from scalegate.read.typed import Reader
from scalegate.validation.checks import BY_VALUE


def for_serving(plan: Plan, needed: Container[str], validate: bool) -> Plan:
    """Only the `needed` columns are required, no rule compares one row with another, and no row may be rejected."""
    schema = plan.schema.with_rules(
        lambda rule: validate and not rule.warn and (rule.args is None or rule.name in BY_VALUE)
    )

    def served(name: str, column: Column) -> Column:
        required, nullable = column.required and name in needed, column.nullable or not validate
        return column.model_copy(update={"required": required, "nullable": nullable, "unique": None})

    columns = {name: served(name, column) for name, column in schema.columns.items()}
    update: dict[str, Any] = {"columns": columns, "unique": (), "ordered": False}
    if not validate:
        update |= {"patterns": (), "strict": schema.strict == "filter" and "filter"}
    settings = plan.settings.model_copy(update={"validation": Validation(max_rejected=0)})
    return replace(plan, schema=schema.model_copy(update=update), settings=settings)


def trimmed(source: Source) -> Source:
    """With its text read as a text file's is, whatever it came in."""
    parts = [replace(part, read=partial(_padded, part.read), read_whole=None) for part in source.parts]
    return replace(source, parts=parts)


def _padded(read: Callable[[Reading], Iterator[RawChunk]], reading: Reading) -> Iterator[RawChunk]:
    return (replace(raw, padded=True) for raw in read(reading))


def read_table(plan: Plan, table: pa.Table, rows: int, trims: bool = False) -> Chunk:
    """A table in memory as one chunk, read as a batch of those rows would be."""
    reading = replace(plan.reading(), only=table.column_names)
    raw = RawChunk(table, padded=trims, positions=np.arange(rows))
    evidence = Evidence(reading)
    evidence.add(raw.slice(0, HEAD_ROWS))
    return Reader(reading, ["data"]).chunk(replace(raw, locale=evidence.settle(plan.locale)))


def in_words(failure: Failure) -> str:
    words = failure.words or failure.reason
    return words if failure.column is None else f'"{failure.column}" {words}'
