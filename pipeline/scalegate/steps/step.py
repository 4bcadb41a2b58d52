"""What every step is."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NewType, Self

from scalegate.config.models import OutlierRule, ScalingRule
from scalegate.core.chunk import Floats
from scalegate.core.frozen import Frozen
from scalegate.summaries.stats import Stats

TrainingStats = NewType("TrainingStats", Stats)
"""Of rows that the splitter vouched for."""


@dataclass(frozen=True)
class TrainingColumn:
    """A column's settings, and its training values as they reach a step. `sample` is drawn only for curves."""

    outliers: OutlierRule
    scaling: ScalingRule
    stats: TrainingStats
    sample: Floats


class Step(Frozen):
    """Written for one column. A `Chain` runs it on many at once by putting arrays in its float fields.

    So its methods may branch on any other field, and on whether a float is None, but not on a float's value.
    """

    stacks: ClassVar[bool] = True
    """False for a step that cannot be run so. It then serves only the columns that have an equal one."""

    @classmethod
    @abstractmethod
    def learn(cls, column: TrainingColumn) -> Self | None:
        """None if the column has no use for this step."""

    @abstractmethod
    def apply(self, values: Floats, out: Floats) -> None:
        """`out` may be `values` itself. NaN is a null. A value that cannot be taken comes out infinite."""

    @abstractmethod
    def inverse(self, values: Floats) -> Floats:
        """As far as it can be undone."""

    def output_columns(self, name: str) -> list[str]:
        return [name]

    @property
    def keeps_infinity(self) -> bool:
        """Whether an infinite value surely comes out infinite, which spares looking for one beforehand."""
        return False
