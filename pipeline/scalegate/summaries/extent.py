"""How many values there are, and where they begin and end."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from scalegate.chunk import Floats


@dataclass(frozen=True)
class Extent:
    """Counts and bounds the finite values."""

    count: int = 0
    min: float = inf
    max: float = -inf

    @classmethod
    def of(cls, values: Floats) -> Extent:
        if not len(values):
            return cls()
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if not (isfinite(low) and isfinite(high)):
            return cls.of(values[np.isfinite(values)])
        return cls(len(values) - int(np.count_nonzero(np.isnan(values))), low + 0.0, high + 0.0)

    def __add__(self, other: Extent) -> Extent:
        return Extent(self.count + other.count, min(self.min, other.min), max(self.max, other.max))
