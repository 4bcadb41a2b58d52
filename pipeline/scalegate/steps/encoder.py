"""What every encoder is: a step that makes columns of numbers from a column of any type."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.core.frozen import Frozen

Outputs = NDArray[Any]
"""One row for each output column, so that each is contiguous. NaN is a null."""


class Encoder(Frozen):
    """Its outputs take the place of its column, or follow it if it `keeps_column`."""

    keeps_column: bool = True

    @abstractmethod
    def output_columns(self, name: str) -> list[str]: ...

    @abstractmethod
    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        """`folds` has each training row's fold, and -1 for any other row."""

    @abstractmethod
    def apply_one(self, value: Any) -> Sequence[float | None]:
        """What `apply` gives for one cell, which is None if it is missing."""

    def inverse(self, outputs: Floats, kept: pd.Series | None) -> pd.Series | None:
        """The column that these outputs came from, or None if they do not tell. `kept` is it, if it is still there."""
        return kept
