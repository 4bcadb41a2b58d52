"""All that is used of Prefect beyond its documented names, so that an upgrade has one file to mend."""

import logging
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for


def link_to(run_id: UUID) -> str | None:
    return url_for("flow-run", obj_id=run_id)


def logger_of(run: FlowRun) -> logging.LoggerAdapter[logging.Logger]:
    """For a run that is not the current one."""
    return flow_run_logger(run)


def send_queued(seconds: float) -> None:
    """Events and logs wait in queues, which Prefect would empty only at exit, when the server may be gone."""
    EventsWorker.drain_all(seconds)
    APILogWorker.drain_all(seconds)


def server_app(with_ui: bool) -> Any:
    from prefect.server.api.server import create_app  # slow, and needed only in the server's own process

    return create_app(ephemeral=not with_ui, final=True)
