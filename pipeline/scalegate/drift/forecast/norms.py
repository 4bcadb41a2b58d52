"""Replaying the training periods as if they were batches, to learn what to expect and how closely."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.core.packed import Packed, Precision
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.wander import Wander
from scalegate.drift.forecast.groups import GROUP_ROWS, Groups, Marks, grouped
from scalegate.drift.forecast.margins import BORROWED_PERIODS, common, learn_margins, median, step_errors, widened
from scalegate.drift.forecast.metrics import LEVEL, ROWS_COLUMN, Metric, holds, measure, on_their_side
from scalegate.drift.forecast.model import Margins, Norms, View
from scalegate.drift.forecast.scales import grids, own_scales, pooled_scales
from scalegate.drift.forecast.seasons import Seasons

WHOLE_ROWS = 100_000  # of all periods together, when the whole batch is one group
BLOCK_CELLS = 200_000  # so many values, or groups in all periods, are worked on at once
REPLAYED_CELLS, REPLAYED_PERIODS = 10_000, 60  # of periods times groups, but at least so many periods
NEW_SEGMENT = 2  # its scales, over the typical segment's
Arrays = dict[str, Floats]
"""What is learned of some columns. In each array, the last axis but one is theirs."""
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Periods:
    numbers: Ints
    index: Ints
    """For each row, that of its period among the numbers, or -1."""
    times: Floats
    length: float
    seasons: Seasons


@dataclass(frozen=True)
class Replay:
    rows: Chunk
    columns: Mapping[str, Watched]
    metrics: Sequence[Metric]
    periods: Periods
    volumes: Floats
    """All rows of the table, by period and group."""
    segment: Ints | None = None
    """For each row, or -1. Without segments, each period is one group."""

    def norms(self, names: Sequence[str], absence: Floats, map_blocks: Mapper) -> Norms:
        width, columns = max(BLOCK_CELLS // max(self.volumes.size, len(self._cells[0])), 1), [ROWS_COLUMN, *names]
        blocks = list(map_blocks(self._learn, [columns[at : at + width] for at in range(0, len(columns), width)]))
        arrays = {key: np.concatenate([block[key] for block, _ in blocks], axis=-2) for key in blocks[0][0]}

        def margins(name: str) -> Margins:
            scale = self._packed(arrays[f"{name} scale"], of_new=NEW_SEGMENT)
            return Margins(scale=scale, bands=Packed.of(arrays[f"{name} bands"]))

        return Norms(
            metric_names=tuple(metric.name for metric in self.metrics),
            columns=tuple(names),
            grids=Packed.of(arrays["grids"][..., 0], "<f8"),
            median=self._packed(arrays["median"], "<f8"),
            unit=self._packed(arrays["unit"], "<f8"),
            sizes=self._packed(arrays["sizes"]),
            weights=self._packed(arrays["weights"]),
            far={view: margins(f"far {view}") for view in self._views},
            near={view: margins(f"near {view}") for view in self._views},
            absence=self._packed(absence),
            wander={name: wander for _, wanders in blocks for name, wander in wanders.items()},
        )

    @property
    def _views(self) -> list[View]:
        return ["own"] if self.segment is None else ["own", "against peers"]

    def _packed(self, array: Floats, dtype: Precision = "<f2", of_new: float = 1) -> Packed:
        """After the segments comes the typical one."""
        if self.segment is not None:
            array = np.concatenate([array, of_new * median(array, -1)[..., None]], axis=-1)
        return Packed.of(array, dtype)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Ints]:
        """The rows of each group in each period, as `grouped` gives them."""
        index, times = self.periods.index, self.periods.times
        if self.segment is None:
            return grouped(self.rows, index, times, min(GROUP_ROWS, WHOLE_ROWS // len(self.volumes)))
        cell = np.where((index < 0) | (self.segment < 0), -1, index * self.volumes.shape[1] + self.segment)
        return grouped(self.rows, cell, times, GROUP_ROWS)

    @np.errstate(all="ignore")
    def _learn(self, names: Sequence[str]) -> tuple[Arrays, dict[str, Wander]]:
        series, sizes, arrays = self._measure(names)
        numbers, seasons, shape = self.periods.numbers, self.periods.seasons, series.shape[1:]
        weights, optimism = seasons.learn(numbers, series.reshape(len(series), -1))
        latest = slice(-max(REPLAYED_CELLS // shape[-1], REPLAYED_PERIODS), None)
        expected = (seasons.terms(numbers[latest]) @ weights).reshape(-1, *shape)
        residuals, usual = (series[latest] - expected) * optimism.reshape(shape), median(sizes)[0]
        arrays |= {"sizes": usual, "weights": weights.reshape(-1, *shape)}
        for view in self._views:
            viewed = residuals if view == "own" else residuals - common(residuals)
            for name, errors in {f"far {view}": viewed, f"near {view}": step_errors(viewed)}.items():
                learned = learn_margins(on_their_side(errors, self.metrics), sizes[latest], usual)
                arrays[f"{name} scale"], arrays[f"{name} bands"] = learned
        if self.segment is None:
            return arrays, {}
        # The segments' levels, end to end, show how a level wanders.
        at = self.metrics.index(LEVEL)
        levels = residuals[:, at] / widened(arrays["far own scale"][at], sizes[latest, 0], usual)
        runs = {name: run[~np.isnan(run)] for name, run in zip(names, levels.transpose(1, 2, 0), strict=True)}
        return arrays, {name: Wander.learn(run) for name, run in runs.items() if len(run) > BORROWED_PERIODS}

    def _measure(self, names: Sequence[str]) -> tuple[Floats, Floats, Arrays]:
        """By period: the metrics, and the values that each is of. Also the scales that they were measured on."""
        (order, cells, starts), (periods, count) = self._cells, self.volumes.shape
        period, group = np.divmod(cells, count)
        marks, watched = Marks.of(self.rows.at(order), names, self.columns), list(map(self.columns.get, names))
        medians, units = pooled_scales(watched)[:2]
        if self.segment is not None:
            medians, units = own_scales(watched, marks.values, self.segment[order], count)
        steps = np.array(list(map(grids, watched, marks.values))).T
        times, volume = self.periods.times[order], self.volumes[period, group]
        groups = Groups(marks, starts, medians[:, group], units[:, group], steps, times, self.periods.length, volume)
        series, sizes = (np.full((periods, rows, len(names), count), np.nan) for rows in (len(self.metrics), 1))
        series[period, :, :, group] = measure(groups, self.metrics, holds(names, self.columns)).transpose(2, 0, 1)
        sizes[period, 0, :, group] = groups.counts.T
        sizes[:, :, marks.of_rows] = 1  # few rows are what is measured there, and no excuse
        return series, sizes, {"grids": steps[..., None], "median": medians, "unit": units}
