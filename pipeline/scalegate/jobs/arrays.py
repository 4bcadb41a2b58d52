"""Scaling and encoding what is already in memory, with the batch path's arithmetic and none of its checks."""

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
from scalegate.jobs.serving import in_words, read_table
from scalegate.parse.numbers import missing_numbers
from scalegate.parse.values import from_frame
from scalegate.steps.chain import Chain
from scalegate.steps.encoder import Encoder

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
    """With the plan's splitter, the data is the training table, and is cross-fitted."""
    names = _names(plan, data, columns, plan.inputs)
    if absent := sorted(name for name in plan.inputs if name not in names and plan.schema.columns[name].required):
        raise InvalidValue(f"data: it lacks {quoted(absent)}. Pass every scaled or encoded column.")
    if plan.encoders and not isinstance(data, pd.DataFrame):
        return _floats(scale(plan, pd.DataFrame(data).infer_objects(), names, engine)[plan.features])
    if not isinstance(data, pd.DataFrame):
        singles = names if getattr(data, "dtype", None) == np.float32 else []
        return NumberColumns(plan, names, singles).scale_in_blocks(_floats(data), engine)

    frame = data.set_axis(names, axis="columns").reset_index(drop=True)
    labels = dict(zip(names, data.columns, strict=True))
    encoded = _encoded(plan, frame) if plan.encoders else {}
    for name in plan.completed.keys() - names:
        frame[name] = np.nan
    names = list(frame.columns)
    floats = _taken_as_floats(plan, names)
    numbers = NumberColumns(plan, floats, list(compress(names, map(_is_single, frame.dtypes))))
    scaled = _by_name(floats, numbers.scale_in_blocks(_floats(frame[floats]), engine))
    series = scaled | {name: _read_unscaled(plan, name, frame[name]) for name in names if name not in scaled}
    series |= encoded
    outputs = plan.output_columns(names) if plan.encoders else plan.in_order(names)
    return _frame({labels.get(name, name): series[name] for name in outputs}, data.index)


def _encoded(plan: Plan, frame: pd.DataFrame) -> dict[str, pd.Series]:
    splitter = plan.splitter
    wanted = dict.fromkeys([*plan.encoders, *(splitter.columns if splitter else ())])
    rows = read_table(plan, from_frame(frame[[name for name in wanted if name in frame]]), len(frame))
    for failure in rows.failures:
        raise InvalidValue(f"data: {in_words(failure)}. Correct it, or use apply, which quarantines such rows.")
    rows = rows.with_nulls(plan.schema.types(plan.encoders))
    if splitter and splitter.copies_in:
        splitter = splitter.with_copies(lambda summarise: summarise(rows))
    folds = splitter.training_folds(rows) if splitter else None
    series: dict[str, pd.Series] = {}
    for name, encoder in plan.encoders.items():
        series |= _by_name(encoder.output_columns(name), encoder.apply(rows, name, folds).T)
    return series


def inverse(plan: Plan, data: FrameOrArray, columns: Sequence[str] | None) -> FrameOrArray:
    names = _names(plan, data, columns, plan.features if plan.encoders else list(plan.parameters))
    if plan.encoders and not isinstance(data, pd.DataFrame):
        return inverse(plan, pd.DataFrame(_floats(data), columns=names), None).to_numpy()
    if not isinstance(data, pd.DataFrame):
        return NumberColumns(plan, names).chain.inverse(_floats(data))
    frame = data.set_axis(names, axis="columns").reset_index(drop=True)
    floats = _taken_as_floats(plan, names)
    series = {name: frame[name] for name in names} | _by_name(
        floats, NumberColumns(plan, floats).chain.inverse(_floats(frame[floats]))
    )
    for name, encoder in plan.encoders.items():
        series = _decoded(series, name, encoder)
    labels = dict(zip(names, data.columns, strict=True))
    return _frame({labels.get(name, name): column for name, column in series.items()}, data.index)


def _decoded(series: dict[str, pd.Series], name: str, encoder: Encoder) -> dict[str, pd.Series]:
    """With the column in the place of its outputs, if they are all there and it can be had."""
    outputs = encoder.output_columns(name)
    if not all(output in series for output in outputs):
        return series
    values = _floats(pd.DataFrame({output: series[output] for output in outputs})).T
    if (column := encoder.inverse(values, series.get(name) if encoder.keeps_column else None)) is None:
        return series
    places = dict.fromkeys(name if key in outputs else key for key in series)
    return {key: column if key == name else series[key] for key in places}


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


def _names(plan: Plan, data: FrameOrArray, columns: Sequence[str] | None, default: list[str]) -> list[str]:
    if columns is None:
        columns = [str(label) for label in data.columns] if isinstance(data, pd.DataFrame) else default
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
