"""The forecast of a series, and how far from it ordinary periods fall.

Arrays end in three axes: metric, column and group. Series are residuals: what is left after the seasons.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.drift.baseline.bands import learn_bands, tail_lengths
from scalegate.drift.baseline.windows import MIN_PERIODS

RECENT = 5  # periods, whose median two freaks cannot move
MIN_PEERS = 3  # of two segments, neither is the odd one out
BORROWED_PERIODS = 4  # a segment's scale counts that of the typical segment as so many periods of its own
MIN_SCALE = 0.01
LEAST_NOISE = 0.6  # in scales: about the decay length of a normal tail


def median(array: Floats, axis: int = 0) -> Floats:
    """Of what is not NaN. This is many times as fast as `np.nanmedian`, and does not warn."""
    count = np.sum(~np.isnan(array), axis=axis, keepdims=True)
    ordered = np.sort(array, axis=axis)
    lower, upper = (np.take_along_axis(ordered, np.maximum(rank, 0), axis) for rank in ((count - 1) // 2, count // 2))
    return np.asarray(((lower + upper) / 2).squeeze(axis))


def common(residuals: Floats) -> Floats:
    """What all segments of a period share, such as the weather."""
    enough = np.sum(~np.isnan(residuals), axis=-1) >= MIN_PEERS
    return np.where(enough, median(residuals, -1), np.nan)[..., None]


@dataclass(frozen=True)
class Forecast:
    """A series is expected between the median of its recent values and the last one, so a step is a surprise once."""

    usual: Floats
    last: Floats
    age: Floats
    """Of the last value, in periods. It counts as older if there are few."""

    @classmethod
    def of(cls, past: Floats, ages: Floats) -> Forecast:
        """`past` has the latest period first, and NaN for what is not to be learned from."""
        is_known = ~np.isnan(past)
        latest, count = is_known.argmax(axis=0), np.minimum(is_known.sum(axis=0), RECENT)
        if len(past) > RECENT:
            past = np.where(np.cumsum(is_known, axis=0, dtype=np.int8) <= RECENT, past, np.nan)
        last = np.take_along_axis(past, latest[None], 0)[0]
        return cls(median(past), last, np.maximum(ages[latest], 1) + 1 - count / RECENT)

    def error(self, values: Floats) -> Floats:
        return values - np.clip(values, np.minimum(self.usual, self.last), np.maximum(self.usual, self.last))


def step_errors(series: Floats) -> Floats:
    """Each period's error, had it been forecast from those before it. The first has none."""
    varies, errors = np.fmax.reduce(series) > np.fmin.reduce(series), series * 0  # most shares are always zero
    padded = np.concatenate([np.full((RECENT, varies.sum()), np.nan), series[:, varies]])
    past = np.stack([padded[RECENT - lag : -lag] for lag in range(1, RECENT + 1)])
    errors[:, varies] = Forecast.of(past, np.arange(1.0, RECENT + 1)).error(series[:, varies])
    return errors


def widened(scale: Floats, sizes: Floats, usual_sizes: Floats) -> Floats:
    """By the further sampling error of a group with fewer values than usual. One value's is about 1."""
    return np.sqrt(scale**2 + np.maximum(1 / np.maximum(sizes, 1) - 1 / np.maximum(usual_sizes, 1), 0))


@np.errstate(all="ignore")
def learn_margins(errors: Floats, sizes: Floats, usual_sizes: Floats) -> tuple[Floats, Floats]:
    """Each series' scale; and for each metric and column, a band in such scales and the periods that it is from.

    The band is that of each period's worst segment (Westfall and Young, 1993), so one budget covers all of them.
    """
    count = np.sum(~np.isnan(errors), axis=0)
    squares = np.nansum(errors**2, axis=0)
    typical = np.sqrt(median(np.where(count >= BORROWED_PERIODS, squares / count, np.nan), -1))[..., None]
    borrowed = widened(typical, usual_sizes, median(usual_sizes, -1)[..., None])
    scale = np.maximum(np.sqrt((squares + BORROWED_PERIODS * borrowed**2) / (count + BORROWED_PERIODS)), MIN_SCALE)

    worst = np.fmax.reduce(np.abs(errors) / widened(scale, sizes, usual_sizes), axis=-1)
    ordered, periods = np.sort(worst.reshape(len(worst), -1).T), np.sum(~np.isnan(worst), axis=0).ravel()
    bands = np.full((3, len(periods)), np.nan)
    for size in np.unique(periods[periods >= MIN_PERIODS - 1]).tolist():
        alike = periods == size
        bands[:2, alike] = np.array(learn_bands(ordered[alike, :size], size, LEAST_NOISE)).T[2:]
        bands[2, alike] = size
    return scale, bands.reshape(3, *scale.shape[:-1], 1)


def limits(bands: Floats, chance: float) -> Floats:
    """In scales. NaN where too few periods had the metric."""
    anchor, length, periods = bands
    lengths = np.full(periods.shape, np.nan)
    for size in np.unique(periods[periods > 0]).tolist():
        lengths[periods == size] = tail_lengths(int(size), chance)
    return np.asarray(anchor + lengths * length)
