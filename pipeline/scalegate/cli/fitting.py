"""The commands that learn from a table."""

import sys

import scalegate
from scalegate.cli.console import print_grid, print_json, print_report, progress_bar
from scalegate.cli.options import DEFAULT_CONFIG, ConfigPath, Flag, Html, Json, load
from scalegate.errors import BatchRejected, ConfigError

SHOWN_COLUMNS = 30


def init(data: str, /, *, target: str | None = None, read: str | None = None, config: ConfigPath = None) -> int:
    """Draft config.yaml and schemas/NAME.yaml from a table. Nothing is overwritten.

    Example: scalegate init data/train.csv --target price

    Args:
        data: A file, folder, glob or URL.
        target: The column that a model will predict. It is never scaled, and batches may lack it.
        read: The config's read section, for a file that needs one: '{names: [a, b], na_values: ["?"]}'
    """
    import yaml

    try:
        settings = yaml.safe_load(read or "")
    except yaml.YAMLError:
        raise ConfigError("""--read: it is not YAML. Write it as '{names: [a, b], na_values: ["?"]}'.""") from None
    with progress_bar():
        draft = scalegate.draft(data, config or DEFAULT_CONFIG, settings, target)
    print_report(draft.report)
    print(f"Wrote {' and '.join(map(str, draft.written))}.")
    print("Check `passthrough` and `roles`, add your rules, then run `scalegate fit`.")
    if draft.lines_to_add:
        print(
            f"{config or DEFAULT_CONFIG} was left as it is. To use the draft, it needs:\n{draft.lines_to_add}", end=""
        )
    return int(draft.report.status == "fail")


def fit(
    data: str | None = None,
    /,
    *,
    out: str | None = None,
    promote: Flag = False,
    html: Html = None,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Learn fences, scalers and a drift baseline from the training rows, and save a version.

    Example: scalegate fit data/train.csv --out scaled

    Args:
        data: A file, folder, glob or URL. [default: the config's train]
        out: Also write the scaled train.parquet and test.parquet to this folder.
        promote: Make the new version current. The first version always is.
    """
    from scalegate.cli.reports import ReportFiles
    from scalegate.render import grids
    from scalegate.storage.location import Location
    from scalegate.write.publish import partition_places

    settings = load(config)
    files = ReportFiles({"html": html}, [data or settings.train, settings.store])
    store = scalegate.Store.from_config(settings)
    before = store.versions()
    try:
        with progress_bar():
            source = scalegate.open_source(data or settings.required_train())
            if out:  # before the work, so that a wrong folder leaves no version
                partition_places(Location.of(out), source)
            fitted = scalegate.fit(source, settings)
            version = store.save(fitted)
            if out:
                store.load(version).write_split(source, out).raise_for_status()
    except BatchRejected as rejected:
        report = rejected.report
        print_json(report.to_dict()) if json else print_report(report)
        files.write("html", lambda render: render.batch_page([report]))
        print("No version was saved.", file=sys.stderr)
        return 1
    current = store.promote(version) if promote else store.current()
    assert fitted.report
    report = fitted.report.model_copy(update={"version": version})
    files.write("html", lambda render: render.fit_page(fitted.artifact, report, version))
    if json:
        print_json(report.to_dict() | {"current": current})
        return 0
    print_report(report)
    print_grid(grids.parameters(fitted.artifact), SHOWN_COLUMNS)
    saved = f"Same data and settings as {version}: nothing new was saved." if version in before else f"Saved {version}."
    waiting = f"{current} stays current: see `scalegate diff {current} {version}`, then `scalegate promote {version}`."
    print(saved, "It is current." if version == current else waiting)
    if out and version != current:
        print(f"Mind: {out} is now scaled by {version}, but `apply` scales by {current} until you promote.")
    return 0


COMMANDS = (init, fit)
