"""The fit: validate, split, and learn everything from the accepted training rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from typing import TypeVar

import numpy as np

from scalegate.config.models import Config, Role, Settings
from scalegate.core.chunk import Chunk, Ints
from scalegate.core.schema import Locale, Schema
from scalegate.core.verdict import Rows
from scalegate.drift.baseline.learn import learn_baseline
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.full_schema import FullSchema, about_empty, infer_schema
from scalegate.jobs.gate import Gate, infinities, report_on, unreadable
from scalegate.jobs.scan import FLAG
from scalegate.parse.raw import Reading
from scalegate.read.source import Source
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.steps.fences import Fences
from scalegate.steps.parameters import Parameters
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import BATCH_SAMPLE, Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.training.broken_periods import broken_periods, to_leave_out
from scalegate.training.copies import find_overlap
from scalegate.training.findings import about_outliers, about_parameters, about_rows
from scalegate.training.learn_steps import dropped_rows, learn_parameters
from scalegate.training.roles import column_roles, role_findings
from scalegate.training.split import PARTITIONS, Splitter, Training, TrainingScanner
from scalegate.validation.tally import Tally
from scalegate.version.artifact import Artifact, Lineage
from scalegate.version.effective import schema_checksum

S = TypeVar("S")
TRAINING_SAMPLE_ROWS = 250_000
LIBRARIES = ("scalegate", "numpy", "pandas", "pandera", "pyarrow")
_installed = cache(version)


@dataclass(frozen=True)
class _FirstPass(Additive):
    tally: Tally
    fingerprint: Fingerprint
    partitions: Ints
    training: TrainingProfile
    held_out: Profile
    rejected: dict[int, Ints]


def fit(source: Source, config: Config) -> tuple[Artifact, Report]:
    try:
        return _fit(source, config, Engine(config.engine))
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None


def _fit(source: Source, config: Config, engine: Engine) -> tuple[Artifact, Report]:
    full, settings = infer_schema(config, source, engine), config.settings()
    if FLAG in full.schema.columns:
        raise ConfigError(
            f'{source.name}: it has a column "{FLAG}", which scalegate adds. Fit on the raw data, or rename it.'
        )
    reading = Reading(config.read, full.schema, chunk_rows=config.engine.chunk_rows)
    table = engine.parsed_once(TypedSource.open(source, reading, Locale()))
    rows = _screened(
        _Rows(table, engine, settings, Gate.open(table, engine)), Splitter.of(settings, source.file_keys), full
    )
    first, splitter, roles = rows.first, rows.splitter, rows.roles
    training = first.training

    columns = tuple(dict.fromkeys([*full.header, *full.schema.columns]))
    measured = [name for name in columns if roles.get(name) == "measurement" and settings.is_scaled(name)]
    empty = [name for name in full.guessed if name in measured and not training.extents[name].count]
    scaled = [name for name in measured if name not in empty]
    scan = _training_scanner(table, engine, splitter, first, scaled)
    parameters = learn_parameters(scan, training, scaled, settings)
    fences = {name: own.fences for name, own in parameters.items()}
    dropped = scan(partial(_count_dropped, fences)) if any(each.drops_rows for each in fences.values()) else 0
    ends = {name: each.ends for name, each in fences.items()}
    baseline, notes = learn_baseline(training, full.schema, settings, roles, ends, engine.each)
    artifact = Artifact(
        lineage=_lineage(source, config, splitter, first, dropped),
        settings=settings,
        schema=_widened(full, parameters),
        spelling=table.shown_locale or Locale(),
        columns=columns,
        roles=roles,
        parameters=parameters,
        baseline=baseline,
    )

    remarks, figures = about_rows(training, first.held_out, baseline, settings, splitter)
    report = rows.report.adding(
        *remarks,
        *about_outliers(dropped, training.rows),
        *role_findings(roles, full.schema, settings),
        *about_parameters(parameters),
        *about_empty(empty),
        *notes,
    )
    aside = artifact.lineage.rows["rejected"] + artifact.lineage.rows["left_out"]
    counts = Rows(read=first.tally.read, accepted=first.tally.read - aside, quarantined=aside)
    return artifact, report.model_copy(update={"rows": counts, "columns": figures})


@dataclass(frozen=True)
class _Rows:
    """A training table, ready to be split in one way or another."""

    table: TypedSource
    engine: Engine
    settings: Settings
    gate: Gate

    def with_cuts(self, splitter: Splitter) -> Splitter:
        if splitter.copies_in:
            splitter = splitter.with_copies(self.engine.scanner(self.table.only(splitter.copies_in), "finding copies"))
        scan = self.engine.scanner(self.table.only(splitter.columns), "splitting")
        return splitter.with_cuts(scan, self.settings.split.validation, self.settings.split.test)

    def first_pass(self, splitter: Splitter) -> _FirstPass:
        schema, settings = self.table.reader.reading.schema, self.settings
        numbers = [name for name, column in schema.columns.items() if column.is_number and settings.is_scaled(name)]
        has_periods = settings.time or len(self.table.source.names) > 1  # each then needs rows of its own in the sample
        sizes = Size(TRAINING_SAMPLE_ROWS // (1 if has_periods else 4), TRAINING_SAMPLE_ROWS), BATCH_SAMPLE
        training, held_out = (Profiler.of(schema, size, self.table.known_rows) for size in sizes)
        summarise = partial(_first_pass, self.gate, splitter, numbers, training, held_out)
        return self.engine.scan(self.table, "validating", summarise)


@dataclass(frozen=True)
class _Screened:
    first: _FirstPass
    splitter: Splitter
    roles: dict[str, Role]
    report: Report


def _screened(rows: _Rows, splitter: Splitter, full: FullSchema) -> _Screened:
    """Validate and split. If the sample shows copies across the split, or a broken period, do so again without."""
    source, settings, schema = rows.table.source, rows.settings, full.schema
    splitter = rows.with_cuts(splitter)
    first = rows.first_pass(splitter)
    report = report_on(source, first.tally, settings.validation.max_rejected)
    (report := report.adding(*rows.gate.whole.findings, *full.findings)).raise_for_status()
    if not first.training.rows:
        raise ConfigError(f"{source.name}: no accepted row is in the training partition. Check the split settings.")
    roles = column_roles(first.training, schema, settings)

    if overlap := find_overlap(first.training, first.held_out, roles, settings):
        can_mend = overlap.is_evident and splitter.by == "random"
        report = report.adding(*overlap.findings(can_mend))
        if can_mend:
            splitter = rows.with_cuts(replace(splitter, copies_in=overlap.names))
            first = rows.first_pass(splitter)
    broken = broken_periods(first.training, schema, settings, roles, splitter)
    report = report.adding(*(each.told() for each in broken))
    if left_out := to_leave_out(broken):
        splitter = replace(splitter, left_out=left_out)
        first = rows.first_pass(splitter)
    return _Screened(first, splitter, roles, report)


def _count_dropped(fences: Mapping[str, Fences], chunk: Chunk) -> int:
    return int(dropped_rows(fences, chunk).sum())


def _training_scanner(
    table: TypedSource, engine: Engine, splitter: Splitter, first: _FirstPass, names: list[str]
) -> TrainingScanner:
    if first.training.sample.rate == 1:
        return partial(_scan_sample, first.training)
    rejected = np.sort(np.concatenate([np.empty(0, np.int64), *first.rejected.values()]))
    return partial(_scan_training, engine, table.only([*names, *splitter.columns]), splitter, rejected)


def _lineage(source: Source, config: Config, splitter: Splitter, first: _FirstPass, dropped: int) -> Lineage:
    partitions = dict(zip(PARTITIONS, first.partitions.tolist(), strict=True))
    learned_from = first.training.rows - dropped
    partitions |= {"train": learned_from, "left_out": partitions["train"] - learned_from}
    return Lineage(
        source=source.name,
        fingerprint=first.fingerprint.hex(),
        schema_file=schema_checksum(config),
        config_file=config.file.name if config.file else None,
        rows={"read": first.tally.read, "rejected": first.tally.rejected} | partitions,
        split=splitter.by,
        cuts=splitter.cuts,
        copies_in=splitter.copies_in,
        left_out=splitter.left_out,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        libraries={name: _installed(name) for name in LIBRARIES},
    )


def _first_pass(
    gate: Gate, splitter: Splitter, scaled: list[str], training: Profiler, held_out: Profiler, chunk: Chunk
) -> _FirstPass:
    partition = splitter.assign(chunk)
    accepted, _, tally = gate.judge(chunk, [*infinities(chunk, scaled), *splitter.unplaced(chunk, partition)])
    return _FirstPass(
        tally,
        Fingerprint.of(chunk),
        np.bincount(partition[accepted] if tally.rejected else partition, minlength=len(PARTITIONS)),
        _learn_from(splitter.training(chunk, partition, accepted), training, len(chunk)),
        held_out(chunk.where(accepted & (partition > 0)), len(chunk)),
        {int(chunk.positions[0]): chunk.positions[~accepted]} if tally.rejected else {},
    )


def _learn_from(rows: Training, profiler: Profiler, read: int) -> TrainingProfile:
    return TrainingProfile(profiler(rows, read))


def _scan_sample(profile: TrainingProfile, summarise: Callable[[Training], S]) -> S:
    """A small table's sample is all of it, and nothing need be read again."""
    return summarise(Training(profile.sample.rows))


def _scan_training(
    engine: Engine, table: TypedSource, splitter: Splitter, rejected: Ints, summarise: Callable[[Training], S]
) -> S:
    return engine.scan(table, "measuring", partial(_of_training, splitter, rejected, summarise))


def _of_training(splitter: Splitter, rejected: Ints, summarise: Callable[[Training], S], chunk: Chunk) -> S:
    accepted = np.ones(len(chunk), bool)
    if len(chunk):
        first, last = rejected.searchsorted([chunk.positions[0], chunk.positions[-1] + 1])
        accepted[chunk.positions.searchsorted(rejected[first:last])] = False
    return summarise(splitter.training(chunk, splitter.assign(chunk), accepted))


def _widened(full: FullSchema, parameters: Mapping[str, Parameters]) -> Schema:
    """Nobody declared these measurements whole numbers, so a later 3.5 is no failure."""
    columns = dict(full.schema.columns)
    for name in full.guessed:
        if name in parameters and parameters[name].scaler.method != "none":
            columns[name] = columns[name].model_copy(update={"dtype": "float64"})
    return full.schema.model_copy(update={"columns": columns})
