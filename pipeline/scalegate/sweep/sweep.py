"""One look at a pipeline's batches, in which each that is new or corrected is processed once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from typing import Literal

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Query, matches
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError, ScalegateError, StorageError
from scalegate.report import Report
from scalegate.store.decisions import Decision
from scalegate.store.history import trimmed
from scalegate.store.versions import Store
from scalegate.sweep import next_steps
from scalegate.sweep.arrivals import Batch, arrivals
from scalegate.sweep.cursor import Cursor
from scalegate.sweep.ledger import Claim, key
from scalegate.sweep.outlet import QUERIED, Outlet, data_path, under
from scalegate.sweep.owner import OutputOwnership
from scalegate.sweep.published import Published
from scalegate.sweep.publisher import Publisher
from scalegate.sweep.queries import SUFFIX, queried, saved_batch
from scalegate.sweep.rescale import Overtaken, Rescaled, Rescaler
from scalegate.sweep.roots import Roots
from scalegate.sweep.switch import finish_switch
from scalegate.write.overwrite import require_replaceable
from scalegate.write.publish import Companions

# Asking the ledger about one batch costs about as much as listing so many of its batches.
ON_A_DISK, REMOTELY = 30, 2000


@dataclass(frozen=True)
class Outcome:
    """What a sweep did with one batch. Only a `processed` batch has a verdict, and only an `error` an error.

    `done` means that this content was processed before, or by an overlapping sweep.
    A `waiting` file is still being written. A rejected correction leaves its batch's `earlier_output` in place.
    """

    batch: str
    state: Literal["processed", "done", "waiting", "error"]
    verdict: Report | None = None
    output: str | None = None
    rejected_rows: str | None = None
    error: ScalegateError | None = None
    earlier_output: str | None = None
    _claim: Callable[[], Claim] | None = field(default=None, repr=False, compare=False)

    @property
    def report(self) -> Report | None:
        """The verdict with each column's figures. It is read from the store, since a wide table's takes megabytes."""
        return self._claim().report if self._claim else None

    @property
    def status(self) -> str:
        """The verdict's status, or else the state."""
        return self.verdict.status if self.verdict else self.state

    @property
    def advice(self) -> str:
        """The next step, if the batch was rejected or held."""
        if not self.verdict or self.output:
            return ""
        return next_steps.for_batch(self.batch, self.verdict, bool(self.earlier_output))


