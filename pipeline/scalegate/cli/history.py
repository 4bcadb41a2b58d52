"""The commands that look at many batches over time."""

from typing import Annotated

from cyclopts import Parameter, validators

import scalegate
from scalegate.cli.console import print_grid, print_json, print_json_list, progress_bar
from scalegate.cli.options import ConfigPath, Html, Json, load
from scalegate.core.wording import counted, percent, printable

SHOWN_ALERTS = 20


def history(
    *,
    last: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 30,
    html: Html = None,
    json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Show the verdicts on the batches that `apply` and `run` processed, and any slow trend.

    Args:
        last: How many of the latest batches to show; 0 for all.
    """
    from scalegate.cli.reports import ReportFiles
    from scalegate.render import grids
    from scalegate.store.history import trimmed

    settings = load(config)
    files = ReportFiles({"html": html}, [settings.store])
    store = scalegate.Store.from_config(settings)
    stored = store.history
    entries = [(entry.time, trimmed(entry.report, figures=bool(html))) for entry in stored.scan(last)]
    reports = [report for _, report in entries]
    if html:
        acceptances = store.decisions.acceptances(store.current())
        files.write("html", lambda render: render.history_page(f"History of {settings.name}", reports, acceptances))
    if json:
        print_json_list(entry.model_dump(exclude={"report"}) | entry.report.to_dict() for entry in stored.scan(last))
        return
    if not entries:
        print("No batch has been processed yet. `scalegate apply` and `scalegate run` record theirs here.")
        return
    print_grid([{"time": time} | row for (time, _), row in zip(entries, grids.timeline(reports), strict=True)])
    for finding in reports[-1].findings:
        if "deviations" in finding.details:  # a trend may continue an episode of another kind
            print(f"trend: {printable(finding.message)}")


def backtest(
    data: str | None = None,
    /,
    *,
    train: float = 0.5,
    refit_every: int | None = None,
    html: Html = None,
    json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Replay a table forward in time, and show what would have warned and why. Nothing is saved.

    Example: scalegate backtest data/history.csv --refit-every 30

    Args:
        data: A table with the time column, or a folder with a file for each batch. [default: the config's train]
        train: The share of the periods that the first fit sees.
        refit_every: Fit again on the whole past after this many periods.
    """
    from scalegate.cli.reports import ReportFiles
    from scalegate.render import grids
    from scalegate.tools.backtest import backtest as replay

    settings = load(config)
    files = ReportFiles({"html": html}, [data or settings.train, settings.store])
    with progress_bar():
        result = replay(data or settings.required_train(), settings, train, refit_every)
    title = f"Backtest of {settings.name} by {result.period}, fitted on {result.fits[0].source}"
    files.write("html", lambda render: render.history_page(title, result.reports))
    if json:
        print_json(result.to_dict())
        return
    print_grid(grids.without_blanks(grids.timeline([report for report in result.reports if report.problems])))
    alerts = [f"{report.source}: {finding.message}" for report in result.reports for finding in report.alerts]
    for line in alerts[:SHOWN_ALERTS]:
        print(printable(line))
    if len(alerts) > SHOWN_ALERTS:
        print(f"and {counted(len(alerts) - SHOWN_ALERTS, 'more alert')}, which --json lists")
    counts, periods = result.counts, len(result.reports)
    refits = f" and refitted {counted(len(result.fits) - 1, 'time')}" if len(result.fits) > 1 else ""
    timeless = f" {counted(result.left_out, 'row')} had no time." if result.left_out else ""
    print(
        f"Fitted on {result.fits[0].source}{refits}. {counts['warned']:,} of {counted(periods, result.period)} "
        f"({percent(counts['warned'] / periods)}) would have warned or failed, {counts['alerted']:,} would have "
        f"alerted somebody, and {counts['held']:,} would have been held back.{timeless}"
    )
