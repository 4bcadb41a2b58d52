"""A job's outputs as DataFrames, with the index and untouched columns of the frame that came in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.chunk import Ints, to_series
from scalegate.core.schema import UNTYPED
from scalegate.jobs.gate import QUARANTINE_COLUMNS
from scalegate.jobs.scan import Plan
from scalegate.parse.raw import Reading
from scalegate.write.formats import joined

Kept = Mapping[int, tuple[Ints, pa.Table]]


def keep(_: str, __: int, positions: Ints, table: pa.Table) -> tuple[Ints, pa.Table]:
    """The sink that holds rows in memory."""
    return positions, table


def data_frame(kept: Kept, plan: Plan, source: pd.DataFrame | None) -> pd.DataFrame:
    positions, table = _gathered(kept)
    if source is None:
        return pd.DataFrame({name: _writable(table[name]) for name in table.column_names}, copy=False)
    rows = source if len(positions) == len(source) else source.iloc[positions]
    names = Reading(plan.settings.read, plan.schema).rename([str(label) for label in source.columns])
    places = {name: index for index, name in enumerate(names)}
    columns: list[tuple[Any, pd.Series]] = []
    for name in table.column_names:
        label = source.columns[places[name]] if name in places and str(source.columns[places[name]]) == name else name
        if name in places and _is_untouched(original := rows.iloc[:, places[name]], name, table[name], plan):
            columns.append((label, original.reset_index(drop=True)))
        else:
            columns.append((label, _writable(table[name])))
    frame = pd.DataFrame({place: series for place, (_, series) in enumerate(columns)}, copy=False)
    return frame.set_axis(pd.Index([label for label, _ in columns], tupleize_cols=False), axis="columns").set_axis(
        rows.index
    )


def quarantine_frame(kept: Kept, source: pd.DataFrame | None) -> pd.DataFrame:
    positions, table = _gathered(kept) if kept else (np.empty(0, np.int64), _no_reasons())
    reasons: pd.DataFrame = table.to_pandas()
    if source is None:
        return reasons
    rows = source.iloc[positions].drop(columns=list(QUARANTINE_COLUMNS), errors="ignore")
    return pd.concat([reasons, rows.reset_index(drop=True)], axis="columns").set_axis(rows.index)


def _writable(column: pa.ChunkedArray) -> pd.Series:
    """pandas shares the memory of a single Arrow array, which cannot be assigned to."""
    series = to_series(column)
    return series.copy() if column.num_chunks == 1 else series


def _gathered(kept: Kept) -> tuple[Ints, pa.Table]:
    ordered = [kept[position] for position in sorted(kept)]
    return np.concatenate([positions for positions, _ in ordered]), joined([table for _, table in ordered])


def _no_reasons() -> pa.Table:
    return pa.schema(zip(QUARANTINE_COLUMNS, (pa.string(), pa.int64(), pa.string()), strict=True)).empty_table()


def _is_untouched(original: pd.Series, name: str, output: pa.ChunkedArray, plan: Plan) -> bool:
    """Whether the user's own column can be handed back, with its own dtype."""
    if name not in plan.schema.columns or plan.schema.columns[name].dtype == UNTYPED:
        return True
    if (name in plan.parameters and plan.parameters[name].changes_values) or plan.settings.read.na_values:
        return False
    dtype = original.dtype.categories.dtype if isinstance(original.dtype, pd.CategoricalDtype) else original.dtype
    if plan.schema.columns[name].default is not None:
        return False
    if pa.types.is_string(output.type):
        return (
            isinstance(dtype, pd.StringDtype | pd.IntervalDtype | pd.PeriodDtype)
            or pd.api.types.infer_dtype(original) == "string"
        )
    return bool(dtype.kind in "iub" and dtype.kind == np.dtype(output.type.to_pandas_dtype()).kind)
