"""The commands that run under Prefect."""

from __future__ import annotations

import os
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import scalegate
from scalegate.cli.console import print_json, print_report, progress_bar
from scalegate.cli.options import DEFAULT_CONFIG, ConfigPath, ConfigPaths, Flag, Json, Version
from scalegate.core.wording import printable
from scalegate.errors import BatchRejected

if TYPE_CHECKING:
    from scalegate_flows import Saved, Summary


def run(
    *,
    fit: Flag = False,
    version: Version = None,
    reprocess: Annotated[list[str] | None, Parameter(negative="")] = None,
    reason: str = "",
    held_ok: Flag = False,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Process each batch that is new or corrected, as a Prefect flow. With no server set, a temporary one is started.

    Example: scalegate run --fit

    Args:
        fit: Fit first. Only a store's first version becomes current by itself.
        reprocess: Batches to process again: a path under the folder of batches, or a quoted glob. May be repeated.
        reason: Why they are, for the record.
        held_ok: Exit 0 if the only batches that failed were held back for an upstream fault.
    """
    path = _checked(config)
    if not fit:
        scalegate.Store.from_config(path).load(version)
    _configure_prefect(PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")  # the verdicts are printed here
    import scalegate_flows as flows
    from scalegate_flows.server import connected

    document: dict[str, Any] = {}
    with connected():
        if fit:
            try:
                with progress_bar():
                    saved: Saved = flows.fit(path, return_state=True).result()  # type: ignore[assignment]
            except BatchRejected as rejected:
                print_json({"fit": rejected.report.to_dict()}) if json else print_report(rejected.report)
                return 1
            document["fit"] = saved.report.to_dict() | {"current": saved.current}
            if not json:
                print_report(saved.report)
                print(saved, end="\n\n", flush=True)
        try:
            with progress_bar():
                summary: Summary = flows.sweep(
                    path, version or "current", reprocess or [], reason, return_state=True
                ).result()  # type: ignore[assignment]
        except flows.SweepFailed as failed:
            summary = failed.summary
        print_json(document | _as_json(summary)) if json else _print(summary)
    failed_reports = [outcome.verdict for outcome in summary.outcomes if outcome.verdict and outcome.verdict.fails()]
    return 2 if summary.verdicts["error"] else int(any(not (held_ok and each.is_held) for each in failed_reports))


def serve(
    *,
    cron: str | None = None,
    fit_cron: str | None = None,
    timezone: str = "UTC",
    port: int = 4200,
    config: ConfigPaths = None,
) -> None:
    """Serve sweeps, fits, promotions and decisions as Prefect deployments, until interrupted.

    Example: scalegate serve --cron "*/15 * * * *" --fit-cron "0 3 * * mon"

    Args:
        cron: When to sweep. Without it, sweeps are started from the UI.
        fit_cron: When to fit a candidate version.
        timezone: The zone of both schedules.
        port: The port of the local server, which is started if PREFECT_API_URL is not set.
    """
    from scalegate.cli.pipelines import require_servable

    paths = [*dict.fromkeys(config or [DEFAULT_CONFIG])]
    require_servable({path: scalegate.load_config(path) for path in paths})
    _configure_prefect()
    from scalegate_flows import deployments
    from scalegate_flows.server import connected

    served = {path: deployments.deployments(path, cron, fit_cron, timezone) for path in paths}
    with connected(port) as ui:
        names = [deployment.full_name for pipeline in served.values() for deployment in pipeline]
        print(f"Serving {', '.join(names)}. Stop with Ctrl-C.")
        print(f"The Prefect UI is at {ui}", flush=True)
        deployments.serve(served)


def _checked(config: str | None) -> str:
    """The config's path. Its mistakes are found before the wait for Prefect."""
    scalegate.load_config(config or DEFAULT_CONFIG).required_batches()
    return config or DEFAULT_CONFIG


def _configure_prefect(**defaults: str) -> None:
    """Prefect reads these as it is imported."""
    for name, value in (defaults | {"DO_NOT_TRACK": "1"}).items():
        os.environ.setdefault(name, value)
    print("Starting Prefect...", file=sys.stderr)


def _print(summary: Summary) -> None:
    for outcome in summary.outcomes:
        if outcome.verdict:
            print_report(outcome.verdict)
            paths = {"scaled rows": outcome.output, "bad rows": outcome.rejected_rows}
            lines = [*(f"{what}: {path}" for what, path in paths.items() if path), outcome.advice]
            print("".join(f"  {printable(line)}\n" for line in lines if line))
        elif outcome.error:
            print(printable(str(outcome.error)), file=sys.stderr)
        elif outcome.state == "waiting":
            print(printable(f"{outcome.batch} is still being written, and is left for the next run."))
    print(printable(str(summary)), flush=True)


def _as_json(summary: Summary) -> dict[str, Any]:
    batches = []
    for outcome in summary.outcomes:
        facts = {"batch": outcome.batch, "state": outcome.state, "output": outcome.output}
        report = outcome.report
        batches.append(facts | {"error": outcome.error and str(outcome.error)} | (report.to_dict() if report else {}))
    return {
        "version": summary.version,
        "batches": batches,
        "rescaled": summary.rescaled and asdict(summary.rescaled),
        "still_rejected": summary.rejected,
        "silent_since": summary.silent_since,
    }
