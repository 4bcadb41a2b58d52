"""The latest batches of a feed, found through the journal, so that years of earlier ones cost nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from scalegate.core.verdict import in_order_of_time
from scalegate.report import Report
from scalegate.store.history import trimmed
from scalegate.sweep.outlet import Outlet

# A file that is overwritten every day is one batch with endless entries.
ENTRIES_FOR_EACH = 4


@dataclass(frozen=True)
class Processed:
    """A batch as it stands. The `report` has each column's figures, but no histograms."""

    batch: str
    time: datetime
    report: Report
    is_withdrawn: bool
    is_released: bool


def recent(outlet: Outlet, count: int) -> list[Processed]:
    """Oldest first: by the rows' own times where they have them, so that a correction keeps its place."""
    outlet.journal.catch_up()
    claims = filter(None, map(outlet.ledger.latest, islice(_names(outlet, count), count)))
    found = list[Processed]()
    for claim in claims:
        report = trimmed(claim.report, figures=True)
        found.insert(0, Processed(claim.batch, claim.time, report, bool(claim.withdraws), claim.is_released))
    return in_order_of_time(found, lambda each: each.report)


def _names(outlet: Outlet, count: int) -> Iterator[str]:
    seen = set()
    for entry in islice(outlet.journal.claimed(), ENTRIES_FOR_EACH * count):
        if entry.batch and entry.batch not in seen:
            seen.add(entry.batch)
            yield entry.batch
