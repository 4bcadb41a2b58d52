"""Judging a batch: scan every chunk, then turn the merged outcome into a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scalegate.config.models import Config
from scalegate.core.finding import Check, Finding, Kind
from scalegate.core.memory import Memory
from scalegate.core.wording import counted, listed, percent
from scalegate.drift.episodes import Observed, follow
from scalegate.drift.judge import Judge
from scalegate.drift.past import Earlier, Past
from scalegate.drift.watch import Watch
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.full_schema import declared_schema, in_nanoseconds
from scalegate.jobs.gate import Gate, report_on, unreadable
from scalegate.jobs.scan import Plan, Scan, Scanned
from scalegate.read.source import Source
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.steps.fences import MANY_DROPPED
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.profile import BATCH_SAMPLE, Profiler
from scalegate.version.artifact import Artifact
from scalegate.write.publish import Written

TREATMENTS = {Kind.CLIP: "clipped", Kind.NULL: "set to null", Kind.QUARANTINE: "quarantined"}
OWN_TARGET = (
    "this is the training table, and here each row's target encoding has seen its own target. "
    'Train on xy(data, "train"), split(data) or `scalegate fit --out`, which cross-fit'
)
TARGET_DRIFT = "target drift: "
ENCODED_CELLS, FEWEST_ROWS = 2**25, 2**13  # in a chunk, which one-hot columns can make far wider
FEW_DROPPED = 5  # fewer rows than this say nothing about the fences, whatever their share


def judge(
    artifact: Artifact, plan: Plan, source: Source, engine: Engine, past: Sequence[Earlier], notes: Sequence[Finding]
) -> tuple[Report, Written]:
    """The report, with these `notes`, and what the sink returned for each output."""
    forecaster = artifact.forecaster
    memory = Memory(
        name=f"batch {len(past) + 1}" if source.is_in_memory else source.name,
        source=None if source.is_in_memory else source.name,
        fit=forecaster.stamp if forecaster else artifact.lineage.fingerprint,
    )
    try:
        outcome, report = run(plan, source, engine, forecaster.segment_columns if forecaster else ())
    except UnreadableData as error:
        return _unjudged(unreadable(source, error).adding(*notes), memory, past), {}
    report = report.adding(*notes)
    is_training_table = outcome.fingerprint.hex() == artifact.lineage.fingerprint
    if plan.splitter and plan.splitter.goes_by_position and not is_training_table:
        _require_fitted_rows(artifact, plan, source, engine)
    if plan.cross_fits and plan.sink and is_training_table and not plan.splitter:
        report = report.adding(Kind.OWN_TARGET.warn(OWN_TARGET))
    if plan.splitter or any(finding.kind == Kind.ALREADY_SCALED for finding in report.findings):
        return report, outcome.written
    if not outcome.profile.rows:
        report = report.adding(Kind.NOT_JUDGED.info("drift was not judged, since no row was accepted"))
        return _unjudged(report, memory, past), outcome.written
    training = Judge(artifact.baseline, plan.settings.drift)
    watch = Watch(training, forecaster, plan.settings.time, outcome.profile, outcome.outliers, memory, past)
    checked = {name: (*checks, "drift") if name in watch.figures else checks for name, checks in report.checked.items()}
    encoded = {name: encoder.method for name, encoder in artifact.encoders.items()}
    learned = {"columns": watch.figures, "readings": watch.readings, "memory": watch.memory}
    judged = report.model_copy(update={"findings": (), "checked": checked, "encoded": encoded, **learned})
    findings = watch.findings(report.findings)
    return judged.adding(*_target_apart(findings, plan.settings.encode.target)), outcome.written


def _target_apart(findings: Sequence[Finding], target: str | None) -> list[Finding]:
    """The target's drift is marked, and comes after the inputs': it changes what is right, not what a model is fed."""

    def marked(finding: Finding) -> Finding:
        if target is None or finding.column != target or finding.check != "drift":
            return finding
        message = finding.message.replace(TARGET_DRIFT, "")  # an episode quotes its beginning
        message = message if finding.cause == "fault" else TARGET_DRIFT + message
        return finding.model_copy(update={"message": message, "details": finding.details | {"target": True}})

    return sorted(map(marked, findings), key=lambda finding: "target" in finding.details)


def _unjudged(report: Report, memory: Memory, past: Sequence[Earlier]) -> Report:
    """A batch without rows can continue an episode, and says nothing of the others."""
    findings = follow(list(map(Observed, report.findings)), Past(past, memory, None), (), can_end=False)
    return report.model_copy(update={"findings": tuple(findings), "memory": memory})


def check_schema(source: Source, config: Config, strict: bool) -> Report:
    """All that can be judged before anything is fitted."""
    if config.schema_ is None:
        raise ConfigError(
            f"{config.store}: there is no version and no schema to check against. "
            "Run `scalegate init` or `scalegate fit`."
        )
    try:
        schema, _ = declared_schema(config, source)
        _, report = run(Plan(schema, config.settings()), source, Engine(config.engine))
    except UnreadableData as error:
        return unreadable(source, error)
    message = (
        f"{config.store} has no version, so the schema alone was checked. "
        'Check the path in "store", or run `scalegate fit`, to judge outliers and drift'
    )
    return report.adding(Kind.NOT_JUDGED.finding("warn" if strict else "info", message))


def every_row(plan: Plan, source: Source, engine: Engine) -> Written:
    """What the sink returned, with no drift judged. Raises `BatchRejected` if the table fails."""
    try:
        outcome, report = run(plan, source, engine)
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None
    report.raise_for_status()
    return outcome.written


def run(plan: Plan, source: Source, engine: Engine, segments: tuple[str, ...] = ()) -> tuple[Scanned, Report]:
    """Scan the source. The report has everything but drift."""
    table = _opened(plan, source, engine)
    if plan.splitter and (names := plan.splitter.copies_in):
        plan = replace(plan, splitter=plan.splitter.with_copies(engine.scanner(table.only(names), "finding copies")))
    gate = Gate.open(table, engine)
    profiler = Profiler.of(plan.schema, BATCH_SAMPLE, table.known_rows, segments)
    scan = Scan(plan, gate, profiler, source.names, quarantine_values=source.frame is None)
    outcome = engine.scan(table, "scaling" if plan.sink else "checking", scan)
    report = report_on(source, outcome.tally, plan.settings.validation.max_rejected)
    if not plan.fixed and (finer := in_nanoseconds(plan.schema, report.findings, outcome.profile.extents)):
        return run(replace(plan, schema=finer), source, engine, segments)
    accepted = report.rows.accepted - outcome.dropped
    quarantined = report.rows.quarantined + outcome.dropped
    rows = report.rows.model_copy(
        update={"accepted": accepted, "quarantined": quarantined, "outliers": outcome.outlier_rows}
    )
    checked: dict[str, tuple[Check, ...]] = {
        name: ("schema", "outliers") if name in outcome.outliers else ("schema",) for name in plan.schema.columns
    }
    report = report.model_copy(update={"rows": rows, "checked": checked})
    return outcome, report.adding(*gate.whole.findings, *_treated(plan, outcome))


def _opened(plan: Plan, source: Source, engine: Engine) -> TypedSource:
    reading = plan.reading(engine.settings.chunk_rows)
    if plan.encoders and plan.sink:
        fitting = max(ENCODED_CELLS // max(len(plan.features), 1), FEWEST_ROWS)
        reading = plan.reading(min(fitting, reading.rows_at_once(len(plan.schema.columns))))
    return TypedSource.open(source, reading, plan.locale)


def _require_fitted_rows(artifact: Artifact, plan: Plan, source: Source, engine: Engine) -> None:
    """Today's schema may reject or round cells that the fit took, so the table is read again as the fit read it."""
    table = _opened(replace(plan, schema=artifact.schema_), source, engine)
    if engine.scan(table, "comparing rows", Fingerprint.of).hex() != artifact.lineage.fingerprint:
        raise ConfigError(
            f"{source.name}: these are not the rows that were fitted, in their order, so a random split of them "
            "could put training rows in the test partition. Pass the same data, or use apply for new rows."
        )


def _treated(plan: Plan, outcome: Scanned) -> Iterator[Finding]:
    """Flags are routine, but the user should hear of every value that was changed or taken away."""
    counts = {name: count for name, count in outcome.outliers.items() if count}
    for action, verb in TREATMENTS.items():
        if names := [name for name in counts if plan.parameters[name].fences.action == action]:
            message = f"outliers {verb}: " + listed(f"{name} ({counts[name]:,})" for name in names)
            yield Finding(check="outliers", kind=action, severity="info", message=message)
    dropped, read = outcome.dropped, outcome.tally.read
    if plan.splitter or not dropped:  # the fit has said what it left out
        return
    if dropped + outcome.tally.rejected == read:
        message = f"no row is left: {counted(dropped, 'row')} had outliers. Look for drift, or flag them instead"
        yield Kind.ALL_QUARANTINED.fail(message)
    elif dropped >= FEW_DROPPED and dropped > MANY_DROPPED * read:
        message = f"{percent(dropped / read)} of the rows were quarantined for outliers. Raise k, or flag them"
        yield Kind.MANY_QUARANTINED.warn(message)
