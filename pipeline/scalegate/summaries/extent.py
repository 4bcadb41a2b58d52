"""How many values there are, and where they begin and end."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from scalegate.core.chunk import Chunk, Floats, ends_of


@dataclass(frozen=True)
class Extent:
    """Counts and bounds the finite values."""

    count: int = 0
    min: float = inf
    max: float = -inf

    @classmethod
    def of(cls, values: Floats) -> Extent:
        ends, full = ends_of(values)
        if not np.isfinite(ends).all():
            return cls.of(values[np.isfinite(values)]) if len(values) else cls()
        missing = 0 if full else int(np.count_nonzero(np.isnan(values)))
        return cls(len(values) - missing, *(ends + 0.0).tolist())

    @classmethod
    def of_column(cls, rows: Chunk, name: str) -> Extent:
        """Validation has usually looked at the column's ends already."""
        if rows.is_selection or not rows.is_full(name) or not np.isfinite(rows.ends(name)).all():
            return cls.of(rows.numbers(name))
        return cls(len(rows), *(rows.ends(name) + 0.0).tolist())

    def __add__(self, other: Extent) -> Extent:
        return Extent(self.count + other.count, min(self.min, other.min), max(self.max, other.max))
