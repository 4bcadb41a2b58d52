"""Finding the runs that died without a word, marking them as crashed, and telling someone.

Prefect leaves such a run Running for ever. So each run holds a file lock, which the system frees however the run ends,
and which settles the matter at once on its own machine. For other machines, a deployment's run also has a heartbeat.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Crashed

from scalegate import ScalegateError, Store, load_config
from scalegate.core.wording import LIST_LIMIT, printable
from scalegate_flows import alerts, internals, pages
from scalegate_flows.background import repeated

HEARTBEAT_SECONDS = 10
# Long enough for a busy machine to start a run's process, and for a server to restart.
DEAD_AFTER = timedelta(minutes=2)
# A crash's alert looks this far back in the history for verdicts that the run had no time to send.
RECENT_BATCHES = 500
DEPLOYED_FLOWS = [f"scalegate-{verb}" for verb in "sweep fit promote status release withdraw accept".split()]
UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING"]}}


@contextmanager
def alive(run: FlowRun, config: str) -> Iterator[None]:
    """Show that this run lives. If the process ends before the block does, its marker stays, and its lock is free."""
    marker = _markers(config) / f"{run.id}.run"
    with ExitStack() as stack, repeated(HEARTBEAT_SECONDS, lambda: _beat(run)):
        with suppress(OSError):  # Prefect's home may be read-only, which leaves the heartbeat
            marker.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock(marker))
            marker.touch()
        try:
            yield
        except Exception:  # the run fails, and says why; an interrupt is a crash
            _forget(marker)
            raise
        _forget(marker)


def report_crashes(client: SyncPrefectClient, config: str, deployment: str | None) -> None:
    """Of this config's runs on this machine, and of the named deployments' runs on any."""
    for marker in _markers(config).glob("*.run"):
        with suppress(Timeout):  # the run is alive
            with _lock(marker).acquire(blocking=False), suppress(ObjectNotFound):
                if marker.exists():
                    _report(client, client.read_flow_run(UUID(marker.stem)), config, "Its process was killed.")
            _forget(marker)
    if deployment is None:
        return
    for run in deployed_runs(client, deployment, state=UNFINISHED):
        is_provisioning = run.work_pool_name and not run.start_time  # which may take any time
        is_local = (_markers(config) / f"{run.id}.run").exists()
        if silence(run) > DEAD_AFTER and not is_provisioning and not is_local:
            _report(client, run, config, "Its process stopped answering.")


def silence(run: FlowRun) -> timedelta:
    """The time since the run's last heartbeat or change of state."""
    assert run.updated
    return datetime.now(UTC) - run.updated


def deployed_runs(client: SyncPrefectClient, deployment: str, **wanted: Any) -> list[FlowRun]:
    """The runs of a pipeline's deployments, which share a name. The latest is first."""
    return client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": DEPLOYED_FLOWS}}),
        deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [deployment]}}),
        flow_run_filter=FlowRunFilter.model_validate(wanted),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
    )


def _beat(run: FlowRun) -> None:
    """Changing a label moves the run's `updated`. Prefect's own heartbeats are minutes apart."""
    if run.deployment_id:
        with alerts.optional("send a heartbeat"), get_client(sync_client=True) as client:
            client.update_flow_run_labels(run.id, {"scalegate.heartbeat": datetime.now(UTC).isoformat()})


def _report(client: SyncPrefectClient, run: FlowRun, config: str, cause: str) -> None:
    """Prefect may have marked the run itself, but it has marked none of its batches, and has told nobody."""
    _mark_crashed(client, run, cause)
    if run.state and run.state.is_final() and not run.state.is_crashed():  # such as one that a user cancelled
        return
    settings = load_config(config)
    store = Store.from_config(settings)
    if store.first_time(f"crash of {run.id}"):
        news = f'The run "{run.name}" crashed, and left nothing half written. The next run does what it left undone.'
        body = "\n".join([news, *_unsent_verdicts(store, run)])
        internals.logger_of(run).error("%s", body)
        alerts.notify(settings, "a run crashed", body, run.id)


def _mark_crashed(client: SyncPrefectClient, run: FlowRun, cause: str) -> None:
    """The run itself is last, so that it is found again if this is cut short."""
    only_this = {"any_": [run.id]}
    subflows = FlowRunFilter.model_validate({"parent_flow_run_id": only_this, "state": UNFINISHED})
    for subflow in client.read_flow_runs(flow_run_filter=subflows):
        _mark_crashed(client, subflow, cause)
    tasks = TaskRunFilter.model_validate({"flow_run_id": only_this, "state": UNFINISHED})
    for task in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task.id, Crashed(message=cause), force=True)
    if run.state and not run.state.is_final():
        client.set_flow_run_state(run.id, Crashed(message=cause), force=True)


def _unsent_verdicts(store: Store, run: FlowRun) -> list[str]:
    """A sweep alerts as it ends, and no later sweep looks again at the batches that it had finished."""
    if run.start_time is None:
        return []
    started = int(run.start_time.timestamp())  # the history has whole seconds
    try:
        lines = [
            f"{entry.report.source}: {pages.WORDS[entry.report.status]}: {pages.reason(entry.report)}"
            for entry in store.history.scan(RECENT_BATCHES)
            if entry.report.alerts and datetime.fromisoformat(entry.time).timestamp() >= started
        ]
    except ScalegateError as error:  # the crash must still be told
        return [str(error)]
    if len(lines) > LIST_LIMIT:
        lines[LIST_LIMIT:] = [f"and {len(lines) - LIST_LIMIT:,} more"]
    return [printable(line) for line in lines]


def _markers(config: str) -> Path:
    pipeline = sha256(bytes(Path(config).resolve())).hexdigest()[:16]
    return get_current_settings().home / "scalegate-runs" / pipeline


def _lock(marker: Path) -> FileLock:
    return FileLock(marker.with_suffix(".lock"))


def _forget(marker: Path) -> None:
    for path in (marker, marker.with_suffix(".lock")):
        with suppress(OSError):  # another process was first, or Windows keeps a lock that is held
            path.unlink()
