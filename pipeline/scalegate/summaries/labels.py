"""Exact counts of a column's labels, up to the number at which it stops being a category."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import Ints, plain
from scalegate.summaries.formats import formats

MAX_LABELS = 5000
LONG_TEXT = 64
"""Text of more characters than this is never stored or shown, so summaries hold only a digest of it."""
DIGEST = "\0@"
"""Starts a digest. Like an address, text with an @ is never taken for a label that may be shown."""
DIGEST_CHECKSUM = re.compile(DIGEST + "([0-9]+):")
DIGEST_FORMAT = "^\\x00@[0-9]+:(?P<format>[0-9]+):"
PROSE_SPACES = 5
"""A digest keeps up to so many of its text's spaces, by which prose is told from labels."""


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
        names = _digested(coded.dictionary.take(used).cast(pa.string())).to_pylist()
        return cls(count, Counter(dict(zip(names, tally[used].tolist(), strict=True))))

    def __add__(self, other: LabelCounts) -> LabelCounts:
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return LabelCounts(self.count + other.count, counts if len(counts or ()) <= MAX_LABELS else None)


def compact(labels: pa.Array) -> pa.Array:
    """With a digest in the place of each long text, and no large dictionary. Equal values stay equal."""
    if not pa.types.is_dictionary(labels.type):
        return _digested(labels) if pa.types.is_string(labels.type) else labels
    if len(labels.dictionary) > len(labels):
        labels = plain(labels).dictionary_encode()
    return pa.DictionaryArray.from_arrays(labels.indices, _digested(labels.dictionary), safe=False)


def checksum(label: str) -> int:
    """The CRC-32 of a label's whole text, even if only its digest is at hand.

    >>> checksum(compact(pa.array(["long" * 50]))[0].as_py()) == checksum("long" * 50)
    True
    """
    if digest := DIGEST_CHECKSUM.match(label):
        return int(digest[1])
    return zlib.crc32(label.encode())


def formats_of(labels: pa.Array) -> Ints:
    """The format of each label's whole text, even if only its digest is at hand."""
    coded = labels.dictionary_encode()
    texts = coded.dictionary.cast(pa.string())
    kept = pc.struct_field(pc.extract_regex(texts, DIGEST_FORMAT), "format").cast(pa.int64())
    return np.asarray(pc.coalesce(kept, pa.array(formats(texts))).take(coded.indices).to_numpy())


def _digested(texts: pa.Array) -> pa.Array:
    is_long = pc.greater(pc.utf8_length(texts), LONG_TEXT)
    if not is_long.true_count:
        return texts
    long = texts.filter(is_long)
    encoded = long.cast(pa.binary()).to_numpy(zero_copy_only=False)
    checksums = pa.array(map(zlib.crc32, encoded), pa.int64()).cast(pa.string())
    hashes = pa.array(pd.util.hash_array(encoded, categorize=False)).cast(pa.string())
    spaces = pc.binary_repeat(" ", pc.min_element_wise(pc.count_substring(long, " "), PROSE_SPACES))
    written = pa.array(formats(long)).cast(pa.string())
    digests = pc.binary_join_element_wise(DIGEST, checksums, ":", written, ":", hashes, spaces, "")
    return pc.replace_with_mask(texts, is_long.fill_null(False), digests)
