"""Every statistic that drift is judged on: how it is measured, which side matters, its noise, and the words for it.

Most are the share of a batch's values that fall in some cells, so a new one needs only its entry here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.cells import Measured
from scalegate.summaries.formats import CLASSES

TENTH, HUNDREDTH = 0.1, 0.0101  # the latter with room for rounding, since cells are cut at 1%
BEYOND, FAR_BEYOND = 0.1, 0.8  # distances from the training range, in its own widths
COMMON_VALUE = 0.05
WATCHED_LABELS = 8
LEAST_SPREAD, LEAST_SPREAD_OF_FEW = 0.01, 0.3  # keep the logarithm of a still window, or of a few rows, from swinging


class Noise(Enum):
    """How a statistic's sampling error is bounded."""

    MEAN = auto()
    """By Chernoff's bound on the mean of its score."""
    PICKED = auto()
    """The same, over the number of cells: its cell was picked for being full, partly by luck."""
    NOVELTY = auto()
    """Its cells were picked for being empty, so against the share that new values would take."""


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    """Under which a version stores its bands."""
    words: str
    score: Callable[[Any], Any] | None = None
    """Each cell's score, from `Cells`; for residuals, each row's. Without one, it has a test of its own."""
    measure: Callable[[Measured], Floats] | None = None
    """For each window. The default is the mean score on the arcsine scale, where any share has the same noise."""
    rises_only: bool = False
    noise: Noise = Noise.MEAN
    is_bursty: bool = False
    """It is zero in most periods and large in a few, which a history may not hold yet."""
    fills_column: bool = False
    """It reaches 100% when a column is blank, stuck or replaced."""
    follows_level: bool = False
    """A change of level alone moves it."""


def arcsine(share: Floats | float) -> Floats:
    return np.asarray(2 * np.arcsin(np.sqrt(np.minimum(np.maximum(share, 0), 1))))


def _spread(measured: Measured) -> Floats:
    deviation = np.sqrt(np.maximum(measured.mean_square - measured.mean_level**2, 0))
    return np.asarray(np.log(deviation + LEAST_SPREAD + LEAST_SPREAD_OF_FEW / measured.sizes))


def _repeats(measured: Measured) -> Floats:
    return arcsine((measured.most_repeated - 1) / (measured.sizes + 1))


def _mix(measured: Measured) -> Floats:
    """Hellinger's angle between each window's shares and training's."""
    shares = measured.counts / measured.sizes[:, None]
    overlap = np.sqrt(shares * measured.training / measured.training.sum()).sum(axis=1)
    return np.asarray(2 * np.arccos(np.minimum(overlap, 1)))


def _label(rank: int) -> Statistic:
    words = f"the share of the label that was number {rank + 1} in training"
    return Statistic(
        f"label {rank + 1}", words, lambda cells: cells.index == rank, noise=Noise.PICKED, fills_column=True
    )


def _written(name: str, how: str, score: Callable[[Any], Any]) -> Statistic:
    return Statistic(name, f"the share of values that {how}", score, rises_only=True, fills_column=True)


def _with_class(bit: int, name: str) -> Statistic:
    return Statistic(name, f"the share of values that have {name}", lambda c: c.has_class(bit), fills_column=True)


def _tail(name: str, words: str, score: Callable[[Any], Any]) -> Statistic:
    return Statistic(name, words, score, follows_level=True)


LEVEL = Statistic("level", "the level", lambda cells: cells.levels, lambda measured: measured.mean_level)
OUTLIERS = Statistic(
    "outliers", "the share outside the fences", lambda cells: cells.outside_fences, is_bursty=True, follows_level=True
)
UNSEEN = Statistic(
    "unseen",
    "the share of values that training hardly had",
    lambda cells: cells.is_rare & (cells.beyond == 0),
    noise=Noise.NOVELTY,
    is_bursty=True,
)
SPREAD = Statistic("spread", "the spread", measure=_spread)
REPEATS = Statistic("repeats", "the share of one value", measure=_repeats, rises_only=True, fills_column=True)
OF_NUMBERS = [
    LEVEL,
    _tail("rank", "the mean rank", lambda cells: cells.rank),
    _tail("dispersion", "the distance from the middle", lambda cells: np.abs(2 * cells.rank - 1)),
    _tail("middle", "the share from the 30th to the 70th percentile", lambda c: (c.rank > 0.3) & (c.rank < 0.7)),
    _tail("low", "the share in the lowest tenth", lambda cells: cells.through <= TENTH),
    _tail("high", "the share in the highest tenth", lambda cells: cells.before >= 1 - TENTH),
    _tail("lowest", "the share in the lowest hundredth", lambda cells: cells.through <= HUNDREDTH),
    _tail("highest", "the share in the highest hundredth", lambda cells: cells.before >= 1 - HUNDREDTH),
    Statistic("below", "the share below the training range", lambda cells: cells.beyond < -BEYOND, is_bursty=True),
    Statistic("above", "the share above the training range", lambda cells: cells.beyond > BEYOND, is_bursty=True),
    Statistic("far", "the share far outside the training range", lambda cells: np.abs(cells.beyond) > FAR_BEYOND),
    UNSEEN,
    OUTLIERS,
    Statistic("zeros", "the share of zeros", lambda cells: cells.is_zero, fills_column=True),
    Statistic(
        "commonest",
        "the share of the commonest training value",
        lambda cells: (cells.index == cells.ties.argmax()) & (cells.ties.max() > COMMON_VALUE),
        noise=Noise.PICKED,
        fills_column=True,
    ),
    SPREAD,
    REPEATS,
]

COMMON_LABELS = [_label(rank) for rank in range(WATCHED_LABELS)]
OTHERS = Statistic(
    "others",
    "the share of unlisted labels",
    lambda cells: cells.index == cells.index[-1],
    noise=Noise.NOVELTY,
    fills_column=True,
)
MIX = Statistic("mix", "the mix of labels", measure=_mix, rises_only=True)
OF_LABELS = [OTHERS, MIX]

UNSEEN_FORMAT = Statistic(
    "unseen format",
    "the share of values that are written as hardly any were in training",
    lambda cells: cells.is_rare,
    noise=Noise.NOVELTY,
    fills_column=True,
)
OF_FORMATS = [
    _written("nulls", "are words for null, such as NULL or n/a", lambda cells: cells.index == cells.NULL),
    _written("short", "are shorter than in training", lambda cells: cells.index == cells.SHORT),
    _written("long", "are longer than in training", lambda cells: cells.index == cells.LONG),
    *(_with_class(bit, name) for bit, name in enumerate(CLASSES)),
    Statistic("longer", "the share of values that are as long as the longest third", lambda cells: cells.in_third(2)),
    UNSEEN_FORMAT,
]

MISSING = Statistic("missing", "the missing share", fills_column=True)
ALONE = Statistic("alone", "the share missing without the column's companion", rises_only=True)

OFFSET = Statistic("offset", "the level against the column's partners", lambda residuals: residuals)
SCATTER = Statistic("scatter", "the scatter about the column's partners", np.abs, rises_only=True)
OF_RESIDUALS = [OFFSET, SCATTER]

VOLUME = Statistic("rows", "the number of rows")
