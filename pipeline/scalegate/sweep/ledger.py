"""Which batches were published, recorded in files that are created once and never changed.

`KEY-N.json` is the Nth claim on a batch. Creating it is the one step that decides which sweep publishes, and it
holds all that any sweep needs to finish the publishing. `KEY-N.STAMP.STATUS` says that this was finished, and that a
file with this stamp has the claim's content. One listing therefore tells what is new, and no batch is read.

`roots-N.json` lists the folders that batches have come from. The highest N holds.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256

from pydantic import TypeAdapter, ValidationError

from scalegate.core.frozen import Frozen
from scalegate.errors import StoreError
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location

RECORD = re.compile(r"([0-9a-f]{24})-(\d+)\.(?:json|([0-9a-f]{24})\.(pass|warn|fail))")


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


class Root(Frozen):
    """A folder of batches, and the prefix of their names. `relative` is its path from the store, if there is one."""

    prefix: str
    folder: str
    relative: str | None


@dataclass
class Standing:
    """A batch's latest claim, and its status under each stamp that it was seen with."""

    number: int = 0
    statuses: dict[str, str] = field(default_factory=dict)

    def status(self, stamp: str) -> str | None:
        return self.statuses.get(key(stamp))


@dataclass(frozen=True)
class Ledger:
    place: Location
    store: Location

    def standings(self) -> defaultdict[str, Standing]:
        """By the `key` of each batch's name."""
        found: defaultdict[str, Standing] = defaultdict(Standing)
        for record in filter(None, map(RECORD.fullmatch, self.place.children())):
            batch, number, stamp, status = record.groups()
            if int(number) > found[batch].number:
                found[batch] = Standing(int(number))
            if stamp and int(number) == found[batch].number:
                found[batch].statuses[stamp] = status
        return found

    def unfinished(self) -> list[Claim]:
        """Oldest first."""
        standings = self.standings().items()
        claims = [self._read(batch, standing.number) for batch, standing in standings if not standing.statuses]
        return sorted(claims, key=lambda claim: claim.time)

    def claims(self) -> list[Claim]:
        """The latest on every batch."""
        return [self._read(batch, standing.number) for batch, standing in self.standings().items()]

    def roots(self) -> tuple[int, list[Root]]:
        """The latest list, and its number."""
        number = 0
        while self._roots(number + 1).exists():
            number += 1
        if not number:
            return 0, []
        try:
            return number, TypeAdapter(list[Root]).validate_json(self._roots(number).read())
        except ValidationError:
            raise StoreError(f"{self._roots(number).name}: it is damaged. Restore it from a backup.") from None

    def record_roots(self, number: int, roots: list[Root]) -> bool:
        """False if another sweep was first."""
        return atomic.create(self._roots(number), TypeAdapter(list[Root]).dump_json(roots), self.store)

    def latest(self, batch: str) -> Claim | None:
        number = 0
        while self._claim(key(batch), number + 1).exists():
            number += 1
        return self._read(key(batch), number) if number else None

    def claim(self, claim: Claim) -> bool:
        """False if another sweep was first."""
        place, content = self._claim(key(claim.batch), claim.number), claim.model_dump_json().encode()
        # An S3 client that repeats a request whose answer was lost is refused by its own first try.
        return atomic.create(place, content, self.store) or place.read() == content

    def is_finished(self, claim: Claim) -> bool:
        return self._mark(claim, claim.stamp).exists()

    def mark(self, claim: Claim, stamp: str) -> bool:
        """False if the claim had this mark already."""
        return atomic.create(self._mark(claim, stamp), b"\n", self.store)

    def _roots(self, number: int) -> Location:
        return self.place / f"roots-{number}.json"

    def _claim(self, batch: str, number: int) -> Location:
        return self.place / f"{batch}-{number}.json"

    def _mark(self, claim: Claim, stamp: str) -> Location:
        return self.place / f"{key(claim.batch)}-{claim.number}.{key(stamp)}.{claim.report.status}"

    def _read(self, batch: str, number: int) -> Claim:
        place = self._claim(batch, number)
        try:
            return Claim.model_validate_json(place.read())
        except ValidationError:
            raise StoreError(
                f"{place.name}: it is damaged. Restore it, or delete {batch}-* there to process its batch again."
            ) from None


def key(text: str) -> str:
    return sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]
