"""Processing each of a pipeline's batches exactly once, however sweeps overlap or die.

A batch is written to a scratch folder, then claimed in the ledger, and only then moved into the output folder. A sweep
that dies before the claim has changed nothing. After it, the next sweep finishes the moves.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Literal

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Query
from scalegate.core.verdict import Trace
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError, ScalegateError, StorageError, StorageFault
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import abandoned, clear_leftovers, held
from scalegate.store.history import remembered, trimmed
from scalegate.store.versions import Store
from scalegate.sweep.arrivals import Batch, arrivals, queried
from scalegate.sweep.ledger import Claim, Ledger, key
from scalegate.sweep.owner import OutputOwnership
from scalegate.sweep.roots import Roots
from scalegate.write.overwrite import require_replaceable
from scalegate.write.publish import Companions

WORKSHOP = ".sweeps"


@dataclass(frozen=True)
class Outcome:
    """What a sweep did with one batch. Only a `processed` batch has a verdict, and only an `error` an error.

    `done` means that this content was processed before, or by an overlapping sweep.
    A `waiting` file is still being written.
    """

    batch: str
    state: Literal["processed", "done", "waiting", "error"]
    verdict: Report | None = None
    output: str | None = None
    rejected_rows: str | None = None
    error: ScalegateError | None = None
    _claim: Callable[[], Claim] | None = field(default=None, repr=False, compare=False)

    @property
    def report(self) -> Report | None:
        """The verdict with each column's figures. It is read from the store, since a wide table's takes megabytes."""
        return self._claim().report if self._claim else None

    @property
    def status(self) -> str:
        """The verdict's status, or else the state."""
        return self.verdict.status if self.verdict else self.state


