"""Fitting a candidate, and promoting it."""

from dataclasses import replace
from typing import Annotated, Any

from prefect import State, flow
from prefect.states import Completed, Failed
from pydantic import Field

import scalegate
from scalegate import BatchRejected, Config, ConfigError, Feed, Fitted, Saved, Store, load_config
from scalegate_flows import alerts, pages, ui
from scalegate_flows.pages import reason
from scalegate_flows.runs import ConfigPath, in_turn, plain_errors, step


@flow(name="scalegate-fit", flow_run_name="fit", persist_result=False)
@plain_errors
@in_turn
def fit(
    config: ConfigPath = "config.yaml",
    promote: Annotated[
        bool, Field(description="Make the new version current. This changes the inputs of a deployed model.")
    ] = False,
) -> State[Any]:
    """Fit on the training data, save a candidate version, and compare it with the current one."""
    settings = load_config(config)
    ui.name_run(f"{settings.name} fit")
    try:
        saved = _fit(settings, Store.from_config(settings), promote)
    except Exception as error:
        alerts.notify(settings, "the fit failed", pages.fault(error))
        if not isinstance(error, BatchRejected):
            raise
        alerts.findings(error.report)
        why = reason(error.report)
        ui.page(settings, "fit", f"Rejected: {why}", pages.verdict(error.report, "No version was saved."))
        return Failed(message=why, data=error)
    if saved.version != saved.current:
        if saved.is_new:
            alerts.notify(settings, f"{saved.version} waits for promotion", str(saved))
        return Completed(name="Candidate", message=str(saved), data=saved)
    if saved.report.problems:
        return Completed(name="Warned", message=f"{saved} {reason(saved.report)}", data=saved)
    return Completed(message=str(saved), data=saved)


@flow(name="scalegate-promote", flow_run_name="promote", persist_result=False)
@plain_errors
@in_turn
def promote(
    config: ConfigPath = "config.yaml",
    version: Annotated[str, Field(description="The version to make current, such as v2.")] = "",
    rollback: Annotated[bool, Field(description="Undo the latest promotion instead.")] = False,
) -> State[Any]:
    """Make a version current, or undo the latest promotion. The next sweep uses it."""
    settings = load_config(config)
    if bool(version) == rollback:
        raise ConfigError("version, rollback: set one of them, and not both.")
    ui.name_run(f"{settings.name} {f'promote {version}' if version else 'rollback'}")
    store = Store.from_config(settings)
    # Not a retried step: a rollback whose answer was lost would be done twice.
    current = store.promote(version) if version else store.rollback()
    tell_promotions(settings, store)
    return Completed(message=f"{current} is current. {_workload(settings, current)}".strip(), data=current)


def tell_promotions(settings: Config, store: Store) -> None:
    """Emit the latest promotion or rollback once. The command line makes them too, and never talks to Prefect."""
    with alerts.optional("announce the latest promotion"):
        if (log := store.promotions()) and store.first_time(f"promotion {len(log)}"):
            alerts.event(settings, "version.promoted", log[-1].model_dump())


def _fit(settings: Config, store: Store, promote: bool) -> Saved:
    fitted = step("validate, split and fit", settings, lambda: _learn(settings))
    if isinstance(fitted, BatchRejected):
        raise fitted
    saved = step("save", settings, lambda: store.submit(fitted, promote))
    if saved.is_new:
        alerts.event(settings, "version.saved", {"version": saved.version, "current": saved.previous})
    if saved.version != saved.previous:
        with alerts.optional(f"compare {saved.version} with {saved.previous}"):
            diff = scalegate.diff(store.load(saved.previous), store.load(saved.version))
            saved = replace(saved, diff=diff)
            feed, versions = Feed(settings), (saved.previous, saved.version)
            trials = {version: feed.trial(version) for version in versions} if feed.is_in_reach() else {}
            page = pages.differences(diff, trials, _workload(settings, saved.version))
            ui.page(settings, "diff", f"{saved.version} against {saved.previous}", page)
    if saved.current != saved.previous:
        tell_promotions(settings, store)
    alerts.findings(saved.report)
    stored = replace(fitted, version=saved.version)
    ui.page(settings, "fit", str(saved), pages.verdict(saved.report, str(saved), stored))
    return saved


def _workload(settings: Config, version: str) -> str:
    work = feed.workload(version) if (feed := Feed(settings)).is_in_reach() else None
    return work.sentence(is_done=False) if work and (work.remade or work.set_aside) else ""


def _learn(settings: Config) -> Fitted | BatchRejected:
    """Bad data is returned, since a task that raises logs a traceback."""
    try:
        return scalegate.fit(config=settings)
    except BatchRejected as rejected:
        return rejected
