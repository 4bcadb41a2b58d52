"""The commands that judge batches."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import scalegate
from scalegate.cli.console import print_json, print_report, progress_bar
from scalegate.cli.options import ConfigPath, ConfigPaths, Flag, Html, Json, Version, load
from scalegate.core.wording import counted
from scalegate.errors import ConfigError


def check(
    *batches: str,
    strict: Flag = False,
    junit: str | None = None,
    markdown: str | None = None,
    html: Html = None,
    version: Version = None,
    json: Json = False,
    config: ConfigPaths = None,
) -> int:
    """Judge batches and write nothing but the reports asked for: the gate for CI.

    Example: scalegate check incoming/*.csv --strict --junit report.xml

    With several configs, each file is judged by those whose "batches" have it.

    Args:
        batches: Files, or folders, quoted globs or URLs, each read as one table. Default: the config's "batches".
        strict: Exit 1 on a warning too, or if there is no version to judge by.
        junit: Also write JUnit XML, with a test case for each column and check, to this path.
        markdown: Also write Markdown, for a job summary or a pull request, to this path.
    """
    from scalegate.cli import pipelines
    from scalegate.cli.reports import ReportFiles

    paths: list[str | None] = [*dict.fromkeys(config)] if config else [None]
    configs = pipelines.by_label([load(path) for path in paths], paths)
    several = len(configs) > 1
    if version and several:
        raise ConfigError("--version: each pipeline numbers its own versions. Give one config, or leave this out.")
    inputs = batches or [settings.batches for settings in configs.values()]
    stores = [settings.store for settings in configs.values()]
    files = ReportFiles({"junit": junit, "markdown": markdown, "html": html}, [*inputs, *stores])
    judged: list[tuple[str, scalegate.Report]] = []
    for label, assigned in pipelines.assign(configs, batches).items():
        with pipelines.naming(label, several), progress_bar():
            judge = _judge(configs[label], version, strict)
            judged += [(label, judge(batch)) for batch in assigned]
    reports = [
        report.model_copy(update={"source": f"{label}: {report.source}"}) if several else report
        for label, report in judged
    ]
    if json and several:
        print_json([{"pipeline": label} | report.to_dict() for label, report in judged])
    elif json and len(batches) != 1:
        print_json([report.to_dict() for report in reports])
    else:
        for report in reports:
            print_report(report, json)
    if strict and not json and (warned := sum(report.status == "warn" for report in reports)):
        print(f"FAIL --strict allows no warning, and {counted(warned, 'batch')} warned")
    files.write("junit", lambda render: render.document(reports, strict))
    files.write("markdown", lambda render: render.document(reports, strict))
    files.write("html", lambda render: render.batch_page(reports, strict))
    return int(any(report.fails(strict) for report in reports))


def _judge(config: scalegate.Config, version: str | None, strict: bool) -> Callable[..., scalegate.Report]:
    store = scalegate.Store.from_config(config)
    if version or store.versions():
        return store.load(version).check
    return partial(scalegate.check_schema, config=config, strict=strict)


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