class Sweep:
    """One look at a config's batches, with one version: the current one, unless another is named."""

    def __init__(self, config: ConfigLike, version: str | None = None) -> None:
        self.config = load_config(config)
        self.store = Store.from_config(self.config)
        self.fitted = self.store.load(version)
        self._output = output = Location.of(self.config.output)
        # Each output folder has its own ledger, which still holds after the whole project is moved.
        store = self.store.location
        target = store.path_to(output) if output.is_local else output.path
        self._ledger = Ledger(store / "processed" / key(target), store)
        self._ownership = OutputOwnership(output, self.fitted.artifact.settings.name, self._ledger)
        self.batches: dict[str, Batch]
        self._names: dict[str, str] = {}
        if isinstance(batches := self.config.required_batches(), Query):
            self.batches = queried(batches, self.config)
            self._ownership.require(self.batches)
        else:
            root, files = arrivals(self.config, batches)
            self._ownership.require([batch.file.location.name for batch in files.values()])
            self._names = Roots(self._ledger, output, root, files).names()
            self.batches = {name: files[path] for path, name in self._names.items()}

    def run(self) -> list[Outcome]:
        """Process all that is pending. A batch that meets an error does not stop the others, and stays pending."""
        outcomes = []
        for name in self.pending():
            try:
                outcomes.append(self.process(name))
            except ScalegateError as error:
                outcomes.append(Outcome(name, "error", error=error))
        self.tidy()
        return outcomes

    def pending(self) -> list[str]:
        """The batches that are half published, then those that are new or changed. None is read."""
        unfinished = self._ledger.unfinished()
        claimed = {claim.batch: claim.stamp for claim in unfinished}
        new = [
            name for name, status in self._statuses() if not status and claimed.get(name) != self.batches[name].stamp
        ]
        return [*claimed, *new]

    def rejected(self) -> list[str]:
        """The batches that were rejected, and have been neither corrected nor taken away."""
        return [name for name, status in self._statuses() if status == "fail"]

    def is_known(self, name: str) -> bool:
        """Whether a batch was only touched since it was processed. If so, it is no longer pending."""
        with suppress(ScalegateError):  # `process` will meet the same error, and tell of it
            if (batch := self.batches.get(name)) and (last := self._ledger.latest(name)):
                return self._ledger.is_finished(last) and self._is_same(batch, last, batch.digest())
        return False

    def silent_since(self) -> datetime | None:
        """When the last batch was processed, if that is longer ago than `flows.max_silence_hours`."""
        hours = self.config.flows.max_silence_hours
        if hours is None:
            return None
        last = self.store.history.latest_time() or datetime.fromisoformat(self.fitted.artifact.lineage.created)
        return last if (datetime.now(UTC) - last) / timedelta(hours=1) > hours else None

    def process(self, name: str, again: bool = False) -> Outcome:
        """Judge, scale and publish a batch, unless that was done for this content and `again` is not set."""
        if again and name not in self.batches:
            name = self._names.get(name, name)  # its path under the folder of batches will do
        batch = self.batches.get(name)
        last = self._ledger.latest(name)
        if last and not self._ledger.is_finished(last):
            for path in (*last.moves.values(), *last.removes):
                require_replaceable(self._output / path)
            if finished := self._finish(last):
                return finished  # if the file has changed since, `pending` names it a second time
            if batch is None:
                self._ledger.mark(last, "gone")
                return Outcome(name, "done")
            again = True
        if batch is None:
            near = suggestion(name, self.batches) if self.batches else 'Check "batches" in the config.'
            raise ConfigError(f"{name}: there is no such batch. {near}")
        if not batch.is_complete(self.config.flows.settle_seconds):
            return Outcome(name, "waiting")
        try:
            digest = batch.digest()
            if last and not again and self._is_same(batch, last, digest):
                return Outcome(name, "done")
            return self._publish(name, batch, digest, last.number + 1 if last else 1)
        except StorageError:
            if batch.has_changed():
                return Outcome(name, "waiting")
            raise

    def tidy(self) -> None:
        """Remove what dead runs left behind, except for files that a claim still needs."""
        clear_leftovers(self.store.location)
        clear_leftovers(self._output)
        if leftovers := abandoned(self._output / WORKSHOP):  # found first, since a dead run makes no more claims
            needed = {claim.scratch for claim in self._ledger.unfinished()}
            for folder in leftovers:
                if folder.basename not in needed:
                    folder.remove()

    def _statuses(self) -> Iterator[tuple[str, str | None]]:
        standings = self._ledger.standings()
        return ((name, standings[key(name)].status(batch.stamp)) for name, batch in self.batches.items())

    def _is_same(self, batch: Batch, last: Claim, digest: str) -> bool:
        if same := digest == last.digest:
            self._ledger.mark(last, batch.stamp)
        return same

    def _publish(self, name: str, batch: Batch, digest: str, number: int) -> Outcome:
        self._ownership.take()
        with held(self._output / WORKSHOP) as folder:
            try:
                claim = self._stage(name, batch, digest, number, folder)
            except Exception:
                with suppress(StorageError):
                    folder.remove()
                raise
            if not self._ledger.claim(claim):
                folder.remove()
                return Outcome(name, "done")
            if outcome := self._finish(claim):
                return outcome
        raise StorageError(f"{self._output.name}: the staged files of {name} were removed. Run again.")

    def _stage(self, name: str, batch: Batch, digest: str, number: int, folder: Location) -> Claim:
        out = f"{self.config.output.rstrip('/')}/{WORKSHOP}/{folder.basename}/batch.parquet"
        try:
            report = self.fitted.write(batch.source(), out, self._past, fixed_columns=True)
        except StorageFault as fault:
            if folder.basename in fault.where:  # the user knows the output folder, and not this one
                fault.where = self._output.name
            raise
        # Readers would take a folder such as `store=01` for one more column, which the rows already have.
        data = self._output / "data" / f"{name.replace('=', '%3D')}.parquet"
        beside = Companions.of(self._output, name)
        final = (data, *beside)
        pairs = zip((folder / "batch.parquet", *Companions.of(folder, "batch")), final, strict=True)
        moves = {_under(folder, staged): _under(self._output, file) for staged, file in pairs if staged.exists()}
        # A rejected correction leaves the earlier output where it is.
        replaced = [beside.rejected] if report.status == "fail" else final
        removes = [_under(self._output, file) for file in replaced if require_replaceable(file)]
        if number == 1 and _under(self._output, data) in removes:
            self._ownership.require_file(data)
        return Claim(
            batch=name,
            number=number,
            digest=digest,
            stamp=batch.stamp,
            time=datetime.now(UTC),
            report=report,
            scratch=folder.basename,
            moves=moves,
            removes=tuple(path for path in removes if path not in moves.values()),
            output=None if report.status == "fail" else data.name,
        )

    def _finish(self, claim: Claim) -> Outcome | None:
        """Any number of sweeps may do this at once, and one of them tells of it. None if the staged files are lost."""
        folder = self._output / WORKSHOP / claim.scratch
        if claim.moves and not folder.exists():
            return Outcome(claim.batch, "done") if self._ledger.is_finished(claim) else None
        for path in claim.removes:
            (self._output / path).remove()
        for staged, final in claim.moves.items():
            try:
                atomic.move(folder / staged, self._output / final)
            except StorageError:
                if (folder / staged).exists():  # otherwise it was moved before
                    raise
        self.store.history.add(claim.report, claim.output, claim.time)
        first = self._ledger.mark(claim, claim.stamp)
        with suppress(StorageError):
            folder.remove()
        if not first:
            return Outcome(claim.batch, "done")
        self._past[:] = remembered([Trace.of(claim.report), *reversed(self._past)])
        beside = Companions.of(self._output, claim.batch)
        rows = beside.quarantine if claim.output else beside.rejected
        has_rows = _under(self._output, rows) in claim.moves.values()
        reread = partial(self._ledger.read, key(claim.batch), claim.number)
        return Outcome(
            claim.batch,
            "processed",
            trimmed(claim.report),
            claim.output,
            rows.name if has_rows else None,
            _claim=reread,
        )

    @cached_property
    def _past(self) -> list[Trace]:
        return self.store.history.recent(self.fitted.version)


def _under(folder: Location, file: Location) -> str:
    return file.path.removeprefix(folder.path.rstrip("/") + "/")
