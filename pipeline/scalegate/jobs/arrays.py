"""Scaling numbers that are already in memory, with the batch path's arithmetic and none of its checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scalegate.chunk import Floats
from scalegate.errors import InvalidValue
from scalegate.jobs.engine import Engine
from scalegate.jobs.scan import Plan
from scalegate.outliers import Fences
from scalegate.scaling.scaler import Scaler
from scalegate.tables.piece import Reading
from scalegate.transform import Scale, Treatment
from scalegate.wording import counted, number, quoted

Table = TypeVar("Table", pd.DataFrame, NDArray[Any])
BLOCK_CELLS = 2**18  # a block and its result stay in cache through every step
UNSCALED = Scaler(method="none", center=0, scale=1)


class Steps:
    """All that happens to some columns, which lie on the last axis. Those that are not scaled pass through."""

    def __init__(self, plan: Plan, names: Sequence[str]) -> None:
        own = [plan.parameters.get(name) for name in names]
        declared = [plan.schema.columns[name] if name in plan.parameters else None for name in names]
        self.names = names
        self.treat = Treatment([each.fences if each else Fences() for each in own])
        self.scale = Scale([each.scaler if each else UNSCALED for each in own])
        self._hides_infinity = any(
            each.fences.changes_values or each.scaler.clip or each.scaler.curve for each in own if each
        )
        self._sentinels = _numbers_among(plan.settings.read.na_values)
        defaults = np.array([each.default if each else None for each in declared], np.float64)
        singles = np.array([each is not None and each.dtype == "float32" for each in declared])
        self._defaults = None if np.isnan(defaults).all() else defaults
        self._singles = singles if singles.any() else None

    def read(self, values: Floats) -> Floats:
        """The values as reading a batch would leave them."""
        for sentinel in self._sentinels:
            values = np.where(values == sentinel, np.nan, values)
        if self._defaults is not None:
            values = np.where(np.isnan(values), self._defaults, values)
        if self._singles is not None:
            with np.errstate(over="ignore"):
                values = np.where(self._singles, values.astype(np.float32), values)
        return values

    def scaled(self, values: Floats, out: Floats | None = None) -> Floats:
        """Treat and scale what `read` returned. A batch would lose the row of a value that is refused here."""
        scaled = self.scale(self.treat(values), out)
        infinite = np.isinf(scaled)
        if self._hides_infinity:
            infinite |= np.isinf(values)
        if np.count_nonzero(infinite):
            place = tuple(np.argwhere(infinite)[0])
            raise InvalidValue(
                f'column "{self.names[place[-1]]}": {number(values[place])} cannot be scaled. '
                "Correct it, or use apply, which quarantines such rows."
            )
        return scaled

    def table(self, values: Floats, engine: Engine) -> Floats:
        """Read and scale rows, on all cores if there are enough."""
        out = np.empty_like(values)
        _by_block(lambda rows: self.scaled(self.read(values[rows]), out[rows]), values, engine)
        return out


def to_frame(values: Floats, engine: Engine) -> pd.DataFrame:
    """A frame whose columns are contiguous. Copying by blocks is three times as fast as `np.asfortranarray`."""
    if values.flags.f_contiguous:
        return pd.DataFrame(values, copy=False)
    out = np.empty_like(values, order="F")
    _by_block(lambda rows: np.copyto(out[rows], values[rows]), values, engine, BLOCK_CELLS // 8)
    return pd.DataFrame(out, copy=False)


def mapped(
    plan: Plan, data: Table, columns: Sequence[str] | None, step: Callable[[Steps, Floats], Floats], complete: bool
) -> Table:
    """A copy of the data, with its scaled columns put through `step`. If `complete`, none may be absent."""
    if columns is None:
        columns = [str(label) for label in data.columns] if isinstance(data, pd.DataFrame) else list(plan.parameters)
    if np.ndim(data) != 2 or np.shape(data)[1] != len(columns):
        raise InvalidValue(
            f"data: its shape is {np.shape(data)}. Pass rows of {counted(len(columns), 'column')}: {quoted(columns)}."
        )
    names = Reading(plan.settings.read, plan.schema).rename(columns)
    absent = sorted(name for name in plan.parameters.keys() - names if plan.schema.columns[name].required)
    if absent and complete:
        raise InvalidValue(f"data: it lacks {quoted(absent)}. Pass every scaled column.")
    if not isinstance(data, pd.DataFrame):
        return step(Steps(plan, names), _floats(data))
    # An integer that nothing changes may be a key, too long for a float.
    floats = {name for name, column in plan.schema.columns.items() if column.dtype.startswith("float")}
    touched = {name for name, own in plan.parameters.items() if own.changes_values or name in floats}
    places = [index for index, name in enumerate(names) if name in touched]
    values = step(Steps(plan, [names[index] for index in places]), _floats(data.iloc[:, places]))
    changed = dict(zip(places, values.T, strict=True))
    parts = {index: changed.get(index, series) for index, (_, series) in enumerate(data.reset_index(drop=True).items())}
    frame = pd.DataFrame(parts, copy=False)
    return frame.set_axis(data.index).set_axis(data.columns, axis="columns")


def _by_block(work: Callable[[slice], object], values: Floats, engine: Engine, cells: int = BLOCK_CELLS) -> None:
    step = max(cells // max(values.shape[1], 1), 1)
    if len(values) <= step:
        work(slice(None))
    else:
        engine.each(work, [slice(start, start + step) for start in range(0, len(values), step)])


def _floats(data: pd.DataFrame | NDArray[Any]) -> Floats:
    try:
        return data.to_numpy(np.float64, na_value=np.nan) if isinstance(data, pd.DataFrame) else np.asarray(data, float)
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"data: {error}. Pass numbers, or use apply, which reports each bad row.") from None


def _numbers_among(texts: Sequence[str]) -> list[float]:
    found = []
    for text in texts:
        with suppress(ValueError):
            found.append(float(text))
    return found
