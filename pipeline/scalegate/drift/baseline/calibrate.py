"""Measuring each training period as if it were a batch, to learn the bands of ordinary ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import hypot, sqrt

import numpy as np

from scalegate.core.chunk import Floats, Ints, Mask
from scalegate.drift.baseline.bands import Band, learn_bands
from scalegate.drift.baseline.labels import present_labels
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import Numbers, arcsine
from scalegate.drift.baseline.windows import MIN_PERIODS, Windows
from scalegate.drift.detect.column import level_of
from scalegate.drift.detect.trend import learn_wander

MIN_VALUES = 3
RARE = ("unseen", "below", "above")


@dataclass(frozen=True)
class _Measures:
    """Statistics by window, over so many values, each of which has about this deviation."""

    statistics: Mapping[str, Floats]
    sizes: Floats | Ints
    deviation: float = 1


def calibrated(columns: Mapping[str, Watched], windows: Windows, name: str) -> Watched:
    least = min(MIN_VALUES, int(windows.sizes.max()))
    bands: dict[int, dict[str, Band]] = {parts: {} for parts in windows.scales}
    wander, periods = None, len(windows.sizes)
    for measures in _measures(columns, windows, name):
        names, table = list(measures.statistics), np.array(list(measures.statistics.values()))
        for parts, own in windows.scales.items():
            usable = own[measures.sizes[own] >= least]
            if len(usable) < MIN_PERIODS:
                continue
            noise = bursts = measures.deviation / sqrt(measures.sizes[usable].mean())
            if "level" in names:
                levels = measures.statistics["level"][usable]
                wander = learn_wander(levels) if parts == 1 else wander
                # Where whole periods rise and fall, rare values come in bursts that the history may not hold yet.
                bursts = hypot(noise, min(levels.std(), 1) * (1 / 4 + 3 / periods))
            noises = np.array([bursts if key in RARE else noise for key in names])
            learned = learn_bands(table[:, usable], periods, noises, np.array(names) == "level")
            bands[parts] |= zip(names, learned, strict=True)
    return columns[name].model_copy(update={"bands": bands, "wander": wander})


def _measures(columns: Mapping[str, Watched], windows: Windows, name: str) -> Iterator[_Measures]:
    watched, rows, window, count = columns[name], windows.rows, windows.window, len(windows.counts)
    missing = rows.missing(name)
    gaps = {"missing": missing}
    if watched.companion:
        gaps["alone"] = missing & ~rows.missing(watched.companion.name)
    shares = {key: arcsine(_means(window[own], None, windows.counts)) for key, own in gaps.items()}
    yield _Measures(shares, windows.counts)

    if watched.relation:
        residuals = watched.relation.residuals(name, partial(level_of, columns, rows))
        known: Mask = np.isfinite(residuals)
        sizes = np.bincount(window[known], minlength=count)
        strays = {"offset": residuals[known], "scatter": np.abs(residuals[known])}
        yield _Measures(
            {key: _means(window[known], own, sizes) for key, own in strays.items()}, sizes, watched.relation.deviation
        )

    if reference := watched.reference:
        if isinstance(reference, Numbers):
            present = np.isfinite(numbers := rows.numbers(name))
            measured = reference.measure(numbers[present], window[present], count)
        else:
            measured = reference.measure(present_labels(rows, name), window[~missing], count)
        yield _Measures(reference.statistics(measured), measured.counts.sum(axis=1))


def _means(window: Ints, values: Floats | None, sizes: Ints) -> Floats:
    return np.asarray(np.bincount(window, values, len(sizes)) / np.maximum(sizes, 1))
