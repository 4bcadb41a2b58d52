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
