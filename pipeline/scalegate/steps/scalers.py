"""Scalers. Each is a centre and a scale, perhaps after a curve."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from scalegate.config.models import Method
from scalegate.core.chunk import Floats
from scalegate.steps import curves
from scalegate.steps.step import Step, TrainingColumn
from scalegate.summaries.stats import Stats


class Line(NamedTuple):
    """`note` tells the user why it is not the method's usual one."""

    center: float
    scale: float
    note: str | None = None


class Scaler(Step):
    """`(x - center) / scale`. It also stores the `fill` and the `curve` that come before it."""

    curve_type: ClassVar[type[Step] | None] = None
    learns_after_curve: ClassVar[bool] = False

    method: Method
    center: float
    scale: float
    curve: curves.Curve | None = None
    range: tuple[float, float] = (0.0, 1.0)
    clip: bool = False
    fill: float | None = None
    note: str | None = None

    @staticmethod
    @abstractmethod
    def line(stats: Stats) -> Line: ...

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self:
        return cls(method=column.scaling.method, **cls.line(column.stats)._asdict())

    def apply(self, values: Floats, out: Floats) -> None:
        np.subtract(values, self.center, out=out)
        out /= self.scale

    def inverse(self, values: Floats) -> Floats:
        return values * self.scale + self.center

    @property
    def keeps_infinity(self) -> bool:
        return not self.clip


class Standard(Scaler):
    @staticmethod
    def line(stats: Stats) -> Line:
        return _unless_constant(stats, stats.mean, stats.std)


class MinMax(Scaler):
    """Then stretched from [0, 1] to `range`."""

    @staticmethod
    def line(stats: Stats) -> Line:
        return _unless_constant(stats, stats.min, stats.max - stats.min)

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self:
        return super().learn(column).model_copy(update={"range": column.scaling.range, "clip": column.scaling.clip})

    def apply(self, values: Floats, out: Floats) -> None:
        super().apply(values, out)
        low, high = self.range
        out *= high - low
        out += low
        if self.clip:
            out.clip(low, high, out=out)

    def inverse(self, values: Floats) -> Floats:
        low, high = self.range
        return super().inverse((values - low) / (high - low))


class Robust(Scaler):
    @staticmethod
    def line(stats: Stats) -> Line:
        if stats.has_iqr or stats.is_constant:
            return _unless_constant(stats, stats.median, stats.q3 - stats.q1)
        return Line(stats.median, stats.std, "the IQR is zero, so the scale is the standard deviation")


class MaxAbs(Scaler):
    @staticmethod
    def line(stats: Stats) -> Line:
        return Line(0.0, max(-stats.min, stats.max) or 1.0)


class Unscaled(Scaler):
    @staticmethod
    def line(stats: Stats) -> Line:
        return Line(0.0, 1.0)


class Log1p(Unscaled):
    curve_type = curves.Log1p


class Power(Standard):
    curve_type = curves.Power
    learns_after_curve = True


class Quantile(Unscaled):
    curve_type = curves.Quantile


SCALERS: dict[Method, type[Scaler]] = {
    "standard": Standard,
    "minmax": MinMax,
    "robust": Robust,
    "maxabs": MaxAbs,
    "log1p": Log1p,
    "power": Power,
    "quantile": Quantile,
    "none": Unscaled,
}


def _of_its_method(stored: Any) -> Any:
    if isinstance(stored, dict):
        if stored.get("method") not in SCALERS:
            raise ValueError("this release has no such scaler")
        return SCALERS[stored["method"]].model_validate(stored)
    return stored


StoredScaler = Annotated[Scaler, BeforeValidator(_of_its_method)]


def _unless_constant(stats: Stats, center: float, scale: float) -> Line:
    if stats.is_constant or not scale:
        return Line(center, 1.0, "constant, so the scale is 1")
    return Line(center, scale)
