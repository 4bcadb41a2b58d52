"""What an operator does between sweeps."""

from collections.abc import Sequence
from typing import Annotated, Any

from prefect import State, flow
from prefect.states import Completed
from pydantic import Field

from scalegate import Feed, Outcome
from scalegate.core.wording import LIST_LIMIT
from scalegate_flows import alerts, overview, pages, ui
from scalegate_flows.runs import ConfigPath, Typed, in_turn, plain_errors, step

LOGGED_LINES = 50  # in one entry, since Prefect cuts a long one short
BatchName = Annotated[Typed, Field(description="The batch's path under the config's folder of batches.")]
Reason = Annotated[Typed, Field(description="Why, for the record.")]


@flow(name="scalegate-status", flow_run_name="status", persist_result=False)
@plain_errors
@in_turn
def status(config: ConfigPath = "config.yaml") -> State[Any]:
    """Say whether all is well, and if not what to do."""
    feed = Feed(config)
    found = step("look at the feed", feed.config, feed.status)
    overview.refresh(feed.config)
    lines = str(found).splitlines()
    alerts.log("info", f"The artifact {ui.artifact_key(feed.config.name, overview.TOPIC)} has this with charts.")
    for start in range(0, len(lines), LOGGED_LINES):
        alerts.log("info" if found.ok else "warn", *lines[start : start + LOGGED_LINES])
    ui.name_run(f"{found.name} status: {overview.open_problems(found) or 'all is well'}")
    return Completed(name="Completed" if found.ok else "Warned", message=lines[0], data=found)


@flow(name="scalegate-release", flow_run_name="release {batch}", persist_result=False)
@plain_errors
@in_turn
def release(batch: BatchName, reason: Reason = "", config: ConfigPath = "config.yaml") -> State[Any]:
    """Publish a batch that was held for drift, or was withdrawn."""
    feed = Feed(config)
    outcome = feed.release(batch, reason)
    return _decided(feed, "released", {"batch": outcome.batch, "reason": reason}, [outcome])


@flow(name="scalegate-withdraw", flow_run_name="withdraw {batch}", persist_result=False)
@plain_errors
@in_turn
def withdraw(batch: BatchName, reason: Reason = "", config: ConfigPath = "config.yaml") -> State[Any]:
    """Take a published batch out of the output, or give up a rejected one."""
    feed = Feed(config)
    feed.withdraw(batch, reason)
    return _decided(feed, "withdrawn", {"batch": batch, "reason": reason}, [])


@flow(name="scalegate-accept", flow_run_name="accept {column}", persist_result=False)
@plain_errors
@in_turn
def accept(
    column: Annotated[Typed, Field(description='The column that changes, or "rows" for their number and timing.')],
    reason: Reason,
    segment: Annotated[Sequence[Typed], Field(description="Only in this segment, as store=07.")] = (),
    until: Annotated[Typed, Field(description="Any change up to this day, as 2025-03-31. Empty: one change.")] = "",
    config: ConfigPath = "config.yaml",
) -> State[Any]:
    """Say that a column's change is expected, and publish the batches that were held for it."""
    feed = Feed(config)
    outcomes = feed.accept(column, reason, [*filter(None, segment)], until or None)
    return _decided(feed, "accepted", {"column": column, "reason": reason}, outcomes)


def _decided(feed: Feed, action: str, payload: dict[str, str], outcomes: list[Outcome]) -> State[Any]:
    overview.refresh(feed.config)
    alerts.event(feed.config, f"decision.{action}", payload)
    lines = [f"{next(iter(payload.values()))} is {action}.", *map(pages.line, outcomes)]
    return Completed(message=" ".join(lines[: 1 + LIST_LIMIT]), data=outcomes)
