"""Telling people: artifacts, logs, events and notifications. Nothing here can fail a run."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.logging import get_logger
from prefect.runtime import flow_run, task_run
from prefect.utilities.urls import url_for

import scalegate
from scalegate import Config, Report
from scalegate.core.wording import printable
from scalegate.render.markdown import escape

LEVELS = {"warn": logging.WARNING, "fail": logging.ERROR, "error": logging.ERROR}
MAX_FINDINGS = 50
PROGRESS_SECONDS = 2


@contextmanager
def optional(doing: str) -> Iterator[None]:
    """The work is finished by now. Only the error's type is logged, since its text may quote a webhook's secret."""
    try:
        yield
    except Exception as error:
        logger = get_run_logger() if FlowRunContext.get() else get_logger("scalegate")
        logger.warning("Could not %s (%s). The work itself is not affected.", doing, type(error).__name__)


def artifact_key(pipeline: str, topic: str) -> str:
    """Prefect allows only `[a-z0-9-]`. A name that had to change gets a checksum, so that no two meet.

    >>> artifact_key("sales-q1-v2", "verdict"), artifact_key("Sales_Q1.v2", "verdict")
    ('sales-q1-v2-verdict', 'sales-q1-v2-0d15dc1a-verdict')
    """
    slug = re.sub(r"[^a-z0-9]+", "-", pipeline.lower()).strip("-")[:100]
    checksum = "" if slug == pipeline else sha256(pipeline.encode()).hexdigest()[:8]
    return "-".join(filter(None, [slug, checksum, topic]))


def page(config: Config, topic: str, gist: str, markdown: str) -> None:
    """A Markdown artifact of this run, and the newest under its key. The UI shows `gist` on its card."""
    with optional(f"publish the {topic} artifact"):
        _create(type="markdown", key=artifact_key(config.name, topic), description=escape(gist), data=markdown)


def findings(report: Report) -> None:
    for finding in report.findings[:MAX_FINDINGS]:
        log(finding.severity, finding.message)


def log(severity: str, text: str) -> None:
    get_run_logger().log(LEVELS.get(severity, logging.INFO), "%s", printable(text))


def summary_of(report: Report) -> dict[str, Any]:
    """What an event carries: small enough for Prefect, however wide the table."""
    found = [finding.model_dump(mode="json", exclude={"details"}) for finding in report.problems[:MAX_FINDINGS]]
    return {"status": report.status, "version": report.version, "rows": report.rows.model_dump(), "findings": found}


def event(config: Config, name: str, payload: Mapping[str, Any]) -> None:
    with optional(f"emit scalegate.{name}"):
        resource = {"prefect.resource.id": f"scalegate.pipeline.{config.name}", "prefect.resource.name": config.name}
        emit_event(f"scalegate.{name}", resource, payload=dict(payload))


def notify(config: Config, subject: str, body: str, run_id: UUID | None = None) -> None:
    """With a link to a run: by default, the current one."""
    if config.flows.notify:
        with optional(f"notify through the block {config.flows.notify}"):
            block = cast(NotificationBlock, Block.load(config.flows.notify))
            link = url_for("flow-run", obj_id=run_id or _run_id())
            with block.raise_on_failure():
                # Slack would take <!channel> in a label for a mention, and mail would take <img> for a picture.
                texts = ("\n".join(filter(None, [body, link])), f"{config.name}: {subject}")
                block.notify(*(re.sub(r"[<@](?=\S)", "\\g<0> ", text) for text in texts))  # type: ignore[unused-coroutine]


def name_run(name: str) -> None:
    with optional("name the run"):
        _client().set_flow_run_name(_run_id(), name)


@contextmanager
def progress() -> Iterator[None]:
    """A progress artifact, once the work has taken long enough to need one."""
    artifact: UUID | None = None
    shown = time.monotonic()

    def show(percent: float, description: str) -> None:
        nonlocal artifact, shown
        with optional("show progress"):
            if artifact:
                _client().update_artifact(artifact, ArtifactUpdate(data=percent, description=description))
            else:
                artifact = _create(type="progress", data=percent, description=description)
        shown = time.monotonic()

    def listen(stage: str, done: int, total: int | None) -> None:
        if time.monotonic() - shown > PROGRESS_SECONDS:
            show(min(100 * done / total, 100.0) if total else 0.0, f"{stage}: {done:,} rows")

    with scalegate.progress(listen):
        yield
    if artifact:
        show(100.0, "done")


def _create(**fields: Any) -> UUID:
    """Through the run's own client: `prefect.artifacts` opens a new one for every artifact, which is slow."""
    return _client().create_artifact(ArtifactCreate(flow_run_id=_run_id(), task_run_id=task_run.id, **fields)).id


def _client() -> SyncPrefectClient:
    context = FlowRunContext.get()
    assert context
    return cast(SyncPrefectClient, context.client)


def _run_id() -> UUID:
    return UUID(flow_run.id)
