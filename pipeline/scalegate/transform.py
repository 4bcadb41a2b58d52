"""What fitted fences and scalers do to values. Batches, single records and arrays all come through here."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from scalegate.chunk import Floats, Mask
from scalegate.outliers import Fences
from scalegate.scaling.curves import Curve
from scalegate.scaling.scaler import Scaler


class Treatment:
    """Fences for some columns. Values have the columns on their last axis, or are one column's."""

    def __init__(self, fences: Sequence[Fences]) -> None:
        self._lower = _vector((each.lower for each in fences), -np.inf)
        self._upper = _vector((each.upper for each in fences), np.inf)
        floor = _vector((each.bounds[0] for each in fences), -np.inf)
        ceiling = _vector((each.bounds[1] for each in fences), np.inf)
        clips, self._nulls = (np.array([each.action == action for each in fences]) for action in ("clip", "null"))
        # Clipping to the fences and then to the bounds is one clip, in which the bounds have the last word.
        self._floor = np.where(clips, self._lower, -np.inf).clip(floor, ceiling)
        self._ceiling = np.where(clips, self._upper, np.inf).clip(floor, ceiling)
        self._any_nulls = bool(self._nulls.any())
        self._changes = any(each.changes_values for each in fences)

    def outside(self, values: Floats) -> Mask:
        outside: Mask = values < self._lower
        outside |= values > self._upper
        return outside

    def __call__(self, values: Floats) -> Floats:
        if not self._changes:
            return values
        if self._any_nulls:
            values = np.where(self.outside(values) & self._nulls, np.nan, values)
        return values.clip(self._floor, self._ceiling)


class Scale:
    """Scalers for some columns. Values have the columns on their last axis, or are one column's."""

    def __init__(self, scalers: Sequence[Scaler]) -> None:
        self._center = _vector(each.center for each in scalers)
        self._scale = _vector(each.scale for each in scalers)
        self._start = _vector(each.range[0] for each in scalers)
        self._stretch = _vector(each.range[1] - each.range[0] for each in scalers)
        self._floor = _vector(each.range[0] if each.clip else -np.inf for each in scalers)
        self._ceiling = _vector(each.range[1] if each.clip else np.inf for each in scalers)
        self._fill = _vector((each.fill for each in scalers), np.nan)
        self._curves = _curves(scalers)
        self._fills = any(each.fill is not None for each in scalers)
        self._stretches = any(each.range != (0, 1) for each in scalers)
        self._clips = any(each.clip for each in scalers)

    @np.errstate(all="ignore")
    def __call__(self, values: Floats, out: Floats | None = None) -> Floats:
        """A value that cannot be scaled comes out infinite. The input is never changed."""
        if self._fills:
            values = np.where(np.isnan(values), self._fill, values)
        if self._curves:
            values = values.copy(order="K")
            for column, curve in self._curves:
                values[column] = curve.forward(values[column])
        scaled: Floats = np.subtract(values, self._center, out=out)
        scaled /= self._scale
        if self._stretches:
            scaled *= self._stretch
            scaled += self._start
        return scaled.clip(self._floor, self._ceiling, out=scaled) if self._clips else scaled

    @np.errstate(all="ignore")
    def inverse(self, scaled: Floats) -> Floats:
        values = (scaled - self._start) / self._stretch * self._scale + self._center
        for column, curve in self._curves:
            values[column] = curve.inverse(values[column])
        return values


def _curves(scalers: Sequence[Scaler]) -> list[tuple[Any, Curve]]:
    """Each distinct curve, after the index that picks out its columns."""
    columns: dict[Curve, list[int]] = {}
    for index, each in enumerate(scalers):
        if each.curve:
            columns.setdefault(each.curve, []).append(index)
    return [
        (... if len(own) == len(scalers) else (..., np.array(own) if len(own) > 1 else own[0]), curve)
        for curve, own in columns.items()
    ]


def _vector(values: Iterable[float | None], absent: float = np.nan) -> Floats:
    return np.array([absent if value is None else value for value in values], np.float64)
