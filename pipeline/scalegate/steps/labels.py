"""What counts as the same label, in every format and in a record."""

from collections import Counter
from collections.abc import Iterable
from math import isfinite
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr

from scalegate.core.chunk import Ints

Label = StrictStr | StrictBool | StrictInt | StrictFloat | None
"""None is the missing label."""


def label_of(value: Any) -> Label:
    """Files lose the spaces around their cells and DataFrames keep them, so an encoder never goes by those.

    >>> label_of("WD "), label_of(""), label_of(float("nan")), label_of(7)
    ('WD', None, None, 7)
    """
    if isinstance(value, str):
        return value.strip() or None
    if value is None or value != value:
        return None
    return value if isinstance(value, int) or (isinstance(value, float) and isfinite(value)) else str(value)


def factorized(cells: pa.Array) -> tuple[Ints, list[Label]]:
    """Each cell's index in a list of labels. The list may repeat a label, or hold one that no cell has."""
    coded = cells.dictionary_encode()
    if len(coded.dictionary) > len(coded):
        coded = coded.dictionary_decode().dictionary_encode()
    indices = pc.fill_null(coded.indices.cast(pa.int64()), len(coded.dictionary))
    return indices.to_numpy(), [*map(label_of, coded.dictionary.to_pylist()), None]


def count_labels(cells: pa.Array) -> Counter[Label]:
    indices, labels = factorized(cells)
    counts: Counter[Label] = Counter()
    for label, count in zip(labels, np.bincount(indices).tolist(), strict=False):
        counts[label] += count
    return +counts


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted as scikit-learn sorts categories, with the missing label last."""
    return sorted(labels, key=lambda label: (label is None, isinstance(label, str), label))


def suffixes(labels: Iterable[Label]) -> list[str]:
    """As scikit-learn writes them in a column's name. It calls a missing label nan or None."""
    labels = list(labels)
    missing = "None" if "nan" in labels else "nan"
    return [missing if label is None else str(label) for label in labels]
