"""A deployment's runs go one at a time, and a backlog of scheduled runs is done once.

Prefect's concurrency limit is not used: it keeps a slot in its database and the slot's lease in memory, so a run that
dies with the server holds its slot for ever. Runs that overlap are safe, and only repeat work, so a run that is
in doubt goes ahead.
"""

import time
from datetime import UTC, datetime, timedelta

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.states import Cancelled

from scalegate_flows import alerts
from scalegate_flows.crashes import HEARTBEAT_SECONDS, deployed_runs, report_crashes, silence

POLL_SECONDS = 2
# Nobody waits for a run that has missed three heartbeats.
DOUBTFUL_AFTER = timedelta(seconds=3 * HEARTBEAT_SECONDS)


def recover(config: str, deployment: str | None) -> None:
    """Put right what a crash or a stoppage left in Prefect."""
    with alerts.optional("look for crashed and late runs"), get_client(sync_client=True) as client:
        report_crashes(client, config, deployment)
        if deployment:
            _skip_backlog(client, deployment)


def wait_for_turn(run: FlowRun, config: str) -> bool:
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
    live = [other for other in running if other.deployment_id == run.deployment_id and silence(other) < DOUBTFUL_AFTER]
    return sorted((other for other in live if _turn(other) < _turn(run)), key=_turn)


def _turn(run: FlowRun) -> tuple[datetime, int]:
    assert run.start_time
    return run.start_time, run.id.int


def _skip_backlog(client: SyncPrefectClient, deployment: str) -> None:
    """Of the scheduled runs that are due, the latest does the work of all. Runs that a person asked for are kept."""
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    while needless := _superseded(deployed_runs(client, deployment, **due)):  # a page at a time
        for run in needless:
            client.set_flow_run_state(run.id, Cancelled(name="Skipped", message="A later run is due."), force=True)


def _superseded(latest_first: list[FlowRun]) -> list[FlowRun]:
    scheduled = [run for run in latest_first if run.auto_scheduled]
    work = [(run.deployment_id, run.parameters) for run in scheduled]
    return [run for index, run in enumerate(scheduled) if work[index] in work[:index]]
