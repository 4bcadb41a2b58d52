"""The verdicts on the batches that were processed."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from scalegate.drift.trend import WINDOW
from scalegate.frozen import Frozen
from scalegate.places import Place
from scalegate.report import Report


class Entry(Frozen):
    time: str
    output: str | None
    report: Report


@dataclass(frozen=True)
class History:
    place: Place

    def add(self, report: Report, output: str | None) -> None:
        now = datetime.now(UTC)
        entry = Entry(time=now.isoformat(timespec="seconds"), output=output, report=report)
        (self.place / f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.json").create(entry.model_dump_json().encode())

    def entries(self, last: int | None = None) -> list[Entry]:
        """Oldest first."""
        names = [name for name in self.place.children() if name.endswith(".json")]
        return [Entry.model_validate_json((self.place / name).read()) for name in names[-last if last else 0 :]]

    def recent(self, version: str | None) -> list[Report]:
        """The latest batches that a version accepted, as `check`, `apply` and `write` take them for trends."""
        reports = (entry.report for entry in self.entries(2 * WINDOW))
        return [report for report in reports if report.version == version and report.status != "fail"]
