"""The verdicts on the batches that were processed: one file each, named so that they sort by time."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from pydantic import ValidationError

from scalegate.drift.trend import WINDOW
from scalegate.errors import StoreError
from scalegate.frozen import Frozen
from scalegate.places import Place, redact
from scalegate.report import Report

ENTRY = re.compile(r"\d{20}-[0-9a-f]{8}\.json")


class Entry(Frozen):
    """`report.version` made `output`, which is None for a rejected batch."""

    time: str
    output: str | None
    report: Report


@dataclass(frozen=True)
class History:
    store: Place

    def add(self, report: Report, output: str | None, when: datetime | None = None) -> None:
        """Adding the same verdict with the same `when` again changes nothing."""
        when = when or datetime.now(UTC)
        entry = Entry(time=when.isoformat(timespec="seconds"), output=output and redact(output), report=report)
        name = f"{when:%Y%m%d%H%M%S%f}-{sha256(report.source.encode(errors='replace')).hexdigest()[:8]}.json"
        (self.store / "history" / name).create(entry.model_dump_json().encode(), self.store)

    def entries(self, last: int | None = None) -> list[Entry]:
        """Oldest first."""
        return [_read(place) for place in self._places(last)]

    def recent(self, version: str | None) -> list[Report]:
        """The latest batches that a version accepted, as `check`, `apply` and `write` take them for trends."""
        reports = []
        for place in self._places(2 * WINDOW):
            with suppress(StoreError):  # a damaged record of an old batch must not hold up new ones
                reports.append(_read(place).report)
        return [report for report in reports if report.version == version and report.status != "fail"]

    def latest_time(self) -> datetime | None:
        times = (datetime.strptime(place.basename[:20], "%Y%m%d%H%M%S%f") for place in self._places(1))
        return next((time.replace(tzinfo=UTC) for time in times), None)

    def _places(self, last: int | None) -> list[Place]:
        folder = self.store / "history"
        names = [name for name in folder.children() if ENTRY.fullmatch(name)]
        return [folder / name for name in names[-last if last else 0 :]]


def _read(place: Place) -> Entry:
    try:
        return Entry.model_validate_json(place.read())
    except ValidationError:
        raise StoreError(f"{place.name}: it is damaged. Restore it from a backup, or delete it.") from None
