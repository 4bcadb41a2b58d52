"""Fitting a candidate, and promoting it."""

from dataclasses import replace
from typing import Annotated, Any

from prefect import State, flow
from prefect.states import Completed, Failed
from pydantic import Field

import scalegate
from scalegate import BatchRejected, Config, ConfigError, Feed, Saved, Store, load_config
from scalegate.core.wording import listed
from scalegate_flows import alerts, overview, pages, ui
from scalegate_flows.pages import reason
from scalegate_flows.runs import ConfigPath, Typed, in_turn, name_failure, plain_errors, step


@flow(name="scalegate-fit", flow_run_name="fit", persist_result=False)
@plain_errors
@in_turn
def fit(
    config: ConfigPath = "config.yaml",
    promote: Annotated[
        bool, Field(description="Make the new version current. This changes the inputs of a deployed model.")
    ] = False,
    last: Annotated[
        Typed, Field(description="Fit on this much of the training data and published batches, as 180d.")
    ] = "",
    since: Annotated[Typed, Field(description="The same from this day on, as 2025-03-01.")] = "",
) -> State[Any]:
    """Fit on the training data, save a candidate version, and compare it with the current one."""
    settings = load_config(config)
    ui.name_run(f"{settings.name} fit")
    try:
        saved = _fit(settings, promote, last, since)
    except Exception as error:
        name_failure(settings, "the fit failed", error)
        alerts.notify(settings, "the fit failed", pages.fault(error))
        if not isinstance(error, BatchRejected):
            raise
        alerts.findings(error.report)
        why = reason(error.report)
        ui.page(settings, "fit", f"Rejected: {why}", pages.verdict(error.report, "No version was saved."))
        return Failed(message=why, data=error)
    overview.refresh(settings)
    ui.name_run(f"{settings.name}: fitted {saved.version}")
    if saved.version != saved.current:
        if saved.is_new:
            advice = f"Read the diff artifact, then run `scalegate promote {saved.version}`."
            alerts.notify(settings, f"{saved.version} waits for promotion", f"{saved} {advice}")
        return Completed(name="Candidate", message=str(saved), data=saved)
    if saved.report.problems:
        return Completed(name="Warned", message=f"{saved} {reason(saved.report)}", data=saved)
    return Completed(message=str(saved), data=saved)


@flow(name="scalegate-promote", flow_run_name="promote", persist_result=False)
@plain_errors
@in_turn
def promote(
    config: ConfigPath = "config.yaml",
    version: Annotated[Typed, Field(description="The version to make current, such as v2.")] = "",
    rollback: Annotated[bool, Field(description="Undo the latest promotion instead.")] = False,
) -> State[Any]:
    """Make a version current, or undo the latest promotion. The next sweep uses it."""
    settings = load_config(config)
    store = Store.from_config(settings)
    ui.name_run(f"{settings.name} {'rollback' if rollback else f'promote {version}'}".strip())
    if version and rollback:
        raise ConfigError(f"Both version and rollback are set. Clear rollback to promote {version}, or clear version.")
    if not version and not rollback:
        stored = listed(store.versions()[::-1]) or "none yet"
        raise ConfigError(f"Set version to the one to promote ({stored}), or turn on rollback to undo a promotion.")
    # Not a retried step: a rollback whose answer was lost would be done twice.
    current = store.promote(version) if version else store.rollback()
    tell_promotions(settings, store)
    overview.refresh(settings)
    done = f"Rolled back to {current}." if rollback else f"Promoted {current}."
    return Completed(message=f"{done} {_workload(settings, current)}".strip(), data=current)


def tell_promotions(settings: Config, store: Store) -> None:
    """Emit the latest promotion or rollback once. The command line makes them too, and never talks to Prefect."""
    with alerts.optional("announce the latest promotion"):
        if (log := store.promotions()) and store.first_time(f"promotion {len(log)}"):
            alerts.event(settings, "version.promoted", log[-1].model_dump())


def _fit(settings: Config, promote: bool, last: str, since: str) -> Saved:
    store = Store.from_config(settings)
    fitted = step(
        "validate, split and fit",
        settings,
        lambda: scalegate.fit(None, settings, last=last or None, since=since or None),
    )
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
    gist = f"Saved {saved.version}." if saved.is_new else f"The same as {saved.version}, so nothing was saved."
    ui.page(settings, "fit", gist, pages.verdict(saved.report, gist, stored))
    return saved


def _workload(settings: Config, version: str) -> str:
    work = feed.workload(version) if (feed := Feed(settings)).is_in_reach() else None
    return work.sentence(is_done=False) if work and (work.remade or work.set_aside) else ""
