"""The verdicts on the batches that were processed: one file each, named so that they sort by time.

Beside each is the little that later batches need of it, since the report on a wide table takes megabytes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice

from scalegate.core.frozen import Frozen
from scalegate.core.memory import Segment
from scalegate.core.verdict import Trace
from scalegate.drift.baseline.wander import WINDOW
from scalegate.errors import StorageError, StoreError
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location, redact
from scalegate.store.records import read_record

ENTRY = re.compile(r"\d{20}-[0-9a-f]{8}\.json")
TIME_FORMAT = "%Y%m%d%H%M%S%f"
# More than a trend looks at, since some will have been rejected or processed twice.
RECENT_BATCHES = 2 * WINDOW
MOST_BATCHES = 20_000  # with a file for each segment, each needs its own
NO_HISTOGRAM = {"bins": (), "training_shares": (), "batch_shares": ()}
NO_MEASUREMENTS = {"segments": (), "digests": (), "sketch": (), "whole": None, "by_segment": None}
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
        self._trace(file, report)

    def entries(self, last: int | None = None) -> list[Entry]:
        """Oldest first."""
        return list(self.scan(last))

    def scan(self, last: int | None = None) -> Iterator[Entry]:
        """Like `entries`, but one at a time."""
        return (read_record(file, Entry, REMEDY) for file in self._files(last))

    def recent(self, version: str | None) -> list[Trace]:
        """The `past` for this version's next batch."""
        return remembered(self._traces(version))

    def _traces(self, version: str | None) -> Iterator[Trace]:
        for file in reversed(self._files(MOST_BATCHES)):
            with suppress(StoreError):  # a damaged record of an old batch must not hold up new ones
                trace = self._trace(file)
                # Levels are in one version's terms, and only a memory says which fit's.
                yield trace if trace.memory or trace.version == version else trace.model_copy(update={"levels": {}})

    def latest_time(self) -> datetime | None:
        for file in self._files(1):
            return datetime.strptime(file.basename.partition("-")[0], TIME_FORMAT).replace(tzinfo=UTC)
        return None

    def _trace(self, entry_file: Location, report: Report | None = None) -> Trace:
        """Saving or reading it may fail, since it can always be had from the entry."""
        file = entry_file.sibling(entry_file.basename.removesuffix(".json") + ".trace")
        if report is None:
            with suppress(StorageError, StoreError):
                return read_record(file, Trace, REMEDY)
            report = read_record(entry_file, Entry, REMEDY).report
        trace = Trace.of(report)
        with suppress(StorageError):
            atomic.create(file, trace.model_dump_json().encode(), self.store)
        return trace

    def _files(self, last: int | None) -> list[Location]:
        folder = self.store / "history"
        files = [folder / name for name in folder.children() if ENTRY.fullmatch(name)]
        return files[-last:] if last else files


def remembered(latest_first: Iterable[Trace]) -> list[Trace]:
    """Enough batches for each segment to have a trend's worth, oldest first."""
    traces: list[Trace] = []
    seen: Counter[Segment] = Counter()
    count = 0
    for trace in islice(latest_first, MOST_BATCHES):
        traces.append(trace)
        seen.update(segments := trace.memory.segments if trace.memory else ())
        count += len(segments)
        if len(traces) >= RECENT_BATCHES and count >= WINDOW * len(seen):
            break
    return traces[::-1]


def trimmed(report: Report, figures: bool = False) -> Report:
    """A report that is small enough to keep many of: without histograms and, unless asked for, other figures."""
    if not figures:
        return report.model_copy(update={"columns": {}, "checked": {}, "encoded": {}, "readings": (), "memory": None})
    columns = {name: column.model_copy(update=NO_HISTOGRAM) for name, column in report.columns.items()}
    memory = report.memory and report.memory.model_copy(update=NO_MEASUREMENTS)
    return report.model_copy(update={"columns": columns, "checked": {}, "memory": memory})
