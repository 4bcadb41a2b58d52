"""A job's rows in the library that the caller asks for, and as a model's X and y."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from scalegate.core.chunk import Chunk, to_series
from scalegate.errors import ConfigError, needs_extra
from scalegate.jobs import frames
from scalegate.jobs.frames import Kept
from scalegate.jobs.gate import REASONS
from scalegate.jobs.scan import Plan
from scalegate.parse.cells import without_views
from scalegate.write.formats import joined

Output = Literal["pandas", "polars", "arrow"]
MatrixOutput = Literal["pandas", "polars", "arrow", "numpy"]
Table = Any
"""A pandas DataFrame, unless `output` asks for a Polars DataFrame, an Arrow table or, where it can, an array."""


def require_known(output: str, known: Any = Output, dtype: DTypeLike = float) -> None:
    if output not in get_args(known):
        raise ConfigError(f'output: there is no "{output}". Choose from {", ".join(get_args(known))}.')
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ConfigError(f"dtype: features cannot be {np.dtype(dtype)}. Choose float32 or float64.")


def data_table(kept: Kept, plan: Plan, source: pd.DataFrame | None, output: Output) -> Table:
    if output == "pandas":
        return frames.data_frame(kept, plan, source)
    return from_arrow(frames.gathered(kept)[1], output)


def quarantine_table(kept: Kept, source: pd.DataFrame | None, output: Output) -> Table:
    if output == "pandas":
        return frames.quarantine_frame(kept, source)
    return from_arrow(frames.gathered(kept)[1] if kept else REASONS.empty_table(), output)


def features_and_target(
    kept: Kept, plan: Plan, source: pd.DataFrame | None, output: MatrixOutput, dtype: DTypeLike
) -> tuple[Table, Table | None]:
    chunks = [kept[start] for start in sorted(kept)]
    positions = np.concatenate([positions for positions, _ in chunks])
    matrix, start = np.empty((len(positions), len(plan.features)), dtype, order="F"), 0
    for rows, table in chunks:
        chunk = Chunk({name: table[name].chunk(0) for name in plan.features if len(rows)}, rows)
        for place, name in enumerate(chunk.arrays):
            matrix[start : start + len(rows), place] = chunk.numbers(name)
        start += len(rows)
    index = None if source is None else source.index[positions]
    target = plan.settings.encode.target
    if not any(target in table.column_names for _, table in chunks):
        return from_matrix(matrix, plan.features, output, index), None
    column = joined([_only(table, str(target)) for _, table in chunks])
    return from_matrix(matrix, plan.features, output, index), _single(column, output, index)


def from_matrix(matrix: NDArray[Any], names: Sequence[str], output: MatrixOutput, index: pd.Index | None) -> Table:
    if output == "numpy":
        return matrix
    if output == "pandas":
        return pd.DataFrame(matrix, index, pd.Index(names), copy=False)
    return from_arrow(pa.table([pa.array(column, from_pandas=True) for column in matrix.T], names), output)


def from_arrow(table: pa.Table, output: Output) -> Table:
    if output == "arrow":
        return table
    with needs_extra("polars", 'output="polars"'):
        import polars
    return polars.from_arrow(table, rechunk=False)


def through_pandas(function: Callable[[Any], Any], data: Table) -> Table:
    """A function of DataFrames and arrays, on those or on a Polars DataFrame or an Arrow table, which it gives back."""
    if (library := library_of(data)) is None:
        return function(data)
    result = pa.Table.from_pandas(function(as_pandas(data)), preserve_index=False)
    return from_arrow(result.replace_schema_metadata(), library)


def library_of(data: Any) -> Output | None:
    """Of a Polars DataFrame or an Arrow table."""
    if isinstance(data, pa.Table):
        return "arrow"
    return "polars" if type(data).__module__.startswith("polars.dataframe") else None


def as_pandas(data: Table) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    table = without_views(pa.table(data))
    return pd.DataFrame({name: to_series(table[name]) for name in table.column_names})


def _only(table: pa.Table, name: str) -> pa.Table:
    return pa.table({name: table[name] if name in table.column_names else pa.nulls(len(table))})


def _single(table: pa.Table, output: MatrixOutput, index: pd.Index | None) -> Table:
    [name] = table.column_names
    if output == "numpy":
        return np.array(table[name].to_numpy())
    if output == "pandas":
        series = to_series(table[name]).copy().rename(name)
        return series if index is None else series.set_axis(index)
    return from_arrow(table, output)[name]
