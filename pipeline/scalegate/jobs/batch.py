"""Judging a batch with a fitted version and, if there is somewhere to put it, scaling it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.artifact import Artifact, Parameters
from scalegate.chunk import Chunk, Failure, Floats, Ints, Mask
from scalegate.config import Config, Settings
from scalegate.drift.judge import Judge
from scalegate.drift.trend import Levels
from scalegate.errors import ConfigError, UnreadableData
from scalegate.jobs.engine import Engine
from scalegate.jobs.gate import Gate, infinities, quarantine
from scalegate.jobs.survey import declared_schema
from scalegate.report import Check, Finding, Report, Rows
from scalegate.schema import Schema, Spelling
from scalegate.split import PARTITIONS, Splitter
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import Profile, Profiler
from scalegate.summaries.sample import Size
from scalegate.summaries.tally import Tally
from scalegate.tables.piece import Reading
from scalegate.tables.source import Source
from scalegate.tables.table import Table
from scalegate.transform import Scale, Treatment
from scalegate.wording import counted, listed

FLAG = "is_outlier"
DATA, QUARANTINE = "data", "quarantine"
BATCH_SAMPLE = Size(20_000, 20_000, cells=2_000_000)
Sink = Callable[[str, Ints, pa.Table], Mapping[int, Any]]
"""Takes an output's name, some positions and their rows. What it returns is merged over all chunks."""


@dataclass(frozen=True)
class Outcome(Additive):
    tally: Tally
    profile: Profile
    fingerprint: Fingerprint
    outliers: dict[str, int]
    outlier_rows: int
    dropped: int
    written: dict[str, Mapping[int, Any]]


@dataclass(frozen=True)
class Plan:
    """What to do with each chunk. With a `splitter`, rows go to their partitions' outputs."""

    schema: Schema
    settings: Settings
    spelling: Spelling = field(default_factory=Spelling)
    parameters: Mapping[str, Parameters] = field(default_factory=dict)
    sink: Sink | None = None
    splitter: Splitter | None = None

    def run(self, source: Source, engine: Engine) -> tuple[Outcome, Report]:
        reading = Reading(self.settings.read, self.schema, chunk_rows=engine.settings.chunk_rows)
        table = Table.open(source, reading, self.spelling)
        gate = Gate.open(table, engine)
        scan = _Scan(
            self,
            gate,
            Profiler.of(self.schema, BATCH_SAMPLE, table.known_rows),
            source.names,
            source.frame is None,
        )
        outcome = engine.scan(table, "scaling" if self.sink else "checking", scan)
        tally, rejected = outcome.tally, outcome.tally.rejected + outcome.dropped
        rows = Rows(
            read=tally.read,
            accepted=tally.read - rejected,
            quarantined=rejected,
            outliers=outcome.outlier_rows,
        )
        findings = [
            *tally.findings(source.names, self.settings.validation.max_rejected),
            *gate.whole.findings,
        ]
        checked: dict[str, tuple[Check, ...]] = {
            name: ("schema", "outliers") if name in outcome.outliers else ("schema",) for name in self.schema.columns
        }
        return outcome, Report(source=source.name, rows=rows, checked=checked).adding(
            *findings, *self._treated(outcome)
        )

    def _treated(self, outcome: Outcome) -> Iterator[Finding]:
        """Flags are routine, but the user should hear of every value that was changed or taken away."""
        for action, verb in (("clip", "clipped"), ("null", "set to null"), ("quarantine", "quarantined")):
            counts = [
                f"{name} ({n:,})"
                for name, n in outcome.outliers.items()
                if n and self.parameters[name].fences.action == action
            ]
            if counts:
                yield Finding(
                    check="outliers",
                    kind=action,
                    severity="info",
                    message=f"outliers {verb}: {listed(counts)}",
                )
        if outcome.dropped and outcome.dropped + outcome.tally.rejected == outcome.tally.read:
            message = (
                f"no row is left: {counted(outcome.dropped, 'row')} had outliers. Look for drift, or flag them instead"
            )
            yield Finding(check="outliers", kind="all_quarantined", severity="fail", message=message)


def judge(
    artifact: Artifact,
    plan: Plan,
    source: Source,
    engine: Engine,
    version: str | None,
    past: Sequence[Levels],
) -> tuple[Report, Mapping[str, Mapping[int, Any]]]:
    """The report, and what the sink returned for each output."""
    try:
        outcome, report = plan.run(source, engine)
    except UnreadableData as error:
        return unreadable(source, version, error), {}
    if plan.splitter:
        if plan.splitter.by == "random" and outcome.fingerprint.hex() != artifact.lineage.fingerprint:
            raise ConfigError(
                f"{source.name}: these are not the rows that were fitted, in their order, so a random split of them "
                "could put training rows in the test partition. Pass the same data, or use apply for new rows."
            )
        return report.model_copy(update={"version": version}), outcome.written
    findings, figures = Judge(artifact.baseline, plan.settings.drift, plan.settings.time)(
        outcome.profile, outcome.outliers, past
    )
    checked = {name: (*checks, "drift") if name in figures else checks for name, checks in report.checked.items()}
    return report.adding(*findings).model_copy(
        update={"version": version, "columns": figures, "checked": checked}
    ), outcome.written


