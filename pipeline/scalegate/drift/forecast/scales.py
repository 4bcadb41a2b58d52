"""The scales that a column's metrics are measured on: its median and unit, and the steps of its digits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scalegate.core.chunk import Floats, Ints
from scalegate.drift.baseline.labels import Labels
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import DEVIATION, Numbers, is_multiple

RANK_UNIT = 0.3  # about the deviation of a label's rank
BORROWED_VALUES = 4  # a segment's unit counts the pool's as so many values of its own
FINEST_GRID = 1e-3  # in the column's units. Rounding to less loses nothing
SELDOM_ROUND = 0.8
LOOKED_AT = 1000


def pooled_scales(columns: Sequence[Watched | None]) -> Floats:
    """The median, the unit and the two ends of each column's marks, with an axis for the one group."""
    return np.array([_scale(watched) for watched in columns]).T[:, :, None]


def own_scales(columns: Sequence[Watched | None], values: Floats, group: Ints, groups: int) -> tuple[Floats, Floats]:
    """Each group's median and unit. One with few rows, or with no spread, leans on the pool's unit."""
    median, unit, low, high = pooled_scales(columns)
    table, every = pd.DataFrame(values.clip(low, high).T), range(groups)
    medians = table.groupby(group).median().reindex(every).to_numpy().T
    distances = (table - medians.T[group]).abs().groupby(group)
    own, count = (each.reindex(every).to_numpy().T for each in (DEVIATION * distances.mean(), distances.count()))
    trust = np.where(own > 0, count / (count + BORROWED_VALUES), 0)
    return np.where(np.isnan(medians), median, medians), unit * (own / unit) ** trust


def grids(watched: Watched | None, values: Floats) -> tuple[float, float, float]:
    """The step that training's values are multiples of; the finest that matters and that many are not; the largest."""
    if not watched or not isinstance(reference := watched.reference, Numbers):
        return np.nan, np.nan, np.nan
    written = np.nan if reference.decimals is None else 10.0**-reference.decimals
    some = values[np.abs(values) > 0]
    some = some[:: len(some) // LOOKED_AT + 1]
    steps = 10.0 ** (np.ceil(np.log10(FINEST_GRID * reference.unit)) + np.arange(5))
    coarser = (step for step in steps if is_multiple(some, step).sum() < SELDOM_ROUND * len(some))
    return written, next(coarser, np.nan), reference.edges[-1]


def _scale(watched: Watched | None) -> tuple[float, float, float, float]:
    if watched and isinstance(reference := watched.reference, Numbers):
        return reference.median, reference.unit, reference.edges[0], reference.edges[-1]
    return 0.5 if watched and isinstance(watched.reference, Labels) else 0, RANK_UNIT, 0, 1
