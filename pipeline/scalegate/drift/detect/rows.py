"""Faults of a delivery's rows: repeated, sent before, or left out."""

from collections.abc import Iterator

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.periods import period_name
from scalegate.core.wording import listed, percent
from scalegate.drift.cause import CHECK_THE_JOB, Cause, Signal
from scalegate.drift.detect.delivery import Delivery
from scalegate.drift.detect.evidence import surprise, threshold
from scalegate.drift.forecast.digests import VARIED_ROWS
from scalegate.drift.past import Past

SELDOM_REPEATED = 0.05  # of the training rows. With more, rows repeat by nature, and the more so in a larger batch
FEW_REPEATED, MANY_REPEATED, FAR_MORE = 0.005, 0.05, 5  # what warns, and what is sure; times training's share
NEARLY_ALL = 0.75  # of two sketches, which share that much if nine rows in ten are the same
A_MONTH = 31
A_WEEK = 7  # batches, among which a segment's rows are looked for
USUAL_PAUSE = 4  # periods from one batch to the next, as over a long weekend. A feed with more has no rhythm to break


def repeated_rows(delivery: Delivery, chance: float) -> Iterator[Signal]:
    """A sample holds both rows of a pair less often than it holds one, so shares are scaled up by its rate."""
    known, sample, count = delivery.forecaster.repetition, delivery.profile.sample, delivery.hashes.repeated
    rows = len(sample.rows)
    if not count or not delivery.has_all_columns or known.repeated > SELDOM_REPEATED * known.rows:
        return
    # Rows that repeat by chance do so more often among more rows.
    by_chance = (known.repeated + (0 if known.rows_differ else 1)) * max(rows / known.rows, 1)
    share, usual = min(count / rows / sample.rate, 1), known.repeated / known.rows
    if (
        share < (MANY_REPEATED if usual else FEW_REPEATED)
        or count / rows < FAR_MORE * by_chance / known.rows
        or by_chance >= known.rows
    ):
        return
    sides = np.array([[count, rows - count], [by_chance, known.rows - by_chance]])
    if surprise(np.array([1.0, 0.0]), *sides) > threshold(chance):
        fact = f"repeats its own rows: {percent(share)} equal an earlier one, against {percent(usual)} in training"
        is_sure = share >= MANY_REPEATED and usual < FEW_REPEATED and count >= min(VARIED_ROWS, rows / 4)
        advice = None if is_sure else CHECK_THE_JOB
        yield Signal(Cause(Kind.REPEATED_ROWS, fact, True, {"share": share}, is_sure, advice))


def resent(delivery: Delivery, past: Past) -> Iterator[Signal]:
    """A batch that failed was not published, so its rows may come again."""
    now, known, (digests, varied) = past.now, delivery.forecaster.repetition, delivery.digests
    is_telling = known.periods_differ & ((varied >= VARIED_ROWS) | (known.rows_differ and delivery.has_all_columns))
    for report in past.everything:
        memory = report.memory
        if not memory or memory.digests[:1] != now.digests[:1] or report.status == "fail" or past.is_replaced(report):
            continue
        has_same_times = bool(now.times and now.times == memory.times)
        if is_telling[0] or (has_same_times and varied[0] >= VARIED_ROWS):
            fact = f"has the same rows as {memory.source or memory.name}"
            fact += ", with other times" if now.times and not has_same_times else ""
            yield Signal(Cause(Kind.RESENT, fact, True, {"earlier": memory.source or memory.name}, is_sure=True))
            return
    if overlap := _overlap(delivery, past):
        yield Signal(overlap)
        return
    seen = {
        pair: batch
        for batch in past.own[:A_WEEK]
        if (memory := batch.report.memory) and batch.report.status != "fail"
        for pair in zip(memory.segments, memory.digests[1:], strict=False)
    }
    for at, pair in enumerate(zip(now.segments, digests[1:].tolist(), strict=True), start=1):
        if pair in seen and is_telling[at] and varied[at] >= VARIED_ROWS:
            cause = Cause(Kind.RESENT, f"has the same rows as in {seen[pair].name}", True, advice=CHECK_THE_JOB)
            yield Signal(cause, segment=delivery.forecaster.named(pair[0]))


def _overlap(delivery: Delivery, past: Past) -> Cause | None:
    """Rows that another batch had, times and all, as in a correction that came under a new name."""
    known, coverage, sketch = delivery.forecaster.repetition, delivery.coverage, set(past.now.sketch)
    is_snapshot = coverage.periods is None or coverage.periods > A_MONTH  # of a table that seldom changes
    if is_snapshot or known.repeated > FEW_REPEATED * known.rows or not delivery.has_all_columns:
        return None
    for batch in past.meanwhile:
        memory = batch.report.memory
        if not memory or delivery.hashes.count_of(memory.sketch) < VARIED_ROWS:
            continue
        earlier = memory.source or memory.name
        if len(sketch.intersection(memory.sketch)) >= NEARLY_ALL * max(len(sketch), len(memory.sketch)):
            fact, advice = f"has nearly the same rows as {earlier}", "If it is a correction, send it under that name"
            return Cause(Kind.RESENT, fact, True, {"earlier": earlier}, is_sure=True, advice=advice)
        advice = 'They now count twice: withdraw one of the two, or set "key" to keep such rows out'
        return Cause(Kind.REPEATED_ROWS, f"repeats rows of {earlier}", True, {"earlier": earlier}, advice=advice)
    return None


def gap(delivery: Delivery, past: Past, chance: float) -> Iterator[Signal]:
    """Periods without a row, inside the batch or since the last. Each batch that could not be read accounts for one."""
    forecaster, numbers = delivery.forecaster, delivery.coverage.numbers
    if not forecaster.period or delivery.coverage.periods is None or not len(numbers):
        return
    timed = [batch for batch in past.near if batch.report.memory and batch.report.memory.times]
    first = numbers[0]
    if len(timed) > 1 and timed[-1].first - timed[-2].last <= USUAL_PAUSE and past.is_latest:
        first = min(timed[-1].last + len(past.near) - past.near.index(timed[-1]), first)
    last = numbers[-1] if delivery.profile.sample.rate == 1 else numbers[0]  # a sample has gaps of its own
    came = [np.arange(batch.first, batch.last + 1) for batch in past.meanwhile]
    missed = np.setdiff1d(np.arange(first, last), np.concatenate([numbers, *came]))
    absence = forecaster.whole.absence.array[:, 0]
    if forecaster.by_segment and not delivery.is_pooled:  # the other segments' files may be next in line
        absence = np.maximum(absence, forecaster.by_segment.absence.array[:, delivery.index].min(axis=1))
    chances = forecaster.seasons.phases(missed) @ absence
    if chances.prod() < chance:
        names = [period_name(number, forecaster.period) for number in missed[chances < 1].tolist()]
        fact = f"follows a gap: no rows have come for {listed(names)}"
        yield Signal(Cause(Kind.GAP, fact, True, {"periods": len(names)}, advice=CHECK_THE_JOB))
