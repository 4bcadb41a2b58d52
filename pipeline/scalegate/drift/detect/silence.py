"""Segments that have sent no rows for longer than chance would have it.

A segment is due in a batch if it usually comes with that batch's other segments. If it has a file of its own, it was
due in each past period that most segments have delivered, and the first batch of a new period looks back on those.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.memory import Segment
from scalegate.core.periods import period_name
from scalegate.drift.cause import CHECK_THE_JOB, Cause, Signal
from scalegate.drift.detect.delivery import Delivery
from scalegate.drift.past import Past
from scalegate.summaries.segments import positions_in

REGULAR = 7  # periods in a row, after which a segment that training did not have is expected


@dataclass(frozen=True)
class Silence:
    delivery: Delivery
    past: Past
    chance: float

    def __iter__(self) -> Iterator[Signal]:
        delivery, forecaster = self.delivery, self.delivery.forecaster
        if not (norms := forecaster.by_segment) or not delivery.segments or delivery.coverage.is_part:
            return
        suspects = self._suspects()
        for segment, index in zip(suspects, positions_in(forecaster.segments, suspects).tolist(), strict=True):
            silent = self._silent_periods(segment)
            chances = forecaster.seasons.phases(np.array(silent, np.int64)) @ norms.absence.array[:, index]
            if segment in self._raised or chances.prod() < self.chance / len(forecaster.segments):
                yield self._signal(segment, silent)

    def _suspects(self) -> list[Segment]:
        """The segment of a period's first file is among them, since nobody else has looked back for it."""
        past, delivered = self.past, self._delivered
        latest = [segments for segments in delivered.values() if segments][:REGULAR]
        regular = set.intersection(*latest) if len(latest) == REGULAR else set()
        expected = {*self.delivery.forecaster.segments, *regular, *self._raised}
        if past.now.times and past.is_latest and past.last not in delivered:
            return sorted(expected - (past.segments if self.delivery.is_pooled else past.segments & self._raised))
        return sorted(filter(self._is_due, expected - delivered.get(past.last, set())))

    def _is_due(self, segment: Segment) -> bool:
        delivery = self.delivery
        is_shared = len(delivery.segments) > 1 and delivery.share_of_pool >= 0.5
        is_likely = is_shared and (not self._companions or delivery.is_pooled or segment in self._raised)
        return segment not in self.past.segments and (segment in self._companions or is_likely)

    def _silent_periods(self, segment: Segment) -> list[int]:
        """Each batch that could not be read may have been its file."""
        past, everyone = self.past, len(self.delivery.forecaster.segments)
        last_seen = next((number for number, sent in self._delivered.items() if segment in sent), -np.inf)
        silent = [
            number
            for number, sent in self._delivered.items()
            if last_seen < number < past.first and 2 * len(sent) >= everyone
        ]
        if self._is_due(segment):
            return [*silent, *range(past.first, past.last + 1)]
        return silent[sum(last_seen <= number for number in self._unread) :]

    def _signal(self, segment: Segment, silent: list[int]) -> Signal:
        period, is_new = self.delivery.coverage.period, segment not in self._raised
        fact = f"{'had' if segment in self.past.segments else 'has'} sent no rows"
        if period and is_new:
            fact += f" since {period_name(min(silent), period)}"
        cause = Cause(Kind.ABSENT_SEGMENT, fact, True, advice=CHECK_THE_JOB)
        return Signal(cause, None, self.delivery.forecaster.named(segment), is_sudden=is_new)

    @cached_property
    def _delivered(self) -> dict[int, set[Segment]]:
        """By period, the latest first."""
        delivered: dict[int, set[Segment]] = {}
        for batch in self.past.before:
            delivered.setdefault(batch.last, set()).update(batch.segments)
        return delivered

    @cached_property
    def _unread(self) -> list[int]:
        return [batch.last for batch in self.past.before if batch.is_unread]

    @cached_property
    def _companions(self) -> frozenset[Segment]:
        return frozenset[Segment]().union(*(batch.segments for batch in self.past.own))

    @cached_property
    def _raised(self) -> set[Segment]:
        """The segments that have been called absent, and have not been seen since."""
        raised: set[Segment] = set()
        for batch in reversed(self.past.before):
            for finding in batch.report.findings:
                if finding.kind == Kind.ABSENT_SEGMENT:
                    named = finding.details.get("segments") or [finding.details["segment"]]
                    raised.update(tuple(segment.values()) for segment in named)
            raised -= batch.segments
        return raised
