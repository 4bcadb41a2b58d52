"""What an operator does with a feed between sweeps. Each decision is recorded with its time and reason."""

from collections.abc import Mapping, Sequence
from datetime import date

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Acceptance
from scalegate.core.finding import Kind
from scalegate.core.wording import suggestion
from scalegate.drift.acceptance import ROWS, is_about
from scalegate.errors import ConfigError, ScalegateError
from scalegate.report import Report
from scalegate.store.decisions import Decision
from scalegate.store.versions import Store
from scalegate.sweep.ledger import Claim
from scalegate.sweep.outlet import Outlet
from scalegate.sweep.published import Published
from scalegate.sweep.queries import saved_batch
from scalegate.sweep.recent import Processed, recent
from scalegate.sweep.rescale import Rescaled, Rescaler
from scalegate.sweep.status import Status, episodes_of, status_of
from scalegate.sweep.sweep import Outcome, Sweep

TRIED_BATCHES = 10


class Feed:
    """A pipeline's batches and output, as its config names them. No query is run."""

    def __init__(self, config: ConfigLike) -> None:
        self.config = load_config(config)

    def is_in_reach(self) -> bool:
        """Whether it has batches and an output that can be listed from here."""
        try:
            return self.config.batches is not None and self._sweep().outlet.folder.exists()
        except ScalegateError:
            return False

    def status(self) -> Status:
        """The current version, open episodes, held batches and silent sources, each with its next step."""
        return status_of(self._sweep())

    def recent(self, count: int = 20) -> list[Processed]:
        """The batches that were processed last, oldest first, each with its latest report."""
        return recent(Outlet(self.config, Store.from_config(self.config)), count)

    def release(self, batch: str, reason: str = "") -> Outcome:
        """Publish a batch that was held for drift, or was withdrawn. It does not become the new normal."""
        sweep = self._sweep()
        claim = _latest(sweep, batch)
        if claim.output:
            raise ConfigError(f"{claim.batch}: it is published already. `scalegate status` lists those that are held.")
        if claim.report.fails() and not claim.report.is_held:
            raise ConfigError(
                f"{claim.batch}: it was rejected, and only a batch that is held for drift can be released: "
                f"{claim.report.problems[0].message}. Correct it, or change the rule and reprocess it."
            )
        if claim.batch in sweep.batches and not sweep.is_known(claim.batch):
            raise ConfigError(f"{claim.batch}: it has changed since it was judged. Run `scalegate run` first.")
        outcome = sweep.process(claim.batch, again=True, release=True)
        _record(sweep, Decision(action="release", subject=claim.batch, reason=reason, version=sweep.fitted.version))
        return outcome

    def withdraw(self, batch: str, reason: str = "") -> None:
        """Move a batch's rows from `data` to `_withdrawn`. It stays out until it is corrected or released."""
        sweep = self._sweep()
        name = _latest(sweep, batch).batch
        sweep.withdraw(name)
        _record(sweep, Decision(action="withdraw", subject=name, reason=reason, version=sweep.fitted.version))

    def accept(
        self, column: str, reason: str, segment: Mapping[str, str] | Sequence[str] = (), until: date | str | None = None
    ) -> list[Outcome]:
        """Say that a column's change is expected: the open one, or else the next. With `until`, any up to that day.

        `segment` is as {"store": "07"} or ["store=07"].
        The batches that were held for it are processed again, and their outcomes returned.
        """
        sweep = self._sweep()
        acceptance = _checked(sweep, column, reason, _named(segment), until)
        meant: list[str | None] = [
            each.since for each in episodes_of(sweep) if each.finding.cause and is_about(each.finding, acceptance)
        ]
        for since in list(dict.fromkeys(meant)) or [acceptance.since]:
            given = acceptance.model_copy(update={"since": since})
            _record(
                sweep,
                Decision(
                    action="accept", subject=column, reason=reason, version=sweep.fitted.version, acceptance=given
                ),
            )
        sweep = self._sweep()
        held = (
            claim for name in sweep.rejected() if (claim := sweep.outlet.ledger.latest(name)) and claim.report.is_held
        )
        names = [
            claim.batch
            for claim in held
            if any(is_about(each, acceptance) for each in claim.report.problems if each.cause == "fault")
        ]
        return [sweep.process(name, again=True) for name in names]

    def workload(self, version: str) -> Rescaled:
        """What the next sweep would have to do to the earlier batches, if this version were current."""
        sweep = self._sweep(version)
        return Rescaler(sweep.outlet, sweep.fitted, Published(sweep.outlet, sweep.batches)).plan()

    def trial(self, version: str) -> list[Report]:
        """The latest batches that are still there, judged in order of time by a version as if they were its first."""
        sweep, reports = self._sweep(version), list[Report]()
        names = (each.batch for each in recent(sweep.outlet, TRIED_BATCHES) if not each.is_withdrawn)
        for batch in filter(None, (sweep.batches.get(name) or saved_batch(sweep.outlet, name) for name in names)):
            report = sweep.fitted.check(batch.source(), reports)
            # The batches may start in the middle of a period, and so seem to lack some segments.
            findings = tuple(each for each in report.findings if each.kind != Kind.ABSENT_SEGMENT)
            reports.append(report.model_copy(update={"findings": findings}))
        return reports

    def _sweep(self, version: str | None = None) -> Sweep:
        return Sweep(self.config, version, fetch=False)


