"""What a version remembers of how its training periods followed one another."""

from __future__ import annotations

from functools import cached_property
from hashlib import sha256
from typing import Literal

from scalegate.core.frozen import Frozen
from scalegate.core.memory import Segment
from scalegate.core.packed import Packed
from scalegate.core.periods import Period
from scalegate.drift.baseline.wander import Wander
from scalegate.drift.forecast.metrics import METRICS, Metric
from scalegate.drift.forecast.seasons import Seasons

View = Literal["own", "against peers"]
"""A segment's series, or that less what all segments share."""


class Margins(Frozen):
    scale: Packed
    bands: Packed


class Norms(Frozen):
    """Of the whole batch, as one group; or of each segment, and last of a typical one that stands for new ones.

    Arrays end in the axes metric, column and group, or in the last two. The first column stands for the rows.
    """

    metric_names: tuple[str, ...]
    columns: tuple[str, ...]
    grids: Packed
    median: Packed
    unit: Packed
    sizes: Packed
    """The values in a usual period."""
    weights: Packed
    """Of each of the seasons' terms."""
    far: dict[View, Margins]
    """About the seasons alone."""
    near: dict[View, Margins]
    """About the forecast from recent periods."""
    absence: Packed
    """By phase and group, the chance of a period without a row."""
    wander: dict[str, Wander] = {}

    @cached_property
    def metrics(self) -> list[Metric]:
        return [METRICS[name] for name in self.metric_names]


class Repetition(Frozen):
    rows: int
    repeated: int
    """Of so many rows of the training sample, those that equal an earlier one."""
    rows_differ: bool
    """Whether rows differ even without their times and keys."""
    periods_differ: bool
    """Whether whole periods do, and each segment's rows in them."""


class Forecaster(Frozen):
    """`period` is None if parts of the training rows stood in for periods."""

    period: Period | None
    periods: int
    seasons: Seasons
    repetition: Repetition
    whole: Norms
    segment_columns: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    shares: tuple[float, ...] = ()
    """Of the training rows, for each segment."""
    by_segment: Norms | None = None

    @cached_property
    def stamp(self) -> str:
        """The same for fits that would measure a batch alike."""
        learned = [each for norms in (self.whole, self.by_segment) if norms for each in (norms.median, norms.weights)]
        return sha256("".join(each.data for each in learned).encode()).hexdigest()[:16]

    def named(self, segment: Segment) -> dict[str, str]:
        return dict(zip(self.segment_columns, segment, strict=True))
