"""Tukey fences: k interquartile ranges outside the quartiles."""

from math import isfinite

from scalegate.config import Action, OutlierRule
from scalegate.frozen import Frozen
from scalegate.summaries.stats import Stats


class Fences(Frozen):
    """`lower` and `upper` are None where there are no usable fences. `bounds` are the user's own."""

    lower: float | None = None
    upper: float | None = None
    action: Action = "flag"
    bounds: tuple[float | None, float | None] = (None, None)

    @classmethod
    def learn(cls, stats: Stats, rule: OutlierRule) -> "Fences":
        reach = rule.k * (stats.q3 - stats.q1)
        lower, upper = stats.q1 - reach, stats.q3 + reach
        # With an IQR of zero the fences would flag every value but the commonest.
        if rule.action == "none" or not stats.has_iqr or not isfinite(upper - lower):
            return cls(action=rule.action, bounds=rule.bounds)
        return cls(lower=lower, upper=upper, action=rule.action, bounds=rule.bounds)

    @property
    def ends(self) -> tuple[float, float] | None:
        return None if self.lower is None or self.upper is None else (self.lower, self.upper)

    @property
    def changes_values(self) -> bool:
        return self.bounds != (None, None) or (self.ends is not None and self.action in ("clip", "null"))

    @property
    def drops_rows(self) -> bool:
        return self.ends is not None and self.action == "quarantine"
