"""The flows of one or more pipelines, as deployments that this process serves."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import TerminationSignal
from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from scalegate import ConfigError, load_config
from scalegate_flows.background import repeated
from scalegate_flows.batches import sweep
from scalegate_flows.operations import accept, release, status, withdraw
from scalegate_flows.server import SERVE_PID
from scalegate_flows.turns import recover
from scalegate_flows.versions import fit, promote

RECOVERY_SECONDS = 15
# For each pipeline: a sweep, the next one that waits for it, and a fit or a promotion.
RUNS_AT_ONCE = 3


def deployments(
    config: str, cron: str | None = None, fit_cron: str | None = None, timezone: str = "UTC"
) -> list[RunnerDeployment]:
    """A deployment of each flow that people start, each named for the pipeline. Pass them to `prefect.serve`."""
    name = load_config(config).name.translate(str.maketrans("/%&><", "-----"))  # which Prefect does not allow
    flows: list[tuple[Flow[..., Any], Schedule | None]] = [
        (sweep, _schedule("--cron", cron, timezone)),
        (fit, _schedule("--fit-cron", fit_cron, timezone)),
        *((each, None) for each in (promote, status, release, withdraw, accept)),
    ]
    shared: dict[str, Any] = {
        "parameters": {"config": str(Path(config).absolute())},
        "tags": ["scalegate"],
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    return [cast(RunnerDeployment, flow.to_deployment(name, schedule=schedule, **shared)) for flow, schedule in flows]


def serve(pipelines: Mapping[str, list[RunnerDeployment]]) -> None:
    """Run the deployments of each config until interrupted."""
    os.environ[SERVE_PID] = str(os.getpid())
    with ExitStack() as stack:
        for config, served in pipelines.items():
            recovery = partial(recover, config, served[0].name)
            recovery()
            stack.enter_context(repeated(RECOVERY_SECONDS, recovery))
        runners = [_runner(served) for served in pipelines.values()]
        with suppress(KeyboardInterrupt, TerminationSignal):
            asyncio.run(_run_together(runners))


def _runner(served: list[RunnerDeployment]) -> Runner:
    """Each pipeline has its own. In a shared one, the waiting runs of one pipeline could take every slot."""
    runner = Runner(limit=RUNS_AT_ONCE)
    for deployment in served:
        runner.add_deployment(deployment)
    return runner


async def _run_together(runners: list[Runner]) -> None:
    """Only the last runner to start hears a SIGTERM, so whichever ends stops the others."""

    async def run(runner: Runner) -> None:
        await runner.start()
        for other in runners:
            if other.started and not other.stopping:
                await other.astop()

    async with asyncio.TaskGroup() as group:
        for runner in runners:
            group.create_task(run(runner))


def _schedule(option: str, cron: str | None, timezone: str) -> Schedule | None:
    try:
        ZoneInfo(timezone)
    except (ValueError, KeyError, OSError):
        raise ConfigError(f'--timezone: there is no zone "{timezone}". Name one such as Europe/Oslo.') from None
    try:
        return Cron(cron, timezone=timezone) if cron else None
    except ValueError:
        raise ConfigError(f'{option}: "{cron}" is not a cron schedule. Write five fields, as in "0 6 * * *".') from None
