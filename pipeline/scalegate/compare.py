"""Which scaler suits a model: cross-validation within the training partition, refitting in every fold."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import sqrt
from typing import Any, Literal

import numpy as np
import pandas as pd
import yaml

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, EncodeRule, Outliers, Scaling, ScalingRule, Split, matches
from scalegate.core.chunk import Floats, Ints
from scalegate.core.frozen import Frozen
from scalegate.core.wording import counted, suggestion
from scalegate.engine.engine import Engine
from scalegate.engine.progress import listener, unheard
from scalegate.errors import ConfigError, InvalidValue, ScalingError, UnreadableData, needs_extra
from scalegate.fitted import Fitted, fit
from scalegate.jobs.full_schema import infer_schema
from scalegate.read.source import Data, open_source
from scalegate.steps.encoder import Encoder
from scalegate.steps.indicator import Indicator
from scalegate.steps.label_encoders import Ordinal
from scalegate.version.artifact import Artifact

with needs_extra("sklearn", "compare"):
    from scipy.special import stdtrit
    from sklearn import linear_model, model_selection, neighbors, svm, tree
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

Model = Literal["knn", "linear", "svm", "tree"]
Task = Literal["classify", "regress"]
MODELS = {
    "knn": (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor),
    "linear": (linear_model.LogisticRegression, linear_model.Ridge),
    # SVR's margin is in the target's units, so it is usable only on a standardised one.
    "svm": (svm.SVC, lambda: TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler())),
    "tree": (
        lambda: tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=0),
        lambda: tree.DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    ),
}
# Simplest first, which settles a tie.
CANDIDATES: dict[str, dict[str, Any]] = {
    "none": {"method": "none", "columns": {}},
    **{method: {"method": method} for method in ("standard", "minmax", "robust", "maxabs", "log1p", "power")},
    "quantile": {"method": "quantile", "distribution": "uniform"},
    "quantile normal": {"method": "quantile", "distribution": "normal"},
}
MOST_CLASSES = 20
ROWS_PER_FOLD = 6  # so that the shortest stretch of time still holds five neighbours


class Score(Frozen):
    """`error` is the mean's standard error. `tied` says that the folds cannot tell it from the best."""

    scaler: str
    mean: float
    error: float
    tied: bool
    folds: tuple[float, ...]
    config: str


class Ranking(Frozen):
    """`scores` are best first. `skipped` says why a scaler could not be used."""

    target: str
    model: Model
    metric: Literal["accuracy", "r2"]
    split: str
    rows: int
    training_rows: int
    features: tuple[str, ...]
    scores: tuple[Score, ...]
    skipped: dict[str, str]


def compare(
    data: Data,
    target: str,
    config: ConfigLike = None,
    model: Model = "knn",
    task: Task | None = None,
    folds: int = 10,
    rows: int = 5000,
) -> Ranking:
    """Rank no scaling and each scaler by how well a model predicts `target` from the scaled and encoded columns.

    At most about `rows` training rows are used. Without `task`, labels and a few whole numbers are classes.
    """
    settings = load_config(config)
    if model not in MODELS or folds < 2 or rows < 1:
        raise ConfigError(f"compare: it takes 2 or more folds, some rows, and a model among {', '.join(MODELS)}.")
    plain, frame = _training_rows(data, settings, target, rows)
    scaled = [name for name in plain.features if name in plain.artifact.parameters]
    lineage = plain.artifact.lineage
    classify = _is_classes(frame[target], task)
    y = pd.factorize(frame[target], sort=True)[0] if classify else frame[target].to_numpy(float)
    key = {"time": settings.time, "group": settings.split.column}.get(lineage.split)
    cuts = _folds(y, frame[key] if key else None, lineage.split, classify, folds, settings.split.seed)
    encoded = [_encoded(plain, frame, classify, cut) for cut in cuts]
    classifier, regressor = MODELS[model]
    make = classifier if classify else regressor

    scores: dict[str, Floats] = {}
    skipped = {}
    sections = {name: _section(settings.scaling) | candidate for name, candidate in CANDIDATES.items()}
    for index, (name, scaling) in enumerate(sections.items()):
        listener.get()("comparing", index * len(frame), len(sections) * len(frame))
        trial = {"scaling": scaling, "outliers": _section(settings.outliers)}
        try:
            scores[name] = np.array(list(_scores(frame[scaled], encoded, y, cuts, trial, make)))
        except (ScalingError, InvalidValue) as error:
            if name == "none":
                raise
            skipped[name] = error.fact if isinstance(error, ScalingError) else "it cannot scale a held-out value"
    ranked = sorted(scores, key=lambda name: -round(scores[name].mean(), 9))
    return Ranking(
        target=target,
        model=model,
        metric="accuracy" if classify else "r2",
        split=lineage.split,
        rows=len(frame),
        training_rows=lineage.rows["train"],
        features=tuple(plain.features),
        scores=tuple(_score(name, scores[name], scores[ranked[0]], sections[name]) for name in ranked),
        skipped=skipped,
    )


