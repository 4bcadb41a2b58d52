"""What an operator does between sweeps."""

from collections.abc import Sequence
from typing import Annotated, Any

from prefect import State, flow
from prefect.states import Completed
from pydantic import Field

from scalegate import Feed, Outcome
from scalegate.core.wording import LIST_LIMIT
from scalegate_flows import alerts, pages, ui
from scalegate_flows.runs import ConfigPath, in_turn, plain_errors, step

BatchName = Annotated[str, Field(description="The batch's path under the config's folder of batches.")]
Reason = Annotated[str, Field(description="Why, for the record.")]


@flow(name="scalegate-status", flow_run_name="status", persist_result=False)
@plain_errors
@in_turn
def status(config: ConfigPath = "config.yaml") -> State[Any]:
    """Say whether all is well, and if not what to do."""
    feed = Feed(config)
    found = step("look at the feed", feed.config, feed.status)
    headline = str(found).partition("\n")[0]
    ui.name_run(headline.partition(".")[0])
    ui.page(feed.config, "status", headline, pages.status(found))
    return Completed(name="Completed" if found.ok else "Warned", message=headline, data=found)


@flow(name="scalegate-release", flow_run_name="release {batch}", persist_result=False)
@plain_errors
@in_turn
def release(batch: BatchName, reason: Reason = "", config: ConfigPath = "config.yaml") -> State[Any]:
    """Publish a batch that was held for drift, or was withdrawn."""
    feed = Feed(config)
    outcome = feed.release(batch.strip(), reason)
    return _decided(feed, "released", {"batch": outcome.batch, "reason": reason}, [outcome])


@flow(name="scalegate-withdraw", flow_run_name="withdraw {batch}", persist_result=False)
@plain_errors
@in_turn
def withdraw(batch: BatchName, reason: Reason = "", config: ConfigPath = "config.yaml") -> State[Any]:
    """Take a published batch out of the output, or give up a rejected one."""
    feed = Feed(config)
    feed.withdraw(batch.strip(), reason)
    return _decided(feed, "withdrawn", {"batch": batch.strip(), "reason": reason}, [])


@flow(name="scalegate-accept", flow_run_name="accept {column}", persist_result=False)
@plain_errors
@in_turn
def accept(
    column: Annotated[str, Field(description='The column that changes, or "rows" for their number and timing.')],
    reason: Reason,
    segment: Annotated[Sequence[str], Field(description="Only in this segment, as store=07.")] = (),
    until: Annotated[str, Field(description="Any change up to this day, as 2025-03-31. Empty: one change.")] = "",
    config: ConfigPath = "config.yaml",
) -> State[Any]:
    """Say that a column's change is expected, and publish the batches that were held for it."""
    feed = Feed(config)
    outcomes = feed.accept(column.strip(), reason, segment, until.strip() or None)
    return _decided(feed, "accepted", {"column": column.strip(), "reason": reason}, outcomes)


def _decided(feed: Feed, action: str, payload: dict[str, str], outcomes: list[Outcome]) -> State[Any]:
    alerts.event(feed.config, f"decision.{action}", payload)
    lines = [f"{next(iter(payload.values()))} is {action}.", *map(pages.line, outcomes)]
    return Completed(message=" ".join(lines[: 1 + LIST_LIMIT]), data=outcomes)
