"""Mean and standard deviation that come out bit for bit the same in any chunking.

Floating-point addition depends on order, so each term is first cut into two 35-bit integers on a
grid that the whole column shares (pre-rounding; Demmel and Nguyen, 2013). Those add exactly.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import frexp, ldexp, sqrt

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Additive

BITS = 35
BLOCK = 2**15  # sums of this many 35-bit integers are exact in float64, and the block stays in cache


@dataclass(frozen=True)
class Sums(Additive):
    """Of the offsets from the grid's centre, and of their squares, in units of 2**-70."""

    first: int = 0
    second: int = 0


@dataclass(frozen=True)
class FixedPoint:
    """Offsets from `center`, divided by `2**exponent`, lie inside (-1, 1)."""

    center: float
    exponent: int

    @classmethod
    def around(cls, center: float, extent: Extent) -> FixedPoint:
        """A centre near the median keeps the variance's subtraction from cancelling."""
        reach = max(extent.max - center, center - extent.min)
        return cls(center, max(frexp(reach)[1], BITS - 1023))

    def sums(self, values: Floats) -> Sums:
        """The values must all be finite."""
        first = second = 0
        for start in range(0, len(values), BLOCK):
            offsets = values[start : start + BLOCK] - self.center
            offsets *= ldexp(1, BITS - self.exponent)
            squares = offsets * offsets
            squares *= ldexp(1, -BITS)
            first += _exact_sum(offsets)
            second += _exact_sum(squares)
        return Sums(first, second)

    def mean_and_std(self, sums: Sums, count: int) -> tuple[float, float]:
        first, second = (Fraction(total, count << 2 * BITS) for total in (sums.first, sums.second))
        mean = Fraction(self.center) + first * Fraction(2) ** self.exponent
        return float(mean), ldexp(sqrt(max(float(second - first * first), 0)), self.exponent)


def _exact_sum(terms: Floats) -> int:
    whole = np.rint(terms)
    terms -= whole
    terms *= 2.0**BITS
    return (int(whole.sum()) << BITS) + int(np.rint(terms, out=terms).sum())
