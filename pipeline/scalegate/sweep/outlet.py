"""An output folder, with the ledger and the journal that say what is in it."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from scalegate.config.models import Config
from scalegate.core.verdict import Trace
from scalegate.errors import StorageError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import abandoned, clear_leftovers
from scalegate.store.history import RECENT_BATCHES, remembered
from scalegate.store.records import read_record
from scalegate.store.versions import Store
from scalegate.sweep.journal import Entry, Journal, State
from scalegate.sweep.key_index import KeyIndex
from scalegate.sweep.ledger import Claim, Ledger, key

WORKSHOP, DATA, QUERIED, WITHDRAWN = ".sweeps", "data", "_queried", "_withdrawn"
CLAIM = "claim.json"


def data_path(name: str, folder: str = DATA) -> str:
    """Readers would take a folder such as `store=01` for one more column, which the rows already have."""
    return f"{folder}/{name.replace('=', '%3D')}.parquet"


def batch_at(path: str) -> str:
    """From a path in a folder of outputs, as `data_path` writes it."""
    return path.removesuffix(".parquet").replace("%3D", "=")


class Outlet:
    def __init__(self, config: Config, store: Store) -> None:
        self.store, self.folder, self._url = store, Location.of(config.output), config.output.rstrip("/")
        self.workshop = self.folder / WORKSHOP
        # Each output folder has its own ledger, which still holds after the whole project is moved.
        target = store.location.path_to(self.folder) if self.folder.is_local else self.folder.path
        self.ledger = Ledger(store.location / "processed" / key(target), store.location)
        self.journal = Journal(self.ledger.folder / "journal", store.location)
        self._past: tuple[int, list[Trace]] = -1, []
        self._completed = 0

    @property
    def keys(self) -> KeyIndex:
        return KeyIndex(self.ledger.folder / "keys", self.journal.state.runs)

    def url(self, location: Location) -> str:
        """With the credentials that a location's name leaves out."""
        return f"{self._url}/{under(self.folder, location)}"

    def archives(self) -> list[str]:
        """The folders of batches that an earlier version made, and that could not be made again."""
        return [name for name in self.folder.children() if name.startswith("_v") and name[2:].isdigit()]

    def catch_up(self) -> None:
        """Do what the latest entry decided, in case its sweep died, so that the next can build on it."""
        self.journal.catch_up()
        if self._completed != self.journal.number and (scratch := self.journal.head.scratch):
            self._complete(self.workshop / scratch)
        self._completed = self.journal.number

    def commit(self, entry: Entry) -> bool:
        """False if another sweep was first."""
        number, past = self._past
        if not self.journal.append(entry):
            return False
        if number == entry.previous_trace and entry.trace and not entry.is_withdrawal:
            self._past = self.journal.number, remembered([entry.trace, *reversed(past)])
        self.catch_up()
        return True

    def commit_claim(self, claim: Claim, state: State, is_arrival: bool) -> bool:
        file, turn = self.workshop / claim.scratch / CLAIM, claim.entry
        file.write(claim.model_dump_json().encode())
        file.sync()
        changes: dict[str, object] = {
            "changed": turn,
            "traced": turn,
            "arrived": claim.time if is_arrival else self.arrived,
        }
        changes["open"] = tuple(name for name in state.open if name != claim.batch or claim.status == "fail")
        changes["redo"] = tuple(
            name for name in dict.fromkeys([*state.redo, *self._unblocked(claim)]) if name != claim.batch
        )
        trace, previous = Trace.of(claim.report), self.journal.state.traced
        state = state.model_copy(update=changes)
        return self.commit(
            Entry(
                state=state,
                scratch=claim.scratch,
                batch=claim.batch,
                trace=trace,
                is_withdrawal=bool(claim.withdraws),
                previous_trace=previous,
            )
        )

    @property
    def arrived(self) -> datetime | None:
        """When the last new batch was processed."""
        return self.journal.state.arrived or self.store.history.latest_time()

    def past(self, version: str | None) -> list[Trace]:
        """A ledger that is older than its journal has its first batches in the history alone."""
        if self._past[0] != (traced := self.journal.state.traced):
            past = remembered(self.journal.traces())
            if len(past) < RECENT_BATCHES:
                past = [*self._before_the_journal(version), *past]
            self._past = traced, past
        return self._past[1]

    def unfinished(self) -> list[Claim]:
        """A claim's folder is there until it is finished."""
        has_folders = any(not name.endswith(".lock") for name in self.workshop.children())
        return self.ledger.unfinished() if has_folders or not self.journal.number else []

    def finish(self, claim: Claim) -> bool | None:
        """Any number of sweeps may do this at once, and one gets True. None if the staged files are lost."""
        folder = self.workshop / claim.scratch
        if claim.moves and not folder.exists():
            return False if self.ledger.is_finished(claim) else None
        for path in claim.removes:
            (self.folder / path).remove()
        for staged, final in claim.moves.items():
            move(folder / staged, self.folder / final)
        for published, aside in claim.withdraws.items():
            take_out(self.folder / published, self.folder / aside)
        if not claim.withdraws:
            self.store.history.add(claim.report, claim.output, claim.time)
        is_first = self.ledger.mark(claim, claim.stamp)
        with suppress(StorageError):
            folder.remove()
        return is_first

    def files(self, folder: Location) -> dict[str, Location]:
        """All under a folder, by their path from it."""
        with folder.faults():
            found = (replace(folder, path=path) for path in folder.fs.find(folder.path))
            return {under(folder, file): folder / under(folder, file) for file in found}

    def tidy(self) -> None:
        """Remove what dead runs left behind, except for files that a claim still needs."""
        clear_leftovers(self.store.location)
        clear_leftovers(self.folder)
        if leftovers := abandoned(self.workshop):  # found first, since a dead run makes no more claims
            self.journal.catch_up()
            needed = {self.journal.head.scratch, *(claim.scratch for claim in self.ledger.unfinished())}
            for folder in leftovers:
                if folder.basename not in needed:
                    folder.remove()
        self.keys.tidy(self.journal.number)

    def _unblocked(self, claim: Claim) -> list[str]:
        """A correction or a withdrawal may free keys that other batches were refused."""
        earlier = self.ledger.published(claim.batch) if claim.number > 1 else None
        if not earlier or not (claim.withdraws or (claim.output and claim.digest != earlier.digest)):
            return []
        latest = map(self.ledger.latest, self.ledger.blocked_by(claim.batch))
        return [each.batch for each in latest if each and not each.withdraws]

    def _complete(self, folder: Location) -> None:
        try:
            if (folder / CLAIM).exists():
                claim = read_record(folder / CLAIM, Claim, "Delete its folder.")
                if claim.output:
                    self.ledger.record_content(claim)
                self.ledger.claim(claim)
            for name in (folder / QUERIED).children():
                move(folder / QUERIED / name, self.folder / QUERIED / name)
        except StorageError:
            if (folder / CLAIM).exists() or (folder / QUERIED).exists():  # or another sweep has just finished it
                raise

    def _before_the_journal(self, version: str | None) -> list[Trace]:
        return [trace for trace in self.store.history.recent(version) if trace.memory is None]


def move(source: Location, target: Location) -> None:
    """Unless another sweep has."""
    try:
        atomic.move(source, target)
    except StorageError:
        if source.exists():
            raise


def take_out(source: Location, target: Location) -> None:
    """On an object store, a move is a copy."""
    if source.exists():
        move(source, target)
        if not source.is_local:
            source.remove()


def under(folder: Location, file: Location) -> str:
    return file.path.removeprefix(folder.path.rstrip("/") + "/")
