"""Which period or file each row is from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalegate.core.chunk import ROW_BITS, Chunk, Ints
from scalegate.core.periods import Period, clock, period_name, period_numbers

NO_PERIOD = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Periods:
    period: Period
    time: str | None
    files: Sequence[str]

    def numbers(self, chunk: Chunk) -> Ints:
        if self.period == "file":
            return chunk.positions >> ROW_BITS
        if (seconds := clock(chunk, self.time)) is None:
            return np.full(len(chunk), NO_PERIOD)
        return np.where(np.isnan(seconds), NO_PERIOD, period_numbers(np.nan_to_num(seconds), self.period))

    def name(self, number: int) -> str:
        return self.files[number] if self.period == "file" else period_name(number, self.period)
