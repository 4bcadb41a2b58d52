"""From a column's training statistics to its centre and scale."""

from scalegate.config import Method, ScalingRule
from scalegate.frozen import Frozen
from scalegate.scaling.curves import Curve
from scalegate.summaries.stats import Stats


class Scaler(Frozen):
    """`(curve(x) - center) / scale`, then stretched from [0, 1] to `range`."""

    method: Method
    center: float
    scale: float
    curve: Curve | None = None
    range: tuple[float, float] = (0.0, 1.0)
    clip: bool = False
    fill: float | None = None
    note: str | None = None

    @classmethod
    def learn(cls, rule: ScalingRule, own: Stats, basis: Stats, curve: Curve | None) -> "Scaler":
        """`basis` describes the values that set the scale: after the curve, and pooled if it is shared."""
        center, scale, note = _center_and_scale(rule.method, basis)
        minmax = rule.method == "minmax"
        return cls(
            method=rule.method,
            center=center,
            scale=scale,
            curve=curve,
            range=rule.range if minmax else (0.0, 1.0),
            clip=minmax and rule.clip,
            fill=getattr(own, rule.fill) if isinstance(rule.fill, str) else rule.fill,
            note=note,
        )


def _center_and_scale(method: Method, stats: Stats) -> tuple[float, float, str | None]:
    match method:
        case "standard" | "power":
            center, scale = stats.mean, stats.std
        case "minmax":
            center, scale = stats.min, stats.max - stats.min
        case "robust" if stats.has_iqr or stats.is_constant:
            center, scale = stats.median, stats.q3 - stats.q1
        case "robust":
            return stats.median, stats.std, "the IQR is zero, so the scale is the standard deviation"
        case "maxabs":
            return 0.0, max(-stats.min, stats.max) or 1.0, None
        case _:
            return 0.0, 1.0, None
    return (center, 1.0, "constant, so the scale is 1") if stats.is_constant or not scale else (center, scale, None)
