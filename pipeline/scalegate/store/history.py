"""The verdicts on the batches that were processed: one file each, named so that they sort by time.

Beside each is the little that trends need of it, since the report on a wide table takes megabytes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from pydantic import ValidationError

from scalegate.core.frozen import Frozen
from scalegate.core.verdict import BatchLevels
from scalegate.drift.detect.trend import WINDOW
from scalegate.errors import StorageError, StoreError
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location, redact

ENTRY = re.compile(r"\d{20}-[0-9a-f]{8}\.json")
NO_HISTOGRAM = {"bins": (), "training_shares": (), "batch_shares": ()}
GITIGNORE = b"""\
# Versions and promotions belong in version control. The record of what one machine processed does not.
/history/
/processed/
/told/
.scalegate-*
"""


class Entry(Frozen):
    """`report.version` made `output`, which is None for a rejected batch."""

    time: str
    output: str | None
    report: Report


@dataclass(frozen=True)
class History:
    store: Location

    def add(self, report: Report, output: str | None, when: datetime | None = None) -> None:
        """Adding the same verdict with the same `when` again changes nothing."""
        when = when or datetime.now(UTC)
        entry = Entry(time=when.isoformat(timespec="seconds"), output=output and redact(output), report=report)
        name = f"{when:%Y%m%d%H%M%S%f}-{sha256(report.source.encode(errors='replace')).hexdigest()[:8]}.json"
        if self.store.is_local and not (gitignore := self.store / ".gitignore").exists():
            atomic.create(gitignore, GITIGNORE)
        place = self.store / "history" / name
        atomic.create(place, entry.model_dump_json().encode(), self.store)
        self._save_levels(place, BatchLevels.of(report))

    def entries(self, last: int | None = None) -> list[Entry]:
        """Oldest first."""
        return list(self.scan(last))

    def scan(self, last: int | None = None) -> Iterator[Entry]:
        """Like `entries`, but one at a time."""
        return map(_read, self._places(last))

    def verdicts(self, last: int | None = None, figures: bool = False) -> list[Entry]:
        """Like `entries`, without the histograms and, unless they are asked for, the columns' other figures."""
        return [_trimmed(entry, figures) for entry in self.scan(last)]

    def recent(self, version: str | None) -> list[BatchLevels]:
        """The latest batches that a version accepted, as `check`, `apply` and `write` take them for trends."""
        batches = []
        for place in self._places(2 * WINDOW):
            with suppress(StoreError):  # a damaged record of an old batch must not hold up new ones
                batches.append(self._levels(place))
        return [batch for batch in batches if batch.version == version and batch.status != "fail"]

    def latest_time(self) -> datetime | None:
        times = (datetime.strptime(place.basename[:20], "%Y%m%d%H%M%S%f") for place in self._places(1))
        return next((time.replace(tzinfo=UTC) for time in times), None)

    def _levels(self, entry: Location) -> BatchLevels:
        with suppress(StorageError, ValidationError):
            return BatchLevels.model_validate_json(_levels_place(entry).read())
        levels = BatchLevels.of(_read(entry).report)
        self._save_levels(entry, levels)
        return levels

    def _save_levels(self, entry: Location, levels: BatchLevels) -> None:
        with suppress(StorageError):  # they can always be had from the entry
            atomic.create(_levels_place(entry), levels.model_dump_json().encode(), self.store)

    def _places(self, last: int | None) -> list[Location]:
        folder = self.store / "history"
        names = [name for name in folder.children() if ENTRY.fullmatch(name)]
        return [folder / name for name in names[-last if last else 0 :]]


def _trimmed(entry: Entry, figures: bool) -> Entry:
    columns = entry.report.columns if figures else {}
    trimmed = {name: column.model_copy(update=NO_HISTOGRAM) for name, column in columns.items()}
    return entry.model_copy(update={"report": entry.report.model_copy(update={"columns": trimmed, "checked": {}})})


def _levels_place(entry: Location) -> Location:
    return entry.sibling(entry.basename.removesuffix(".json") + ".levels")


def _read(place: Location) -> Entry:
    try:
        return Entry.model_validate_json(place.read())
    except ValidationError:
        raise StoreError(f"{place.name}: it is damaged. Restore it from a backup, or delete it.") from None
