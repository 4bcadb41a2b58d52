"""Exact counts of a column's labels, up to the number at which it stops being a category."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.chunk import plain

MAX_LABELS = 5000
LONG_TEXT = 64
"""Text of more characters than this is never stored or shown, so summaries hold only a digest of it."""
DIGEST = "\0@"
"""Starts a digest. Like an address, text with an @ is never taken for a label that may be shown."""
DIGEST_CHECKSUM = re.compile(DIGEST + "([0-9a-f]{8})")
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
        names = map(_digested, coded.dictionary.take(used).cast(pa.string()).to_pylist())
        return cls(count, Counter(dict(zip(names, tally[used].tolist(), strict=True))))

    def __add__(self, other: LabelCounts) -> LabelCounts:
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return LabelCounts(self.count + other.count, counts if len(counts or ()) <= MAX_LABELS else None)


def compact(labels: pa.Array) -> pa.Array:
    """With a digest in the place of each long text, and no large dictionary. Equal values stay equal."""
    if pa.types.is_dictionary(labels.type) and len(labels.dictionary) > len(labels):
        labels = plain(labels).dictionary_encode()
    texts = labels.dictionary if pa.types.is_dictionary(labels.type) else labels
    if not pa.types.is_string(texts.type) or (pc.max(pc.binary_length(texts)).as_py() or 0) <= LONG_TEXT:
        return labels
    coded = labels.dictionary_encode()
    return pa.array(map(_digested, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def checksum(label: str) -> int:
    """The CRC-32 of a label's whole text, even if only its digest is at hand.

    >>> checksum(compact(pa.array(["long" * 50]))[0].as_py()) == checksum("long" * 50)
    True
    """
    if digest := DIGEST_CHECKSUM.match(label):
        return int(digest[1], 16)
    return zlib.crc32(label.encode())


def _digested(text: str) -> str:
    if len(text) <= LONG_TEXT:
        return text
    encoded, spaces = text.encode(), len(text.split(" ", PROSE_SPACES)) - 1
    return f"{DIGEST}{zlib.crc32(encoded):08x}{sha256(encoded).hexdigest()[:16]}{' ' * spaces}"
