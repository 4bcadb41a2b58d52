"""The command that ranks scalers for a model."""

from typing import Literal

from scalegate.cli.console import print_grid, print_json, progress_bar
from scalegate.cli.options import ConfigPath, Json, load
from scalegate.core.wording import counted, printable

FOLDS = {"time": "folds forward in time", "group": "folds of whole groups"}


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
        target: The column to predict from the scaled ones.
        model: The kind of model, with scikit-learn's usual settings.
        task: Default: classify labels and up to 20 whole numbers, and regress the rest.
        folds: How many folds.
        rows: Sample about this many training rows if there are more.
    """
    from scalegate.compare import compare as rank

    with progress_bar():
        found = rank(data, target, load(config), model, task, folds, rows)
    if json:
        print_json(found.model_dump(mode="json"))
        return
    used = f"{found.rows:,} of " * (found.rows < found.training_rows) + counted(found.training_rows, "training row")
    features = counted(len(found.features), "column")
    print(printable(f"{model} predicting {target} from {features}: {folds} {FOLDS.get(found.split, 'folds')}, {used}"))
    best = found.scores[0]
    print_grid(
        [
            {
                "scaler": own.scaler,
                found.metric: f"{own.mean:.3f}",
                "standard error": f"{own.error:.3f}",
                "against the best": "best" if own is best else "within noise" if own.tied else "worse",
            }
            for own in found.scores
        ]
    )
    for name, reason in found.skipped.items():
        print(printable(f"{name} was skipped: {reason}."))
    if all(own.tied for own in found.scores):
        print("Every gap is within the noise between folds, so the ranking is only a hint.")
    print(f"For the config:\n{printable(best.config)}")


COMMANDS = (compare,)
