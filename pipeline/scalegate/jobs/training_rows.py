"""Settling which rows a fit learns from: those that are accepted, in the training partition, and not broken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from scalegate.config.models import Settings
from scalegate.core.chunk import Chunk, Ints
from scalegate.engine.engine import Engine
from scalegate.errors import ConfigError
from scalegate.jobs.full_schema import FullSchema
from scalegate.jobs.gate import Gate, infinities, report_on
from scalegate.read.typed import TypedSource
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import BATCH_SAMPLE, Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.training.broken_periods import broken_periods
from scalegate.training.copies import find_overlap
from scalegate.training.roles import column_roles
from scalegate.training.split import PARTITIONS, Splitter, Training, TrainingScanner
from scalegate.validation.tally import Tally

S = TypeVar("S")
TRAINING_SAMPLE_ROWS = 250_000


@dataclass(frozen=True)
class FirstPass(Additive):
    tally: Tally
    fingerprint: Fingerprint
    partitions: Ints
    training: TrainingProfile
    held_out: Profile
    rejected: dict[int, Ints]


class TrainingRows:
    """Validates and splits. If the sample shows copies across the split, or a broken period, it does so again."""

    splitter: Splitter
    first: FirstPass

    def __init__(self, table: TypedSource, full: FullSchema, settings: Settings, engine: Engine, files: Sequence[str]):
        self._table, self._schema, self._settings, self._engine = table, full.schema, settings, engine
        self._gate = Gate.open(table, engine)
        self._split(Splitter.of(settings, files))
        report = report_on(table.source, self.first.tally, settings.validation.max_rejected)
        self.report = report.adding(*self._gate.whole.findings, *full.findings)
        self.report.raise_for_status()
        if not self.first.training.rows:
            raise ConfigError(
                f"{report.source}: no accepted row is in the training partition. Check the split settings."
            )
        self.roles = column_roles(self.first.training, full.schema, settings)

        if overlap := find_overlap(self.first.training, self.first.held_out, self.roles, settings):
            can_mend = overlap.is_evident and self.splitter.by == "random"
            self.report = self.report.adding(*overlap.findings(can_mend))
            if can_mend:
                copies = engine.scanner(table.only(overlap.names), "finding copies")
                self._split(replace(self.splitter, copies_in=overlap.names).with_copies(copies))
        findings, left_out = broken_periods(self.first.training, full.schema, settings, self.roles, files)
        self.report = self.report.adding(*findings)
        if left_out:
            self.splitter = replace(self.splitter, left_out=left_out)
            self.first = self._first_pass()

    def scanner(self, names: Sequence[str], whole_text: bool = False) -> TrainingScanner:
        """Passes over these columns of the training rows.

        A small table's sample is all of it, so it is not read, unless the digests of long text will not do.
        """
        sample, table = self.first.training.sample, self._table.only([*names, *self.splitter.columns])
        rejected = np.sort(np.concatenate([np.empty(0, np.int64), *self.first.rejected.values()]))

        def scan(summarise: Callable[[Training], S]) -> S:
            if sample.rate == 1 and not whole_text:
                return summarise(Training(sample.rows))
            return self._engine.scan(table, "measuring", partial(_of_training, self.splitter, rejected, summarise))

        return scan

    def _split(self, splitter: Splitter) -> None:
        keys = self._engine.scanner(self._table.only(splitter.columns), "splitting")
        self.splitter = splitter.with_cuts(keys, self._settings.split.validation, self._settings.split.test)
        self.first = self._first_pass()

    def _first_pass(self) -> FirstPass:
        schema, settings = self._schema, self._settings
        numbers = [name for name, column in schema.columns.items() if column.is_number and settings.is_scaled(name)]
        has_periods = settings.time or len(self._table.source.names) > 1  # each then needs its own rows in the sample
        sizes = Size(TRAINING_SAMPLE_ROWS // (1 if has_periods else 4), TRAINING_SAMPLE_ROWS), BATCH_SAMPLE
        training, held_out = (
            Profiler.of(schema, size, self._table.known_rows, settings.drift.segments) for size in sizes
        )
        summarise = partial(_first_pass, self._gate, self.splitter, numbers, training, held_out)
        return self._engine.scan(self._table, "validating", summarise)


def _first_pass(
    gate: Gate, splitter: Splitter, numbers: list[str], training: Profiler, held_out: Profiler, chunk: Chunk
) -> FirstPass:
    partition = splitter.assign(chunk)
    accepted, _, tally = gate.judge(chunk, [*infinities(chunk, numbers), *splitter.unplaced(chunk, partition)])
    return FirstPass(
        tally,
        Fingerprint.of(chunk),
        np.bincount(partition[accepted] if tally.rejected else partition, minlength=len(PARTITIONS)),
        TrainingProfile(training(splitter.training(chunk, partition, accepted), len(chunk))),
        held_out(chunk.where(accepted & (partition > 0)), len(chunk)),
        {int(chunk.positions[0]): chunk.positions[~accepted]} if tally.rejected else {},
    )


def _of_training(splitter: Splitter, rejected: Ints, summarise: Callable[[Training], S], chunk: Chunk) -> S:
    accepted = np.ones(len(chunk), bool)
    accepted[chunk.rows_at(rejected)] = False
    return summarise(splitter.training(chunk, splitter.assign(chunk), accepted))
