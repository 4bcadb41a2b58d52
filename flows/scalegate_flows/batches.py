"""The sweep, and the run that it starts for each batch."""

from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed
from pydantic import Field

from scalegate import BatchRejected, Config, Outcome, Rescaled, ScalegateError, Status, Sweep, load_config
from scalegate.core.wording import LIST_LIMIT, listed
from scalegate_flows import alerts, overview, pages, ui
from scalegate_flows.runs import CURRENT, ConfigPath, Typed, Version, in_turn, name_failure, plain_errors, step
from scalegate_flows.versions import tell_promotions

# A subflow costs Prefect a dozen requests, so a sweep of more batches than this gives each a task run instead.
MAX_SUBFLOWS = 20
# Prefect stores a subflow's parameters, so the sweep hands its listing and its version down this way.
_parent: ContextVar[tuple[Sweep, list[Outcome]] | None] = ContextVar("parent", default=None)


@dataclass(frozen=True)
class Summary:
    """What a sweep did. `rejected` are the batches that earlier sweeps rejected, and nobody has corrected."""

    version: str | None
    outcomes: list[Outcome]
    rejected: list[str]
    silent_since: str | None
    rescaled: Rescaled | None = None

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(outcome.status for outcome in self.outcomes)

    @property
    def tally(self) -> str:
        counts = [f"{count:,} {words}" for status, words in pages.WORDS.items() if (count := self.verdicts[status])]
        return ", ".join(counts) or ("earlier batches made again" if self.rescaled else "nothing is new")

    def __str__(self) -> str:
        facts = [f"{self.tally.capitalize()} ({self.version})."] if self.outcomes or not self.rescaled else []
        if self.rescaled:
            facts.append(str(self.rescaled))
        if self.rejected:
            facts.append(f"Still rejected: {listed(self.rejected)}.")
        if self.silent_since:
            facts.append(f"No batch has arrived since {self.silent_since}.")
        return " ".join(facts)


