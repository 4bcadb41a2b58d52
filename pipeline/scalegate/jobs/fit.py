"""The fit: validate, split, and learn everything from the accepted training rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from typing import TypeVar

import numpy as np

from scalegate.artifact import Artifact, Lineage, Parameters
from scalegate.chunk import Chunk, Ints
from scalegate.config import Config, Settings
from scalegate.drift.learn import learn_baseline
from scalegate.drift.roles import KEY_NAME, is_key
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.configured import schema_checksum
from scalegate.jobs.engine import Engine
from scalegate.jobs.gate import Gate, infinities, unreadable
from scalegate.jobs.parameters import learn_parameters
from scalegate.jobs.remarks import about_parameters, about_rows
from scalegate.jobs.scan import FLAG
from scalegate.jobs.survey import Survey, about_empty, survey
from scalegate.report import Report
from scalegate.schema import Schema, Spelling
from scalegate.split import PARTITIONS, Splitter, Training
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive, Scanner
from scalegate.summaries.profile import BATCH_SAMPLE, Profile, Profiler, TrainingProfile
from scalegate.summaries.sample import Size
from scalegate.summaries.stats import finite
from scalegate.summaries.tally import Tally
from scalegate.tables.piece import Reading
from scalegate.tables.source import Source
from scalegate.tables.table import Table

S = TypeVar("S")
TRAINING_SAMPLE_ROWS = 250_000
LIBRARIES = ("scalegate", "numpy", "pandas", "pandera", "pyarrow")
EXACT_INTEGERS = 2**53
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
    surveyed, settings = survey(config, source, engine), config.settings()
    if FLAG in surveyed.schema.columns:
        raise ConfigError(
            f'{source.name}: it has a column "{FLAG}", which scalegate adds. Fit on the raw data, or rename it.'
        )
    reading = Reading(config.read, surveyed.schema, chunk_rows=config.engine.chunk_rows)
    table = engine.parsed_once(Table.open(source, reading, Spelling()))
    splitter, split = Splitter.of(settings), settings.split
    splitter = splitter.with_cuts(
        engine.scanner(table.only(splitter.columns), "splitting"), split.validation, split.test
    )
    numbers = [name for name, own in surveyed.schema.columns.items() if own.is_number and settings.is_scaled(name)]

    first, report = _validate(table, engine, settings, splitter, numbers)
    (report := report.adding(*surveyed.findings)).raise_for_status()
    if not (training := first.training).rows:
        raise ConfigError(f"{source.name}: no accepted row is in the training partition. Check the split settings.")

    keys = [
        name for name in numbers if name not in settings.scaling.columns and _is_key(name, surveyed.schema, training)
    ]
    candidates = training.extents.keys() & set(numbers) - set(keys)
    empty = [name for name in surveyed.guessed if name in candidates and not training.extents[name].count]
    scaled = [name for name in numbers if name in candidates and name not in empty]
    parameters = learn_parameters(_training_scanner(table, engine, splitter, first, scaled), training, scaled, settings)
    fences = {name: own.fences.ends for name, own in parameters.items()}
    baseline, notes = learn_baseline(training, surveyed.schema, settings, fences, engine.each)

    artifact = Artifact(
        lineage=_lineage(source, config, splitter, first),
        settings=settings,
        schema=_widened(surveyed, parameters),
        spelling=table.habit or Spelling(),
        parameters=parameters,
        baseline=baseline,
    )
    remarks, figures = about_rows(training, first.held_out, baseline, settings, splitter)
    report = report.adding(*remarks, *about_parameters(parameters, keys), *about_empty(empty), *notes)
    return artifact, report.model_copy(update={"columns": figures})


def _validate(
    table: Table, engine: Engine, settings: Settings, splitter: Splitter, scaled: list[str]
) -> tuple[_FirstPass, Report]:
    source, gate = table.source, Gate.open(table, engine)
    has_periods = settings.time or len(source.names) > 1  # each then needs rows of its own in the sample
    sizes = Size(TRAINING_SAMPLE_ROWS // (1 if has_periods else 4), TRAINING_SAMPLE_ROWS), BATCH_SAMPLE
    training, held_out = (Profiler.of(table.reader.reading.schema, size, table.known_rows) for size in sizes)
    first = engine.scan(table, "validating", partial(_first_pass, gate, splitter, scaled, training, held_out))
    report = first.tally.report(source.name, source.names, settings.validation.max_rejected)
    return first, report.adding(*gate.whole.findings)


def _training_scanner(table: Table, engine: Engine, splitter: Splitter, first: _FirstPass, names: list[str]) -> Scanner:
    if first.training.sample.rate == 1:
        return partial(_scan_sample, first.training.sample.rows)
    rejected = np.sort(np.concatenate([np.empty(0, np.int64), *first.rejected.values()]))
    return partial(_scan_training, engine, table.only([*names, *splitter.columns]), splitter, rejected)


def _lineage(source: Source, config: Config, splitter: Splitter, first: _FirstPass) -> Lineage:
    partitions = dict(zip(PARTITIONS, first.partitions.tolist(), strict=True))
    return Lineage(
        source=source.name,
        fingerprint=first.fingerprint.hex(),
        schema_file=schema_checksum(config),
        rows={"read": first.tally.read, "rejected": first.tally.rejected} | partitions,
        split=splitter.by,
        cuts=splitter.cuts,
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


def _scan_sample(sample: Chunk, summarise: Callable[[Chunk], S]) -> S:
    """A small table's sample is all of it, and nothing need be read again."""
    return summarise(sample)


def _scan_training(
    engine: Engine, table: Table, splitter: Splitter, rejected: Ints, summarise: Callable[[Chunk], S]
) -> S:
    return engine.scan(table, "measuring", partial(_of_training, splitter, rejected, summarise))


def _of_training(splitter: Splitter, rejected: Ints, summarise: Callable[[Training], S], chunk: Chunk) -> S:
    accepted = np.ones(len(chunk), bool)
    if len(chunk):
        first, last = rejected.searchsorted([chunk.positions[0], chunk.positions[-1] + 1])
        accepted[chunk.positions.searchsorted(rejected[first:last])] = False
    return summarise(splitter.training(chunk, splitter.assign(chunk), accepted))


def _is_key(name: str, schema: Schema, profile: Profile) -> bool:
    """Scaling would lose a key: one by its name, or integers that float64 cannot hold."""
    extent, rows = profile.extents.get(name), profile.sample.rows
    if extent and "int" in schema.columns[name].dtype and max(extent.max, -extent.min) >= EXACT_INTEGERS:
        return True
    return name in rows and bool(KEY_NAME.search(name)) and is_key(name, finite(rows.numbers(name)), False, False)


def _widened(surveyed: Survey, parameters: Mapping[str, Parameters]) -> Schema:
    """Nobody declared these measurements whole numbers, so a later 3.5 is no failure."""
    columns = dict(surveyed.schema.columns)
    for name in surveyed.guessed:
        if name in parameters and parameters[name].scaler.method != "none":
            columns[name] = columns[name].model_copy(update={"dtype": "float64"})
    return surveyed.schema.model_copy(update={"columns": columns})
