"""Reading only a query's new rows, by a column that only grows. Each reading that finds any is a numbered batch.

Rows at the last value are asked for again, since more may have come with it. Those already saved are left out.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import Query
from scalegate.core.chunk import Mask, to_mask
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError
from scalegate.parse.raw import DECIMALS
from scalegate.read.source import open_source
from scalegate.storage.scratch import held
from scalegate.sweep.journal import Entry
from scalegate.sweep.outlet import Outlet
from scalegate.sweep.queries import save, saved_path, tables, text_hashes

ORDERED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_temporal, pa.types.is_decimal, pa.types.is_string)
BATCH_NAME = re.compile(r"query-\d{6,}")


def batch_name(number: int) -> str:
    return f"query-{number:06d}"


@dataclass(frozen=True)
class Cursor:
    outlet: Outlet
    query: Query
    column: str

    def fetch(self) -> None:
        """Save the new rows, if there are any. Their batch stays open until it is published or withdrawn."""
        while True:
            self.outlet.catch_up()
            number = self.outlet.journal.state.fetched + 1
            if self._read(number, None):
                return

    def fetch_again(self, name: str) -> None:
        """The rows that a batch's range holds now, since they may have been corrected."""
        number = int(name.rpartition("-")[2])
        while not self._read(number, self._highest(number)):
            self.outlet.catch_up()

    def _read(self, number: int, high: Any) -> bool:
        """False if another sweep was first."""
        from scalegate.read.sql.query import between  # SQLAlchemy is slow to import

        outlet, name, state = self.outlet, batch_name(number), self.outlet.journal.state
        low = self._highest(number - 1)
        ends = [end for end in (low, high) if end is not None]
        seen = self._saved_at(ends, range(number - 1, 0, -1)) + self._saved_at(
            ends, range(number + 1, state.fetched + 1)
        )
        rows = tables(open_source(between(self.query, self.column, low, high)))
        with held(outlet.workshop) as folder:
            try:
                count = save((self._unseen(table, ends, seen) for table in rows), folder / saved_path(name))
                changes = {"fetched": max(number, state.fetched), "open": tuple(dict.fromkeys([*state.open, name]))}
                is_done = not count or outlet.commit(
                    Entry(state=state.model_copy(update=changes), scratch=folder.basename)
                )
            except ConfigError:
                folder.remove()
                raise
            folder.remove()
        return is_done

    def _highest(self, number: int) -> Any:
        """Of a saved batch, or of the last before it whose rows have a value."""
        for earlier in range(number, 0, -1):
            highs = [pc.max(self._values(table)).as_py() for table in self._saved(earlier)]
            if known := [high for high in highs if high is not None]:
                return max(known)
        return None

    def _saved_at(self, ends: list[Any], numbers: Iterable[int]) -> Counter[int]:
        """The hashes of the rows with these values, in the batches on one side, as far as they have any."""
        seen: Counter[int] = Counter()
        for number in numbers:
            found = [text_hashes(table.filter(self._is_at(table, ends))).tolist() for table in self._saved(number)]
            if not any(found):
                break
            seen.update(each for hashes in found for each in hashes)
        return seen

    def _unseen(self, table: pa.Table, ends: list[Any], seen: Counter[int]) -> pa.Table:
        """Two equal rows may both be real, so each that was saved accounts for one."""
        is_new, rows = np.ones(len(table), bool), np.flatnonzero(self._is_at(table, ends))
        for row, digest in zip(rows.tolist(), text_hashes(table.take(rows)).tolist(), strict=True):
            is_new[row] = seen[digest] <= 0
            seen[digest] -= 1
        return table.filter(is_new)

    def _is_at(self, table: pa.Table, ends: list[Any]) -> Mask:
        values = self._values(table).combine_chunks()
        return (
            to_mask(pc.is_in(values, pa.array(ends, values.type)))
            if values.null_count < len(values)
            else np.zeros(len(values), bool)
        )

    def _values(self, table: pa.Table) -> pa.ChunkedArray:
        if self.column not in table.column_names:
            near = suggestion(self.column, table.column_names)
            raise ConfigError(f'batches.cursor: the query has no column "{self.column}". {near}')
        field = table.field(self.column)
        if not pa.types.is_null(field.type) and (
            field.metadata == DECIMALS or not any(is_kind(field.type) for is_kind in ORDERED)
        ):
            raise ConfigError(
                f'batches.cursor: "{self.column}" has no one order. Cast it to an integer or a timestamp.'
            )
        return table[self.column]

    def _saved(self, number: int) -> Iterator[pa.Table]:
        with (file := self.outlet.folder / saved_path(batch_name(number))).faults(), file.open() as stream:
            yield from (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(stream))