def _training_rows(data: Data, settings: Config, target: str, most: int) -> tuple[Fitted, pd.DataFrame]:
    """The accepted training rows that have a target, as they are, by way of a fit that scales nothing."""
    source = open_source(settings.required_train() if data is None else data)
    with suppress(UnreadableData):  # which the fit will report
        columns = infer_schema(settings, source, Engine(settings.engine)).schema.columns
        if target not in columns:
            raise ConfigError(f'target: there is no column "{target}". {suggestion(target, columns)}')
    # Indicators are kept, so that the features are the config's.
    rules = settings.scaling.columns.items()
    named = {
        name: ScalingRule(indicator=rule.indicator) for name, rule in rules if "indicator" in rule.model_fields_set
    }
    others = {name: rule for name, rule in settings.encode.columns.items() if name != target}
    unchanged = {
        "scaling": Scaling(method="none", indicator=settings.scaling.indicator, columns=named),
        "outliers": Outliers(action="none"),
        "encode": settings.encode.model_copy(update={"target": target, "columns": others}),
        "passthrough": (*settings.passthrough, *filter(None, [settings.encode.target])),
    }
    plain = fit(source, settings.model_copy(update=unchanged))
    if not any(name in plain.artifact.parameters for name in plain.features):
        raise ConfigError(f"{source.name}: it has no column to scale beside the target. Check passthrough.")
    raw = _with_encoders(plain, {})
    frame = raw.split(source, most / plain.artifact.lineage.rows["train"])["train"].rename(columns=str)
    return plain, frame[frame[target].notna() & ~frame[target].isin([np.inf, -np.inf])]


def _with_encoders(fitted: Fitted, encoders: Mapping[str, Encoder]) -> Fitted:
    return replace(fitted, artifact=fitted.artifact.model_copy(update={"encoders": encoders}))


def _is_classes(target: pd.Series, task: Task | None) -> bool:
    numeric = pd.api.types.is_numeric_dtype(target)
    distinct = target.nunique()
    if distinct < 2:
        raise ConfigError(f'target: "{target.name}" does not vary in the training rows. Choose another column.')
    if task == "regress" and not numeric:
        raise ConfigError(f'target: "{target.name}" does not hold numbers. Classify it instead.')
    classes = task == "classify" if task else not numeric or (distinct <= MOST_CLASSES and not (target % 1).any())
    if classes and distinct > len(target) / 2:
        raise ConfigError(f'target: "{target.name}" has too many values to be classes. Regress, or choose another.')
    return bool(classes)


