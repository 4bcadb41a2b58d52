"""Scaling numbers that are already in memory, with the batch path's arithmetic and none of its checks."""

from collections.abc import Callable, Collection, Sequence
from itertools import compress, zip_longest
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scalegate.core.chunk import Floats
from scalegate.core.schema import typed
from scalegate.core.wording import counted, number, quoted
from scalegate.engine.engine import Engine
from scalegate.errors import InvalidValue
from scalegate.jobs.scan import Plan
from scalegate.parse.numbers import missing_numbers
from scalegate.steps.chain import Chain

FrameOrArray = TypeVar("FrameOrArray", pd.DataFrame, NDArray[Any])
BLOCK_CELLS = 2**18  # a block and its result stay in cache through every step


class NumberColumns:
    """Some columns of numbers, on the last axis. Those that are not scaled pass through.

    `singles` are the ones that came as float32, in which a mark for missing has been rounded.
    """

    def __init__(self, plan: Plan, names: Sequence[str], singles: Collection[str] = ()) -> None:
        declared = [plan.schema.columns.get(name) for name in names]
        self._names = names
        self.chain = Chain([plan.parameters[name].steps if name in plan.parameters else () for name in names])
        self._is_scaled = np.array([name in plan.parameters for name in names], bool)
        is_single = np.array([column is not None and column.dtype == "float32" for column in declared], bool)
        self._singles = is_single if is_single.any() else None
        defaults = np.array([column.default if column and column.is_number else None for column in declared], float)
        self._defaults = None if np.isnan(defaults).all() else defaults
        singles = {*singles, *compress(names, is_single)}
        marks = [missing_numbers(plan.settings.read.missing_in(name), name in singles) for name in names]
        self._marks = list(np.array(list(zip_longest(*marks, fillvalue=np.nan))))

    def read(self, values: Floats) -> Floats:
        """The values as reading a batch would leave them."""
        for marks in self._marks:
            values = np.where(values == marks, np.nan, values)
        if self._defaults is not None:
            values = np.where(np.isnan(values), self._defaults, values)
        if self._singles is not None:
            with np.errstate(over="ignore"):
                values = np.where(self._singles, values.astype(np.float32), values)
        return values

    def scaled(self, values: Floats, out: Floats | None = None) -> Floats:
        """Scale what `read` returned. A batch would lose the row of a value that is refused here."""
        scaled = self.chain.apply(values, out)
        infinite = np.isinf(scaled)
        if not self.chain.keeps_infinity:
            infinite |= np.isinf(values)
        if np.count_nonzero(infinite):
            for *row, column in np.argwhere(infinite & self._is_scaled):
                raise InvalidValue(
                    f'column "{self._names[column]}": {number(values[*row, column])} cannot be scaled. '
                    "Correct it, or use apply, which quarantines such rows."
                )
        return scaled

    def scale_in_blocks(self, values: Floats, engine: Engine) -> Floats:
        out = np.empty_like(values)
        _by_block(lambda rows: self.scaled(self.read(values[rows]), out[rows]), values, engine)
        return out


def scale(plan: Plan, data: FrameOrArray, columns: Sequence[str] | None, engine: Engine) -> FrameOrArray:
    names = _names(plan, data, columns)
    if absent := sorted(name for name in plan.parameters.keys() - names if plan.schema.columns[name].required):
        raise InvalidValue(f"data: it lacks {quoted(absent)}. Pass every scaled column.")
    if not isinstance(data, pd.DataFrame):
        singles = names if getattr(data, "dtype", None) == np.float32 else []
        return NumberColumns(plan, names, singles).scale_in_blocks(_floats(data), engine)

    frame = data.set_axis(names, axis="columns").reset_index(drop=True)
    floats = _taken_as_floats(plan, names)
    numbers = NumberColumns(plan, floats, list(compress(names, map(_is_single, frame.dtypes))))
    scaled = _by_name(floats, numbers.scale_in_blocks(_floats(frame[floats]), engine))
    series = scaled | {name: _read_unscaled(plan, name, frame[name]) for name in names if name not in scaled}
    labels = dict(zip(names, data.columns, strict=True))
    return _frame({labels[name]: series[name] for name in plan.in_order(names)}, data.index)


def inverse(plan: Plan, data: FrameOrArray, columns: Sequence[str] | None) -> FrameOrArray:
    names = _names(plan, data, columns)
    if not isinstance(data, pd.DataFrame):
        return NumberColumns(plan, names).chain.inverse(_floats(data))
    frame = data.set_axis(names, axis="columns").reset_index(drop=True)
    floats = _taken_as_floats(plan, names)
    series = dict(frame.items()) | _by_name(floats, NumberColumns(plan, floats).chain.inverse(_floats(frame[floats])))
    return _frame(dict(zip(data.columns, series.values(), strict=True)), data.index)


def to_frame(values: Floats, engine: Engine) -> pd.DataFrame:
    """A frame whose columns are contiguous. Copying by blocks is three times as fast as `np.asfortranarray`."""
    if values.flags.f_contiguous:
        return pd.DataFrame(values, copy=False)
    out = np.empty_like(values, order="F")
    _by_block(lambda rows: np.copyto(out[rows], values[rows]), values, engine, BLOCK_CELLS // 8)
    return pd.DataFrame(out, copy=False)


def missing_marks(plan: Plan, name: str, is_single: bool = False) -> list[str | float]:
    """The cells that mean missing in a column that is not scaled."""
    column, na_values = plan.schema.columns[name], plan.settings.read.missing_in(name)
    if column.dtype == "str":
        return list(na_values)
    return list(missing_numbers(na_values, is_single or column.dtype == "float32")) if column.is_number else []


def _names(plan: Plan, data: FrameOrArray, columns: Sequence[str] | None) -> list[str]:
    if columns is None:
        columns = [str(label) for label in data.columns] if isinstance(data, pd.DataFrame) else list(plan.parameters)
    if np.ndim(data) != 2 or np.shape(data)[1] != len(columns):
        raise InvalidValue(
            f"data: its shape is {np.shape(data)}. Pass rows of {counted(len(columns), 'column')}: {quoted(columns)}."
        )
    return plan.reading().rename(columns)


def _taken_as_floats(plan: Plan, names: Sequence[str]) -> list[str]:
    """An integer that nothing changes may be a key, too long for a float."""
    floats = {name for name, column in plan.schema.columns.items() if column.dtype.startswith("float")}
    return [name for name in names if plan.changes(name) or (name in plan.parameters and name in floats)]


def _by_name(names: Sequence[str], values: Floats) -> dict[str, pd.Series]:
    return {name: pd.Series(column, copy=False) for name, column in zip(names, values.T, strict=True)}


def _read_unscaled(plan: Plan, name: str, series: pd.Series) -> pd.Series:
    if (column := plan.schema.columns.get(name)) is None:
        return series
    if (marks := missing_marks(plan, name, _is_single(series.dtype))) and (is_missing := series.isin(marks)).any():
        exact = series.convert_dtypes() if pd.api.types.is_integer_dtype(series) else series
        series = exact.mask(is_missing)
    if column.default is not None and series.hasnans:
        cells = np.where(series.isna(), np.array(typed(column.default, column.dtype), object), series.astype(object))
        return pd.Series(cells, series.index, name=series.name).infer_objects()
    return series


def _is_single(dtype: object) -> bool:
    return str(dtype).lower() in ("float32", "float[pyarrow]")


def _frame(columns: dict[Any, pd.Series], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)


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
