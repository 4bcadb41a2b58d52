"""A checksum of a table's values and their positions, whatever its format or chunking."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Chunk, mix
from scalegate.summaries.merge import Additive

# These count by value. Decimals count by their digits, as in the fingerprints that versions already store.
BY_VALUE = (pa.types.is_floating, pa.types.is_integer, pa.types.is_timestamp)


@dataclass(frozen=True)
class Fingerprint(Additive):
    """For each column, the sum of its values' bits, each weighted by a hash of its position."""

    sums: dict[str, int]

    @classmethod
    def of(cls, chunk: Chunk) -> Fingerprint:
        weights = mix(chunk.positions.view(np.uint64)) | np.uint64(1)
        sums = {}
        for name, array in chunk.arrays.items():
            if any(is_kind(array.type) for is_kind in BY_VALUE):
                values = chunk.numbers(name)
                bits = (values if chunk.is_full(name) else np.fmin(values, np.inf)).view(np.uint64)  # one NaN for all
                bits = bits ^ (bits >> np.uint64(32))  # or round numbers, whose low bits are zero, would cancel
            else:
                bits = chunk.hashes(name)
            sums[name] = int(np.dot(bits, weights))
        return cls(sums)

    def hex(self) -> str:
        sums = sorted((name, total % 2**64) for name, total in self.sums.items())
        return sha256(repr(sums).encode()).hexdigest()[:16]
