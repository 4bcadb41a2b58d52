"""From a profile of the training rows to a forecaster."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from scalegate.config.models import Settings
from scalegate.core.chunk import ROW_BITS, Chunk, Floats, Ints, Mask, uniform
from scalegate.core.memory import Memory, Segment
from scalegate.core.periods import SECONDS, Period, clock, period_numbers
from scalegate.core.wording import listed
from scalegate.drift.baseline.bands import PERIODS_PER_FREAK
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.windows import MIN_PERIODS, STAND_IN_ROWS, STAND_INS
from scalegate.drift.forecast.digests import RowHashes
from scalegate.drift.forecast.groups import SEED
from scalegate.drift.forecast.metrics import METRICS, OF_TIMES, VOLUME, Metric
from scalegate.drift.forecast.model import Forecaster
from scalegate.drift.forecast.norms import Mapper, Periods, Replay
from scalegate.drift.forecast.seasons import Seasons
from scalegate.errors import ConfigError
from scalegate.summaries.profile import TrainingProfile
from scalegate.summaries.segments import MAX_SEGMENTS, NO_SEGMENT, among, positions_in

MAX_COLUMNS = 500
MAX_SERIES = 25_000  # segments times columns, which bounds the size of a version and of each batch's memory
MAX_PERIODS = 1100  # three years of days
PARTIAL_END = 0.75  # of the usual rows. Training may start and stop in the middle of a period
MINOR = 0.25  # of the usual segment's rows. So few may be missing for a while, however steady they were
SPARSE = 100  # periods for each that has rows. Gaps mean nothing in such a feed
RETIRED = 14  # periods without a row, at the end of training
Counter = Callable[[Callable[[Chunk], Floats]], Floats]
"""Sums a function of the time and the segment over all training rows."""


def learn_forecaster(
    profile: TrainingProfile,
    baseline: Baseline,
    settings: Settings,
    count: Counter,
    arrivals: Sequence[Memory] = (),
    map_blocks: Mapper = map,
) -> Forecaster | None:
    """None if there are too few rows to cut into periods. `map_blocks` may work in parallel."""
    rows, by = profile.sample.rows, settings.drift.segments
    segments = _segments(profile, by)
    if len(rows) < STAND_INS * STAND_IN_ROWS:
        return None
    period = baseline.calendar.period if baseline.calendar else None
    numbers, index, times = _periods(rows, settings.time, period)
    seasons, segment = Seasons.of(period, numbers), among(segments, rows, by)
    volumes = _volumes(index, segment, len(numbers), len(segments))
    if period and profile.sample.rate < 1:
        volumes = count(partial(_counted, settings, period, numbers, segments))
    periods = Periods(numbers, index, times, SECONDS.get(str(period), 1), seasons)
    replay = partial(Replay, rows, baseline.columns, _followed(baseline), periods)
    names = [name for name in baseline.columns if name not in (settings.time, *by)][:MAX_COLUMNS]

    calendar = np.arange(numbers[0], numbers[-1] + 1) if np.ptp(numbers) < SPARSE * len(numbers) else numbers
    came = partial(_came, arrivals, period, segments)
    gaps = _absence(seasons, calendar, np.isin(calendar, numbers)[:, None].astype(float), came(calendar)[:, -1:])
    whole, by_segment = replay(volumes.sum(axis=1, keepdims=True)).norms(names, gaps, map_blocks), None
    if segments:
        absence = _absence(seasons, numbers, volumes[:, :-1], came(numbers)[:, :-1])
        followed = names[: MAX_SERIES // len(segments)]
        by_segment = replay(volumes[:, :-1], segment).norms(followed, absence, map_blocks)
    cells = np.where(index < 0, -1, index * volumes.shape[1] + segment % volumes.shape[1])
    return Forecaster(
        period=period,
        periods=len(numbers),
        seasons=seasons,
        repetition=RowHashes.of(rows, baseline).repetition(cells, profile.sample.rate == 1),
        whole=whole,
        segment_columns=by,
        segments=tuple(segments),
        shares=tuple(round(profile.rows_by_segment[each] / profile.rows, 6) for each in segments),
        by_segment=by_segment,
    )


def _followed(baseline: Baseline) -> list[Metric]:
    calendar, skipped = baseline.calendar, set[Metric]()
    if not calendar or not calendar.volume:
        skipped.add(VOLUME)
    if not calendar or calendar.period not in SECONDS:
        skipped.update(OF_TIMES)
    return [metric for metric in METRICS.values() if metric not in skipped]


def _segments(profile: TrainingProfile, by: Sequence[str]) -> list[Segment]:
    if len(profile.rows_by_segment) > MAX_SEGMENTS:
        raise ConfigError(
            f"drift.segments: {listed(by)} has over {MAX_SEGMENTS:,} values, which is the limit. "
            "Choose a coarser column, such as the region."
        )
    return sorted(profile.rows_by_segment)


def _periods(rows: Chunk, time: str | None, period: Period | None) -> tuple[Ints, Ints, Floats]:
    """The periods' numbers, each row's index among those or -1, and its time."""
    if period is None:
        keys = rows.numbers(time) if time and time in rows else uniform(rows.positions, SEED + 1)
        ranks = np.argsort(np.argsort(keys, kind="stable"))
        return np.arange(STAND_INS), ranks * STAND_INS // len(rows), np.zeros(len(rows))
    own, times = _numbers(rows, time, period)
    numbers, sizes = np.unique_counts(own[~np.isnan(times)])
    is_whole = np.ones(len(numbers), bool)
    if len(numbers) > MIN_PERIODS + 1 and period != "file":
        is_whole[0] = sizes[0] >= PARTIAL_END * np.median(sizes[:MIN_PERIODS])
        is_whole[-1] = sizes[-1] >= PARTIAL_END * np.median(sizes[-MIN_PERIODS:])
    numbers = numbers[is_whole][-MAX_PERIODS:]
    return numbers, _index(numbers, own, times), times


def _numbers(rows: Chunk, time: str | None, period: Period) -> tuple[Ints, Floats]:
    if period == "file" or (seconds := clock(rows, time)) is None:
        return rows.positions >> ROW_BITS, np.zeros(len(rows))
    return period_numbers(np.nan_to_num(seconds), period), seconds


def _index(numbers: Ints, own: Ints, times: Floats) -> Ints:
    index = numbers.searchsorted(own).clip(max=len(numbers) - 1)
    return np.where((numbers[index] == own) & ~np.isnan(times), index, -1)


def _volumes(index: Ints, group: Ints, periods: int, segments: int) -> Floats:
    """Rows by period and segment, and last those of no segment."""
    cells = index * (segments + 1) + np.where(group == NO_SEGMENT, segments, group)
    return np.bincount(cells[index >= 0], minlength=periods * (segments + 1)).reshape(periods, -1).astype(float)


def _counted(settings: Settings, period: Period, numbers: Ints, segments: Sequence[Segment], rows: Chunk) -> Floats:
    index = _index(numbers, *_numbers(rows, settings.time, period))
    return _volumes(index, among(segments, rows, settings.drift.segments), len(numbers), len(segments))


def _came(arrivals: Sequence[Memory], period: Period | None, segments: Sequence[Segment], numbers: Ints) -> Mask:
    """By period and segment, and last for any segment: whether a batch came. One that was left out is no absence."""
    came = np.zeros((len(numbers), len(segments) + 1), bool)
    for batch in arrivals:
        if period and period != "file" and batch.times:
            first, last = period_numbers(np.array(batch.times), period)
            columns = [*positions_in(segments, batch.segments).tolist(), NO_SEGMENT]
            came[np.ix_((first <= numbers) & (numbers <= last), columns)] = True
    return came


@np.errstate(all="ignore")
def _absence(seasons: Seasons, numbers: Ints, volumes: Floats, came: Mask) -> Floats:
    """By phase and group, the chance of a period without rows, counted from the group's first period.

    A phase that is mostly empty, such as a closed Sunday, is set apart. Of the rest, a freak absence is overlooked,
    but no chance is below that of a Poisson count being zero, unless the counts are steadier than that.
    """
    has_begun, phases = np.cumsum(volumes, axis=0) > 0, seasons.phases(numbers)
    has_begun &= (volumes > 0) | ~came
    is_absent = has_begun & (volumes == 0)
    by_phase = (phases.T @ is_absent) / (phases.T @ has_begun)
    is_closed = ~(by_phase <= 0.5)
    is_open = has_begun & (phases @ is_closed == 0)
    count = is_open.sum(axis=0)
    seen = np.maximum((is_absent & is_open).sum(axis=0) - 1 - count // PERIODS_PER_FREAK, 0) / count
    mean = (volumes * is_open).sum(axis=0) / count
    variance = ((volumes - mean) ** 2 * is_open * ~is_absent).sum(axis=0) / count
    is_minor = mean < MINOR * np.median(volumes[volumes > 0])
    by_chance = np.exp(-mean * np.where(is_minor, 1, np.maximum(mean / variance, 1)))
    is_unsure = (count < MIN_PERIODS) | ~volumes[-RETIRED:].any(axis=0)
    return np.where(is_closed | is_unsure, 1, np.maximum(seen, by_chance))
