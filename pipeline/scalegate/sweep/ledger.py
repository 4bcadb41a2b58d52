"""Which batches were published, recorded in files that are created once and never changed.

`KEY-N.json` is the Nth claim on a batch. It is made once the journal has given it its turn, and it
holds all that any sweep needs to finish the publishing. `KEY-N.STAMP.STATUS` says that this was finished, and that a
file with this stamp has the claim's content. One listing therefore tells what is new, and no batch is read.

`roots-N.json` lists the folders that batches have come from. The highest N holds. `contents/DIGEST` names the batch
that last published that content, and is replaced. `blocked/KEY/OTHER` names a batch that had rows set aside for the
keys of this one.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from hashlib import sha256

from pydantic import RootModel

from scalegate.core.frozen import Frozen
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.store.records import read_record

RECORD = re.compile(r"([0-9a-f]{24})-(\d+)\.(?:json|([0-9a-f]{24})\.(pass|warn|fail|withdrawn))")
STATUSES = ("pass", "warn", "fail", "withdrawn")


class Claim(Frozen):
    """`moves` go from the `scratch` folder to the output folder, and `removes` are earlier files there."""

    batch: str
    number: int
    digest: str
    stamp: str
    time: datetime
    report: Report
    scratch: str
    moves: dict[str, str]
    removes: tuple[str, ...]
    output: str | None
    entry: int = 0
    """Its turn in the journal."""
    is_released: bool = False
    """Somebody had this content published, whatever its drift."""
    withdraws: dict[str, str] = {}
    """Moves within the output folder, which take the batch back."""

    @property
    def status(self) -> str:
        return "withdrawn" if self.withdraws else self.report.status

    @property
    def owner(self) -> str:
        """Of its keys."""
        return f"{self.entry} {self.batch}"


class Root(Frozen):
    """A folder of batches, and the prefix of their names. `relative` is its path from the store, if there is one."""

    prefix: str
    folder: str
    relative: str | None


RootList = RootModel[list[Root]]


@dataclass
class Standing:
    """A batch's latest claim, and its status under each stamp that it was seen with."""

    number: int = 0
    statuses: dict[str, str] = field(default_factory=dict)

    def status(self, stamp: str) -> str | None:
        return self.statuses.get(key(stamp))


@dataclass(frozen=True)
class Ledger:
    folder: Location
    store: Location

    def standings(self) -> defaultdict[str, Standing]:
        """By the `key` of each batch's name."""
        standings: defaultdict[str, Standing] = defaultdict(Standing)
        for record in filter(None, map(RECORD.fullmatch, self.folder.children())):
            batch, number, stamp, status = record.groups()
            if int(number) > standings[batch].number:
                standings[batch] = Standing(int(number))
            if stamp and int(number) == standings[batch].number:
                standings[batch].statuses[stamp] = status
        return standings

    def status(self, name: str, stamp: str) -> str | None:
        """What `standings` says of one batch, without a listing."""
        prefix = f"{key(name)}-{_last_number(partial(self._claim, key(name)))}.{key(stamp)}"
        return next((status for status in STATUSES if (self.folder / f"{prefix}.{status}").exists()), None)

    def unfinished(self) -> list[Claim]:
        """Oldest first."""
        standings = self.standings().items()
        claims = [self.read(batch, standing.number) for batch, standing in standings if not standing.statuses]
        return sorted(claims, key=lambda claim: claim.time)

    def claims(self) -> Iterator[Claim]:
        """The latest on every batch."""
        return (self.read(batch, standing.number) for batch, standing in self.standings().items())

    def latest(self, name: str) -> Claim | None:
        number = _last_number(partial(self._claim, key(name)))
        return self.read(key(name), number) if number else None

    def published(self, name: str) -> Claim | None:
        """The claim whose rows stand. A later one may have been rejected."""
        for number in range(_last_number(partial(self._claim, key(name))), 0, -1):
            if (claim := self.read(key(name), number)).output or claim.withdraws:
                return claim if claim.output else None
        return None

    def with_content(self, digest: str) -> Claim | None:
        file = self.folder / "contents" / digest
        claim = self.published(file.read().decode(errors="replace")) if file.exists() else None
        return claim if claim and claim.digest == digest else None

    def record_content(self, claim: Claim) -> None:
        file = self.folder / "contents" / claim.digest
        file.parent.make_folder()
        file.write(claim.batch.encode())

    def blocked_by(self, name: str) -> list[str]:
        folder = self.folder / "blocked" / key(name)
        return [(folder / file).read().decode(errors="surrogateescape") for file in folder.children()]

    def record_blocked(self, name: str, by: str) -> None:
        atomic.create(self.folder / "blocked" / key(by) / key(name), name.encode(errors="surrogateescape"), self.store)

    def read(self, batch: str, number: int) -> Claim:
        remedy = f"Restore it, or delete {batch}-* there to process its batch again."
        return read_record(self._claim(batch, number), Claim, remedy)

    def claim(self, claim: Claim) -> bool:
        """False if another sweep was first."""
        file = self._claim(key(claim.batch), claim.number)
        content = claim.model_dump_json().encode()
        # An S3 client that repeats a request whose answer was lost is refused by its own first try.
        return atomic.create(file, content, self.store) or file.read() == content

    def is_finished(self, claim: Claim) -> bool:
        return self._mark(claim, claim.stamp).exists()

    def mark(self, claim: Claim, stamp: str) -> bool:
        """False if the claim had this mark already."""
        return atomic.create(self._mark(claim, stamp), b"\n", self.store)

    def roots(self) -> tuple[int, list[Root]]:
        """The latest list's number, and that list."""
        number = _last_number(self._roots)
        return number, read_record(self._roots(number), RootList, "Restore it from a backup.").root if number else []

    def record_roots(self, number: int, roots: list[Root]) -> bool:
        """False if another sweep was first."""
        return atomic.create(self._roots(number), RootList(roots).model_dump_json().encode(), self.store)

    def inherit_roots(self, ledger: str) -> None:
        """A store that moves against its output starts a new ledger, in which batches must keep their names."""
        _, roots = replace(self, folder=self.folder.sibling(ledger)).roots()
        if roots:
            self.record_roots(1, roots)

    def _roots(self, number: int) -> Location:
        return self.folder / f"roots-{number}.json"

    def _claim(self, batch: str, number: int) -> Location:
        return self.folder / f"{batch}-{number}.json"

    def _mark(self, claim: Claim, stamp: str) -> Location:
        return self.folder / f"{key(claim.batch)}-{claim.number}.{key(stamp)}.{claim.status}"


def _last_number(numbered: Callable[[int], Location]) -> int:
    """Found without a listing, which may hold thousands of names."""
    number = 0
    while numbered(number + 1).exists():
        number += 1
    return number


def key(text: str) -> str:
    return sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]
