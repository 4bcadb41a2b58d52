"""Which rows train and which are held out.

Time, random and group splits all give each row a key, and cut the ordered keys at fixed points. A key
comes from the row's time, position or group alone, so no measurement can move a row across a cut. Under a
random split, a copy of a row takes that row's key.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nextafter
from typing import NewType, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import Settings
from scalegate.core.chunk import Chunk, Failure, Floats, Ints, Mask, plain, uniform
from scalegate.core.finding import Kind
from scalegate.core.frozen import Frozen
from scalegate.core.periods import Period
from scalegate.storage.spill import Spill
from scalegate.summaries.extent import Extent
from scalegate.summaries.merge import Additive, Scanner
from scalegate.summaries.repeats import Copies
from scalegate.summaries.sample import Sample, Size
from scalegate.summaries.stats import finite, values_at
from scalegate.training.periods import NO_PERIOD, Periods

Training = NewType("Training", Chunk)
"""Accepted training rows. Only `Splitter.training` makes these, and fitting accepts nothing else."""

S = TypeVar("S")
PARTITIONS = ("train", "validation", "test")
MARKS = {"train": 0, "training": 0, "validation": 1, "valid": 1, "val": 1, "test": 2, "testing": 2}
SAMPLE = Size(10_000, 250_000)


class TrainingScanner(Protocol):
    """A pass over the training rows and no others."""

    def __call__(self, summarise: Callable[[Training], S], /) -> S: ...


@dataclass(frozen=True)
class _Keys(Additive):
    extent: Extent
    sample: Sample


class LeftOut(Frozen):
    """Periods of the training partition that nothing was learned from, or files."""

    period: Period
    names: tuple[str, ...]


class Folds(Frozen):
    """How the training rows are cross-fitted. Under a time split, `cuts` are the first time of each later fold."""

    count: int = 1
    cuts: tuple[float, ...] | None = None

    def teachers(self, fold: int) -> list[int]:
        """The folds that this one may learn from: all others, or in time only the earlier ones."""
        return [other for other in range(self.count if self.cuts is None else fold) if other != fold]


@dataclass(frozen=True)
class Splitter:
    """`cuts` are the first key of the validation partition and of the test partition, if they exist."""

    by: str
    column: str | None
    seed: int
    time: str | None
    files: Sequence[str]
    cuts: tuple[float | None, float | None] = (None, None)
    copies_in: tuple[str, ...] = ()
    copies: Copies | None = None
    left_out: LeftOut | None = None
    folds: Folds = field(default_factory=Folds)

    @classmethod
    def of(cls, settings: Settings, files: Sequence[str]) -> Splitter:
        by = settings.split.by or ("time" if settings.time else "random")
        column = settings.time if by == "time" else settings.split.column
        return cls(by, column, settings.split.seed, settings.time, files)

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        names = [self.column, *self.copies_in, self.time if self.left_out else None]
        return [name for name in dict.fromkeys(names) if name is not None]

    def with_copies(self, scan: Scanner) -> Splitter:
        return replace(self, copies=Copies.of(scan, self.copies_in))

    def with_cuts(self, scan: Scanner, validation: float, test: float) -> Splitter:
        """Place the cuts so that the partitions have these shares of the rows, as nearly as ties allow."""
        if self.by in ("column", "none") or not validation + test:
            return self
        keys = scan(self._summarise)
        count = keys.extent.count
        if count < 2:
            return self
        ranks = [min(max(round(count * (1 - held)), 1), count - 1) for held in (validation + test, test)]
        found = values_at(scan, self._stream, keys.sample.rows, "key", keys.extent, ranks, Spill)
        sampled = finite(self._keys(keys.sample.rows))
        first, second = (
            _nearer_side(cut, rank / count, sampled, keys.extent) for cut, rank in zip(found, ranks, strict=True)
        )
        return replace(self, cuts=(first if validation else None, second if test else None))

    def with_folds(self, count: int, training_sample: Chunk) -> Splitter:
        if self.by != "time":
            return replace(self, folds=Folds(count=count))
        times = finite(self._keys(training_sample))
        cuts = np.quantile(times, np.arange(1, count) / count, method="higher")
        return replace(self, folds=Folds(count=count, cuts=tuple(cuts.tolist())))

    def fold_of(self, chunk: Chunk) -> Ints:
        """Each row's fold, were it a training row. Rows that the split keeps together share a fold."""
        if self.folds.cuts is not None:
            return np.searchsorted(self.folds.cuts, self._keys(chunk), side="right")
        keys = chunk.positions if self.by == "column" else self._keys(chunk).view(np.uint64)
        return (uniform(keys, self.seed + 1) * self.folds.count).astype(np.int64)

    def training_folds(self, chunk: Chunk) -> Ints | None:
        """As an encoder takes them: -1 for a held-out row, and None if nothing is cross-fitted."""
        return np.where(self.assign(chunk) == 0, self.fold_of(chunk), -1) if self.folds.count > 1 else None

    @property
    def goes_by_position(self) -> bool:
        """Whether the same rows in another order would get other partitions or folds."""
        return self.by == "random" or (self.by in ("column", "none") and self.folds.count > 1)

    def assign(self, chunk: Chunk) -> Ints:
        """Each row's index in PARTITIONS, or -1 if it cannot be placed."""
        if self.by == "none":
            return np.zeros(len(chunk), np.int64)
        if self.column is not None and self.column not in chunk:
            return np.full(len(chunk), -1)
        if self.by == "column" and self.column:
            names = pc.utf8_lower(plain(chunk.column(self.column)).cast(pa.string()))
            found = pc.index_in(names, pa.array(list(MARKS))).fill_null(-1).to_numpy()
            return np.asarray(np.array([*MARKS.values(), -1])[found])
        keys = self._keys(chunk)
        partition = np.where(np.isnan(keys), -1, 0)
        for index, cut in enumerate(self.cuts, start=1):
            if cut is not None:
                np.putmask(partition, keys >= cut, index)
        return partition

    def unplaced(self, chunk: Chunk, partition: Ints) -> list[Failure]:
        """A cell that could not be read fails for that alone."""
        rows = chunk.without_unread(np.flatnonzero(partition < 0), self.column)
        reason = "is not train, validation or test" if self.by == "column" else "is missing, so cannot split"
        return [Failure(self.column, Kind.SPLIT, reason, rows)] if len(rows) else []

    def training(self, chunk: Chunk, partition: Ints, accepted: Mask) -> Training:
        return Training(chunk.where(accepted & (partition == 0) & ~self.is_left_out(chunk)))

    def is_left_out(self, chunk: Chunk) -> Mask:
        if self.left_out is None:
            return np.zeros(len(chunk), bool)
        periods = Periods(self.left_out.period, self.time, self.files)
        numbers = periods.numbers(chunk)
        known = np.unique(numbers[numbers != NO_PERIOD]).tolist()
        return np.isin(numbers, [number for number in known if periods.name(number) in self.left_out.names])

    def _keys(self, chunk: Chunk) -> Floats:
        if self.column is None:
            return uniform(self.copies.first_positions(chunk) if self.copies else chunk.positions, self.seed)
        if self.column not in chunk:
            return np.full(len(chunk), np.nan)
        if self.by == "time":
            return chunk.numbers(self.column)
        return uniform(chunk.hashes(self.column), self.seed)

    def _stream(self, chunk: Chunk, _: Iterable[str]) -> Iterator[tuple[str, Floats]]:
        yield "key", self._keys(chunk)

    def _summarise(self, chunk: Chunk) -> _Keys:
        return _Keys(Extent.of(self._keys(chunk)), Sample.of(chunk, self.columns, SAMPLE, len(chunk)))


def _nearer_side(cut: float, share: float, sampled: Floats, keys: Extent) -> float:
    """Rows that tie at the cut stay together, on the side that comes nearer to this share of rows before it."""
    tied, before = np.count_nonzero(sampled == cut), np.count_nonzero(sampled < cut)
    with_earlier = tied > 1 and cut < keys.max and before + tied / 2 < share * len(sampled)
    return nextafter(cut, inf) if with_earlier or cut == keys.min else cut
