"""Replaying the training periods as if they were batches, to learn what to expect and how closely."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.core.packed import Packed
from scalegate.drift.baseline.labels import Labels
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import DEVIATION, Numbers, is_multiple
from scalegate.drift.baseline.wander import Wander
from scalegate.drift.forecast.groups import Groups, Marks, grouped
from scalegate.drift.forecast.margins import BORROWED_PERIODS, common, learn_margins, median, step_errors, widened
from scalegate.drift.forecast.metrics import LEVEL, ROWS_COLUMN, Metric, holds, measure, on_their_side
from scalegate.drift.forecast.model import Margins, Norms, View
from scalegate.drift.forecast.seasons import Seasons

GROUP_ROWS = 1024  # more add nothing, beside the differences between periods
BLOCK_CELLS = 200_000  # periods times groups times columns, worked on at once
REPLAYED_CELLS, REPLAYED_PERIODS = 20_000, 60  # of periods times groups, but at least so many periods
NEW_SEGMENT = 2  # its scales, over the typical segment's
FINEST_GRID = 1e-3  # in the column's units. Rounding to less loses nothing
SELDOM_ROUND = 0.8
RANK_UNIT = 0.3  # about the deviation of a rank
Arrays = dict[str, Floats]


@dataclass(frozen=True)
class Replay:
    """Training rows, each with its period's index and its group's. Either is negative for a row that has none."""

    rows: Chunk
    columns: Mapping[str, Watched]
    seasons: Seasons
    numbers: Ints
    period: Ints
    times: Floats
    length: float
    group: Ints
    volumes: Floats
    """All rows of the table, by period and group."""
    is_segmented: bool

    def norms(self, names: Sequence[str], metrics: Sequence[Metric], absence: Floats) -> Norms:
        groups = self.volumes.shape[1]
        cell = np.where((self.period < 0) | (self.group < 0), -1, self.period * groups + self.group)
        order, cells, starts = grouped(self.rows, cell, self.times, GROUP_ROWS)
        width, columns = max(BLOCK_CELLS // self.volumes.size, 1), [ROWS_COLUMN, *names]
        blocks = [
            self._block(columns[at : at + width], metrics, order, cells, starts) for at in range(0, len(columns), width)
        ]
        arrays = {key: np.concatenate([block[key] for block, _ in blocks], axis=-2) for key in blocks[0][0]}

        def margins(horizon: str) -> dict[View, Margins]:
            return {
                view: Margins(
                    scale=Packed.of(self._with_new(arrays[f"{horizon} {view} scale"], NEW_SEGMENT)),
                    bands=Packed.of(arrays[f"{horizon} {view} bands"]),
                )
                for view in self._views
            }

        return Norms(
            metric_names=tuple(metric.name for metric in metrics),
            columns=tuple(names),
            grids=Packed.of(arrays["grids"][..., 0], "<f8"),
            median=Packed.of(self._with_new(arrays["median"]), "<f8"),
            unit=Packed.of(self._with_new(arrays["unit"]), "<f8"),
            sizes=Packed.of(self._with_new(arrays["sizes"])),
            weights=Packed.of(self._with_new(arrays["weights"])),
            far=margins("far"),
            near=margins("near"),
            absence=Packed.of(self._with_new(absence)),
            wander={name: wander for _, wanders in blocks for name, wander in wanders.items()},
        )

    @property
    def _views(self) -> list[View]:
        return ["own", "against peers"] if self.is_segmented else ["own"]

    def _with_new(self, array: Floats, times: float = 1) -> Floats:
        return np.concatenate([array, times * median(array, -1)[..., None]], axis=-1) if self.is_segmented else array

    @np.errstate(all="ignore")
    def _block(
        self, names: Sequence[str], metrics: Sequence[Metric], order: Ints, cells: Ints, starts: Ints
    ) -> tuple[Arrays, dict[str, Wander]]:
        marks, (period, group) = (
            Marks.of(self.rows.at(order), names, self.columns),
            np.divmod(cells, self.volumes.shape[1]),
        )
        medians, units = self._scales(names, marks.values, self.group[order])
        grids = np.array(
            [_grids(self.columns.get(name), values) for name, values in zip(names, marks.values, strict=True)]
        ).T
        groups = Groups(
            marks,
            starts,
            medians[:, group],
            units[:, group],
            grids,
            self.times[order],
            self.length,
            self.volumes[period, group],
        )
        series = np.full((len(self.numbers), len(metrics), len(names), self.volumes.shape[1]), np.nan)
        series[period, :, :, group] = measure(groups, metrics, holds(names, self.columns)).transpose(2, 0, 1)
        sizes = np.full((len(self.numbers), 1, *series.shape[2:]), np.nan)
        sizes[period, 0, :, group] = groups.counts.T
        sizes[:, :, [name == ROWS_COLUMN for name in names]] = 1  # few rows are what is measured there, and no excuse

        weights, optimism = self.seasons.learn(self.numbers, series.reshape(len(series), -1))
        latest = slice(-max(REPLAYED_CELLS // series.shape[-1], REPLAYED_PERIODS), None)
        expected = self.seasons.terms(self.numbers[latest]) @ weights
        weights, optimism = weights.reshape(-1, *series.shape[1:]), optimism.reshape(series.shape[1:])
        residuals = (series[latest] - expected.reshape(series[latest].shape)) * optimism
        usual = median(sizes)[0]
        arrays = {"grids": grids[..., None], "median": medians, "unit": units, "sizes": usual, "weights": weights}
        for view in self._views:
            viewed = residuals if view == "own" else residuals - common(residuals)
            for horizon, errors in {"far": viewed, "near": step_errors(viewed)}.items():
                learned = learn_margins(on_their_side(errors, metrics), sizes[latest], usual)
                arrays[f"{horizon} {view} scale"], arrays[f"{horizon} {view} bands"] = learned
        at = metrics.index(LEVEL)
        levels = residuals[:, at] / widened(arrays["far own scale"][at], sizes[latest, 0], usual)
        runs = {name: run[~np.isnan(run)] for name, run in zip(names, levels.transpose(1, 2, 0), strict=True)}
        wanted = (name for name in names if self.is_segmented and len(runs[name]) > BORROWED_PERIODS)
        return arrays, {name: Wander.learn(runs[name]) for name in wanted}

    def _scales(self, names: Sequence[str], values: Floats, group: Ints) -> tuple[Floats, Floats]:
        """Each group's median and unit. A segment with few rows, or with no spread, leans on the pool's unit."""
        pooled = np.array([_scale(self.columns.get(name)) for name in names]).T[:, :, None]
        if not self.is_segmented:
            return pooled[0], pooled[1]
        groups, table = range(self.volumes.shape[1]), pd.DataFrame(values.clip(pooled[2], pooled[3]).T)
        medians = table.groupby(group).median().reindex(groups).to_numpy().T
        distances = (table - medians.T[group]).abs().groupby(group)
        own, count = (each.reindex(groups).to_numpy().T for each in (DEVIATION * distances.mean(), distances.count()))
        trust = np.where(own > 0, count / (count + BORROWED_PERIODS), 0)
        return np.where(np.isnan(medians), pooled[0], medians), pooled[1] * (own / pooled[1]) ** trust


def _scale(watched: Watched | None) -> tuple[float, float, float, float]:
    """The median, the unit and the ends of a column's marks."""
    if watched and isinstance(reference := watched.reference, Numbers):
        return reference.median, reference.unit, reference.edges[0], reference.edges[-1]
    return 0.5 if watched and isinstance(watched.reference, Labels) else 0, RANK_UNIT, 0, 1


def _grids(watched: Watched | None, values: Floats) -> tuple[float, float, float]:
    """The step that training's values are multiples of; the finest that matters and that many are not; the largest."""
    if not watched or not isinstance(reference := watched.reference, Numbers):
        return np.nan, np.nan, np.nan
    written = np.nan if reference.decimals is None else 10.0**-reference.decimals
    some = values[np.abs(values) > 0]
    some = some[:: len(some) // GROUP_ROWS + 1]
    steps = 10.0 ** (np.ceil(np.log10(FINEST_GRID * reference.unit)) + np.arange(5))
    coarser = (step for step in steps if is_multiple(some, step).sum() < SELDOM_ROUND * len(some))
    return written, next(coarser, np.nan), reference.edges[-1]
