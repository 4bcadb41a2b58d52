"""A job's outputs as DataFrames, with the index and untouched columns of the frame that came in."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.chunk import NO_ROWS, Floats, Ints, to_series, uniform
from scalegate.core.schema import UNTYPED
from scalegate.jobs.gate import REASONS
from scalegate.jobs.scan import Plan
from scalegate.summaries.sample import SEED
from scalegate.write.formats import joined

Kept = Mapping[int, tuple[Ints, pa.Table]]
SAMPLE_SEED = SEED + 2  # apart from every other choice of rows


def keep(_: str, __: int, positions: Ints, table: pa.Table, share: float = 1) -> tuple[Ints, pa.Table]:
    """The sink that holds rows in memory, or about a share of them."""
    if share >= 1:
        return positions, table
    chosen = uniform(positions, SAMPLE_SEED) < share
    return positions[chosen], table.filter(chosen)


def keep_partition(
    wanted: str, target: str | None, name: str, _: int, positions: Ints, table: pa.Table
) -> tuple[Ints, pa.Table] | None:
    """The sink that holds one partition, without the rows whose target is missing."""
    if name != wanted:
        return None
    if target is None or target not in table.column_names or not table[target].null_count:
        return positions, table
    known = table[target].is_valid()
    return positions[known.to_numpy()], table.filter(known)


def data_frame(kept: Kept, plan: Plan, source: pd.DataFrame | None) -> pd.DataFrame:
    positions, table = gathered(kept)
    if source is None:
        return pd.DataFrame({name: _writable(table[name]) for name in table.column_names}, copy=False)
    rows = source if len(positions) == len(source) else source.iloc[positions]
    names = plan.reading().rename([str(label) for label in source.columns])
    places, own_labels = {name: place for place, name in enumerate(names)}, list(source.columns)
    numbered, labels, columns = rows.reset_index(drop=True), [], {}
    for name, output in zip(table.column_names, table.columns, strict=True):
        label = own_labels[places[name]] if name in places else name
        labels.append(label if str(label) == name else name)
        original = numbered.iloc[:, places[name]] if name in places and not plan.changes(name) else None
        is_untouched = original is not None and _is_untouched(original, name, output, plan)
        columns[name] = original if is_untouched else _writable(output)
    frame = pd.DataFrame(columns, copy=False)
    frame.index, frame.columns = rows.index, pd.Index(labels, tupleize_cols=False)
    return frame


def quarantine_frame(kept: Kept, source: pd.DataFrame | None) -> pd.DataFrame:
    positions, table = gathered(kept) if kept else (NO_ROWS, None)
    reasons: pd.DataFrame = _no_reasons().copy() if table is None else table.to_pandas()
    if source is None:
        return reasons
    rows = source.take(positions)
    if any(name in rows for name in REASONS.names):
        rows = rows.drop(columns=REASONS.names, errors="ignore")
    frame = pd.concat([reasons, rows.reset_index(drop=True)], axis="columns")
    frame.index = rows.index
    return frame


@cache
def _no_reasons() -> pd.DataFrame:
    return pd.DataFrame(REASONS.empty_table().to_pandas())


def _writable(column: pa.ChunkedArray) -> pd.Series | Floats:
    """pandas shares the memory of a single Arrow array, which cannot be assigned to."""
    if column.type == pa.float64():
        return np.asarray(np.require(column.to_numpy(), requirements="W"))
    series = to_series(column)
    return series.copy() if column.num_chunks == 1 else series


def gathered(kept: Kept) -> tuple[Ints, pa.Table]:
    ordered = [kept[position] for position in sorted(kept)]
    return np.concatenate([positions for positions, _ in ordered]), joined([table for _, table in ordered])


def _is_untouched(original: pd.Series, name: str, output: pa.ChunkedArray, plan: Plan) -> bool:
    """Whether the user's own column can be handed back, with its own dtype."""
    column = plan.schema.columns.get(name)
    if name in plan.encoders and not plan.encoders[name].keeps_column:
        return False
    if column is None or column.dtype == UNTYPED:
        return True
    if plan.settings.read.missing_in(name) or column.default is not None:
        return False
    dtype = original.dtype.categories.dtype if isinstance(original.dtype, pd.CategoricalDtype) else original.dtype
    if pa.types.is_string(output.type):
        is_text = isinstance(dtype, pd.StringDtype | pd.IntervalDtype | pd.PeriodDtype)
        return is_text or pd.api.types.infer_dtype(getattr(original.dtype, "categories", original)) == "string"
    return bool(dtype.kind in "iub" and dtype.kind == np.dtype(output.type.to_pandas_dtype()).kind)
