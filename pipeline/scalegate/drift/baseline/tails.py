"""Values too few to move a distribution, but too far out to be true: 0 kelvin, or 9,831 mm of rain."""

from math import exp, inf

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.frozen import Frozen

FREAK_SHARE = 0.005
FREAK_GAP = 4  # times the distance of the next value
FREAK_CHANCE = 1e-3
TAIL_SHARE = 1 / 8
TAIL_VALUES = 50
MIN_TAIL_VALUES = 10
LARGEST, LARGEST_LOG = 1e308, 500


class Tail(Frozen):
    """One side of a column. `reach` is the farthest ordinary value's distance from the median."""

    reach: float
    index: float
    """Hill's (1975) estimate of how heavy the tail is, from its last `values`."""
    values: int

    def limit(self, expected: float, chance: float) -> float:
        """The distance that a batch passes with this chance, if it is `expected` times the training's size."""
        growth = self.values * self.index * (max(expected / chance, 1) ** (1 / self.values) - 1)
        return self.reach * max(FREAK_GAP, exp(growth)) if growth < LARGEST_LOG else inf


def without_freaks(ordered: Floats, share: float = FREAK_SHARE) -> Floats:
    """Drop the few values at either end that stand beyond a gap which the rest of the tail cannot explain."""
    most = int(share * len(ordered))
    low, high = (_freaks(side, most + 1, len(ordered)) for side in _sides(ordered, most + 2 * TAIL_VALUES))
    return ordered[low : len(ordered) - high]


def learn_tails(ordinary: Floats) -> tuple[Tail | None, Tail | None]:
    """A side with no values at all, such as below zero in a count, borrows from the other."""
    sides = _sides(ordinary, TAIL_VALUES + 1)
    low, high = (_tail(side, len(ordinary)) for side in sides)
    if high and not len(sides[0]):
        low = Tail(reach=high.reach, index=0, values=1)
    if low and not len(sides[1]):
        high = Tail(reach=low.reach, index=0, values=1)
    return low, high


@np.errstate(over="ignore")
def _sides(ordered: Floats, most: int) -> tuple[Floats, Floats]:
    """Distances from the median on each side, farthest first."""
    median = ordered[len(ordered) // 2]
    low, high = median - ordered[:most], ordered[::-1][:most] - median
    return low[low > 0].clip(max=LARGEST), high[high > 0].clip(max=LARGEST)


def _tail(distances: Floats, count: int) -> Tail | None:
    """Of a column of `count` values. The last fifty of a small one are its body, which passes for a heavy tail."""
    size = min(max(int(TAIL_SHARE * count), MIN_TAIL_VALUES), TAIL_VALUES)
    top = np.log(distances[: size + 1])
    if len(top) <= MIN_TAIL_VALUES:
        return None
    return Tail(reach=float(distances[0]), index=round(float(np.mean(top[:-1] - top[-1])), 4), values=len(top) - 1)


def _freaks(distances: Floats, most: int, count: int) -> int:
    last = min(most, len(distances) - 1)
    for beyond in np.flatnonzero(distances[:last] / FREAK_GAP > distances[1 : last + 1])[::-1] + 1:
        if (rest := _tail(distances[beyond:], count)) and distances[beyond - 1] > rest.limit(1, FREAK_CHANCE):
            return int(beyond)
    return 0
