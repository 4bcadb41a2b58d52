"""What later batches need to know of one."""

import re

from scalegate.core.frozen import Frozen
from scalegate.core.packed import Packed

Segment = tuple[str, ...]
"""A value of each segment column, as text."""


class Memory(Frozen):
    name: str
    """By which an episode that starts here is known: the batch's date, or else its source."""
    source: str | None
    """A file's or a query's name. The same source again may be the same delivery; a table in memory has none."""
    times: tuple[float, float] | None = None
    """Its first and last, on the wall clock, without stragglers."""
    is_part: bool = False
    """Whether it covers less than a period."""
    segments: tuple[Segment, ...] = ()
    digests: tuple[int, ...] = ()
    """Of the rows without their times and keys: all of them, and then each segment's."""
    sketch: tuple[int, ...] = ()
    """The hashes of a few whole rows. Any batch with the same rows picks the same few."""
    fit: str | None = None
    """Which fit measured the residuals. They mean nothing to another."""
    whole: Packed | None = None
    by_segment: Packed | None = None

    def overlaps(self, other: "Memory | None") -> bool:
        """In time."""
        if not self.times or not other or not other.times:
            return False
        return self.times[0] <= other.times[1] and other.times[0] <= self.times[1]

    def has_source_of(self, other: "Memory") -> bool:
        """A file goes by a longer path where it was named from further away, as a deployment names it."""
        if not self.source or not other.source:
            return False
        shorter, longer = sorted(("/" + re.sub(r"^(\.*/)+", "", each) for each in (self.source, other.source)), key=len)
        return longer.endswith(shorter)
