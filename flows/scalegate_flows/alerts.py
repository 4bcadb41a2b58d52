"""Telling people: logs, events and notifications. Nothing here can fail a run."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.logging import get_logger
from prefect.runtime import flow_run

from scalegate import Config, Finding, Outcome, Report
from scalegate.core.wording import LIST_LIMIT, printable
from scalegate_flows import internals
from scalegate_flows.advice import reworded, reworded_report

LEVELS = {"warn": logging.WARNING, "fail": logging.ERROR, "error": logging.ERROR}
MAX_FINDINGS = 50


@contextmanager
def optional(doing: str) -> Iterator[None]:
    """The work is finished by now. Only the error's type is logged, since its text may quote a webhook's secret."""
    try:
        yield
    except Exception as error:
        logger = get_run_logger() if FlowRunContext.get() else get_logger("scalegate")
        logger.warning("Could not %s (%s). The work itself is not affected.", doing, type(error).__name__)


def findings(report: Report) -> None:
    for finding in report.findings[:MAX_FINDINGS]:
        log(finding.severity, finding.message)


def ends(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.kind == "ended"][:MAX_FINDINGS]


def news(outcome: Outcome) -> str:
    """What people have not been told: an error, a new episode, or the end of one that outlasted its first batch."""
    if (report := outcome.verdict) is None:
        return str(outcome.error or "")
    fresh = [*report.alerts, *(finding for finding in ends(report) if finding.details["batches"] > 1)]
    lines = [f"  {finding.severity}: {finding.message}" for finding in fresh[:LIST_LIMIT]]
    lines += [f"  {outcome.advice}"] if outcome.advice else []
    return "\n".join(map(printable, [f"{report.status.upper()} {report.headline}", *lines])) if fresh else ""


def log(severity: str, *lines: str) -> None:
    get_run_logger().log(LEVELS.get(severity, logging.INFO), "%s", "\n".join(map(printable, map(reworded, lines))))


def summary_of(report: Report) -> dict[str, Any]:
    """What an event carries: small enough for Prefect, however wide the table."""
    shown = reworded_report(report).problems[:MAX_FINDINGS]
    problems = [finding.model_dump(mode="json", exclude={"details"}) for finding in shown]
    return {"status": report.status, "version": report.version, "rows": report.rows.model_dump(), "findings": problems}


def event(config: Config, name: str, payload: Mapping[str, Any]) -> None:
    with optional(f"emit scalegate.{name}"):
        resource = {"prefect.resource.id": f"scalegate.pipeline.{config.name}", "prefect.resource.name": config.name}
        emit_event(f"scalegate.{name}", resource, payload=dict(payload))


def notify(config: Config, subject: str, body: str, run_id: UUID | None = None) -> None:
    """With a link to a run: by default, the current one."""
    notify_through(config.flows.notify, f"{config.name}: {subject}", body, run_id)


def notify_through(name: str | None, subject: str, body: str, run_id: UUID | None = None) -> None:
    if name:
        with optional(f"notify through the block {name}"):
            block = cast(NotificationBlock, Block.load(name))
            link = internals.link_to(run_id or UUID(flow_run.id))
            with block.raise_on_failure():
                # Slack would take <!channel> in a label for a mention, and mail would take <img> for a picture.
                texts = ("\n".join(filter(None, [reworded(body), link])), subject)
                block.notify(*(re.sub(r"[<@](?=\S)", "\\g<0> ", text) for text in texts))  # type: ignore[unused-coroutine]
