"""A deployment's runs go one at a time, and a backlog of scheduled runs is done once.

Prefect's concurrency limit is not used: it keeps a slot in its database and the slot's lease in memory, so a run that
dies with the server holds its slot for ever. Runs that overlap are safe, and only repeat work, so a run that is
in doubt goes ahead.
"""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any, ParamSpec

from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Completed

from scalegate_flows import alerts
from scalegate_flows.crashes import HEARTBEAT_SECONDS, alive, deployed_runs, report_crashes, silence
from scalegate_flows.server import ending_with_serve

P = ParamSpec("P")
POLL_SECONDS = 2
# Nobody waits for a run that has missed three heartbeats.
DOUBTFUL_AFTER = timedelta(seconds=3 * HEARTBEAT_SECONDS)


def in_turn(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """Start a flow by recovering from earlier crashes and waiting for its turn. It must have a `config`."""

    @wraps(body)
    def start(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        config = inspect.signature(body).bind(*args, **kwargs).arguments["config"]
        context = FlowRunContext.get()
        assert context
        assert context.flow_run
        with ending_with_serve(), alive(context.flow_run, config):
            if _wait_for_turn(context.flow_run, config):
                return body(*args, **kwargs)
            return Completed(name="Skipped", message="Another run is already waiting to do the same.")

    return start


def recover(config: str, deployment: str | None) -> None:
    """Put right what a crash or a stoppage left in Prefect."""
    with alerts.optional("look for crashed and late runs"), get_client(sync_client=True) as client:
        report_crashes(client, config, deployment)
        if deployment:
            _skip_backlog(client, deployment)


def _wait_for_turn(run: FlowRun, config: str) -> bool:
    """False if this is a scheduled run, and one just like it is waiting already."""
    if run.deployment_id is None:
        recover(config, None)
        return True
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment(run.deployment_id).name
    announced = False
    while True:
        recover(config, deployment)
        ahead = _ahead_of(run, deployment)
        if not ahead:
            return True
        if run.auto_scheduled and any(waiting.parameters == run.parameters for waiting in ahead[1:]):
            return False
        if not announced:
            alerts.log("info", f'Waiting for the run "{ahead[0].name}" to end.')
            announced = True
        time.sleep(POLL_SECONDS)


def _ahead_of(run: FlowRun, deployment: str) -> list[FlowRun]:
    """The live runs of the same deployment that started earlier, the earliest first."""
    with get_client(sync_client=True) as client:
        running = deployed_runs(client, deployment, state={"type": {"any_": ["RUNNING"]}})
    live = [each for each in running if each.deployment_id == run.deployment_id and silence(each) < DOUBTFUL_AFTER]
    return sorted((each for each in live if _place_in_line(each) < _place_in_line(run)), key=_place_in_line)


def _place_in_line(run: FlowRun) -> tuple[datetime, int]:
    assert run.start_time
    return run.start_time, run.id.int


def _skip_backlog(client: SyncPrefectClient, deployment: str) -> None:
    """Of the scheduled runs that are due, the latest does the work of all. Runs that a person asked for are kept."""
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    while needless := _superseded(deployed_runs(client, deployment, **due)):  # a page at a time
        for run in needless:
            client.set_flow_run_state(run.id, Cancelled(name="Skipped", message="A later run is due."), force=True)


def _superseded(latest_first: list[FlowRun]) -> list[FlowRun]:
    kept, superseded = [], []
    for run in latest_first:
        if run.auto_scheduled:
            work = (run.deployment_id, run.parameters)
            if work in kept:
                superseded.append(run)
            else:
                kept.append(work)
    return superseded
