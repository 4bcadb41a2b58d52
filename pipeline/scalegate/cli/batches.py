"""The commands that judge batches."""

from collections.abc import Callable
from functools import partial

import scalegate
from scalegate.cli.console import print_json, print_report, progress_bar
from scalegate.cli.options import ConfigPath, Flag, Html, Json, Version, load


def check(
    batch: str,
    /,
    *more: str,
    strict: Flag = False,
    junit: str | None = None,
    markdown: str | None = None,
    html: Html = None,
    version: Version = None,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Judge batches and write nothing but the reports asked for: the gate for CI.

    Example: scalegate check incoming/*.csv --strict --junit report.xml

    Args:
        batch: A file, or a folder, quoted glob or URL that is read as one table.
        more: More batches, each judged by itself.
        strict: Exit 1 on a warning too, or if there is no version to judge by.
        junit: Also write JUnit XML, with a test case for each column and check, to this path.
        markdown: Also write Markdown, for a job summary or a pull request, to this path.
    """
    from scalegate.cli.reports import ReportFiles

    settings = load(config)
    files = ReportFiles({"junit": junit, "markdown": markdown, "html": html}, [batch, *more, settings.store])
    store = scalegate.Store.from_config(settings)
    judge: Callable[[str], scalegate.Report] = partial(scalegate.check_schema, config=settings, strict=strict)
    if version or store.versions():
        judge = store.load(version).check
    with progress_bar():
        reports = [judge(path) for path in (batch, *more)]
    if json and more:
        print_json([report.to_dict() for report in reports])
    else:
        for report in reports:
            print_report(report, json)
    files.write("junit", lambda render: render.document(reports, strict))
    files.write("markdown", lambda render: render.document(reports, strict))
    files.write("html", lambda render: render.batch_page(reports))
    return int(any(report.fails(strict) for report in reports))


def apply(
    batch: str,
    /,
    *,
    out: str,
    html: Html = None,
    version: Version = None,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Judge, flag and scale a batch, and write it. A batch that fails writes no data.

    Example: scalegate apply incoming/monday.csv --out scaled/monday.parquet

    Args:
        batch: A file, folder, quoted glob or URL.
        out: x.parquet or x.csv for one file; any other name for a folder of Parquet parts.
    """
    from scalegate.cli.reports import ReportFiles

    settings = load(config)
    files = ReportFiles({"html": html}, [batch, out, settings.store])
    store = scalegate.Store.from_config(settings)
    fitted = store.load(version)
    with progress_bar():
        report = fitted.write(batch, out, store.history.recent(fitted.version))
    store.history.add(report, None if report.status == "fail" else out)
    print_report(report, json)
    files.write("html", lambda render: render.batch_page([report]))
    return int(report.fails())
