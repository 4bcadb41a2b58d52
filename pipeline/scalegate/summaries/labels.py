"""Exact counts of a column's labels, up to the number at which it stops being a category."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

MAX_LABELS = 5000


@dataclass(frozen=True)
class LabelCounts:
    """`count` is of values that are not null. `counts` is None when there are too many labels."""

    count: int
    counts: Counter[str] | None

    @classmethod
    def of(cls, array: pa.Array) -> LabelCounts:
        count = len(array) - array.null_count
        # Hashing a whole column of keys is slow, and its first rows already show what it is.
        if pa.types.is_string(array.type) and len(array[: 2 * MAX_LABELS].unique().drop_null()) > MAX_LABELS:
            return cls(count, None)
        coded = array.dictionary_encode()
        tally = np.bincount(coded.indices.drop_null().to_numpy())
        used = np.flatnonzero(tally)
        if len(used) > MAX_LABELS:
            return cls(count, None)
        names = coded.dictionary.take(used).cast(pa.string()).to_pylist()
        return cls(count, Counter(dict(zip(names, tally[used].tolist(), strict=True))))

    def __add__(self, other: LabelCounts) -> LabelCounts:
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return LabelCounts(self.count + other.count, counts if len(counts or ()) <= MAX_LABELS else None)