def _folds(y: Any, keys: pd.Series | None, by: str, classify: bool, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """No time and no group is on both sides of a fold, and a time fold is scored on what came later."""
    codes = np.arange(len(y)) if keys is None else pd.factorize(keys, sort=True, use_na_sentinel=False)[0]
    units = int(codes.max()) + 1
    scored_units = units - 1 if by == "time" else units  # the first stretch of time is only learned from
    if (most := min(len(y) // ROWS_PER_FOLD - 1, scored_units)) < folds:
        size = counted(len(y), "row") + ("" if keys is None else f" in {counted(units, by)}")
        step = f"Use at most {most}" if most >= 2 else "Add more data"
        raise ConfigError(f"compare: {size} are too few for {folds} folds. {step}.")
    if by == "time":
        spans = model_selection.TimeSeriesSplit(folds).split(np.arange(units))
        return [(np.flatnonzero(np.isin(codes, past)), np.flatnonzero(np.isin(codes, then))) for past, then in spans]
    if keys is not None:
        return list(model_selection.GroupKFold(folds, shuffle=True, random_state=seed).split(y, groups=codes))
    if not classify or np.bincount(y).min() < folds:
        return list(model_selection.KFold(folds, shuffle=True, random_state=seed).split(y))
    # With no split to follow, these are the folds of scikit-learn's own `cv=10`, so the scores can be checked.
    shuffling = {} if by == "none" else {"shuffle": True, "random_state": seed}
    return list(model_selection.StratifiedKFold(folds, **shuffling).split(y, y))


def _encoded(plain: Fitted, frame: pd.DataFrame, classify: bool, cut: tuple[Ints, Ints]) -> list[Floats]:
    """The encoded columns on each side of a fold, learned from its training side. No scaler changes them."""
    artifact, settings = plain.artifact, plain.artifact.settings
    if not artifact.encoders:
        return [np.empty((len(part), 0)) for part in cut]
    wanted = {*artifact.encoders, settings.encode.target, settings.time, settings.split.column}
    past, then = (frame.iloc[part][[name for name in frame if name in wanted]] for part in cut)
    with unheard():
        fitted = fit(past, _encoding_alike(artifact, classify))
    # These learn nothing that could leak, and may follow the schema, which the fold's fit does not have.
    fixed = {name: each for name, each in artifact.encoders.items() if isinstance(each, Ordinal | Indicator)}
    encoders = fitted.artifact.encoders | fixed
    fitted = _with_encoders(fitted, encoders)
    outputs = [output for name, encoder in encoders.items() for output in encoder.output_columns(name)]
    return [side[outputs].to_numpy(float) for side in (fitted.scale(past, cross_fit=True), fitted.scale(then))]


def _encoding_alike(artifact: Artifact, classify: bool) -> Config:
    """For some of a version's training rows: its encoders and its kind of folds, with nothing scaled or held out."""
    settings, target = artifact.settings, str(artifact.settings.encode.target)
    has_keys = artifact.lineage.split in ("time", "group")
    split = settings.split.model_copy(update={"test": 0, "validation": 0}) if has_keys else Split(by="none")
    learned = [name for name, each in artifact.encoders.items() if not isinstance(each, Ordinal | Indicator)]
    labels = [name for name in learned if artifact.roles[name] == "label"]
    rules = {name: settings.encode.of(name).model_dump(include=set(EncodeRule.model_fields)) for name in learned}
    rules |= {name: rules[name] | {"parts": ()} for name in labels}
    config = {
        "time": settings.time,
        "split": split,
        "passthrough": "*",
        "roles": dict.fromkeys(labels, "label") | {target: "label" if classify else "measurement"},
        "encode": {"target": target, "folds": settings.encode.folds, "columns": rules},
        "drift": {"leave_out_faults": False},
    }
    return load_config(config)


def _scores(
    X: pd.DataFrame,
    encoded: list[list[Floats]],
    y: Any,
    cuts: list[tuple[Ints, Ints]],
    config: dict[str, Any],
    make: Any,
) -> Iterator[float]:
    for (train, test), others in zip(cuts, encoded, strict=True):
        # An early stretch of time may have no value at all in a sparse column.
        rows = X.iloc[train].dropna(axis="columns", how="all")
        narrowed = {key: _among(section, list(rows.columns)) for key, section in config.items()}
        with unheard():
            fitted = fit(rows.astype(float), narrowed | {"split": {"by": "none"}})
        fitted = _with_encoders(fitted, {})  # indicators are among the others
        model = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), make())
        past, then = (
            np.hstack([fitted.scale(X.iloc[part][rows.columns].to_numpy(float, na_value=np.nan)), other])
            for part, other in zip((train, test), others, strict=True)
        )
        # That a model converges badly on unscaled columns is part of the result.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.simplefilter("ignore", RuntimeWarning)
            try:
                yield float(model.fit(past, y[train]).score(then, y[test]))
            except ValueError as error:
                raise ScalingError("compare", f"a fold cannot be scored: {error}", "Use fewer folds") from None


def _score(name: str, scores: Floats, best: Floats, scaling: dict[str, Any]) -> Score:
    # Folds share training rows, so their scores vary less than fresh data would (Nadeau and Bengio, 2003).
    inflation = sqrt(1 / len(scores) + 1 / (len(scores) - 1))
    behind = best - scores
    shown = {key: value for key, value in scaling.items() if value not in ({}, "uniform")}
    line = yaml.safe_dump(shown, default_flow_style=True, sort_keys=False, width=2**20, allow_unicode=True)
    return Score(
        scaler=name,
        mean=scores.mean(),
        error=scores.std(ddof=1) * inflation,
        tied=bool(behind.mean() <= stdtrit(len(scores) - 1, 0.95) * behind.std(ddof=1) * inflation + 1e-9),
        folds=tuple(scores.tolist()),
        config=f"scaling: {line.strip()}",
    )


def _section(section: Scaling | Outliers) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_unset=True)


def _among(section: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    """A section without the patterns that fit none of these columns."""

    def fits(pattern: str) -> bool:
        return any(matches([pattern], name) for name in names)

    columns = {pattern: rule for pattern, rule in section.get("columns", {}).items() if fits(pattern)}
    shared = [list(filter(fits, group)) for group in section.get("shared", ())]
    return {**section, "columns": columns, "shared": shared} if shared else {**section, "columns": columns}
