"""A value in the place of each null."""

from typing import Self

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.steps.step import Step, TrainingColumn


class Fill(Step):
    value: float

    @classmethod
    def learn(cls, column: TrainingColumn) -> Self | None:
        match column.scaling.fill:
            case None:
                return None
            case str() as statistic:
                return cls(value=getattr(column.stats, statistic))
            case value:
                return cls(value=value)

    def apply(self, values: Floats, out: Floats) -> None:
        out[...] = np.where(np.isnan(values), self.value, values)

    def inverse(self, values: Floats) -> Floats:
        return values
