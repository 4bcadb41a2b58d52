"""Deciding which rows of a table are accepted. Fitting and batches pass through the same gate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import ROW_BITS, Chunk, Failure, Mask, row_numbers
from scalegate.core.finding import Kind
from scalegate.core.verdict import Rows
from scalegate.engine.engine import Engine
from scalegate.errors import UnreadableData
from scalegate.read.source import Source
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.validation.rows import RowRules
from scalegate.validation.tally import Tally
from scalegate.validation.whole import Verdicts, judge_whole

REASONS = pa.schema({"rejected_source": pa.string(), "rejected_row": pa.int64(), "rejected_reasons": pa.string()})
"""The columns that a quarantine starts with."""


@dataclass(frozen=True)
class Gate:
    rules: RowRules
    whole: Verdicts
    duplicates: Failure | None

    @classmethod
    def open(cls, table: TypedSource, engine: Engine) -> Gate:
        schema = table.reader.reading.schema
        whole = judge_whole(schema, lambda names: engine.scanner(table.only(names), "comparing rows"))
        return cls(RowRules(schema), whole, table.source.duplicates)

    def judge(self, chunk: Chunk, further: Iterable[Failure]) -> tuple[Mask, list[Failure], Tally]:
        """Which rows are accepted, and why not the others. `further` failures are the job's own."""
        failures = [*self.rules.failures(chunk), *self.whole.within(chunk), *further]
        accepted = np.ones(len(chunk), bool)
        for failure in failures:
            accepted[failure.rows] &= failure.warn
        if (taken := self.duplicates) and len(rows := chunk.rows_at(taken.rows)) and len(rows := rows[accepted[rows]]):
            accepted[rows], found = False, taken.rows.searchsorted(chunk.positions[rows]).tolist()
            failures.append(replace(taken, rows=rows, details=[taken.details[index] for index in found]))
        return accepted, failures, Tally.of(chunk, failures, len(chunk) - int(np.count_nonzero(accepted)))


def infinities(chunk: Chunk, names: Iterable[str]) -> list[Failure]:
    floats = (name for name in names if name in chunk and pa.types.is_floating(chunk.arrays[name].type))
    infinite = {name: np.isinf(chunk.numbers(name)) for name in floats if np.isinf(chunk.ends(name)).any()}
    return [Failure(name, Kind.INFINITE, "is infinite", np.flatnonzero(rows)) for name, rows in infinite.items()]


def quarantine(chunk: Chunk, failures: Sequence[Failure], files: Sequence[str], with_values: bool) -> pa.Table:
    """The rejected rows: where each came from, every reason, and its values as they were."""
    rejecting = [failure for failure in failures if not failure.warn]
    rows = np.unique(np.concatenate([failure.rows for failure in rejecting]))
    reasons = pa.nulls(len(rows), pa.string())
    for failure in rejecting:
        text = failure.reason if failure.column is None else f"{failure.column} {failure.reason}"
        has_details = failure.kind in (Kind.FIELDS, Kind.DUPLICATE)
        texts = [f"{text} ({detail})" for detail in failure.details] if has_details else [text]
        index = np.full(len(rows), -1)
        index[rows.searchsorted(failure.rows)] = np.arange(len(texts))
        added = pa.array(texts).take(pa.array(index, mask=index < 0))
        reasons = pc.coalesce(pc.binary_join_element_wise(reasons, added, "; "), reasons, added)
    positions = chunk.positions[rows]
    origin = [pa.array(files).take(positions >> ROW_BITS), pa.array(row_numbers(positions)), reasons]
    values = chunk.original(rows) if with_values and chunk.original else pa.table({})
    kept = [name for name in values.column_names if name not in REASONS.names]
    return pa.table([*origin, *values.select(kept).columns], [*REASONS.names, *kept])


def report_on(source: Source, tally: Tally, max_rejected: float) -> Report:
    rows = Rows(read=tally.read, accepted=tally.read - tally.rejected, quarantined=tally.rejected)
    return Report(source=source.name, rows=rows).adding(*tally.findings(source.names, max_rejected))


def unreadable(source: Source, error: UnreadableData) -> Report:
    source.require_unchanged()  # a file that is still being written is not bad data
    return Report(source=source.name, findings=(Kind(error.kind).fail(str(error)),))
