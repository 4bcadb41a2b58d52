"""Judging and scaling one batch into a scratch folder, in the light of what is already published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.core.chunk import NO_ROWS, Ints
from scalegate.core.verdict import Trace
from scalegate.errors import StorageFault
from scalegate.fitted import Fitted
from scalegate.read.source import Source
from scalegate.report import Report
from scalegate.storage.location import Location
from scalegate.sweep.key_index import Run
from scalegate.sweep.keys import Keys
from scalegate.sweep.outlet import Outlet, data_path, under
from scalegate.write.publish import Companions


@dataclass(frozen=True)
class Staging:
    """`owner` is the publication that the batch's keys are to belong to."""

    outlet: Outlet
    fitted: Fitted
    name: str
    owner: str
    folder: Location

    def write(self, source: Source, past: Sequence[Trace]) -> tuple[Report, tuple[Run, ...]]:
        """The report, and the key index as it is to be if the batch is published."""
        keys, index = Keys.read(source, self.fitted), self.outlet.keys
        if not self.fitted.effective.settings.key:
            index = replace(index, runs=())
        duplicates, is_new = keys.taken(index, self._rival, self.owner)
        out = self.outlet.url(self.folder / "batch.parquet")
        try:
            report = self.fitted.write(replace(source, duplicates=duplicates), out, past, fixed_columns=True)
        except StorageFault as fault:
            if self.folder.basename in fault.where:  # the user knows the output folder, and not this one
                fault.where = self.outlet.folder.name
            raise
        if report.status == "fail" or not is_new.any():
            return report, tuple(index.runs)
        is_new &= ~np.isin(keys.positions, self._quarantined())
        return report, index.adding(keys.hashes[is_new], keys.ends, self.owner, self.outlet.journal.number + 1)

    def moves(self) -> dict[str, str]:
        """From the scratch folder to the output folder, for each file that was written."""
        staged = (self.folder / "batch.parquet", *Companions.of(self.folder, "batch"))
        pairs = zip(staged, final_paths(self.outlet, self.name), strict=True)
        return {under(self.folder, file): path for file, path in pairs if file.exists()}

    def _rival(self, owner: str) -> str | None:
        """A batch's own earlier rows are about to be replaced, and a corrected or withdrawn one's are gone."""
        name = owner.partition(" ")[2]
        claim = self.outlet.ledger.published(name) if name != self.name else None
        if not claim or claim.owner != owner:
            return None
        self.outlet.ledger.record_blocked(self.name, by=name)
        return name

    def _quarantined(self) -> Ints:
        if not (file := Companions.of(self.folder, "batch").quarantine).exists():
            return NO_ROWS
        with file.faults(), file.open() as stream:
            numbers: pa.ChunkedArray = pq.read_table(stream, columns=["rejected_row"])[0]
        return np.asarray(numbers.to_numpy() - 1)


def final_paths(outlet: Outlet, name: str) -> list[str]:
    """Of a batch's data, quarantine, rejected rows and report."""
    return [data_path(name), *(under(outlet.folder, file) for file in Companions.of(outlet.folder, name))]
