"""Some rows of a table, typed by the schema: what every stage works on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scalegate.core.finding import Finding, Kind

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Position = TypeVar("Position", int, Ints)

# A row's position is its file's number above these bits, and its row in that file below them.
ROW_BITS = 40
MAX_CHUNK_ROWS = 2**17
NO_ROWS: Ints = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Failure:
    """The rows of a chunk that break one rule. `details` are safe to show in a log.

    The quarantine has the `reason`, which names a rule as the schema does. People are told its `words`, if it has any.
    """

    column: str | None
    kind: Kind
    reason: str
    rows: Ints
    details: Sequence[str] = ()
    warn: bool = False
    words: str = ""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Selecting rows is lazy, so a stage pays only for the columns that it looks at."""

    arrays: Mapping[str, pa.Array]
    positions: Ints
    failures: tuple[Failure, ...] = ()
    notes: tuple[Finding, ...] = ()
    original: Callable[[Ints], pa.Table] | None = None
    _selection: Ints | None = None
    _numbers: dict[str, Floats] = field(default_factory=dict)
    _ends: dict[str, tuple[Floats, bool]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    def __contains__(self, name: object) -> bool:
        return name in self.arrays

    def column(self, name: str) -> pa.Array:
        """A column in Arrow form. Text may be dictionary-encoded, and NaN may stand for null."""
        array = self.arrays[name]
        return array if self._selection is None else array.take(self._selection)

    def numbers(self, name: str) -> Floats:
        """A column as float64, NaN for null. Times are seconds since 1970 in UTC."""
        values = self._all_numbers(name)
        return values if self._selection is None else values.take(self._selection)

    def _all_numbers(self, name: str) -> Floats:
        values = self._numbers.get(name)
        if values is None:
            values = _floats(array := self.arrays[name])
            if array.null_count or pa.types.is_temporal(array.type):  # the rest is quicker to redo than to hold
                self._numbers[name] = values
        return values

    def ends(self, name: str) -> Floats:
        """The least and greatest number, NaN if there is none. Rows outside a selection count too."""
        return self._ends_of(name)[0]

    def is_full(self, name: str) -> bool:
        """Whether every row has a number, those outside a selection included."""
        return self._ends_of(name)[1]

    @property
    def is_selection(self) -> bool:
        return self._selection is not None

    def _ends_of(self, name: str) -> tuple[Floats, bool]:
        if name not in self._ends:
            self._ends[name] = ends_of(self._all_numbers(name))
        return self._ends[name]

    def missing(self, name: str) -> Mask:
        return to_mask(self.column(name).is_null(nan_is_null=True))

    def hashes(self, name: str) -> Hashes:
        """Equal values hash alike in every chunk, format and process."""
        array = self.column(name)
        if pa.types.is_dictionary(array.type) or pa.types.is_string(array.type):
            coded = array.dictionary_encode()
            known = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
            return np.asarray(np.append(known, np.uint64(0)).take(coded.indices.fill_null(len(known)).to_numpy()))
        if pa.types.is_integer(array.type):
            return mix(array.cast(pa.int64(), safe=False).fill_null(-(2**63)).to_numpy().view(np.uint64))
        if pa.types.is_primitive(array.type) and not pa.types.is_null(array.type):
            return mix(np.nan_to_num(_floats(array) + 0.0, nan=-0.0).view(np.uint64))
        return pd.util.hash_array(np.array([repr(value) for value in array.to_pylist()], object))

    def was_read(self, columns: Collection[str | None]) -> Mask:
        """False for a row that could not be split into fields, or whose cell in these columns could not be read."""
        was_read = np.ones(len(self), bool)
        for failure in self.failures:
            if failure.column is None or failure.column in columns:
                was_read[failure.rows] = False
        return was_read

    def without_unread(self, rows: Ints, column: str | None) -> Ints:
        return rows[self.was_read([column])[rows]]

    def rows_at(self, positions: Ints) -> Ints:
        """The rows that have any of these positions, which must be in order."""
        if not len(self):
            return NO_ROWS
        first, last = positions.searchsorted([self.positions[0], self.positions[-1] + 1])
        return self.positions.searchsorted(positions[first:last])

    def where(self, keep: Mask) -> Chunk:
        return self if keep.all() else self.at(np.flatnonzero(keep))

    def at(self, rows: Ints) -> Chunk:
        selection = rows if self._selection is None else self._selection[rows]
        return replace(self, positions=self.positions[rows], failures=(), _selection=selection)

    def only(self, names: Sequence[str]) -> Chunk:
        """These columns alone, holding on to no other row or column."""
        return Chunk({name: self.column(name) for name in names if name in self}, self.positions)

    def with_nulls(self, types: Mapping[str, pa.DataType]) -> Chunk:
        """With a column of nulls for each of these that it lacks."""
        if all(name in self for name in types):
            return self
        rows = self.only(list(self.arrays)) if self.is_selection else self
        absent = {name: pa.nulls(len(self), kind) for name, kind in types.items() if name not in self}
        return replace(rows, arrays={**rows.arrays, **absent})

    def frame(self) -> pd.DataFrame:
        columns = {name: to_series(self.column(name)) for name in self.arrays}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)), copy=False)


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    """One chunk, in order of position. A column that some lack is null in their rows."""
    ordered = sorted((chunk for chunk in chunks if len(chunk)), key=lambda chunk: chunk.positions[0])
    if len(ordered) < 2:
        return (ordered or chunks)[0]
    arrays = {}
    for name in dict.fromkeys(name for chunk in ordered for name in chunk.arrays):
        kinds = {chunk.arrays[name].type for chunk in ordered if name in chunk}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()  # such as labels, encoded in only some files
        parts = (chunk.column(name).cast(kind) if name in chunk else pa.nulls(len(chunk), kind) for chunk in ordered)
        arrays[name] = pa.concat_arrays(list(parts))
    return Chunk(arrays, np.concatenate([chunk.positions for chunk in ordered]))


