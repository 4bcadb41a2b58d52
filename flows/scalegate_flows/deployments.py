"""A pipeline's flows as deployments that this process serves."""

import os
from functools import partial
from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo

import prefect
from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from scalegate import ConfigError, load_config
from scalegate_flows.background import repeated
from scalegate_flows.batches import sweep
from scalegate_flows.server import SERVE_PID
from scalegate_flows.turns import recover
from scalegate_flows.versions import fit, promote

RECOVERY_SECONDS = 15
# A sweep, the next one that waits for it, and a fit or a promotion.
RUNS_AT_ONCE = 3


def deployments(
    config: str, cron: str | None = None, fit_cron: str | None = None, timezone: str = "UTC"
) -> list[RunnerDeployment]:
    """The sweep, fit and promote deployments, each named for the pipeline. Pass them to `prefect.serve`."""
    name = load_config(config).name.translate(str.maketrans("/%&><", "-----"))  # which Prefect does not allow
    flows: list[tuple[Flow[..., Any], Schedule | None]] = [
        (sweep, _schedule("--cron", cron, timezone)),
        (fit, _schedule("--fit-cron", fit_cron, timezone)),
        (promote, None),
    ]
    shared: dict[str, Any] = {
        "parameters": {"config": str(Path(config).absolute())},
        "tags": ["scalegate"],
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    return [cast(RunnerDeployment, flow.to_deployment(name, schedule=schedule, **shared)) for flow, schedule in flows]


def serve(config: str, served: list[RunnerDeployment]) -> None:
    """Run a pipeline's deployments until interrupted."""
    os.environ[SERVE_PID] = str(os.getpid())
    recovery = partial(recover, config, served[0].name)
    recovery()
    with repeated(RECOVERY_SECONDS, recovery):
        prefect.serve(*served, print_starting_message=False, limit=RUNS_AT_ONCE)


def _schedule(option: str, cron: str | None, timezone: str) -> Schedule | None:
    try:
        ZoneInfo(timezone)
    except (ValueError, KeyError, OSError):
        raise ConfigError(f'--timezone: there is no zone "{timezone}". Name one such as Europe/Oslo.') from None
    try:
        return Cron(cron, timezone=timezone) if cron else None
    except ValueError:
        raise ConfigError(f'{option}: "{cron}" is not a cron schedule. Write five fields, as in "0 6 * * *".') from None
