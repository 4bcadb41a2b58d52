"""Measuring each training period as if it were a batch, to learn the bands of ordinary ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import hypot, sqrt

import numpy as np

from scalegate.chunk import Floats, Mask
from scalegate.drift.bands import Band, learn_band
from scalegate.drift.baseline import Watched
from scalegate.drift.column import level_of
from scalegate.drift.periods import MIN_PERIODS, Windows
from scalegate.drift.reference import Numbers, arcsine
from scalegate.drift.trend import learn_wander

MIN_VALUES = 3
RARE = ("unseen", "below", "above")
Statistics = Callable[[int], tuple[Mapping[str, Floats], Floats]]
"""From how many of the finest windows make one, to each statistic by window, and the values in each."""


def calibrated(columns: Mapping[str, Watched], windows: Windows, name: str) -> Watched:
    watched, rows = columns[name], windows.rows
    missing, everywhere = rows.missing(name), np.ones(len(rows), bool)
    shares = {"missing": missing}
    if watched.companion:
        shares["alone"] = missing & ~rows.missing(watched.companion.name)
    sources = [(_means(windows, everywhere, shares, arcsine), 1.0)]
    if watched.relation:
        residuals = watched.relation.residuals(name, partial(level_of, columns, rows))
        strays = {"offset": residuals, "scatter": np.abs(residuals)}
        sources.append((_means(windows, np.isfinite(residuals), strays, np.asarray), watched.relation.deviation))
    if watched.reference:
        sources.append((_of_values(watched, windows, name), 1.0))

    least = min(MIN_VALUES, max(int(np.median(windows.sizes)), 1))
    bands: dict[int, dict[str, Band]] = {parts: {} for parts in windows.scales}
    wander = None
    for parts in windows.scales:
        for source, deviation in sources:
            statistics, sizes = source(windows.cuts // parts)
            if (usable := sizes >= least).sum() >= MIN_PERIODS:
                noise = deviation / sqrt(np.median(sizes[usable]))
                # Where whole periods rise and fall, rare values come in bursts that the history may not hold yet.
                bursts = hypot(noise, min(statistics["level"][usable].std(), 1) / 4) if "level" in statistics else noise
                bands[parts] |= {
                    key: learn_band(values[usable], bursts if key in RARE else noise, key == "level")
                    for key, values in statistics.items()
                }
                wander = learn_wander(statistics["level"][usable]) if parts == 1 and "level" in statistics else wander
    return watched.model_copy(update={"bands": bands, "wander": wander})


def _means(
    windows: Windows, used: Mask, values: Mapping[str, Floats | Mask], scale: Callable[[Floats], Floats]
) -> Statistics:
    every = used.all()
    window = windows.window if every else windows.window[used]
    counts = windows.counts if every else np.bincount(window, minlength=windows.count)
    sums = {
        key: np.bincount(window, own if every else own[used], windows.count) if own.any() else np.zeros(windows.count)
        for key, own in values.items()
    }

    def statistics(run: int) -> tuple[Mapping[str, Floats], Floats]:
        sizes = counts.reshape(-1, run).sum(axis=1)
        return {key: scale(own.reshape(-1, run).sum(axis=1) / np.maximum(sizes, 1)) for key, own in sums.items()}, sizes

    return statistics


def _of_values(watched: Watched, windows: Windows, name: str) -> Statistics:
    reference, rows = watched.reference, windows.rows
    assert reference
    present = np.isfinite(rows.numbers(name)) if isinstance(reference, Numbers) else ~rows.missing(name)
    rows = rows.where(present)
    values = rows.numbers(name) if isinstance(reference, Numbers) else rows.column(name)
    measured = reference.measure(values, windows.window if present.all() else windows.window[present], windows.count)

    def statistics(run: int) -> tuple[Mapping[str, Floats], Floats]:
        joined = measured.joined(run)
        return reference.statistics(joined), joined.counts.sum(axis=1)

    return statistics
