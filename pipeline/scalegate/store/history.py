"""The verdicts on the batches that were processed: one file each, named so that they sort by time.

Beside each is the little that trends need of it, since the report on a wide table takes megabytes.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from scalegate.core.frozen import Frozen
from scalegate.core.verdict import BatchLevels
from scalegate.drift.detect.trend import WINDOW
from scalegate.errors import StorageError, StoreError
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location, redact
from scalegate.store.records import read_record

ENTRY = re.compile(r"\d{20}-[0-9a-f]{8}\.json")
TIME_FORMAT = "%Y%m%d%H%M%S%f"
# More than a trend looks at, since some will have been rejected or processed twice.
RECENT_BATCHES = 2 * WINDOW
NO_HISTOGRAM = {"bins": (), "training_shares": (), "batch_shares": ()}
REMEDY = "Restore it from a backup, or delete it."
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
        name = f"{when:{TIME_FORMAT}}-{sha256(report.source.encode(errors='replace')).hexdigest()[:8]}.json"
        if self.store.is_local and not (gitignore := self.store / ".gitignore").exists():
            atomic.create(gitignore, GITIGNORE)
        file = self.store / "history" / name
        atomic.create(file, entry.model_dump_json().encode(), self.store)
        self._levels(file, report)

    def entries(self, last: int | None = None) -> list[Entry]:
        """Oldest first."""
        return list(self.scan(last))

    def scan(self, last: int | None = None) -> Iterator[Entry]:
        """Like `entries`, but one at a time."""
        return (read_record(file, Entry, REMEDY) for file in self._files(last))

    def recent(self, version: str | None) -> list[BatchLevels]:
        """The `trend_window` of a version, as `check`, `apply` and `write` take it."""
        batches = []
        for file in self._files(RECENT_BATCHES):
            with suppress(StoreError):  # a damaged record of an old batch must not hold up new ones
                batches.append(self._levels(file))
        return trend_window(batches, version)

    def latest_time(self) -> datetime | None:
        for file in self._files(1):
            return datetime.strptime(file.basename.partition("-")[0], TIME_FORMAT).replace(tzinfo=UTC)
        return None

    def _levels(self, entry_file: Location, report: Report | None = None) -> BatchLevels:
        """Saving or reading them may fail, since they can always be had from the entry."""
        file = entry_file.sibling(entry_file.basename.removesuffix(".json") + ".levels")
        if report is None:
            with suppress(StorageError, StoreError):
                return read_record(file, BatchLevels, REMEDY)
            report = read_record(entry_file, Entry, REMEDY).report
        levels = BatchLevels.of(report)
        with suppress(StorageError):
            atomic.create(file, levels.model_dump_json().encode(), self.store)
        return levels

    def _files(self, last: int | None) -> list[Location]:
        folder = self.store / "history"
        files = [folder / name for name in folder.children() if ENTRY.fullmatch(name)]
        return files[-last:] if last else files


def trend_window(batches: Sequence[BatchLevels], version: str | None) -> list[BatchLevels]:
    """Of the latest batches, those that a version accepted."""
    return [batch for batch in batches[-RECENT_BATCHES:] if batch.version == version and batch.status != "fail"]


def trimmed(report: Report, figures: bool = False) -> Report:
    """A report that is small enough to keep many of: without histograms and, unless asked for, other figures."""
    columns = report.columns if figures else {}
    columns = {name: column.model_copy(update=NO_HISTOGRAM) for name, column in columns.items()}
    return report.model_copy(update={"columns": columns, "checked": {}})
