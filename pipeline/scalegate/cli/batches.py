"""The commands that judge batches."""

import scalegate
from scalegate.cli.console import print_json, print_report, progress_bar
from scalegate.cli.options import ConfigPath, Flag, Json, Version, load


def check(
    batch: str,
    /,
    *more: str,
    strict: Flag = False,
    version: Version = None,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Judge batches and write nothing: the gate for CI.

    Example: scalegate check incoming/*.csv --strict

    Args:
        batch: A file, or a folder, quoted glob or URL that is read as one table.
        more: More batches, each judged by itself.
        strict: Exit 1 on a warning too.
    """
    settings = load(config)
    store = scalegate.Store.from_config(settings)
    fitted = store.load(version) if version or store.versions() else None
    with progress_bar():
        reports = [fitted.check(each) if fitted else scalegate.check_schema(each, settings) for each in (batch, *more)]
    if json:
        print_json([report.to_dict() for report in reports] if more else reports[0].to_dict())
    else:
        for report in reports:
            print_report(report)
    return int(any(report.status == "fail" or (strict and report.status == "warn") for report in reports))


def apply(batch: str, /, *, out: str, version: Version = None, json: Json = False, config: ConfigPath = None) -> int:
    """Judge, flag and scale a batch, and write it. A batch that fails writes no data.

    Example: scalegate apply incoming/monday.csv --out scaled/monday.parquet

    Args:
        batch: A file, folder, quoted glob or URL.
        out: x.parquet or x.csv for one file; any other name for a folder of Parquet parts.
    """
    store = scalegate.Store.from_config(load(config))
    fitted = store.load(version)
    with progress_bar():
        report = fitted.write(batch, out, store.history.recent(fitted.version))
    store.history.add(report, None if report.status == "fail" else out)
    print_json(report.to_dict()) if json else print_report(report)
    return int(report.status == "fail")


COMMANDS = (check, apply)