def _record(sweep: Sweep, decision: Decision) -> None:
    sweep.store.decisions.add(decision)


def _latest(sweep: Sweep, batch: str) -> Claim:
    """A batch's name will do, or the path that its report shows."""
    by_source = {each.name: name for name, each in sweep.batches.items()}
    for name in (sweep.name_of(batch), by_source.get(batch)):
        if name and (claim := sweep.outlet.ledger.latest(name)):
            return claim
    near = suggestion(batch, sweep.batches) if sweep.batches else "`scalegate history` lists those that were."
    raise ConfigError(f"{batch}: no such batch has been processed. {near}")


def _named(segment: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    if isinstance(segment, Mapping):
        return dict(segment)
    pairs = [each.split("=", 1) for each in ([segment] if isinstance(segment, str) else segment)]
    if any(len(pair) != 2 for pair in pairs):
        raise ConfigError("segment: write it as COLUMN=VALUE, such as store=07.")
    return dict(pairs)


def _checked(
    sweep: Sweep, column: str, reason: str, segment: Mapping[str, str], until: date | str | None
) -> Acceptance:
    artifact = sweep.fitted.artifact
    if column not in (columns := [*artifact.schema_.columns, ROWS]):
        raise ConfigError(f'accept: there is no column "{column}". {suggestion(column, columns)}')
    if not reason.strip():
        raise ConfigError("accept: give a reason, for those who read the reports later.")
    forecaster = artifact.forecaster
    for name, value in segment.items():
        if not forecaster or name not in forecaster.segment_columns:
            raise ConfigError(
                f'segment: {sweep.fitted.version} has no segments by "{name}". Set drift.segments, and refit.'
            )
        seen = (each for trace in sweep.outlet.past(None) if trace.memory for each in trace.memory.segments)
        values = {
            forecaster.named(each)[name]
            for each in (*forecaster.segments, *seen)
            if len(each) == len(forecaster.segment_columns)
        }
        if str(value) not in values:
            raise ConfigError(f'segment: there is no {name} "{value}". {suggestion(str(value), sorted(values))}')
    try:
        last_day = date.fromisoformat(until) if isinstance(until, str) else until
    except ValueError:
        raise ConfigError(f'until: "{until}" is not a date. Write it as 2025-03-31.') from None
    return Acceptance(column=column, segment=dict(segment), until=last_day, reason=reason)
