"""The figures that people know (mean shift, PSI, KS distance) and a histogram to draw. All are finite."""

from __future__ import annotations

from collections.abc import Iterable
from math import sin
from typing import Any

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.verdict import Figures
from scalegate.drift.detect.column import Compared
from scalegate.drift.detect.comparison import LabelComparison, NumberComparison
from scalegate.drift.detect.trend import wander_of

EDGES = np.linspace(0, 1, 21)
SHOWN_LABELS = 12
PSI_FLOOR = 1e-4
LARGE = 1e100


def figures(column: Compared, outliers: int | None) -> Figures:
    normal: dict[str, Any] = {}
    found: dict[str, Any] = {}
    if "missing" in column.bands:
        normal["missing"] = _rounded(sin(min(max(end, 0), np.pi) / 2) ** 2 for end in column.bands.limits("missing"))
    if isinstance(column.values, NumberComparison):
        found, normal["level"] = _of_numbers(column, column.values)
    elif column.values:
        found = _of_labels(column.values)
    return Figures(missing=column.missing.value, outliers=outliers, normal=normal, **found)


def _of_labels(column: LabelComparison) -> dict[str, Any]:
    """For PSI, labels under 1% are pooled, and those that training did not list stand apart."""
    now, then = _shares(column)
    cells = np.arange(len(then))
    count, names = min(SHOWN_LABELS, len(cells) - 1), column.reference.names(column.values)
    shown = np.minimum(cells, count)
    return {
        "psi": _psi(np.where((then >= 0.01) | (cells == cells[-1]), cells, len(cells)), now, then),
        "bins": tuple(names.get(cell, f"(label {cell + 1})") for cell in range(count)),
        "training_shares": _rounded(np.bincount(shown, then)),
        "batch_shares": _rounded(np.bincount(shown, now)),
    }


@np.errstate(all="ignore")
def _of_numbers(whole: Compared, column: NumberComparison) -> tuple[dict[str, Any], tuple[float, ...]]:
    """PSI is over the training deciles, and KS is taken at the edges of the cells."""
    reference, ordered = column.reference, column.ordered
    now, then = _shares(column)
    deciles = np.minimum((10 * (np.cumsum(then) - then / 2)).astype(np.int64), 9)
    if np.count_nonzero(then) <= 10:  # codes and constants: a bin for each value, and for each gap
        deciles = np.arange(len(then))
    wander = wander_of(reference, whole.watched.wander, len(ordered))
    normal = [-4.0, 4.0]
    if "level" in column.bands:
        normal = [(end - wander.center) / wander.deviation for end in column.bands.limits("level")]
    low, high = reference.quantiles(np.array([0.005, 0.995]))
    ends_shown = min(low, ordered[len(ordered) // 50]), max(high, ordered[-1 - len(ordered) // 50])
    low, high = (min(max(end, -LARGE), LARGE) for end in ends_shown)
    margin = (high - low) / 1000 or abs(low) / 10 or 1
    # Lopsided, so that no edge falls on a constant or a code.
    bins = (low - margin) * (1 - EDGES) + (high + 1.1 * margin) * EDGES
    found = {
        "median": column.median,
        "mean_shift": _round(np.mean((ordered - reference.mean) / (reference.std or reference.unit))),
        "psi": _psi(deciles, now, then),
        "ks": _round(np.abs(np.cumsum(now - then)).max()),
        "level": _round((column.statistics["level"] - wander.center) / wander.deviation),
        "bins": tuple(bins.tolist()),
        "training_shares": _between(reference.shares_below(bins)),
        "batch_shares": _between(ordered.searchsorted(bins) / len(ordered)),
        "fences": reference.fences,
    }
    return found, _rounded(normal)


def _shares(column: NumberComparison | LabelComparison) -> tuple[Floats, Floats]:
    training = column.reference.training
    return column.counts / column.counts.sum(), training / training.sum()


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
