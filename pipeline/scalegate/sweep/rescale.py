"""Keeping one scaling in `data`: after a promotion, the published batches are made again, out of sight.

Only when all are ready do they take the old ones' place. If a sweep dies on the way, the next keeps its work.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scalegate.core.chunk import Chunk
from scalegate.core.verdict import Trace
from scalegate.core.wording import counted, listed
from scalegate.engine.progress import listener, unheard
from scalegate.errors import StorageError
from scalegate.fitted import Fitted
from scalegate.storage.location import Location
from scalegate.storage.scratch import scratch
from scalegate.sweep.keys import Keys, signature
from scalegate.sweep.ledger import Claim, key
from scalegate.sweep.outlet import DATA, Outlet, data_path, move
from scalegate.sweep.published import Published
from scalegate.sweep.staging import Staging
from scalegate.sweep.switch import NEXT, finish_switch, version_of

GONE = "its file is gone or changed"


@dataclass(frozen=True)
class Rescaled:
    """What a change of version did to the published batches, or will do.

    `set_aside` gives the new folder of each that cannot be made again, and `reasons` say why.
    """

    version: str | None
    remade: list[str]
    set_aside: dict[str, str]
    rows: int
    reasons: dict[str, str]

    def sentence(self, is_done: bool = True) -> str:
        remade = f"{counted(len(self.remade), 'earlier batch')} ({counted(self.rows, 'row')})"
        text = f"Made {remade} again with {self.version}." if is_done else f"The next sweep makes {remade} again."
        if self.set_aside:
            why = listed(f"{name} ({self.reasons[name]})" for name in self.set_aside)
            folders, moved = listed(sorted(set(self.set_aside.values()))), "moved" if is_done else "will move"
            text += (
                f" {counted(len(self.set_aside), 'batch')} cannot be made again, and {moved} from {DATA} to {folders}: "
                f"{why}."
            )
        if self.remade and not is_done:
            text += f" Any that fails under {self.version} will move out of {DATA}."
        return text

    def __str__(self) -> str:
        return self.sentence()


class Overtaken(Exception):
    """Another sweep changed the output folder, so the work must be planned again."""


@dataclass(frozen=True)
class Rescaler:
    outlet: Outlet
    fitted: Fitted
    published: Published

    @property
    def is_needed(self) -> bool:
        outlet, state = self.outlet, self.outlet.journal.state
        if state.version is None and not (outlet.folder / DATA).exists():  # nothing has been published
            return False
        return state.version != self.fitted.version or self._must_index

    def plan(self) -> Rescaled:
        """Without doing any of it, so without knowing of batches that will fail."""
        stale = [(claim, where, self.published.source(claim)) for claim, where in self._stale()]
        remade = [claim for claim, _, source in stale if source]
        return self._summary(remade, [(claim, where, GONE) for claim, where, source in stale if not source])

    def run(self) -> Rescaled:
        try:
            return self._run()
        except StorageError:
            if self.outlet.journal.is_behind():  # the other sweep may have replaced or tidied any file
                raise Overtaken from None
            raise

    def _run(self) -> Rescaled:
        outlet, journal = self.outlet, self.outlet.journal
        if self._must_index and journal.state.key != self._key:
            self._change(key=self._key, runs=(), is_indexed=False)
        waiting = outlet.folder / f"{NEXT}{key(f'{self.fitted.version} {self._key} {journal.state.changed}')}"
        stale, remade, left, tell = list(self._stale()), [], [], listener.get()
        for done, (claim, where) in enumerate(stale):
            with unheard():
                obstacle = self._remake(claim, waiting)
            if obstacle:
                self._index_output(claim, where)
                left.append((claim, where, obstacle))
            else:
                remade.append(claim)
            tell("making earlier batches again", done + 1, len(stale))
        summary = self._summary(remade, left)
        self._change(version=self.fitted.version, is_indexed=True, changed=journal.number + 1, switch=waiting.basename)
        finish_switch(outlet, began_it=True)
        return summary

    @cached_property
    def _key(self) -> tuple[str, ...]:
        return signature(self.fitted)

    @property
    def _must_index(self) -> bool:
        state = self.outlet.journal.state
        return bool(self._key) and (state.key != self._key or not state.is_indexed)

    def _stale(self) -> Iterator[tuple[Claim, Location]]:
        """The published batches whose files are not as this version would write them, oldest first, and those files."""
        outlet, folders = self.outlet, [DATA, f"_{self.fitted.version}", *self.outlet.archives()]
        for claim in self.published.claims():
            if not outlet.journal.state.version:  # a ledger that is older than its journal
                outlet.ledger.record_content(claim)
            files = (outlet.folder / data_path(claim.batch, folder) for folder in folders)
            if (file := next((each for each in files if each.exists()), None)) and (
                self._must_index or not self._is_current(file)
            ):
                yield claim, file

    def _is_current(self, file: Location) -> bool:
        """An earlier release gave each batch its own columns, which may not be the version's."""
        if version_of(file) != self.fitted.version:
            return False
        with file.faults(), file.open() as stream:
            return bool(self.outlet.journal.state.version or self._schema in (None, pq.read_schema(stream)))

    @cached_property
    def _schema(self) -> pa.Schema | None:
        """Of the latest batch that can be written again."""
        for source in filter(None, map(self.published.source, reversed(self.published.claims()))):
            with scratch(self.outlet.workshop) as folder:
                if not self._lenient.write(
                    source, self.outlet.url(file := folder / "batch.parquet"), fixed_columns=True
                ).fails():
                    with file.faults(), file.open() as stream:
                        return pq.read_schema(stream)
        return None

    def _remake(self, claim: Claim, waiting: Location) -> str | None:
        """The reason, if it cannot be done. No drift holds back a batch that was published, or is told again."""
        if (waiting / data_path(claim.batch)).exists():
            return None
        if not (source := self.published.source(claim)):
            return GONE
        with scratch(self.outlet.workshop) as folder:
            staging = Staging(self.outlet, self._lenient, claim.batch, claim.owner, folder)
            report, runs = staging.write(source, [Trace.of(claim.report)])
            if report.status == "fail":
                return next(each.message for each in report.problems if each.severity == "fail")
            if self._key and runs != self.outlet.journal.state.runs:
                self._change(runs=runs)
            for staged, path in reversed(staging.moves().items()):  # the data last, since it shows that all is there
                move(folder / staged, waiting / path)
        return None

    @cached_property
    def _lenient(self) -> Fitted:
        return replace(self.fitted, effective=self.fitted.effective.with_drift(reject_faults=False))

    def _index_output(self, claim: Claim, file: Location) -> None:
        """The keys of a batch whose source is gone are in its output, unless they were scaled."""
        names = self.fitted.effective.settings.key
        if self._must_index:
            with suppress(pa.ArrowInvalid), file.faults(), file.open() as stream:
                table = pq.read_table(stream, columns=list(names))
                keys = Keys.of(
                    Chunk({name: table[name].combine_chunks() for name in names}, np.arange(len(table))), names
                )
                self._change(
                    runs=self.outlet.keys.adding(keys.hashes, keys.ends, claim.owner, self.outlet.journal.number + 1)
                )

    def _summary(self, remade: list[Claim], left: list[tuple[Claim, Location, str]]) -> Rescaled:
        set_aside, reasons = {}, {}
        for claim, file, reason in left:
            is_in_data = file.path == (self.outlet.folder / data_path(claim.batch)).path
            if is_in_data and (version := version_of(file)) != self.fitted.version:
                set_aside[claim.batch], reasons[claim.batch] = f"_{version}", reason
        rows = sum(claim.report.rows.read for claim in remade)
        return Rescaled(self.fitted.version, [claim.batch for claim in remade], set_aside, rows, reasons)

    def _change(self, **changes: object) -> None:
        if not self.outlet.journal.change(**changes):
            raise Overtaken
