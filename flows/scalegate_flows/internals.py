"""All that is used of Prefect beyond its documented names, so that an upgrade has one file to mend."""

import logging
from typing import Any
from uuid import UUID

from prefect import State
from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for

from scalegate import ScalegateError


def link_to(run_id: UUID) -> str | None:
    return url_for("flow-run", obj_id=run_id)


def logger_of(run: FlowRun) -> logging.LoggerAdapter[logging.Logger]:
    """For a run that is not the current one."""
    return flow_run_logger(run)


def send_queued(seconds: float) -> None:
    """Events and logs wait in queues, which Prefect would empty only at exit, when the server may be gone."""
    EventsWorker.drain_all(seconds)
    APILogWorker.drain_all(seconds)


def hush_told_failures() -> None:
    """Prefect follows every failed run with a traceback, even one that gave its reason. A bug keeps its own."""
    for name in ("prefect.engine", "prefect.flow_runs"):
        logging.getLogger(name).addFilter(_is_news_of_a_flow)
    logging.getLogger("prefect.task_runs").addFilter(_is_news_of_a_task)


def _is_news_of_a_flow(record: logging.LogRecord) -> bool:
    """A deployment's process asks for its run's result, and so raises the error that the run ended with."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, ScalegateError) and "exited with unexpected exception" in str(record.msg))


def _is_news_of_a_task(record: logging.LogRecord) -> bool:
    """The notice of a retry is kept, with the state's message in place of its `repr`."""
    if not str(getattr(record, "flow_name", "")).startswith("scalegate-"):
        return True
    if isinstance(record.args, tuple):
        record.args = tuple(each.message if isinstance(each, State) else each for each in record.args)
    return not str(record.msg).startswith("Task run failed with state: ")


def server_app(with_ui: bool) -> Any:
    from prefect.server.api.server import create_app  # slow, and needed only in the server's own process

    return create_app(ephemeral=not with_ui, final=True)
