"""The figures that people know (mean shift, PSI, KS distance) and a histogram to draw. All are finite."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.verdict import Figures
from scalegate.drift.baseline.numbers import LARGE
from scalegate.drift.baseline.wander import Wander
from scalegate.drift.detect.column import Compared
from scalegate.drift.detect.comparison import LabelComparison, NumberComparison
from scalegate.drift.explain.fired import share
from scalegate.drift.statistics import LEVEL, MISSING

EDGES = np.linspace(0, 1, 21)
SHOWN_LABELS = 12
PSI_FLOOR = 1e-4
PSI_BINS, PSI_LABEL = 10, 0.01  # deciles; and the share below which labels are pooled
SHOWN_TRAINING, SHOWN_BATCH = (
    np.array([0.005, 0.995]),
    50,
)  # a histogram spans these quantiles, and all but one in so many
UNCALIBRATED = (-4.0, 4.0)  # about the levels that sampling error allows


def figures_of(column: Compared, outliers: int | None) -> Figures:
    gaps, normal = column.missing, {}
    fields: dict[str, Any] = {}
    if MISSING in gaps.bands:
        normal["missing"] = _rounded(share(end) for end in gaps.bands.limits(MISSING))
    if isinstance(column.values, NumberComparison):
        fields, normal["level"] = _of_numbers(column.values, column.watched.wander)
    elif isinstance(column.values, LabelComparison):
        fields = _of_labels(column.values)
    return Figures(missing=gaps.share, outliers=outliers, normal=normal, **fields)


def _of_labels(column: LabelComparison) -> dict[str, Any]:
    """For PSI, the labels that training did not list stand apart."""
    now, then = column.shares, column.reference.cells.shares
    cells = np.arange(len(then))
    count, names = min(SHOWN_LABELS, len(cells) - 1), column.reference.names(column.values)
    shown = np.minimum(cells, count)
    return {
        "psi": _psi(np.where((then >= PSI_LABEL) | (cells == cells[-1]), cells, len(cells)), now, then),
        "bins": tuple(names.get(cell, f"(label {cell + 1})") for cell in range(count)),
        "training_shares": _rounded(np.bincount(shown, then)),
        "batch_shares": _rounded(np.bincount(shown, now)),
    }


@np.errstate(all="ignore")
def _of_numbers(column: NumberComparison, learned: Wander | None) -> tuple[dict[str, Any], tuple[float, ...]]:
    """PSI is over the training deciles, and KS is taken at the edges of the cells."""
    reference, ordered = column.reference, column.ordered
    now, then = column.shares, reference.cells.shares
    deciles = np.minimum((PSI_BINS * reference.cells.rank).astype(np.int64), PSI_BINS - 1)
    if np.count_nonzero(then) <= PSI_BINS:  # codes and constants: a bin for each value, and for each gap
        deciles = np.arange(len(then))
    wander, bins = learned or Wander.of_sampling(reference, len(ordered)), _bins(column)
    fields = {
        "median": column.median,
        "mean_shift": _round(np.mean((ordered - reference.mean) / (reference.std or reference.unit))),
        "psi": _psi(deciles, now, then),
        "ks": _round(np.abs(np.cumsum(now - then)).max()),
        "level": _round((column.statistics[LEVEL] - wander.center) / wander.deviation),
        "bins": tuple(bins.tolist()),
        "training_shares": _between(reference.shares_below(bins)),
        "batch_shares": _between(ordered.searchsorted(bins) / len(ordered)),
        "fences": reference.fences,
        "shares": _shares(column),
    }
    if LEVEL not in column.bands:
        return fields, UNCALIBRATED
    return fields, _rounded((end - wander.center) / wander.deviation for end in column.bands.limits(LEVEL))


def _shares(column: NumberComparison) -> dict[str, float]:
    reference = column.reference
    means = (reference.scores @ column.shares).round(4).tolist()
    return {each.name: mean for each, mean in zip(reference.scored, means, strict=True) if each is not LEVEL}


def _bins(column: NumberComparison) -> Floats:
    """With a lopsided margin, so that no edge falls on a constant or a code."""
    (low, high), ordered = column.reference.quantiles(SHOWN_TRAINING), column.ordered
    spared = len(ordered) // SHOWN_BATCH
    low, high = (min(max(end, -LARGE), LARGE) for end in (min(low, ordered[spared]), max(high, ordered[-1 - spared])))
    margin = (high - low) / 1000 or abs(low) / 10 or 1
    return np.asarray((low - margin) * (1 - EDGES) + (high + 1.1 * margin) * EDGES)


def _psi(bins: Ints, now: Floats, then: Floats) -> float:
    p, q = (np.maximum(np.bincount(bins, shares), PSI_FLOOR) for shares in (now, then))
    return _round((p - q) @ np.log(p / q))


def _between(shares_below: Floats) -> tuple[float, ...]:
    steps = np.concatenate([[0], np.fmin(np.fmax(shares_below, 0), 1), [1]])
    return tuple(((steps[1:] - steps[:-1]).round(4) + 0.0).tolist())


def _rounded(values: Iterable[Any]) -> tuple[float, ...]:
    return tuple(map(_round, values))


def _round(value: Any) -> float:
    return round(min(max(float(value), -LARGE), LARGE), 4) + 0.0 if value == value else 0.0
