"""Tukey fences, k interquartile ranges outside the quartiles, and what happens to a value beyond them."""

from math import isfinite
from typing import Self

import numpy as np

from scalegate.config.models import Action
from scalegate.core.chunk import Floats, Mask
from scalegate.steps.step import Step, TrainingColumn

MANY_DROPPED = 0.25
"""Fences that quarantine more than this share of the rows are worth a warning."""


class Fences(Step):
    """`lower` and `upper` are None where there are no usable fences. `bounds` are the user's own."""

    lower: float | None = None
    upper: float | None = None
    action: Action = "flag"
    bounds: tuple[float | None, float | None] = (None, None)

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self:
        stats, rule = column.stats, column.outliers
        reach = rule.k * (stats.q3 - stats.q1)
        lower, upper = stats.q1 - reach, stats.q3 + reach
        # With an IQR of zero the fences would flag every value but the commonest.
        if rule.action == "none" or not stats.has_iqr or not isfinite(upper - lower):
            return cls(action=rule.action, bounds=rule.bounds)
        return cls(lower=lower, upper=upper, action=rule.action, bounds=rule.bounds)

    def apply(self, values: Floats, out: Floats) -> None:
        if self.ends and self.action == "clip":
            values.clip(*self.ends, out=out)
        elif self.ends and self.action == "null":
            out[...] = np.where(self.outside(values), np.nan, values)
        else:
            out[...] = values
        if self._is_bounded:
            np.clip(out, self.bounds[0], self.bounds[1], out=out)

    def inverse(self, values: Floats) -> Floats:
        return values

    def outside(self, values: Floats) -> Mask:
        if self.ends is None:
            return np.zeros(values.shape, bool)
        outside: Mask = values < self.ends[0]
        outside |= values > self.ends[1]
        return outside

    @property
    def ends(self) -> tuple[float, float] | None:
        return None if self.lower is None or self.upper is None else (self.lower, self.upper)

    @property
    def changes_values(self) -> bool:
        return self._is_bounded or (self.ends is not None and self.action in ("clip", "null"))

    @property
    def drops_rows(self) -> bool:
        return self.ends is not None and self.action == "quarantine"

    @property
    def _is_bounded(self) -> bool:
        return self.bounds[0] is not None or self.bounds[1] is not None
