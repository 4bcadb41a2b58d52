"""Which batch published each key, in sorted files of hashes that are never all read.

A batch adds a small run, and neighbouring runs of like size are merged, so there are few. A run is passed over if its
values of some key column all lie outside the batch's, as with keys that count up or hold a time. Otherwise only those
of its row groups are read that could hold a wanted hash.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.core.chunk import Hashes, Ints
from scalegate.core.frozen import Frozen
from scalegate.storage.location import Location
from scalegate.summaries.repeats import find

GROUP_KEYS = 2**14
RUN_KEYS = 2**21  # beyond which runs are not merged, so that a merge takes little memory
Ends = tuple[Any, Any] | None
"""The least and the greatest value of a key column, if they are known."""


class Run(Frozen):
    name: str
    count: int
    ends: tuple[Ends, ...]


@dataclass(frozen=True)
class KeyIndex:
    """An owner is text that names one publication of a batch."""

    folder: Location
    runs: Sequence[Run]

    def owners(self, hashes: Hashes, ends: Sequence[Ends]) -> Iterator[tuple[str, Ints]]:
        """Each owner of some of these hashes, which are sorted and distinct, with their indices."""
        for run in self.runs:
            if all(not a or not b or (a[0] <= b[1] and b[0] <= a[1]) for a, b in zip(run.ends, ends, strict=True)):
                for table in self._groups(run, hashes):
                    is_wanted, indices = find(table["hash"].to_numpy(), hashes)
                    owners = table["owner"].filter(is_wanted).combine_chunks()
                    codes = owners.indices.to_numpy()
                    yield from ((owners.dictionary[code].as_py(), indices[codes == code]) for code in np.unique(codes))

    def adding(self, hashes: Hashes, ends: Sequence[Ends], owner: str, entry: int) -> tuple[Run, ...]:
        """The runs with these keys too. The new file is named for the journal's entry that is to make it count."""
        runs = list(self.runs)
        if not len(hashes):
            return tuple(runs)
        owners = pa.DictionaryArray.from_arrays(np.zeros(len(hashes), np.int32), [owner])
        table = pa.table({"hash": hashes, "owner": owners})
        while runs and runs[-1].count < 2 * len(table) and runs[-1].count + len(table) <= RUN_KEYS:
            run = runs.pop()
            earlier = pq.read_table(pa.BufferReader((self.folder / run.name).read()), read_dictionary=["owner"])
            table = pa.concat_tables([earlier, table]).unify_dictionaries()
            ends = [
                (min(a[0], b[0]), max(a[1], b[1])) if a and b else None for a, b in zip(run.ends, ends, strict=True)
            ]
        file = self.folder / f"{entry:09d}-{secrets.token_hex(4)}.parquet"
        self.folder.make_folder()
        with file.faults(), file.open("wb") as stream:
            ordered = table.take(np.argsort(table["hash"].to_numpy(), kind="stable"))
            pq.write_table(
                ordered, stream, GROUP_KEYS, store_schema=False, use_dictionary=["owner"], write_statistics=["hash"]
            )
        file.sync()
        self.folder.sync()
        return (*runs, Run(name=file.basename, count=len(table), ends=tuple(ends)))

    def tidy(self, entry: int) -> None:
        """Remove the runs that were merged, and those of sweeps that lost their turn, up to this entry."""
        for name in set(self.folder.children()) - {run.name for run in self.runs}:
            if name[:9].isdigit() and int(name[:9]) <= entry:
                (self.folder / name).remove()

    def _groups(self, run: Run, hashes: Hashes) -> Iterator[pa.Table]:
        with (file := self.folder / run.name).faults(), file.open() as stream:
            parquet = pq.ParquetFile(stream, read_dictionary=["owner"])
            for group in range(parquet.num_row_groups):
                span = parquet.metadata.row_group(group).column(0).statistics
                if hashes.searchsorted(np.uint64(span.min)) < hashes.searchsorted(np.uint64(span.max), "right"):
                    yield parquet.read_row_group(group)
