"""Columns that move together. A fault in one shows against its partners long before it leaves its own range."""

from collections.abc import Callable, Mapping
from math import sqrt

import numpy as np

from scalegate.core.chunk import Floats, Mask
from scalegate.core.frozen import Frozen

MAX_COLUMNS = 100
"""Partners are looked for among the first so many columns, since the work grows with the square."""
MAX_PARTNERS = 3
MIN_ROWS = 200
MIN_EXPLAINED = 0.4
MIN_GAIN = 0.2
"""A further partner must remove this share of the variance that is left."""
MAX_RESIDUAL = 3
MIN_GAPS = 20
MIN_OVERLAP = 0.5  # of the rows in which either of two companions is missing, the share in which both are
MIN_NEW = 0.05  # a partner that the chosen ones explain better than this would make the weights unstable
EXPLAINED, TINY = 1e-4, 1e-9  # variances


class Companion(Frozen):
    """A column that goes missing with this one, and the share of rows where this one was missing alone."""

    name: str
    alone: float


class Relation(Frozen):
    """A linear prediction of a column's level from its partners' levels."""

    weights: dict[str, float]
    intercept: float
    scatter: float
    """The mean size of a residual in training, and below, the standard deviation of one."""
    deviation: float

    def residuals(self, name: str, level: Callable[[str], Floats]) -> Floats:
        """NaN where a value is missing. They are capped, so that no few rows decide."""
        residuals = level(name) - self.intercept
        for partner, weight in self.weights.items():
            residuals -= weight * level(partner)
        return residuals.clip(-MAX_RESIDUAL, MAX_RESIDUAL)


def learn_relations(levels: Mapping[str, Floats]) -> dict[str, Relation]:
    """Forward selection by least squares, for each column that its partners explain well."""
    levels = {name: level for name, level in levels.items() if np.isfinite(level).mean() > 0.5}
    if len(levels) < 2:
        return {}
    names, matrix = list(levels), np.array(list(levels.values()))
    complete = matrix[:, np.isfinite(matrix).all(axis=0)]
    if complete.shape[1] < MIN_ROWS:
        return {}
    covariance, means, found = np.cov(complete), complete.mean(axis=1), {}
    for index, name in enumerate(names):
        if partners := _partners(covariance, index):
            weights = np.linalg.solve(covariance[np.ix_(partners, partners)], covariance[partners, index]).round(4)
            relation = Relation(
                weights={names[partner]: weight for partner, weight in zip(partners, weights.tolist(), strict=True)},
                intercept=round(float(means[index] - weights @ means[partners]), 4),
                scatter=0,
                deviation=0,
            )
            residuals = relation.residuals(name, levels.__getitem__)
            sizes = {"scatter": float(np.nanmean(np.abs(residuals))), "deviation": sqrt(np.nanmean(residuals**2))}
            found[name] = relation.model_copy(update={key: round(size, 4) for key, size in sizes.items()})
    return found


def _partners(covariance: Floats, index: int) -> list[int]:
    left = covariance
    partners: list[int] = []
    while len(partners) < MAX_PARTNERS and left[index, index] > EXPLAINED:
        variances = np.diag(left)
        is_new = variances > MIN_NEW * np.diag(covariance) + TINY
        gains = np.where(is_new, left[index] ** 2 / np.maximum(variances, TINY), 0)
        gains[index] = 0
        best = int(gains.argmax())
        if gains[best] < MIN_GAIN * left[index, index]:
            break
        partners.append(best)
        left = left - np.outer(left[best], left[best]) / left[best, best]
    return partners if left[index, index] < (1 - MIN_EXPLAINED) * covariance[index, index] else []


def learn_companions(missing: Mapping[str, Mask]) -> dict[str, Companion]:
    """For each column, the one that is most nearly missing in the same rows."""
    gappy = {name: gaps for name, gaps in missing.items() if np.count_nonzero(gaps) >= MIN_GAPS}
    if len(gappy) < 2:
        return {}
    names, matrix = list(gappy), np.array(list(gappy.values()), np.float32)
    both = matrix @ matrix.T
    overlap = both / (np.add.outer(both.diagonal(), both.diagonal()) - both) - np.eye(len(names))
    return {
        name: Companion(name=names[best], alone=float(np.mean(gappy[name] & ~gappy[names[best]])))
        for name, best, row in zip(names, overlap.argmax(axis=1), overlap, strict=True)
        if row[best] > MIN_OVERLAP
    }
