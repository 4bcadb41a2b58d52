"""Held-out rows that are also training rows. A model that has seen them scores too well."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scalegate.config.models import Role, Settings
from scalegate.core.chunk import Chunk, Floats, Hashes, mix
from scalegate.core.finding import Finding, Kind, Severity
from scalegate.core.wording import percent
from scalegate.summaries.profile import Profile
from scalegate.summaries.repeats import row_hashes

NEGLIGIBLE, SERIOUS = 0.001, 0.05
BEYOND_CHANCE = 5
MOST_COPIES, MANY_ROWS = 20, 100
"""A table whose average row comes more often, and that has fewer distinct ones, simply has few kinds of row."""


@dataclass(frozen=True)
class Overlap:
    """`share` of the held-out rows equal a training row in these columns. `is_evident` says that is no chance."""

    names: tuple[str, ...]
    share: float
    is_evident: bool

    def findings(self, was_mended: bool) -> list[Finding]:
        """Under a random split the copies can be kept together. Any other split is the user's own."""
        if was_mended:
            fact = (
                f"the table has repeated rows: {percent(self.share)} of the held-out rows would have been copies of "
                "training rows, so each row stays on one side with its copies. If they are a mistake, remove them"
            )
        elif self.is_evident:
            fact = f"{percent(self.share)} of the held-out rows are copies of training rows. Remove them, or split anew"
        elif self.share >= SERIOUS:
            fact = f"{percent(self.share)} of the held-out rows equal a training row, as so few distinct values allow"
        else:
            return []
        is_serious = self.is_evident and self.share >= SERIOUS
        severity: Severity = "warn" if is_serious else "info"
        return [Kind.COPIES.finding(severity, fact, share=self.share)]


def find_overlap(training: Profile, held_out: Profile, roles: Mapping[str, Role], settings: Settings) -> Overlap | None:
    """From the two samples alone. A copy may have a new id, another time of loading, and the other partition's mark."""
    seen, later = training.sample.rows, held_out.sample.rows
    mark = settings.split.column if settings.split.by == "column" else None
    names = [name for name in roles if name != mark and name in seen and name in later]
    names = [name for name in names if roles[name] in ("measurement", "time") or _has_repeats(seen, name)]
    untimed = [name for name in names if roles[name] != "time" or name == settings.time]
    overlap = _overlap(training, later, untimed)
    if untimed != names and (not untimed or (overlap and not overlap.is_evident)):
        return _overlap(training, later, names)
    return overlap


def _has_repeats(rows: Chunk, name: str) -> bool:
    return not pd.Index(rows.hashes(name)).is_unique


def _overlap(training: Profile, later: Chunk, names: Sequence[str]) -> Overlap | None:
    seen = training.sample.rows
    if not names or not len(seen) or not len(later):
        return None
    share = min(_count_matches(seen, later, names) / len(later) / training.sample.rate, 1)
    if share < NEGLIGIBLE:
        return None
    by_chance = float(np.minimum(training.rows * _likelihoods(seen, later, names), 1).mean())
    is_varied = len(np.unique(row_hashes(names, seen))) > min(len(seen) / MOST_COPIES, MANY_ROWS)
    return Overlap(tuple(names), share, is_varied and share > BEYOND_CHANCE * by_chance)


def _count_matches(seen: Chunk, later: Chunk, names: Sequence[str]) -> int:
    """Most tables have no match after a column or two, and are spared the rest."""
    ours, theirs = np.zeros(len(seen), np.uint64), np.zeros(len(later), np.uint64)
    for count, name in enumerate(names, start=1):
        ours, theirs = mix(ours) ^ seen.hashes(name), mix(theirs) ^ later.hashes(name)
        if count.bit_count() == 1 and not _frequencies(theirs, ours).any():
            return 0
    return int(np.count_nonzero(_frequencies(theirs, ours)))


def _likelihoods(seen: Chunk, later: Chunk, names: Sequence[str]) -> Floats:
    """The chance that a training row would equal each later one, if its columns were independent."""
    chances: Floats = np.ones(len(later))
    for name in names:
        chances *= _frequencies(later.hashes(name), seen.hashes(name))
    return chances


def _frequencies(hashes: Hashes, among: Hashes) -> Floats:
    shares = pd.Series(among).value_counts(normalize=True, sort=False)
    return np.asarray(shares.reindex(hashes, fill_value=0), np.float64)
