"""The figures that people know (mean shift, PSI, KS distance) and a histogram to draw. None is ever infinite."""

from __future__ import annotations

from collections.abc import Iterable
from math import sin
from typing import Any

import numpy as np

from scalegate.drift.comparison import Comparison
from scalegate.drift.reference import Labels, Numbers
from scalegate.drift.trend import wander_of
from scalegate.report import Figures

HISTOGRAM_BINS = 20
SHOWN_LABELS = 12
PSI_FLOOR = 1e-4
LARGE = 1e300


def figures(column: Comparison, outliers: int | None) -> Figures:
    reference = column.watched.reference
    found: dict[str, Any] = {"missing": column.missing / column.rows, "outliers": outliers, "normal": {}}
    if "missing" in column.bands:
        found["normal"]["missing"] = _rounded(
            [sin(min(max(end, 0), np.pi) / 2) ** 2 for end in column.limits("missing")]
        )
    if reference and column.has_values:
        counts, training = column.measured.counts[0], reference.training
        now, then = counts / counts.sum(), training / training.sum()
        if isinstance(reference, Labels):
            groups = np.minimum(np.arange(len(then)), min(SHOWN_LABELS, len(reference.labels)))
            found |= {"bins": tuple(reference.labels)[:SHOWN_LABELS]}
            found |= {
                "batch_shares": _rounded(np.bincount(groups, now)),
                "training_shares": _rounded(np.bincount(groups, then)),
            }
            groups = np.where(then >= 0.01, np.arange(len(then)), len(then))
            groups[-1] = len(then) + 1
        else:
            groups = np.minimum((10 * (np.cumsum(then) - then / 2)).astype(int), 9) + 1
            groups[: np.flatnonzero(then)[0]], groups[np.flatnonzero(then)[-1] + 1 :] = (
                (0, 11)
                if len(reference.edges) < 10
                else (groups[np.flatnonzero(then)[0]], groups[np.flatnonzero(then)[-1]])
            )
            found |= _of_numbers(column, reference, found["normal"]) | {
                "ks": _rounded([np.abs(np.cumsum(now - then)).max()])[0]
            }
        p, q = (np.maximum(np.bincount(groups, shares), PSI_FLOOR) for shares in (now, then))
        found["psi"] = _rounded([(p - q) @ np.log(p / q)])[0]
    return Figures(**found)


@np.errstate(all="ignore")
def _of_numbers(column: Comparison, reference: Numbers, normal: dict[str, Any]) -> dict[str, Any]:
    ordered = column.ordered
    shift = np.mean((ordered - reference.mean) / (reference.std or reference.unit))
    wander = wander_of(reference, column.watched.wander, len(ordered))
    ends = (
        column.limits("level")
        if "level" in column.bands
        else (wander.center - 4 * wander.deviation, wander.center + 4 * wander.deviation)
    )
    normal["level"] = _rounded([(end - wander.center) / wander.deviation for end in ends])
    low, high = reference.quantiles(np.array([0.005, 0.995]))
    low, high = min(low, ordered[len(ordered) // 50]), max(high, ordered[-1 - len(ordered) // 50])
    margin = (high - low) / 1000 or abs(low) / 10 or 1
    bins = np.nan_to_num(np.linspace(low - margin, high + margin, HISTOGRAM_BINS + 1))
    steps = np.cumsum([0, *reference.counts]) / sum(reference.counts)
    training = np.interp(bins, np.repeat(reference.edges, 2), steps)
    return {
        "median": float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2),
        "mean_shift": _rounded([shift])[0],
        "level": _rounded([(column.statistics["level"] - wander.center) / wander.deviation])[0],
        "bins": tuple(bins.tolist()),
        "training_shares": _rounded(np.diff(training, prepend=0, append=1)),
        "batch_shares": _rounded(np.diff(ordered.searchsorted(bins) / len(ordered), prepend=0, append=1)),
        "fences": reference.fences,
    }


def _rounded(values: Iterable[Any]) -> tuple[float, ...]:
    return tuple(round(min(max(float(value), -LARGE), LARGE), 4) + 0.0 if value == value else 0.0 for value in values)