class Sweep:
    """It uses one version: the current one, unless another is named. Without `fetch`, no query is run."""

    def __init__(self, config: ConfigLike, version: str | None = None, fetch: bool = True) -> None:
        self.config = load_config(config)
        self.store = Store.from_config(self.config)
        self.fitted, self._is_pinned = self.store.load(version), version is not None
        self.outlet = outlet = Outlet(self.config, self.store)
        self.rescaled: Rescaled | None = None
        """What this sweep did to the earlier batches, if the version had changed."""
        self._ownership = OutputOwnership(outlet.folder, self.fitted.artifact.settings.name, outlet.ledger)
        self.batches: dict[str, Batch] = {}
        self._names: dict[str, str] = {}
        self._finished: dict[str, Claim] = {}
        """Claims of a dead sweep that had to be finished first, and whose outcomes are still to be told."""
        self._cursor: Cursor | None = None
        if isinstance(batches := self.config.required_batches(), Query):
            self._query(batches, fetch)
        else:
            root, files = arrivals(self.config, batches)
            self._ownership.require([batch.name for batch in files.values()])
            self._names = Roots(outlet.ledger, outlet.folder, root, files).names()
            self.batches = {name: files[path] for path, name in self._names.items()}
        outlet.catch_up()

    def run(self, reprocess: Sequence[str] = (), reason: str = "") -> list[Outcome]:
        """Process all that is pending, and again the batches that `reprocess` names or matches.

        A batch that meets an error does not stop the others, and stays pending.
        """
        again = self.to_reprocess(reprocess, reason)

        def process(name: str) -> Outcome:
            try:
                return self.process(name, name in again)
            except ScalegateError as error:
                return Outcome(name, "error", error=error)

        if not (agenda := self.agenda(again)):
            self.rescale()
        outcomes = self.work_through(agenda, process)
        self.tidy()
        return outcomes

    def agenda(self, again: Collection[str] = ()) -> list[str]:
        """The pending batches, and then those to do `again`."""
        return [*(name for name in self.pending() if name not in again), *again]

    def work_through(self, agenda: Sequence[str], process: Callable[[str], Outcome]) -> list[Outcome]:
        """The agenda, and then the batches that it unblocked. One that could not be done is left for the next sweep."""
        outcomes, left = [], set()
        for name in chain(agenda, self._unblocked()):
            if name not in left:
                outcomes.append(outcome := process(name))
                if outcome.state in ("error", "waiting"):
                    left.add(name)
        return outcomes

    def pending(self) -> list[str]:
        """The batches that are half published, then those that are new or changed. None is read."""
        claimed = {claim.batch: claim.stamp for claim in self.outlet.unfinished()}
        new = [
            name for name, status in self._statuses() if not status and claimed.get(name) != self.batches[name].stamp
        ]
        return [*self._finished, *claimed, *dict.fromkeys([*new, *self._unblocked()])]

    def rejected(self) -> list[str]:
        """The batches that were rejected or held, and have been neither corrected nor taken away."""
        return [name for name, status in self._statuses() if status == "fail"]

    def to_reprocess(self, patterns: Sequence[str], reason: str = "") -> dict[str, None]:
        """Record the request, and give the batches that it names or matches. A glob passes over the withdrawn."""
        found: list[str] = []
        for pattern in patterns:
            found += [name] if self._batch(name := self.name_of(pattern)) else self._matching(pattern)
        for pattern in patterns:
            self.store.decisions.add(
                Decision(action="reprocess", subject=pattern, reason=reason, version=self.fitted.version)
            )
        return dict.fromkeys(found)

    def is_known(self, name: str) -> bool:
        """Whether a batch was only touched since it was processed. If so, it is no longer pending."""
        ledger = self.outlet.ledger
        if name in self.outlet.journal.state.redo:
            return False
        with suppress(ScalegateError):  # `process` will meet the same error, and tell of it
            if name not in self._finished and (batch := self.batches.get(name)) and (last := ledger.latest(name)):
                return ledger.is_finished(last) and self._is_same(batch, last, batch.digest())
        return False

    def silent_since(self) -> datetime | None:
        """When the last batch was processed, if that is longer ago than `flows.max_silence_hours`."""
        hours = self.config.flows.max_silence_hours
        if hours is None:
            return None
        last = self.outlet.arrived or datetime.fromisoformat(self.fitted.artifact.lineage.created)
        return last if (datetime.now(UTC) - last) / timedelta(hours=1) > hours else None

    def rescale(self) -> None:
        """Make the earlier batches again if they have another version, so that the output has this one's alone."""
        outlet = self.outlet
        while True:
            outlet.catch_up()
            if outlet.journal.state.switch:
                finish_switch(outlet)
                continue
            if not self._is_pinned and outlet.journal.state.version not in (None, self.fitted.version):
                self.fitted = self.store.load()  # so that a sweep from before a promotion does not undo it
            rescaler = Rescaler(outlet, self.fitted, Published(outlet, self.batches))
            if not rescaler.is_needed:
                return
            self._ownership.take()
            self._finished |= {claim.batch: claim for claim in outlet.unfinished() if outlet.finish(claim)}
            with suppress(Overtaken):
                done = rescaler.run()
                self.rescaled = done if done.remade or done.set_aside else self.rescaled

    def process(self, name: str, again: bool = False, release: bool = False) -> Outcome:
        """Judge, scale and publish a batch, unless that was done for this content and `again` is not set.

        With `release`, no drift holds it back.
        """
        name = self.name_of(name) if again else name
        if again and self._cursor and name in self.outlet.journal.state.open and not release:
            self._cursor.fetch_again(name)
        while True:
            self.rescale()
            if not again and (claim := self._finished.pop(name, None)):
                return self._outcome(claim, is_first=True)
            if outcome := self._attempt(name, again, release):
                return outcome

    def withdraw(self, name: str) -> None:
        """Take a batch's rows out of the output, or close the case of one that was never published."""
        while True:
            self.rescale()
            last, batch = self.outlet.ledger.latest(name), self._batch(name)
            assert last
            if not self.outlet.ledger.is_finished(last):
                self.outlet.finish(last)
            if last.withdraws or self._publisher.withdraw(
                last, batch.stamp if batch and self.is_known(name) else last.stamp
            ):
                return

    def name_of(self, name: str) -> str:
        """A batch's path under today's folder of batches will do for its name."""
        return name if name in self.batches else self._names.get(name, name)

    def tidy(self) -> None:
        self.outlet.tidy()

    @property
    def _publisher(self) -> Publisher:
        return Publisher(self.outlet, self._ownership, self.fitted)

    def _unblocked(self) -> Iterator[str]:
        """The batches to do again, since keys that they were refused may now be free. It looks when first read."""
        yield from filter(self._batch, self.outlet.journal.state.redo)

    def _query(self, query: Query, fetch: bool) -> None:
        if query.cursor is None:
            self.batches = queried(query) if fetch else {}
            self._ownership.require(self.batches)
            return
        self._ownership.require([])
        self._cursor = Cursor(self.outlet, query, query.cursor)
        if fetch:
            self._cursor.fetch()
        self.outlet.catch_up()
        self.batches = {name: batch for name in self.outlet.journal.state.open if (batch := self._batch(name))}

    def _batch(self, name: str) -> Batch | None:
        return self.batches.get(name) or saved_batch(self.outlet, name)

    def _matching(self, pattern: str) -> list[str]:
        saved = [name.removesuffix(f".{SUFFIX}") for name in (self.outlet.folder / QUERIED).children()]
        paths = {name: path for path, name in self._names.items()}
        names = [
            name
            for name in dict.fromkeys([*saved, *self.batches])
            if any(matches([pattern], each) for each in (name, paths.get(name, name)))
        ]
        if not names:
            raise self._unknown(pattern)
        return [name for name in names if not (last := self.outlet.ledger.latest(name)) or not last.withdraws]

    def _unknown(self, name: str) -> ConfigError:
        near = suggestion(name, self.batches) if self.batches else 'Check "batches" in the config.'
        return ConfigError(f"{name}: there is no such batch. {near}")

    def _attempt(self, name: str, again: bool, release: bool) -> Outcome | None:
        """None if another sweep changed the output meanwhile."""
        outlet, batch = self.outlet, self._batch(name)
        last, again = outlet.ledger.latest(name), again or name in outlet.journal.state.redo
        if last and not outlet.ledger.is_finished(last):
            for path in (*last.moves.values(), *last.removes):
                require_replaceable(outlet.folder / path)
            if (is_first := outlet.finish(last)) is not None:
                return self._outcome(last, is_first)  # if the file has changed since, `pending` names it a second time
            if batch is None:
                outlet.ledger.mark(last, "gone")
                return Outcome(name, "done")
            again = True
        if batch is None:
            raise self._unknown(name)
        if not batch.is_complete(self.config.flows.settle_seconds):
            return Outcome(name, "waiting")
        try:
            digest = batch.digest()
            if last and not again and self._is_same(batch, last, digest):
                return Outcome(name, "done")
            published = self._publisher.publish(name, batch, digest, last, release)
        except StorageError:
            if batch.has_changed():
                return Outcome(name, "waiting")
            raise
        return published and self._outcome(*published)

    def _statuses(self) -> Iterator[tuple[str, str | None]]:
        """With few files after a long history, the ledger is asked about each and not listed."""
        ledger = self.outlet.ledger
        if len(self.batches) * (ON_A_DISK if ledger.folder.is_local else REMOTELY) < self.outlet.journal.number:
            return ((name, ledger.status(name, batch.stamp)) for name, batch in self.batches.items())
        standings = ledger.standings()
        return ((name, standings[key(name)].status(batch.stamp)) for name, batch in self.batches.items())

    def _is_same(self, batch: Batch, last: Claim, digest: str) -> bool:
        if same := digest == last.digest:
            self.outlet.ledger.mark(last, batch.stamp)
        return same

    def _outcome(self, claim: Claim, is_first: bool) -> Outcome:
        if not is_first or claim.withdraws:
            return Outcome(claim.batch, "done")
        beside = Companions.of(self.outlet.folder, claim.batch)
        rows = beside.quarantine if claim.output else beside.rejected
        has_rows = under(self.outlet.folder, rows) in claim.moves.values()
        data = self.outlet.folder / data_path(claim.batch)
        reread = partial(self.outlet.ledger.read, key(claim.batch), claim.number)
        return Outcome(
            claim.batch,
            "processed",
            trimmed(claim.report),
            claim.output,
            rows.name if has_rows else None,
            earlier_output=data.name if not claim.output and data.exists() else None,
            _claim=reread,
        )
