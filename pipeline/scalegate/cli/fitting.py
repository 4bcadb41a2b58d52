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
    path = config or DEFAULT_CONFIG
    with progress_bar():
        draft = scalegate.draft(data, path, settings, target)
    print_report(draft.report)
    print(f"Wrote {' and '.join(map(str, draft.written))}.")
    print("Check `passthrough` and `roles`, add your rules, then run `scalegate fit`.")
    if draft.lines_to_add:
        print(f"{path} was left as it is. To use the draft, it needs:\n{draft.lines_to_add}", end="")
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
    from scalegate.write.publish import require_partition_folder

    settings = load(config)
    files = ReportFiles({"html": html}, [data or settings.train, settings.store])
    store = scalegate.Store.from_config(settings)
    try:
        with progress_bar():
            source = scalegate.open_source(data or settings.required_train())
            if out:  # before the work, so that a wrong folder leaves no version
                require_partition_folder(Location.of(out), source)
            fitted = scalegate.fit(source, settings)
            write_split = (lambda stored: stored.write_split(source, out).raise_for_status()) if out else None
            saved = store.submit(fitted, promote, write_split)
    except BatchRejected as rejected:
        print_report(report := rejected.report, json)
        files.write("html", lambda render: render.batch_page([report]))
        print("No version was saved.", file=sys.stderr)
        return 1
    version, current = saved.version, saved.current
    files.write("html", lambda render: render.fit_page(fitted.artifact, saved.report, version))
    if json:
        print_json(saved.report.to_dict() | {"current": current})
        return 0
    print_report(saved.report)
    print_grid(grids.parameters(fitted.artifact), SHOWN_COLUMNS)
    print(saved)
    if version != current:
        print(f"See `scalegate diff {current} {version}`, then `scalegate promote {version}`.")
        if out:
            print(f"Mind: {out} is now scaled by {version}, but `apply` scales by {current} until you promote.")
    return 0
