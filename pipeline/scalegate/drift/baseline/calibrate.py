"""Measuring each training period as if it were a batch, to learn the bands of ordinary ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import hypot, sqrt

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.drift.baseline.bands import Band, learn_bands
from scalegate.drift.baseline.labels import present_labels
from scalegate.drift.baseline.model import Watched, level_of
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.baseline.wander import Wander
from scalegate.drift.baseline.windows import MIN_PERIODS, Windows
from scalegate.drift.statistics import ALONE, LEVEL, MISSING, OF_RESIDUALS, Statistic, arcsine

MIN_VALUES = 3
BURST, BURST_OF_FEW = 1 / 4, 3
"""The noise of a bursty statistic, as a share of the level's swing: the first, plus the second over the periods."""


@dataclass(frozen=True)
class _Series:
    """Statistics by window, over so many values, each of which has about this deviation."""

    statistics: Mapping[Statistic, Floats]
    sizes: Floats | Ints
    deviation: float = 1


def calibrated(columns: Mapping[str, Watched], windows: Windows, name: str) -> Watched:
    least, periods = min(MIN_VALUES, int(windows.sizes.max())), len(windows.sizes)
    bands: dict[int, dict[str, Band]] = {parts: {} for parts in windows.scales}
    wander = None
    for series in _series(columns, windows, name):
        statistics, table = list(series.statistics), np.array(list(series.statistics.values()))
        for parts, of_scale in windows.scales.items():
            usable = of_scale[series.sizes[of_scale] >= least]
            if len(usable) < MIN_PERIODS:
                continue
            noise = bursts = series.deviation / sqrt(series.sizes[usable].mean())
            if LEVEL in statistics:
                levels = series.statistics[LEVEL][usable]
                bursts = hypot(noise, min(levels.std(), 1) * (BURST + BURST_OF_FEW / periods))
                if parts == 1:
                    wander = Wander.learn(levels)
            noises = np.array([bursts if statistic.is_bursty else noise for statistic in statistics])
            learned = learn_bands(table[:, usable], periods, noises, np.array([each is LEVEL for each in statistics]))
            bands[parts] |= {statistic.name: band for statistic, band in zip(statistics, learned, strict=True)}
    return columns[name].model_copy(update={"bands": bands, "wander": wander})


def _series(columns: Mapping[str, Watched], windows: Windows, name: str) -> Iterator[_Series]:
    watched, rows, window, count = columns[name], windows.rows, windows.window, len(windows.counts)
    missing = rows.missing(name)
    gaps = {MISSING: missing}
    if watched.companion:
        gaps[ALONE] = missing & ~rows.missing(watched.companion.name)
    shares = {statistic: arcsine(_means(window[gap], None, windows.counts)) for statistic, gap in gaps.items()}
    yield _Series(shares, windows.counts)

    if watched.relation:
        residuals = watched.relation.residuals(name, partial(level_of, columns, rows))
        known = np.isfinite(residuals)
        sizes = np.bincount(window[known], minlength=count)
        means = {
            each: _means(window[known], each.score(residuals[known]), sizes) for each in OF_RESIDUALS if each.score
        }
        yield _Series(means, sizes, watched.relation.deviation)
    if reference := watched.reference:
        if isinstance(reference, Numbers):
            present = np.isfinite(numbers := rows.numbers(name))
            measured = reference.measure(numbers[present], window[present], count)
        else:
            measured = reference.measure(present_labels(rows, name), window[~missing], count)
        yield _Series(reference.evaluate(measured), measured.counts.sum(axis=1))


def _means(window: Ints, values: Floats | None, sizes: Ints) -> Floats:
    return np.asarray(np.bincount(window, values, len(sizes)) / np.maximum(sizes, 1))
