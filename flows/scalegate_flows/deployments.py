"""A pipeline's flows as deployments that this process serves."""

from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from scalegate import ConfigError, load_config
from scalegate_flows.batches import sweep
from scalegate_flows.versions import fit, promote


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
    return [
        cast(
            RunnerDeployment,
            flow.to_deployment(
                name,
                schedule=schedule,
                parameters={"config": str(Path(config).absolute())},
                concurrency_limit=1,  # a second sweep would be safe, but would repeat the first one's work
                tags=["scalegate"],
                entrypoint_type=EntrypointType.MODULE_PATH,
            ),
        )
        for flow, schedule in flows
    ]


def _schedule(option: str, cron: str | None, timezone: str) -> Schedule | None:
    try:
        ZoneInfo(timezone)
    except (ValueError, KeyError, OSError):
        raise ConfigError(f'--timezone: there is no zone "{timezone}". Name one such as Europe/Oslo.') from None
    try:
        return Cron(cron, timezone=timezone) if cron else None
    except ValueError:
        raise ConfigError(f'{option}: "{cron}" is not a cron schedule. Write five fields, as in "0 6 * * *".') from None
