"""Everything that is known about one column of a batch, set beside its baseline."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.baseline.bands import Bands
from scalegate.drift.baseline.formats import Formats
from scalegate.drift.baseline.labels import present_labels
from scalegate.drift.baseline.model import Baseline, Calendar, Watched, level_of
from scalegate.drift.baseline.numbers import Numbers, counts_up
from scalegate.drift.baseline.relations import MAX_RESIDUAL, Relation
from scalegate.drift.baseline.windows import FINEST, QUARTERS, windows_at
from scalegate.drift.detect.comparison import Alarms, FormatComparison, LabelComparison, NumberComparison
from scalegate.drift.detect.evidence import bounded_surprise, share_effect, threshold
from scalegate.drift.statistics import ALONE, MISSING, OFFSET, SCATTER, SPREAD, Statistic, arcsine
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite

SMALL_STRAY, MIN_DEVIATION = 0.25, 0.05  # in levels. The first is doubled for few residuals
MIN_RESIDUALS, FEW_RESIDUALS = 5, 30
NEXT_COUNTS, LATER_COUNTS = 0.5, 20  # how far past training a counter may be, in its ranges: without times, and with
# A batch's rows, against those of a usual period: what passes for a quarter, and for a whole one.
QUARTER_ROWS, FEWEST_ROWS, MOST_ROWS = 0.4, 0.75, 1.5
NEAR_THE_FEWEST = 0.9
Values = NumberComparison | LabelComparison | FormatComparison


@dataclass(frozen=True)
class Gaps:
    """How many rows of the batch, and what share of the training rows, are missing in some way."""

    statistic: Statistic
    count: int
    rows: int
    usual: float
    training_rows: int
    bands: Bands

    @property
    def share(self) -> float:
        return self.count / self.rows

    @cached_property
    def alarm(self) -> float:
        """The effect size if this is out of the ordinary, else 0."""
        if self.share == self.usual or not self.bands.exceeded(self.statistic, float(arcsine(self.share))):
            return 0
        effect = share_effect(self.count, self.rows, self.usual, self.training_rows, threshold(self.bands.chance))
        return max(effect, 0) if self.statistic.rises_only else effect


@dataclass(frozen=True)
class Residuals:
    """How a batch's values sit against what their partners predict."""

    relation: Relation
    values: Floats
    training_rows: int
    bands: Bands

    @property
    def offset(self) -> float:
        return float(self.values.mean())

    @property
    def are_ordinary(self) -> bool:
        return len(self.values) >= MIN_RESIDUALS and abs(self.offset) < 2 * SMALL_STRAY and not self.alarms

    @cached_property
    def alarms(self) -> Alarms:
        """In standard deviations of a training residual."""
        if len(self.values) < MIN_RESIDUALS:
            return {}
        deviation, scatter = max(self.relation.deviation, MIN_DEVIATION), float(np.abs(self.values).mean())
        # The mismatches that training happened not to hold count as one of the largest size.
        variance = deviation**2 + MAX_RESIDUAL**2 / self.training_rows
        rows = 1 / (1 / len(self.values) + 1 / self.training_rows)
        least = SMALL_STRAY if len(self.values) >= FEW_RESIDUALS else 2 * SMALL_STRAY
        measured = {OFFSET: (self.offset, abs(self.offset)), SCATTER: (scatter, scatter - self.relation.scatter)}
        return {
            statistic: size / deviation
            for statistic, (value, size) in measured.items()
            if size > least
            and bounded_surprise(size, variance, MAX_RESIDUAL, rows) > threshold(self.bands.chance)
            and self.bands.exceeded(statistic, value)
        }


@dataclass(frozen=True)
class Compared:
    """`values` is None if the batch has none, or if only the missing share is watched."""

    watched: Watched
    missing: Gaps
    alone: Gaps | None
    values: Values | None
    residuals: Residuals | None

    @property
    def missing_alarm(self) -> float:
        return self.missing.alarm or (self.alone.alarm if self.alone else 0)

    @property
    def alarms(self) -> Alarms:
        return self.values.alarms if self.values else {}

    @cached_property
    def continues(self) -> bool:
        """Whether values that only counted up in training carry on from where they stopped."""
        if not self.watched.counts_up or not isinstance(self.values, NumberComparison) or self.missing.count:
            return False
        (first, *_, last), values = self.values.reference.edges, self.values.values
        if self.missing.bands.periods:  # the training rows were in order of time, and a batch may come long after
            return bool(last < values.min() <= last + LATER_COUNTS * (last - first)) and not (values % 1).any()
        return bool(last < values.min() <= last + NEXT_COUNTS * (last - first)) and counts_up(values)


def compare(baseline: Baseline, profile: Profile, names: list[str], chance: float) -> dict[str, Compared]:
    """`chance` is each column's share of the false-alarm budget."""
    sample, levels = profile.sample.rows, cache(partial(level_of, baseline.columns, profile.sample.rows))
    columns = {}
    for name in names:
        watched = baseline.columns[name]
        bands = _bands(watched, baseline.calendar, profile.sample.seen, chance)
        absent = profile.rows - profile.present(name)
        missing = Gaps(MISSING, absent, profile.rows, watched.missing / baseline.rows, baseline.rows, bands)
        alone = residuals = None
        if (companion := watched.companion) and companion.name in names and len(sample):
            count = int(np.count_nonzero(sample.missing(name) & ~sample.missing(companion.name)))
            alone = Gaps(ALONE, count, len(sample), companion.alone, baseline.rows, bands)
        if (relation := watched.relation) and all(partner in names for partner in relation.weights):
            values = finite(relation.residuals(name, levels))
            residuals = Residuals(relation, values, baseline.rows - watched.missing, bands)
        columns[name] = Compared(watched, missing, alone, _values(name, watched, profile, bands), residuals)
    return columns


def _values(name: str, watched: Watched, profile: Profile, bands: Bands) -> Values | None:
    reference, sample = watched.reference, profile.sample.rows
    if reference is None:
        return None
    if not any(statistic in bands for statistic in reference.scored):  # too few values in each period to learn from
        bands = Bands(chance=bands.chance)
    if isinstance(reference, Numbers):
        numbers = finite(sample.numbers(name))
        return NumberComparison(reference, numbers, bands) if len(numbers) else None
    if not len(texts := present_labels(sample, name)):
        return None
    if isinstance(reference, Formats):
        return FormatComparison(reference, texts, bands)
    return LabelComparison(reference, texts, bands)


def _bands(watched: Watched, calendar: Calendar | None, rows: int, chance: float) -> Bands:
    """A part of a period strays further than a whole one. It is a mixture of smaller parts, so their bands hold it."""
    if calendar is None:
        return Bands(chance=chance)
    fewest, most = np.exp(calendar.volume[::2]) if calendar.volume else (calendar.rows, calendar.rows)
    is_whole = rows >= min(FEWEST_ROWS * calendar.rows, NEAR_THE_FEWEST * fewest)
    parts = 1
    if not is_whole:
        parts = min(QUARTERS if rows >= QUARTER_ROWS * calendar.rows else FINEST, max(watched.bands, default=1))
    learned = dict(watched.bands.get(parts, {}))
    if not is_whole or rows > max(MOST_ROWS * calendar.rows, most):
        learned.pop(SPREAD.name, None)  # the spread within a period says nothing of that within more time, or less
    return Bands(learned, windows_at(calendar.periods, parts), chance)
