"""What happens to one chunk of a batch: reject, flag, scale, hand over, summarise."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.artifact import Parameters
from scalegate.chunk import ROW_BITS, Chunk, Failure, Floats, Ints, Mask
from scalegate.config import Settings
from scalegate.jobs.gate import Gate, infinities, quarantine
from scalegate.report import Finding
from scalegate.schema import Schema, Spelling
from scalegate.split import PARTITIONS, Splitter
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import Profile, Profiler
from scalegate.summaries.tally import Tally
from scalegate.transform import Scale, Treatment

FLAG = "is_outlier"
DATA, QUARANTINE = "data", "quarantine"
Sink = Callable[[str, int, Ints, pa.Table], Any]
"""Takes an output's name, a chunk's first position, the positions of some of its rows, and those rows."""
Written = dict[str, dict[int, Any]]
"""What the sink returned, by output and then by chunk."""


@dataclass(frozen=True)
class Plan:
    """What to do with each chunk. With a `splitter`, rows go to their partitions' outputs."""

    schema: Schema
    settings: Settings
    spelling: Spelling = field(default_factory=Spelling)
    parameters: Mapping[str, Parameters] = field(default_factory=dict)
    sink: Sink | None = None
    splitter: Splitter | None = None
    partitions: Sequence[str] = ()


@dataclass(frozen=True)
class Scanned(Additive):
    """`dropped` rows passed validation, and were quarantined for their outliers."""

    tally: Tally
    profile: Profile
    fingerprint: Fingerprint
    outliers: dict[str, int]
    outlier_rows: int
    dropped: int
    written: Written


@dataclass(frozen=True)
class Scan:
    """A DataFrame's rejected rows are taken from the frame itself, so it needs no `quarantine_values`."""

    plan: Plan
    gate: Gate
    profiler: Profiler
    files: Sequence[str]
    quarantine_values: bool

    def __call__(self, chunk: Chunk) -> Scanned:
        chunk = self._noting_flags(chunk)
        outputs, unplaced = self._outputs(chunk)
        further = [*infinities(chunk, self.plan.parameters), *self._unscalable(chunk), *unplaced]
        accepted, failures, tally = self.gate.judge(chunk, further)

        outside = self._outside(chunk, accepted)
        flagged, kept = np.zeros(len(chunk), bool), accepted.copy()
        for name, rows in outside.items():
            flagged |= rows
            if self.plan.parameters[name].fences.drops_rows and rows.any():
                kept &= ~rows
                failures.append(Failure(name, "outlier", "is outside its fences", np.flatnonzero(rows)))

        written: Written = {}
        if (sink := self.plan.sink) and len(chunk):
            start, flags = int(chunk.positions[0]), self._flags(chunk, outside, flagged)
            for name, own in outputs.items():
                # A file's first chunk goes to every output, so that even an empty one has its columns.
                if (rows := own & kept).any() or not start % 2**ROW_BITS:
                    written[name] = {start: sink(name, start, chunk.positions[rows], self._scaled(chunk, rows, flags))}
            if not kept.all():
                rejected = quarantine(chunk, failures, self.files, self.quarantine_values)
                written[QUARANTINE] = {start: sink(QUARANTINE, start, chunk.positions[~kept], rejected)}
        return Scanned(
            tally=tally,
            profile=self.profiler(chunk.where(accepted), len(chunk)),
            fingerprint=Fingerprint.of(chunk) if self.plan.splitter else Fingerprint({}),
            outliers={name: int(np.count_nonzero(rows)) for name, rows in outside.items()},
            outlier_rows=int(np.count_nonzero(flagged)),
            dropped=int(np.count_nonzero(accepted) - np.count_nonzero(kept)),
            written=written,
        )

    def _outputs(self, chunk: Chunk) -> tuple[dict[str, Mask], list[Failure]]:
        """The rows that belong in each output, and those that belong in none."""
        if (splitter := self.plan.splitter) is None:
            return {DATA: np.ones(len(chunk), bool)}, []
        partition = splitter.assign(chunk)
        outputs = {name: partition == PARTITIONS.index(name) for name in self.plan.partitions}
        return outputs, splitter.unplaced(chunk, partition)

    def _outside(self, chunk: Chunk, accepted: Mask) -> dict[str, Mask]:
        fenced = (name for name, own in self.plan.parameters.items() if name in chunk and own.fences.ends)
        return {name: self._steps[name][0].outside(chunk.numbers(name)) & accepted for name in fenced}

    def _flags(self, chunk: Chunk, outside: Mapping[str, Mask], flagged: Mask) -> dict[str, Mask]:
        none = np.zeros(len(chunk), bool)
        own = {flag: outside.get(name, none) for flag, name in self._column_flags.items() if name in chunk}
        return own | {FLAG: flagged}

    def _scaled(self, chunk: Chunk, keep: Mask, flags: Mapping[str, Mask]) -> pa.Table:
        rows, columns = chunk.where(keep), {}
        for name, array in chunk.arrays.items():
            if name in self.plan.schema.withheld:
                continue
            if name in self._steps and self.plan.parameters[name].changes_values:
                treat, scale = self._steps[name]
                columns[name] = _with_nulls(scale(treat(rows.numbers(name))))
            elif pa.types.is_floating(array.type):
                columns[name] = _with_nulls(rows.column(name).to_numpy(zero_copy_only=False))
            else:
                columns[name] = rows.column(name)
        return pa.table(columns | {name: flag[keep] for name, flag in flags.items()})

    def _unscalable(self, chunk: Chunk) -> Iterator[Failure]:
        """Scalers only ever rise, so if a column's two ends scale, all of it does."""
        for name, (treat, scale) in self._steps.items():
            if name in chunk and np.isinf(scale(chunk.ends(name))).any():
                values = chunk.numbers(name)
                rows = np.flatnonzero(np.isinf(scale(treat(values))) & np.isfinite(values))
                reason = f"is beyond what {self.plan.parameters[name].scaler.method} can scale"
                yield from [Failure(name, "unscalable", reason, rows)] * bool(len(rows))

    def _noting_flags(self, chunk: Chunk) -> Chunk:
        clash = next((name for name in (FLAG, *self._column_flags) if name in chunk), None)
        if clash is None:
            return chunk
        message = (
            f'the table already has a column "{clash}", so it may be scaled already. Pass the raw data, or rename it'
        )
        finding = Finding(check="schema", kind="already_scaled", column=clash, severity="fail", message=message)
        return replace(chunk, notes=(*chunk.notes, finding))

    @cached_property
    def _steps(self) -> dict[str, tuple[Treatment, Scale]]:
        return {name: (Treatment([own.fences]), Scale([own.scaler])) for name, own in self.plan.parameters.items()}

    @cached_property
    def _column_flags(self) -> dict[str, str]:
        return {f"{name}_{FLAG}": name for name in self.plan.parameters if self.plan.settings.outliers.column_flags}


def _with_nulls(values: Floats) -> pa.Array:
    """NaN as null. This is several times as fast as `pa.array(values, from_pandas=True)`."""
    missing = np.isnan(values)
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])