def row_numbers(positions: Position) -> Position:
    """Data rows count from 1 in each file; the header and blank rows do not count."""
    return positions % (1 << ROW_BITS) + 1


def ends_of(values: Floats) -> tuple[Floats, bool]:
    """The least and greatest value, and whether no value is NaN."""
    if len(values) and not np.isnan(low := values.min()):
        return np.array([low, values.max()]), True
    return np.array([np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)]), not len(values)


def mix(bits: Hashes, seed: int = 0) -> Hashes:
    """SplitMix64 (Steele, Lea and Flood, 2014): a one-to-one scramble of 64 bits."""
    mixed: Hashes = bits + np.uint64(1 + (seed * 0xD1B54A32D192ED03) % 2**63)
    shifted = np.empty_like(mixed)
    for factor, shift in ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)):
        mixed *= np.uint64(factor)
        mixed ^= np.right_shift(mixed, np.uint64(shift), out=shifted)
    return mixed


def uniform(bits: Hashes | Ints, seed: int) -> Floats:
    """A number in [0, 1) that depends on nothing but the bits and the seed."""
    return np.asarray((mix(bits.view(np.uint64), seed) >> np.uint64(11)).view(np.int64) * 2.0**-53)


def plain(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def to_mask(flags: pa.Array) -> Mask:
    return np.asarray((flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False))


def to_series(array: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Integers and booleans beside a null take pandas' nullable types, so that they stay exact."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        name = str(array.type).replace("bool", "boolean").replace("uint", "UInt").replace("int", "Int")
        return pd.Series(array.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(name)))
    return pd.Series(array.to_pandas())


def _floats(array: pa.Array) -> Floats:
    if pa.types.is_temporal(array.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(array.type, "unit", "s")]
        ticks = array.cast(pa.timestamp("s")) if pa.types.is_date(array.type) else array
        return _floats(ticks.view(pa.int64() if ticks.type.bit_width == 64 else pa.int32())) / per_second
    if pa.types.is_decimal(array.type):  # Arrow's direct cast does not always give the nearest float
        array = array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(array.type):
        array = pc.cast(array, pa.int8())
    if array.null_count:
        array = array.cast(pa.float64(), safe=False).fill_null(np.nan)
    return np.asarray(array.to_numpy(), np.float64)
