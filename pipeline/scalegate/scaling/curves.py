"""Increasing functions that reshape a column. scipy is slow to import, so only their users pay for it."""

from collections.abc import Callable
from functools import cached_property
from math import copysign, isclose, log1p
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scalegate.chunk import Floats
from scalegate.config import ScalingRule
from scalegate.frozen import Frozen
from scalegate.summaries.stats import ROUNDING

KNOTS = 500  # ranks are then within 0.002, and a version stays under 25 KB a column
LARGEST = 1e140  # beyond this, on both sides of zero, every exponent overflows a variance
SEARCHED_VALUES = 50_000  # the search for an exponent goes over them some thirty times
NORMAL_TAIL = 1e-7  # as in scikit-learn, which keeps normal scores within 5.2


class Log1p(Frozen):
    kind: Literal["log1p"] = "log1p"

    def forward(self, x: Floats) -> Floats:
        return np.log1p(np.maximum(x, -1))

    def inverse(self, y: Floats) -> Floats:
        return np.expm1(y)


class Power(Frozen):
    """Yeo and Johnson (2000), moved and stretched to pass through zero at `pivot`.

    Standardising undoes that. Without it, years or prices overflow, or round to one value.
    """

    kind: Literal["power"] = "power"
    exponent: float
    pivot: float

    @classmethod
    def learn(cls, values: Floats) -> "Power | None":
        """None where no exponent can be chosen, which leaves plain standardising."""
        from scipy.stats import yeojohnson_normmax

        low, high = float(values.min()), float(values.max())
        if isclose(low, high, rel_tol=ROUNDING, abs_tol=1 / LARGEST) or (low < 0 <= high and max(-low, high) > LARGEST):
            return None
        if len(values) > SEARCHED_VALUES:
            values = np.sort(values)[np.linspace(0, len(values) - 1, SEARCHED_VALUES).round().astype(int)]
        with np.errstate(all="ignore"):  # the search tries exponents that overflow
            exponent = float(yeojohnson_normmax(values))
        return cls(exponent=exponent, pivot=float(np.median(values)))

    def forward(self, x: Floats) -> Floats:
        sign, power, origin = self._frame
        logs = np.log1p(np.abs(x))
        near = _box_cox(logs - origin, power)
        if not np.count_nonzero(across := sign * x < 0):
            return sign * near
        far = _box_cox(-origin, power) - _box_cox(logs, 2 - power) * np.exp(-power * origin)
        return sign * np.where(across, far, near)

    def inverse(self, y: Floats) -> Floats:
        sign, power, origin = self._frame
        zero = _box_cox(-origin, power)
        near = np.expm1(_box_cox_inverse(sign * y, power) + origin)
        far = -np.expm1(_box_cox_inverse((zero - sign * y) * np.exp(power * origin), 2 - power))
        return sign * np.where(sign * y >= zero, near, far)

    @cached_property
    def _frame(self) -> tuple[float, float, float]:
        """The transform is its own mirror image with exponent 2 - p, so put the pivot on the right."""
        sign = copysign(1, self.pivot)
        return sign, self.exponent if sign > 0 else 2 - self.exponent, log1p(abs(self.pivot))


class Quantile(Frozen):
    """The training distribution function, linear between knots; tied knots share their mean rank."""

    kind: Literal["quantile"] = "quantile"
    knots: tuple[float, ...] = Field(min_length=2)
    normal: bool = False

    @classmethod
    def learn(cls, values: Floats, normal: bool) -> "Quantile":
        knots = np.quantile(values, np.linspace(0, 1, min(KNOTS, max(len(values), 2))))
        return cls(knots=tuple(np.maximum.accumulate(knots).tolist()), normal=normal)

    def forward(self, x: Floats) -> Floats:
        rank: Floats = np.interp(x, *self._untied)
        if not self.normal:
            return rank
        from scipy.special import ndtri

        return np.asarray(ndtri(np.clip(rank, NORMAL_TAIL, 1 - NORMAL_TAIL)))

    def inverse(self, y: Floats) -> Floats:
        knots, ranks = self._table
        if self.normal:
            from scipy.special import ndtr

            y = ndtr(y)
            y = np.where(y < 2 * NORMAL_TAIL, 0, np.where(y > 1 - 2 * NORMAL_TAIL, 1, y))
        return np.interp(y, ranks, knots)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        return np.array(self.knots), np.linspace(0, 1, len(self.knots))

    @cached_property
    def _untied(self) -> tuple[Floats, Floats]:
        """A tie becomes three knots a hair apart: its first rank, its mean rank and its last. The ends are 0 and 1."""
        knots, ranks = self._table
        values, first, counts = np.unique(knots, return_index=True, return_counts=True)
        low, high, tied = ranks[first], ranks[first + counts - 1], counts > 1
        middle = (low + high) / 2
        middle[-1], middle[0] = 1, 0
        beside = [np.nextafter(values[tied], way) for way in (-np.inf, np.inf)]
        return np.sort(np.concatenate([values, *beside])), np.sort(np.concatenate([middle, low[tied], high[tied]]))


Curve = Annotated[Log1p | Power | Quantile, Field(discriminator="kind")]
CURVES: dict[str, Callable[[Floats, ScalingRule], Curve | None]] = {
    "log1p": lambda values, rule: Log1p(),
    "power": lambda values, rule: Power.learn(values),
    "quantile": lambda values, rule: Quantile.learn(values, rule.distribution == "normal"),
}
"""How each method that has a curve learns it from a sample."""


def _box_cox(logs: Floats | float, power: float) -> Floats:
    return np.asarray(np.expm1(power * logs) / power if power else logs)


def _box_cox_inverse(y: Floats, power: float) -> Floats:
    return np.log1p(power * y) / power if power else y
