"""What people decided about batches and changes, each with its time and reason."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from scalegate.config.models import Acceptance
from scalegate.core.frozen import Frozen
from scalegate.drift.cause import segment_name
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.store.records import read_record

NAME = re.compile(r"\d{6}\.json")


class Decision(Frozen):
    """`subject` is a batch, a pattern of batches, or a column. `version` was current at the time."""

    action: Literal["release", "withdraw", "reprocess", "accept"]
    subject: str
    reason: str
    version: str | None
    acceptance: Acceptance | None = None
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def deed(self) -> str:
        """Such as "accept price in store 07 until 2025-01-06"."""
        deed = f"{self.action} {self.subject}"
        if self.acceptance and self.acceptance.segment:
            deed += f" in {segment_name(self.acceptance.segment)}"
        if self.acceptance and self.acceptance.until:
            deed += f" until {self.acceptance.until}"
        return deed


@dataclass(frozen=True)
class Decisions:
    store: Location

    def add(self, decision: Decision) -> None:
        folder, content = self._folder(decision.action == "accept"), decision.model_dump_json().encode() + b"\n"
        number = max((int(file.basename[:6]) for file in self._files(folder)), default=0) + 1
        while not atomic.create(folder / f"{number:06d}.json", content, self.store):
            number += 1

    def all(self, last: int = 0) -> list[Decision]:
        """Oldest first. With `last`, only so many of the latest."""
        found = [*self._read(self._folder(False), last), *self._read(self._folder(True), last)]
        return sorted(found, key=lambda each: each.time)[-last:]

    def acceptances(self, version: str | None) -> list[Acceptance]:
        """Those that hold for a version. One that names neither an episode nor a day lapses with its own."""
        found = ((each.acceptance, each.version) for each in self._read(self._folder(True)) if each.acceptance)
        return [each for each, given_for in found if each.since or each.until or given_for == version]

    def _folder(self, is_acceptance: bool) -> Location:
        """Every command that judges a batch reads the acceptances, so they are kept apart."""
        return self.store / ("accepted" if is_acceptance else "decisions")

    def _files(self, folder: Location) -> list[Location]:
        return [folder / name for name in folder.children() if NAME.fullmatch(name)]

    def _read(self, folder: Location, last: int = 0) -> list[Decision]:
        files = self._files(folder)[-last:]
        return [read_record(file, Decision, "Restore it from a backup, or delete it.") for file in files]
