"""A batch's keys, and those of its rows whose key is taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import NO_ROWS, Chunk, Failure, Hashes, Ints, Mask, plain
from scalegate.core.finding import Kind
from scalegate.engine.engine import Engine
from scalegate.errors import UnreadableData
from scalegate.fitted import Fitted
from scalegate.parse.raw import Reading
from scalegate.read.source import Source
from scalegate.read.typed import TypedSource
from scalegate.summaries.repeats import row_hashes
from scalegate.sweep.key_index import Ends, KeyIndex

REASON = "the key is already published"
HERE = "by an earlier row of this batch"


def signature(fitted: Fitted) -> tuple[str, ...]:
    """Keys hash alike under two versions only if this is the same."""
    return tuple(f"{name} {fitted.artifact.schema_.columns[name].dtype}" for name in fitted.effective.settings.key)


@dataclass(frozen=True)
class Keys:
    """Of the rows that have a whole key. As in SQL, a key with a missing part equals no other."""

    positions: Ints
    hashes: Hashes
    ends: list[Ends]

    @classmethod
    def read(cls, source: Source, fitted: Fitted) -> Keys:
        settings, parts = fitted.effective.settings, []
        if settings.key:
            with suppress(UnreadableData):  # the batch's report will say so
                table = TypedSource.open(
                    source, Reading(settings.read, fitted.effective.schema()), fitted.artifact.spelling
                )
                engine = Engine(fitted.effective.engine)
                parts = engine.scan(table.only(settings.key), "reading keys", partial(_of_chunk, settings.key))
        return cls.joined(parts, len(settings.key))

    @classmethod
    def of(cls, rows: Chunk, names: Sequence[str]) -> Keys:
        rows = rows.where(~np.any([rows.missing(name) for name in names], axis=0))
        exact = Chunk({name: _exact(rows.column(name)) for name in names}, rows.positions)
        return cls(rows.positions, row_hashes(names, exact), [_ends(array) for array in exact.arrays.values()])

    @classmethod
    def joined(cls, parts: Sequence[Keys], columns: int) -> Keys:
        parts = sorted((part for part in parts if len(part.positions)), key=lambda part: part.positions[0])
        if not parts:
            return cls(NO_ROWS, np.empty(0, np.uint64), [None] * columns)
        by_column = zip(*(part.ends for part in parts), strict=True)
        ends = [(min(a for a, _ in each), max(b for _, b in each)) if all(each) else None for each in by_column]
        return cls(
            np.concatenate([part.positions for part in parts]), np.concatenate([part.hashes for part in parts]), ends
        )

    def taken(self, index: KeyIndex, batch_of: Callable[[str], str | None], own: str) -> tuple[Failure | None, Mask]:
        """The rows to set aside, and which rows' keys the index lacks.

        `batch_of` names an owner's batch if that publication still stands against this one, which is `own`.
        """
        distinct, firsts, inverse = np.unique(self.hashes, return_index=True, return_inverse=True)
        holders, is_new, batch_of = np.full(len(distinct), None, object), np.ones(len(distinct), bool), cache(batch_of)
        for owner, indices in index.owners(distinct, self.ends):
            if owner == own:
                is_new[indices] = False
            elif batch := batch_of(owner):
                holders[indices] = f"by {batch}"
        details, is_first = holders[inverse], firsts[inverse] == np.arange(len(inverse))
        is_free = ~details.astype(bool)
        details[is_free & ~is_first] = HERE
        is_taken = ~is_free | ~is_first
        failure = Failure(None, Kind.DUPLICATE, REASON, self.positions[is_taken], details[is_taken].tolist())
        return failure if is_taken.any() else None, ~is_taken & is_new[inverse]


def _of_chunk(names: Sequence[str], chunk: Chunk) -> list[Keys]:
    return [Keys.of(chunk, names)] if all(name in chunk for name in names) else []


def _exact(array: pa.Array) -> pa.Array:
    """Times as whole nanoseconds, since as floats two near ones would be one."""
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        return array.cast(pa.timestamp("ns", getattr(array.type, "tz", None)), safe=False).view(pa.int64())
    return plain(array)


def _ends(array: pa.Array) -> Ends:
    if not len(array) or not (pa.types.is_integer(array.type) or pa.types.is_string(array.type)):
        return None
    ends = pc.min_max(array)
    return ends["min"].as_py(), ends["max"].as_py()
