"""Segments that have sent no rows for longer than chance would have it.

A segment is due in a batch if it usually comes with that batch's other segments. If it has a file of its own, it was
due in each past period that most segments have delivered, and the first batch of a new period looks back on those.
"""

from collections.abc import Iterator

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.memory import Segment
from scalegate.core.periods import period_name
from scalegate.drift.cause import CHECK_THE_JOB, Cause, Signal
from scalegate.drift.detect.delivery import Delivery
from scalegate.drift.past import Past
from scalegate.summaries.segments import positions_in

REGULAR = 7  # periods in a row, after which a segment that training did not have is expected


def absent_segments(delivery: Delivery, past: Past, chance: float) -> Iterator[Signal]:
    forecaster = delivery.forecaster
    if not (norms := forecaster.by_segment) or not delivery.segments or delivery.coverage.is_part:
        return
    delivered: dict[int, set[Segment]] = {}
    for batch in past.before:
        delivered.setdefault(batch.last, set()).update(batch.segments)
    raised = _raised(past)
    absent = sorted(
        {*forecaster.segments, *_regular(delivered), *raised} - past.segments - delivered.get(past.last, set())
    )
    due = frozenset().union(*(batch.segments for batch in past.own))
    is_shared = len(delivery.segments) > 1 and delivery.share_of_pool >= 0.5
    opens_period = past.now.times and past.is_latest and past.last not in delivered
    full = [
        number
        for number, sent in delivered.items()
        if number < past.first and 2 * len(sent) >= len(forecaster.segments)
    ]

    for segment, index in zip(absent, positions_in(forecaster.segments, absent).tolist(), strict=True):
        is_due = segment in due or (is_shared and (not due or delivery.is_pooled or segment in raised))
        if not is_due and not opens_period:
            continue
        last_seen = max((number for number, sent in delivered.items() if segment in sent), default=-np.inf)
        silent = [number for number in full if number > last_seen]
        silent += range(past.first, past.last + 1) if is_due else ()
        chances = forecaster.seasons.phases(np.array(silent, np.int64)) @ norms.absence.array[:, index]
        if segment in raised or chances.prod() < chance / len(forecaster.segments):
            period = delivery.coverage.period if silent and segment not in raised else None
            since = f" since {period_name(min(silent), period)}" if period else ""
            cause = Cause(Kind.ABSENT_SEGMENT, f"has sent no rows{since}", True, advice=CHECK_THE_JOB)
            yield Signal(cause, None, forecaster.named(segment), is_sudden=segment not in raised)


def _regular(delivered: dict[int, set[Segment]]) -> set[Segment]:
    latest = [segments for segments in delivered.values() if segments][:REGULAR]
    return set.intersection(*latest) if len(latest) == REGULAR else set()


def _raised(past: Past) -> set[Segment]:
    """The segments that have been called absent, and have not been seen since."""
    raised: set[Segment] = set()
    for batch in reversed(past.before):
        raised -= batch.segments
        for finding in batch.report.findings:
            if finding.kind == Kind.ABSENT_SEGMENT:
                named = finding.details.get("segments") or [finding.details["segment"]]
                raised.update(tuple(segment.values()) for segment in named)
    return raised
