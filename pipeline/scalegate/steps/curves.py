"""Increasing functions that reshape a column. scipy is slow to import, so only their users pay for it."""

from functools import cached_property
from math import isclose
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from scalegate.core.chunk import Floats
from scalegate.steps.step import Step, TrainingColumn
from scalegate.summaries.stats import ROUNDING

KNOTS = 500  # ranks are then within 0.002, and a version stays under 25 KB a column
LARGEST = 1e140  # beyond this, on both sides of zero, every exponent overflows a variance
SEARCHED_VALUES = 50_000  # the search for an exponent goes over them some thirty times
NORMAL_TAIL = 1e-7  # as in scikit-learn, which keeps normal scores within 5.2
NEARLY_ZERO = 2.0**-600  # an exponent at which Box and Cox's formula gives its limit, the logarithm, exactly


class Log1p(Step):
    kind: Literal["log1p"] = "log1p"

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self:
        return cls()

    def apply(self, values: Floats, out: Floats) -> None:
        np.log1p(np.maximum(values, -1), out=out)

    def inverse(self, values: Floats) -> Floats:
        return np.expm1(values)


class Power(Step):
    """Yeo and Johnson (2000), moved and stretched to pass through zero at `pivot`.

    Standardising undoes that. Without it, years or prices overflow, or round to one value.
    """

    kind: Literal["power"] = "power"
    exponent: float
    pivot: float

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self | None:
        """None where no exponent can be chosen, which leaves plain standardising."""
        from scipy.stats import yeojohnson_normmax

        values = column.sample
        low, high = float(values.min()), float(values.max())
        if isclose(low, high, rel_tol=ROUNDING, abs_tol=1 / LARGEST) or (low < 0 <= high and max(-low, high) > LARGEST):
            return None
        if len(values) > SEARCHED_VALUES:
            values = np.sort(values)[np.linspace(0, len(values) - 1, SEARCHED_VALUES).round().astype(int)]
        with np.errstate(all="ignore"):  # the search tries exponents that overflow
            exponent = float(yeojohnson_normmax(values))
        return cls(exponent=exponent, pivot=float(np.median(values)))

    def apply(self, values: Floats, out: Floats) -> None:
        sign, power, far_power, origin = self._frame
        logs = np.log1p(np.abs(values))
        curved = _box_cox(logs - origin, power)
        if np.count_nonzero(across_zero := sign * values < 0):
            far = _box_cox(-origin, power) - _box_cox(logs, far_power) * np.exp(-power * origin)
            curved = np.where(across_zero, far, curved)
        np.multiply(sign, curved, out=out)

    def inverse(self, values: Floats) -> Floats:
        sign, power, far_power, origin = self._frame
        zero = _box_cox(-origin, power)
        near = np.expm1(_box_cox_inverse(sign * values, power) + origin)
        far = -np.expm1(_box_cox_inverse((zero - sign * values) * np.exp(power * origin), far_power))
        return sign * np.where(sign * values >= zero, near, far)

    @cached_property
    def _frame(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The transform is its own mirror image with exponent 2 - p, so put the pivot on the right."""
        sign = np.copysign(1, self.pivot)
        power = np.where(sign > 0, self.exponent, 2 - self.exponent)
        near, far = (np.where(each == 0, NEARLY_ZERO, each) for each in (power, 2 - power))
        return sign, near, far, np.log1p(np.abs(self.pivot))


class Quantile(Step):
    """The training distribution function, linear between knots; tied knots share their mean rank."""

    stacks = False

    kind: Literal["quantile"] = "quantile"
    knots: tuple[float, ...] = Field(min_length=2)
    normal: bool = False

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self:
        knots = np.quantile(column.sample, np.linspace(0, 1, min(KNOTS, max(len(column.sample), 2))))
        return cls(knots=tuple(np.maximum.accumulate(knots).tolist()), normal=column.scaling.distribution == "normal")

    def apply(self, values: Floats, out: Floats) -> None:
        out[...] = np.interp(values, *self._untied)
        if self.normal:
            from scipy.special import ndtri

            ndtri(out.clip(NORMAL_TAIL, 1 - NORMAL_TAIL), out=out)

    def inverse(self, values: Floats) -> Floats:
        knots, ranks = self._table
        if self.normal:
            from scipy.special import ndtr

            values = ndtr(values)
            values = np.where(values < 2 * NORMAL_TAIL, 0, np.where(values > 1 - 2 * NORMAL_TAIL, 1, values))
        return np.interp(values, ranks, knots)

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


def _box_cox(logs: Floats, power: Floats) -> Floats:
    return np.expm1(power * logs) / power


def _box_cox_inverse(values: Floats, power: Floats) -> Floats:
    return np.log1p(power * values) / power
