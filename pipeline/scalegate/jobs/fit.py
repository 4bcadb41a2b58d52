"""The fit: validate, split, and learn everything from the accepted training rows."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version

from scalegate.config.models import Config
from scalegate.core.schema import Locale, Schema
from scalegate.core.verdict import Rows
from scalegate.drift.baseline.learn import learn_baseline
from scalegate.drift.forecast.learn import learn_forecaster
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.fixed_columns import open_types
from scalegate.jobs.full_schema import FullSchema, about_empty, infer_schema
from scalegate.jobs.gate import unreadable
from scalegate.jobs.scan import FLAG
from scalegate.jobs.training_rows import FirstPass, TrainingRows
from scalegate.parse.raw import Reading
from scalegate.read.formats.registry import JSON, format_of
from scalegate.read.source import Source
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.steps.encoder import Encoder
from scalegate.steps.label_encoders import Target
from scalegate.steps.parameters import Parameters
from scalegate.training.findings import about_outliers, about_parameters, about_rows
from scalegate.training.learn_encoders import EncoderLearner
from scalegate.training.learn_steps import learn_parameters
from scalegate.training.roles import role_findings
from scalegate.training.segments import about_segments
from scalegate.training.split import PARTITIONS, Splitter
from scalegate.version.artifact import Artifact, Lineage
from scalegate.version.effective import schema_checksum

LIBRARIES = ("scalegate", "numpy", "pandas", "pandera", "pyarrow")
_installed = cache(version)


def fit(source: Source, config: Config) -> tuple[Artifact, Report]:
    try:
        return _fit(source, config, Engine(config.engine))
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None


def _parsed(source: Source, config: Config, engine: Engine) -> tuple[FullSchema, TypedSource]:
    """JSON may bring a new key at any line. Few files do, and parsing tells, so only those are read again."""
    if source.files and format_of(source.files[0]) is JSON and not config.engine.dask:
        with suppress(ConfigError):  # the config may name such a key
            full, table = _typed(source, config, engine, is_final=False)
            if len(source.files[0].keys) <= len(set(full.header) - set(source.files[0].folder_keys)):
                return full, table
    return _typed(source, config, engine, is_final=True)


def _typed(source: Source, config: Config, engine: Engine, is_final: bool) -> tuple[FullSchema, TypedSource]:
    full = infer_schema(config, source, engine, is_final)
    if FLAG in full.schema.columns:
        raise ConfigError(
            f'{source.name}: it has a column "{FLAG}", which scalegate adds. Fit on the raw data, or rename it.'
        )
    reading = Reading(config.read, full.schema, chunk_rows=config.engine.chunk_rows)
    return full, engine.parsed_once(TypedSource.open(source, reading, Locale()))


def _fit(source: Source, config: Config, engine: Engine) -> tuple[Artifact, Report]:
    (full, table), settings = _parsed(source, config, engine), config.settings()
    rows = TrainingRows(table, full, settings, engine, source.file_keys)
    first, splitter, roles, training = rows.first, rows.splitter, rows.roles, rows.first.training

    columns = tuple(dict.fromkeys([*full.header, *full.schema.columns]))
    measured = [name for name in columns if roles.get(name) == "measurement" and settings.is_scaled(name)]
    empty = [name for name in full.guessed if name in measured and not training.present(name)]
    scaled = [name for name in measured if name not in empty]
    parameters, dropped = learn_parameters(rows.scanner(scaled), training, scaled, settings)
    if "target" in settings.encode.methods:
        splitter = splitter.with_folds(settings.encode.folds, training.sample.rows)
    scanner = partial(rows.scanner, whole_text=True)
    learner = EncoderLearner(scanner, splitter, training, full.schema, settings, roles, parameters)
    encoders, about_encoders = learner.learn()
    _require_distinct_names(full.schema, encoders)
    if not any(isinstance(encoder, Target) for encoder in encoders.values()):
        splitter = rows.splitter
    fences = {name: learned.fences.ends for name, learned in parameters.items()}
    baseline, notes = learn_baseline(training, full.schema, settings, roles, fences, engine.each)
    counting = rows.scanner([*filter(None, [settings.time]), *settings.drift.segments])
    forecaster = learn_forecaster(training, baseline, settings, counting, source.arrivals, engine.each)
    artifact = Artifact(
        lineage=_lineage(source, config, splitter, first, dropped),
        settings=settings,
        schema=_settled(full, parameters, encoders),
        spelling=table.shown_locale or Locale(),
        trims=full.head.padded,
        open_types=open_types(full.schema, full.head.table.schema),
        columns=columns,
        roles=roles,
        parameters=parameters,
        encoders=encoders,
        baseline=baseline,
        forecaster=forecaster,
    )

    remarks, figures = about_rows(training, first.held_out, baseline, settings, splitter)
    report = rows.report.adding(
        *remarks,
        *about_outliers(dropped, training.rows),
        *role_findings(roles, full.schema, settings),
        *about_parameters(parameters),
        *about_encoders,
        *about_empty(empty),
        *notes,
        *about_segments(training.sample.rows, roles, settings),
    )
    aside = artifact.lineage.rows["rejected"] + artifact.lineage.rows["left_out"]
    counts = Rows(read=first.tally.read, accepted=first.tally.read - aside, quarantined=aside)
    return artifact, report.model_copy(update={"rows": counts, "columns": figures})


def _lineage(source: Source, config: Config, splitter: Splitter, first: FirstPass, dropped: int) -> Lineage:
    partitions = dict(zip(PARTITIONS, first.partitions.tolist(), strict=True))
    learned_from = first.training.rows - dropped
    partitions |= {"train": learned_from, "left_out": partitions["train"] - learned_from}
    return Lineage(
        source=source.name,
        fingerprint=first.fingerprint.hex(),
        schema_file=schema_checksum(config),
        rows={"read": first.tally.read, "rejected": first.tally.rejected} | partitions,
        split=splitter.by,
        cuts=splitter.cuts,
        copies_in=splitter.copies_in,
        left_out=splitter.left_out,
        folds=splitter.folds if splitter.folds.count > 1 else None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        libraries={name: _installed(name) for name in LIBRARIES},
    )


def _require_distinct_names(schema: Schema, encoders: Mapping[str, Encoder]) -> None:
    makers = {name: name for name in [*schema.columns, FLAG]}
    for name, encoder in encoders.items():
        if not encoder.keeps_column and encoder.output_columns(name) == [name]:
            continue
        for output in encoder.output_columns(name):
            if output in makers:
                raise ConfigError(
                    f'encode: "{name}" would make a column "{output}", and so does "{makers[output]}". '
                    "Rename one of them, or give it another method."
                )
            makers[output] = name


def _settled(full: FullSchema, parameters: Mapping[str, Parameters], encoders: Mapping[str, Encoder]) -> Schema:
    """Of the columns that nobody declared, a measurement may later be 3.5, and a batch must have the encoded ones."""
    columns = dict(full.schema.columns)
    for name in full.guessed:
        if name in parameters and parameters[name].scaler.method != "none":
            columns[name] = columns[name].model_copy(update={"dtype": "float64"})
        if name in encoders:
            columns[name] = columns[name].model_copy(update={"required": True})
    return full.schema.model_copy(update={"columns": columns})
