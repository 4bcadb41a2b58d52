"""A column that says where another was missing, which filling would hide from a model."""

from typing import Literal

import numpy as np
import pandas as pd

from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.steps.encoder import Encoder, Outputs


class Indicator(Encoder):
    """A value beyond `fences` counts too: they are given if the outlier action makes it null."""

    method: Literal["indicator"] = "indicator"
    fences: tuple[float, float] | None = None

    def output_columns(self, name: str) -> list[str]:
        return [f"{name}_missing"]

    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        values, (lower, upper) = rows.numbers(name), self._ends
        return np.array([~((values >= lower) & (values <= upper))], np.int8)

    def apply_one(self, value: float | None) -> list[int]:
        lower, upper = self._ends
        return [int(value is None or not lower <= float(value) <= upper)]

    def inverse(self, outputs: Floats, kept: pd.Series | None) -> pd.Series | None:
        return None if kept is None else kept.mask(outputs[0] > 0.5)

    @property
    def _ends(self) -> tuple[float, float]:
        return self.fences or (-np.inf, np.inf)
