"""The recent batches' series, laid out beside this batch's, and which of them may be learned from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalegate.core.chunk import Floats, Mask
from scalegate.core.finding import Kind
from scalegate.core.memory import Segment
from scalegate.drift.forecast.margins import common
from scalegate.drift.forecast.model import View
from scalegate.drift.past import Past, stands_out
from scalegate.summaries.segments import NO_SEGMENT, positions_in

SPOIL_ALL = (Kind.CUT_SHORT, Kind.RESENT)
"""A batch with one of these says nothing of any column."""


@dataclass(frozen=True)
class Recent:
    """The latest batch comes first. Masks are by batch, column and group."""

    residuals: Floats
    ages: Floats
    accepted: Mask
    """It was not held, and had no fault there."""
    in_episode: Mask
    """It came since the start of the latest open episode there, or in a wider or narrower group.

    Or it had a change that was accepted only for a while.
    """
    has_episode: Mask
    """It raised an open episode just there."""
    stood_out: Mask
    """It raised one, open or not, that was no trend."""

    @classmethod
    def of(cls, past: Past, names: Sequence[str], segments: Sequence[Segment | None], metrics: int) -> Recent:
        is_whole, batches, series = segments[0] is None, [], []
        for batch in past.own:
            memory = batch.report.memory
            if memory and memory.fit == past.now.fit and (packed := memory.whole if is_whole else memory.by_segment):
                residuals = packed.array
                if not is_whole and memory.segments != past.now.segments:
                    index = positions_in(memory.segments, past.now.segments)
                    residuals = np.where(index == NO_SEGMENT, np.nan, residuals[..., index])
                batches.append(batch)
                series.append(residuals)
        shape = len(batches), len(names), len(segments)
        accepted, (in_episode, passing, has_episode, stood_out) = np.ones(shape, bool), np.zeros((4, *shape), bool)
        accepted[[batch.report.status == "fail" for batch in batches]] = False
        places = {batch: place for place, batch in enumerate(batches)}
        for episode in past.episodes:
            subject, rows = episode.subject, [places[batch] for batch in episode.batches if batch in places]
            is_here = np.array([segment == subject.segment for segment in segments])
            overlaps = is_here | is_whole | (subject.segment is None)
            if episode.finding.kind in SPOIL_ALL:
                accepted[rows] &= ~overlaps
            if episode.finding.check != "drift" or (subject.family != "rows" and subject.column not in names):
                continue
            column = 0 if subject.family == "rows" else names.index(str(subject.column))
            accepted[rows, column] &= ~(overlaps & episode.is_fault)
            if episode.is_open and rows:
                in_episode[: max(rows) + 1, column] |= overlaps & ~in_episode[:, column].any(axis=0)
            passing[rows, column] |= overlaps & ("until" in episode.finding.details)
            has_episode[rows, column] |= is_here & episode.is_open
            stood_out[rows, column] |= overlaps & stands_out(episode.finding)
        in_episode |= passing
        # A batch without times is one step from the last of its own segments.
        ages = [past.last - batch.last if past.now.times else place + 1 for batch, place in places.items()]
        stacked = np.reshape(series, (len(batches), metrics, *shape[1:]))
        return cls(stacked, np.array(ages, float), accepted, in_episode, has_episode, stood_out)

    @property
    def ordinary(self) -> Mask:
        return self.accepted & ~self.in_episode

    def series(self, view: View) -> Floats:
        return self.residuals if view == "own" else self._against_peers

    @cached_property
    def _against_peers(self) -> Floats:
        return self.residuals - common(self.residuals)
