"""Which segment, such as a store or a sensor, each row is from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.core.chunk import Chunk, Ints
from scalegate.core.memory import Segment
from scalegate.summaries.labels import compact

NO_SEGMENT = -1
MAX_SEGMENTS = 2000


def segments_of(rows: Chunk, columns: Sequence[str]) -> tuple[list[Segment], Ints]:
    """A list that holds the rows' segments, and each row's index in it. A row that lacks a value has `NO_SEGMENT`."""
    index = np.full(len(rows), NO_SEGMENT)
    if not columns or not all(name in rows for name in columns):
        return [], index
    if (lacks := np.any([rows.missing(name) for name in columns], axis=0)).all():
        return [], index
    segments: list[Segment] = []
    for place, name in enumerate(columns):
        coded = rows.column(name).dictionary_encode()
        labels = compact(coded.dictionary.cast(pa.string())).to_pylist()
        codes = coded.indices.fill_null(0).to_numpy().astype(np.int64)
        if place:
            index, pairs = pd.factorize(index * len(labels) + codes)
            segments = [(*segments[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs.tolist()]
        else:
            index, segments = codes, [(label,) for label in labels]
    index[lacks] = NO_SEGMENT
    return segments, index


def among(segments: Sequence[Segment], rows: Chunk, columns: Sequence[str]) -> Ints:
    """Each row's index in these segments, or `NO_SEGMENT`."""
    found, index = segments_of(rows, columns)
    return np.append(positions_in(segments, found), NO_SEGMENT)[index]


def positions_in(segments: Sequence[Segment], wanted: Sequence[Segment]) -> Ints:
    places = {segment: place for place, segment in enumerate(segments)}
    return np.array([places.get(segment, NO_SEGMENT) for segment in wanted], np.int64)


def count_segments(rows: Chunk, columns: Sequence[str]) -> Counter[Segment]:
    if not columns:
        return Counter()
    segments, index = segments_of(rows, columns)
    counts = np.bincount(index + 1)[1:].tolist()
    return Counter({segment: count for segment, count in zip(segments, counts, strict=False) if count})
