"""What a column of numbers and a column of labels have in common: training counts in cells, and statistics on them."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.core.frozen import Frozen
from scalegate.drift.cells import Cells, Measured
from scalegate.drift.statistics import Statistic, arcsine


class Reference(Frozen):
    @property
    @abstractmethod
    def cells(self) -> Cells: ...

    @property
    @abstractmethod
    def statistics(self) -> Sequence[Statistic]: ...

    @property
    @abstractmethod
    def novelty(self) -> float:
        """The share of a new batch that may hold what training hardly did."""

    @abstractmethod
    def measure(self, values: Any, window: Ints, windows: int) -> Measured: ...

    @property
    def training(self) -> Floats:
        return self.cells.counts

    def score(self, statistic: Statistic) -> Floats:
        return np.asarray(self.scores[self.scored.index(statistic)])

    @property
    def scored(self) -> list[Statistic]:
        return [statistic for statistic in self.statistics if statistic.score]

    @cached_property
    def scores(self) -> Floats:
        """A row for each of `scored`."""
        return np.array([statistic.score(self.cells) for statistic in self.statistics if statistic.score], float)

    def evaluate(self, measured: Measured) -> dict[Statistic, Floats]:
        """For each window, on a scale where sampling error is about one over the root of its rows."""
        sums = np.einsum("sc,wc->sw", self.scores, measured.counts)  # BLAS would start threads that fight ours
        shares = dict(zip(self.scored, arcsine(sums / measured.sizes), strict=True))
        return {each: each.measure(measured) if each.measure else shares[each] for each in self.statistics}