def check_schema(source: Source, config: Config) -> Report:
    """All that can be judged before anything is fitted."""
    if config.schema_ is None:
        raise ConfigError(
            f"{config.store}: there is no version and no schema to check against. "
            "Run `scalegate init` or `scalegate fit`."
        )
    try:
        schema, _ = declared_schema(config, source)
        _, report = Plan(schema, config.settings()).run(source, Engine(config.engine))
    except UnreadableData as error:
        return unreadable(source, None, error)
    message = (
        "the store has no version, so the schema alone was checked. Run `scalegate fit` to judge outliers and drift"
    )
    return report.adding(Finding(check="drift", kind="not_judged", severity="info", message=message))


def unreadable(source: Source, version: str | None, error: UnreadableData) -> Report:
    source.require_unchanged()  # a file that is still being written is not bad data
    finding = Finding(
        check="schema",
        kind="empty" if "is empty" in str(error) else "unreadable",
        severity="fail",
        message=str(error),
    )
    return Report(source=source.name, version=version, findings=(finding,))


@dataclass(frozen=True)
class _Scan:
    plan: Plan
    gate: Gate
    profiler: Profiler
    files: Sequence[str]
    quarantine_values: bool

    def __call__(self, chunk: Chunk) -> Outcome:
        plan = self.plan
        partition = plan.splitter.assign(chunk) if plan.splitter else None
        further = [*infinities(chunk, plan.parameters), *self._unscalable(chunk)]
        further += plan.splitter.unplaced(partition) if plan.splitter and partition is not None else []
        accepted, failures, tally = self.gate.judge(_noting_flags(chunk, self._flag_names), further)
        flags = {
            name: treat.outside(chunk.numbers(name))
            for name, (treat, _) in self._steps.items()
            if name in chunk and plan.parameters[name].fences.ends
        }
        flagged, kept = np.zeros(len(chunk), bool), accepted.copy()
        for name, outside in flags.items():
            outside &= accepted
            flagged |= outside
            if plan.parameters[name].fences.drops_rows and outside.any():
                kept &= ~outside
                failures.append(Failure(name, "outlier", "is outside its fences", np.flatnonzero(outside)))
        written = {}
        if plan.sink:
            outputs = (
                {DATA: kept}
                if partition is None
                else {name: kept & (partition == index) for index, name in enumerate(PARTITIONS)}
            )
            for name, rows in outputs.items():
                if rows.any() or not len(chunk) or chunk.positions[0] == 0:
                    written[name] = plan.sink(name, chunk.positions[rows], self._scaled(chunk, rows, flags, flagged))
            if not kept.all():
                written[QUARANTINE] = plan.sink(
                    QUARANTINE,
                    chunk.positions[~kept],
                    quarantine(chunk, failures, self.files, self.quarantine_values),
                )
        return Outcome(
            tally,
            self.profiler(chunk.where(accepted), len(chunk)),
            Fingerprint.of(chunk) if plan.splitter else Fingerprint({}),
            {name: int(np.count_nonzero(outside)) for name, outside in flags.items()},
            int(np.count_nonzero(flagged)),
            int(np.count_nonzero(accepted) - np.count_nonzero(kept)),
            written,
        )

    def _scaled(self, chunk: Chunk, keep: Mask, flags: Mapping[str, Mask], flagged: Mask) -> pa.Table:
        rows, columns = chunk.where(keep), {}
        for name in chunk.arrays:
            if (own := self.plan.parameters.get(name)) and own.changes_values:
                treat, scale = self._steps[name]
                columns[name] = _with_nulls(scale(treat(rows.numbers(name))))
            else:
                column = rows.column(name)
                columns[name] = (
                    _with_nulls(column.to_numpy(zero_copy_only=False)) if pa.types.is_floating(column.type) else column
                )
        if self.plan.settings.outliers.column_flags:
            columns |= {
                f"{name}_{FLAG}": flags.get(name, np.zeros(len(chunk), bool))[keep]
                for name in self._steps
                if name in chunk
            }
        return pa.table(columns | {FLAG: flagged[keep]})

    def _unscalable(self, chunk: Chunk) -> Iterator[Failure]:
        """Scalers only ever rise, so if a column's two ends scale, all of it does."""
        for name, (treat, scale) in self._steps.items():
            if name in chunk and np.isinf(scale(chunk.ends(name))).any():
                values = chunk.numbers(name)
                if len(rows := np.flatnonzero(np.isinf(scale(treat(values))) & np.isfinite(values))):
                    yield Failure(
                        name,
                        "unscalable",
                        f"is beyond what {self.plan.parameters[name].scaler.method} can scale",
                        rows,
                    )

    @cached_property
    def _steps(self) -> dict[str, tuple[Treatment, Scale]]:
        return {name: (Treatment([own.fences]), Scale([own.scaler])) for name, own in self.plan.parameters.items()}

    @cached_property
    def _flag_names(self) -> set[str]:
        return {
            FLAG,
            *(f"{name}_{FLAG}" for name in self.plan.parameters if self.plan.settings.outliers.column_flags),
        }


def _noting_flags(chunk: Chunk, flags: set[str]) -> Chunk:
    if not (clash := flags.intersection(chunk.arrays)):
        return chunk
    message = (
        f'the table already has a column "{min(clash)}", so it may be scaled already. Pass the raw data, or rename it'
    )
    finding = Finding(check="schema", kind="already_scaled", column=min(clash), severity="fail", message=message)
    return Chunk(chunk.arrays, chunk.positions, chunk.failures, (*chunk.notes, finding), chunk.original)


def _with_nulls(values: Floats) -> pa.Array:
    missing = np.isnan(values)
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(np.ascontiguousarray(values))]
    )
