"""Publishing one batch exactly once, or taking it back, however sweeps overlap or die.

A batch is written to a scratch folder, then given its turn in the journal, and only then moved into the output folder.
A sweep that dies before that turn has changed nothing. After it, any sweep finishes the moves.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from scalegate.errors import StorageError
from scalegate.fitted import Fitted
from scalegate.storage.location import Location
from scalegate.storage.scratch import held
from scalegate.sweep import holds
from scalegate.sweep.arrivals import Batch, QueryBatch
from scalegate.sweep.journal import State
from scalegate.sweep.keys import signature
from scalegate.sweep.ledger import Claim
from scalegate.sweep.outlet import WITHDRAWN, Outlet, data_path
from scalegate.sweep.owner import OutputOwnership
from scalegate.sweep.queries import save, saved_path, tables
from scalegate.sweep.staging import Staging, final_paths
from scalegate.write.overwrite import require_replaceable

Prepared = tuple[Claim, State]


@dataclass(frozen=True)
class Publisher:
    """Each method gives the claim and what `Outlet.finish` said of it, or None if another sweep took the turn."""

    outlet: Outlet
    ownership: OutputOwnership
    fitted: Fitted

    def publish(
        self, name: str, batch: Batch, digest: str, last: Claim | None, release: bool
    ) -> tuple[Claim, bool] | None:
        is_same = bool(last and last.digest == digest)
        release = release or bool(is_same and last and last.is_released)
        return self._in_turn(partial(self._stage, name, batch, digest, last, release), is_arrival=not is_same)

    def withdraw(self, last: Claim, stamp: str) -> tuple[Claim, bool] | None:
        def prepare(folder: Location) -> Prepared:
            data, *beside = final_paths(self.outlet, last.batch)
            aside = data_path(last.batch, WITHDRAWN)
            withdraws = dict.fromkeys((*self._archived(last.batch), data), aside)
            withdraws |= {path: f"{WITHDRAWN}/{path}" for path in beside}
            changes = {"withdraws": withdraws, "stamp": stamp, "moves": {}, "removes": (), "output": None}
            return last.model_copy(update=changes | self._next(last, folder)), self.outlet.journal.state

        return self._in_turn(prepare, is_arrival=False)

    def _in_turn(self, prepare: Callable[[Location], Prepared], is_arrival: bool) -> tuple[Claim, bool] | None:
        outlet = self.outlet
        self.ownership.take()
        with held(outlet.workshop) as folder:
            try:
                claim, state = prepare(folder)
            except Exception as error:
                with suppress(StorageError):
                    folder.remove()
                if isinstance(error, StorageError) and outlet.journal.is_behind():  # what it read may have been tidied
                    return None
                raise
            if not outlet.commit_claim(claim, state, is_arrival):
                folder.remove()
                return None
            if (is_first := outlet.finish(claim)) is not None:
                return claim, is_first
        raise StorageError(f"{outlet.folder.name}: the staged files of {claim.batch} were removed. Run again.")

    def _stage(
        self, name: str, batch: Batch, digest: str, last: Claim | None, release: bool, folder: Location
    ) -> Prepared:
        outlet, fitted, source = self.outlet, self.fitted, batch.source()
        if release:
            fitted = replace(fitted, effective=fitted.effective.with_drift(reject_faults=False))
        holds_faults, turn = fitted.effective.settings.drift.reject_faults, self._next(last, folder)
        staging = Staging(outlet, fitted, name, f"{turn['entry']} {name}", folder)
        original = outlet.ledger.with_content(digest) if holds_faults else None
        if original and original.batch != name and not (last and last.output and last.digest == digest):
            report = holds.as_copy(name, source.name, original, fitted.version, bool(signature(fitted)))
            runs = outlet.journal.state.runs
        else:
            report, runs = staging.write(source, outlet.past(fitted.version))
            report = holds.if_shrunk(report, digest, outlet.ledger.published(name) if last and holds_faults else None)

        data, _, rejected, _ = paths = final_paths(outlet, name)
        moves, replaced, state = (
            staging.moves(),
            [*paths, *(self._archived(name) if last else ())],
            outlet.journal.state,
        )
        if report.status == "fail":  # a rejected correction leaves the earlier output where it is
            moves, replaced = {staged: path for staged, path in moves.items() if path == rejected}, [rejected]
        else:
            state = state.model_copy(update={"runs": runs, "key": signature(fitted)})
        if isinstance(batch, QueryBatch) and not source.files:
            save(tables(source), folder / saved_path(name))
        removes = [path for path in replaced if require_replaceable(outlet.folder / path)]
        if not last and data in removes:
            self.ownership.require_file(outlet.folder / data)
        claim = Claim(
            batch=name,
            digest=digest,
            stamp=batch.stamp,
            report=report,
            moves=moves,
            removes=tuple(path for path in removes if path not in moves.values()),
            output=None if report.status == "fail" else (outlet.folder / data).name,
            is_released=release,
            **turn,
        )
        return claim, state.model_copy(update={"version": fitted.version})

    def _next(self, last: Claim | None, folder: Location) -> dict[str, Any]:
        entry, number = self.outlet.journal.number + 1, last.number + 1 if last else 1
        return {"entry": entry, "number": number, "scratch": folder.basename, "time": datetime.now(UTC)}

    def _archived(self, name: str) -> list[str]:
        return [data_path(name, archive) for archive in self.outlet.archives()]
