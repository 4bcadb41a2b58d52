"""The commands that learn from a table."""

import sys
from typing import Literal

import scalegate
from scalegate.cli.console import print_grid, print_json, print_report, progress_bar
from scalegate.cli.options import DEFAULT_CONFIG, ConfigPath, Flag, Html, Json, load
from scalegate.core.wording import counted, printable
from scalegate.errors import BatchRejected, ConfigError

SHOWN_COLUMNS = 30
FOLDS = {"time": "folds forward in time", "group": "folds of whole groups"}


def init(
    data: str, /, *, target: str | None = None, encode: Flag = False, read: str | None = None, config: ConfigPath = None
) -> int:
    """Draft config.yaml and schemas/NAME.yaml from a table. Nothing is overwritten.

    Example: scalegate init data/train.csv --target price

    Args:
        data: A file, folder, glob or URL.
        target: The column that a model will predict. It is never scaled, and batches may lack it.
        encode: Also choose encoders for labels and dates, and fill gaps, so that the output is a model's input.
        read: The config's read section, for a file that needs one: '{names: [a, b], na_values: ["?"]}'
    """
    import yaml

    try:
        settings = yaml.safe_load(read or "")
    except yaml.YAMLError:
        raise ConfigError("""--read: it is not YAML. Write it as '{names: [a, b], na_values: ["?"]}'.""") from None
    path = config or DEFAULT_CONFIG
    with progress_bar():
        draft = scalegate.draft(data, path, settings, target, encode)
    print_report(draft.report)
    print(f"Wrote {' and '.join(map(str, draft.written))}.")
    print("Check `passthrough` and `roles`, add your rules, then run `scalegate fit`.")
    if draft.variable:
        print(f"The URL may hold a secret, so it was not written. Set the environment variable {draft.variable} to it.")
    if draft.lines_to_add:
        print(f"{path} was left as it is. To use the draft, it needs:\n{draft.lines_to_add}", end="")
    return 0


def fit(
    data: str | None = None,
    /,
    *,
    out: str | None = None,
    last: str | None = None,
    since: str | None = None,
    promote: Flag = False,
    html: Html = None,
    json: Json = False,
    config: ConfigPath = None,
) -> int:
    """Learn fences, scalers, encoders and a drift baseline from the training rows, and save a version.

    Example: scalegate fit data/train.csv --out scaled

    Args:
        data: A file, folder, glob or URL. [default: the config's train]
        out: Also write the scaled train.parquet and test.parquet to this folder.
        last: Fit on this much of the training data and the published batches, such as 180d, 26w or 1y.
        since: The same from this day on, such as 2025-03-01.
        promote: Make the new version current. The first version always is.
    """
    from scalegate.cli.reports import ReportFiles
    from scalegate.render import grids
    from scalegate.storage.location import Location
    from scalegate.sweep.refit import Window
    from scalegate.write.publish import require_partition_folder

    settings = load(config)
    files = ReportFiles({"html": html}, [data or settings.train, settings.store])
    store = scalegate.Store.from_config(settings)
    try:
        with progress_bar():
            window = Window.asked(settings, data, last, since)
            source = window.source if window else scalegate.open_source(data or settings.required_train())
            if out:  # before the work, so that a wrong folder leaves no version
                require_partition_folder(Location.of(out), source)
            fitted = window.fit() if window else scalegate.fit(source, settings)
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
    print_grid(grids.encoders(fitted.artifact), SHOWN_COLUMNS)
    print(saved)
    if version != current:
        print(f"See `scalegate diff {current} {version}`, then `scalegate promote {version}`.")
        if out:
            print(f"Mind: {out} is now scaled by {version}, but `apply` scales by {current} until you promote.")
    return 0


def compare(
    data: str | None = None,
    /,
    *,
    target: str,
    model: Literal["knn", "linear", "svm", "tree"] = "knn",
    task: Literal["classify", "regress"] | None = None,
    folds: int = 10,
    rows: int = 5000,
    json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Rank the scalers for a model, by cross-validation on the training rows. Nothing is saved.

    Example: scalegate compare --target diagnosis --model svm

    Args:
        data: A file, folder, glob or URL. [default: the config's train]
        target: The column to predict from the scaled and encoded ones.
        model: The kind of model, with scikit-learn's usual settings.
        task: Default: classify labels and up to 20 whole numbers, and regress the rest.
        folds: How many folds.
        rows: Sample about this many training rows if there are more.
    """
    from scalegate.compare import compare as rank

    with progress_bar():
        ranking = rank(data, target, load(config), model, task, folds, rows)
    if json:
        print_json(ranking.model_dump(mode="json"))
        return
    used = counted(ranking.training_rows, "training row")
    if ranking.rows < ranking.training_rows:
        used = f"{ranking.rows:,} of {used}"
    features = counted(len(ranking.features), "column")
    kind = FOLDS.get(ranking.split, "folds")
    print(printable(f"{model} predicting {target} from {features}: {folds} {kind}, {used}"))
    grid = [
        {
            "scaler": score.scaler,
            ranking.metric: f"{score.mean:.3f}",
            "standard error": f"{score.error:.3f}",
            "against the best": "within noise" if score.tied else "worse",
        }
        for score in ranking.scores
    ]
    grid[0]["against the best"] = "best"
    print_grid(grid)
    for name, reason in ranking.skipped.items():
        print(printable(f"{name} was skipped: {reason}."))
    if all(score.tied for score in ranking.scores):
        print("Every gap is within the noise between folds, so the ranking is only a hint.")
    print(f"For the config:\n{printable(ranking.scores[0].config)}")