class SweepFailed(ScalegateError):
    """A batch was rejected or met an error. All the others were processed."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary


@flow(name="scalegate-batch", flow_run_name="{name}", persist_result=False)
@plain_errors
def batch(
    name: Annotated[str, Field(description="The batch's path under the config's folder of batches.")],
    config: ConfigPath = "config.yaml",
    version: Version = CURRENT,
    reprocess: Annotated[bool, Field(description="Process it even if this content was processed before.")] = False,
) -> State[Any]:
    """Judge, scale and publish one batch."""
    if parent := _parent.get():
        return _batch(*parent, name, reprocess)
    work = _open(load_config(config), version)
    state = _batch(work, [], name, reprocess)
    overview.refresh(work.config)
    return state


def _batch(work: Sweep, outcomes: list[Outcome], name: str, reprocess: bool) -> State[Any]:
    try:
        outcome = step("judge, scale and publish", work.config, lambda: work.process(name, reprocess))
    except Exception as error:
        known = error if isinstance(error, ScalegateError) else ScalegateError(f"{name}: {type(error).__name__}")
        outcomes.append(Outcome(name, "error", error=known))
        raise
    outcomes.append(outcome)
    if (report := outcome.verdict) is None:
        state_name = "Waiting" if outcome.state == "waiting" else "Skipped"
        return Completed(name=state_name, message=pages.WORDS[outcome.state], data=outcome)
    with alerts.optional("read the columns' figures"):
        report = outcome.report or report

    alerts.findings(report)
    ui.page(work.config, "verdict", pages.line(outcome), pages.batch(outcome, report, work.fitted))
    payload = {"batch": name, "output": outcome.output, "reason": pages.reason(report)} | alerts.summary_of(report)
    for ended in alerts.ends(report):
        alerts.event(work.config, "episode.ended", {"batch": name, "column": ended.column} | ended.details)
    if report.status == "fail":
        if report.alerts:
            alerts.event(work.config, "batch.rejected", payload)
        return Failed(message=pages.why(outcome), data=BatchRejected(report))
    if any(finding.check != "schema" for finding in report.alerts):
        alerts.event(work.config, "batch.drifted", payload)
    of_rows = [finding for finding in report.problems if finding.check != "drift"]
    if report.rows.quarantined and (not of_rows or any(finding.alerts for finding in of_rows)):
        alerts.event(work.config, "batch.quarantined", payload)
    return Completed(name="Warned" if report.problems else "Completed", message=pages.reason(report), data=outcome)


_batch_task = task(name=batch.name, task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False, retries=0)(
    batch.fn
)


@flow(name="scalegate-sweep", flow_run_name="sweep", persist_result=False)
@plain_errors
@in_turn
def sweep(
    config: ConfigPath = "config.yaml",
    version: Version = CURRENT,
    reprocess: Annotated[
        Sequence[Typed],
        Field(description="Batches to process again, each a path under the folder of batches, or a glob."),
    ] = (),
    reason: Annotated[Typed, Field(description="Why they are processed again, for the record.")] = "",
) -> State[Any]:
    """Process each new or corrected batch once, all with one version."""
    try:
        settings = load_config(config)
    except ScalegateError as error:
        ui.name_run("the sweep could not read its config")
        overview.lose_config(pages.fault(error))
        raise
    ui.name_run(f"{settings.name} sweep")
    try:
        summary = _sweep(config, _open(settings, version), reprocess, reason)
    except Exception as error:
        name_failure(settings, "the sweep could not run", error)
        is_routine = not reprocess and version == CURRENT  # or the mistake may be in this run's form
        if overview.is_news(settings, trouble := pages.fault(error)):
            alerts.notify(settings, "the sweep could not run", trouble)
        overview.refresh(settings, trouble if is_routine else None)
        raise
    verdicts = summary.verdicts
    if summary.outcomes or summary.rescaled:
        publish = ui.page if any(outcome.verdict for outcome in summary.outcomes) else ui.changed_page
        publish(settings, "sweep", str(summary), pages.sweep(str(summary), summary.outcomes))
    trouble = " ".join(pages.line(each) for each in summary.outcomes if each.error)
    is_told = bool(trouble) and not overview.is_news(settings, trouble)
    news = [lines for each in summary.outcomes if not (each.error and is_told) and (lines := alerts.news(each))]
    if news or (summary.rescaled and summary.rescaled.set_aside):
        alerts.notify(settings, str(summary), "\n".join(news[:LIST_LIMIT]))
    status = overview.refresh(settings, trouble)
    ui.name_run(f"{settings.name}: {_title(summary, status)}")
    if verdicts["error"] or verdicts["fail"]:
        first = next(outcome for outcome in summary.outcomes if outcome.status in ("error", "fail"))
        return Failed(message=f"{summary} {pages.line(first)}", data=SweepFailed(summary))
    if verdicts["warn"] or summary.rejected or summary.silent_since:
        return Completed(name="Warned", message=str(summary), data=summary)
    return Completed(
        name="Completed" if verdicts["pass"] or summary.rescaled else "Idle", message=str(summary), data=summary
    )


def _title(summary: Summary, status: Status | None) -> str:
    """What was done, and then all that is still wrong, so that the latest run never looks better than the feed."""
    wrong = overview.open_problems(status) if status else ""
    if wrong and not (summary.outcomes or summary.rescaled):
        return wrong
    return "; ".join(filter(None, [summary.tally, wrong]))


def _open(settings: Config, version: str) -> Sweep:
    pinned = None if version in (CURRENT, "") else version
    return step("load the version and list the batches", settings, lambda: Sweep(settings, pinned))


def _sweep(config: str, work: Sweep, patterns: Sequence[str], why: str) -> Summary:
    settings = work.config
    tell_promotions(settings, work.store)
    again = work.to_reprocess([*filter(None, patterns)], why)
    step("keep one scaling", settings, work.rescale)
    agenda = step(
        "find what is new",
        settings,
        lambda: [name for name in work.agenda(again) if name in again or not work.is_known(name)],
    )
    run = batch if len(agenda) <= MAX_SUBFLOWS else _batch_task

    def process(name: str) -> Outcome:
        told: list[Outcome] = []
        token = _parent.set((work, told))
        try:
            state = run(name, config, str(work.fitted.version), name in again, return_state=True)
        finally:
            _parent.reset(token)
        # A run that ended before it began has told nothing.
        outcome = told[-1] if told else Outcome(name, "error", error=ScalegateError(f"{name}: {state.message}"))
        alerts.log(outcome.status, pages.line(outcome))
        return outcome

    outcomes = work.work_through(agenda, process)
    return step("clear leftovers and sum up", settings, lambda: _summary(work, outcomes))


def _summary(work: Sweep, outcomes: list[Outcome]) -> Summary:
    work.tidy()
    seen = {outcome.batch for outcome in outcomes if outcome.verdict}
    since = work.silent_since()
    rejected = [name for name in work.rejected() if name not in seen]
    summary = Summary(
        work.fitted.version, outcomes, rejected, f"{since:%Y-%m-%d %H:%M} UTC" if since else None, work.rescaled
    )
    if rejected or since:
        alerts.log("warn", str(summary))
    if since and work.store.first_time(f"silent since {since}"):
        alerts.event(work.config, "batch.overdue", {"since": since.isoformat()})
        alerts.notify(work.config, "no batch has arrived", str(summary))
    return summary
