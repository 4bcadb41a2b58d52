"""Small frames, the scikit-learn adapter and `apply_record` beside scikit-learn. Run: python benchmarks/in_memory.py"""

from collections.abc import Callable
from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd
import tables
from sklearn.preprocessing import RobustScaler, StandardScaler

import scalegate
from scalegate.sklearn import GateScaler
from scalegate.validation.load import load_schema


def row(name: str, ours: Callable[[], object], theirs: Callable[[], object], calls: int = 1) -> None:
    own, other = (1000 * min(repeat(work, number=calls, repeat=5)) / calls for work in (ours, theirs))
    print(f"{name:44}{own:10.3f}{other:14.3f}{other / own:8.1f}x")


def small_frames() -> None:
    """Twenty mixed columns. The other side validates with pandera and scales, and judges no drift."""
    rng = np.random.default_rng(0)
    table = tables.mixed(50_000, rng)
    rules, numbers = load_schema(tables.schema(table))[0], table.column_names[:16]
    fitted, scaler = scalegate.fit(table, {"schema": rules}), StandardScaler().fit(table.to_pandas()[numbers])
    for rows in (100, 10_000):
        batch = tables.mixed(rows, rng).to_pandas()

        def theirs(batch: pd.DataFrame = batch) -> object:
            return scaler.transform(rules.validate(batch, lazy=True)[numbers])

        row(f"apply, {rows:,} rows (beside pandera too)", partial(fitted.apply, batch), theirs, 10)


def main() -> None:
    array = np.random.default_rng(0).lognormal(size=(1_000_000, 16))
    frame = pd.DataFrame(array).add_prefix("x")
    print(f"{'16 columns; milliseconds, best of 5':44}{'scalegate':>10}{'scikit-learn':>14}{'speed':>9}")
    for kind, X in (("array", array), ("DataFrame", frame)):
        ours, theirs = GateScaler().fit(X), StandardScaler().fit(X)
        row(f"standard transform, 1M rows, {kind}", partial(ours.transform, X), partial(theirs.transform, X))
        row(f"robust fit, 1M rows, {kind}", partial(GateScaler("robust").fit, X), partial(RobustScaler().fit, X))
    small_frames()
    small = frame[:500]
    row("standard fit, 500 rows", partial(GateScaler().fit, small), partial(StandardScaler().fit, small), 10)
    one_row = partial(StandardScaler().fit(small).transform, frame[:1])
    for method in ("standard", "log1p", "power", "quantile"):
        record = partial(GateScaler(method).fit(small).fitted_.apply_record, frame.iloc[0].to_dict())
        row(f"one record, {method} (beside StandardScaler)", record, one_row, 300)


if __name__ == "__main__":
    main()
