"""All that is out of the ordinary in a batch: against training, against the forecast, and as a delivery."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalegate.config.models import lookup
from scalegate.core.finding import Kind
from scalegate.core.wording import LIST_LIMIT
from scalegate.drift.baseline.tails import FREAK_GAP, without_freaks
from scalegate.drift.cause import Cause, Signal, together
from scalegate.drift.detect.delivery import Delivery, Measurement
from scalegate.drift.detect.outlook import Outlook
from scalegate.drift.detect.recent import SPOIL_ALL, Recent
from scalegate.drift.detect.rows import gap, repeated_rows, resent
from scalegate.drift.detect.silence import Silence
from scalegate.drift.detect.trend import segment_trends
from scalegate.drift.explain.blame import Blame
from scalegate.drift.judge import Assessment, Judge
from scalegate.drift.parts import holds_for_a_part
from scalegate.drift.past import FAMILIES, Past
from scalegate.summaries.stats import finite

WILD_SHARE = 0.05


@dataclass(frozen=True)
class Signals:
    judge: Judge
    assessment: Assessment
    delivery: Delivery
    past: Past

    def __iter__(self) -> Iterator[Signal]:
        delivery, past, chance = self.delivery, self.past, self.judge.chance("rows")
        signals = [*resent(delivery, past), *repeated_rows(delivery, chance), *gap(delivery, past, chance)]
        signals += self._of_columns()
        # Segments that were respelt or lost their names are not absent.
        naming = (each.cause for each in signals if self._names_segments(each))
        if not any(cause.kind in (Kind.NEW_LABELS, Kind.MISSING) and cause.is_fault for cause in naming):
            signals += _grouped(Silence(delivery, past, chance))
        yield from self._without_consequences(signals)
        yield from _grouped(self._trends(signals))

    def _trends(self, signals: Sequence[Signal]) -> Iterator[Signal]:
        raised = {(each.column, *each.segment.values()) for each in signals}
        if not self._by_segment:
            return
        delivery, chance = self.delivery, self.judge.chance("segment trends")
        for trend in segment_trends(self._by_segment, delivery.forecaster, chance, delivery.is_pooled):
            is_raised = raised & {(trend.column,), (trend.column, *trend.segment.values())}
            if not is_raised and self._is_learned(trend):
                yield trend

    def _of_columns(self) -> list[Signal]:
        delivery, fitted = self.delivery, self._fitted
        episodes = [episode.subject for episode in self.past.episodes if episode.is_open]
        open_columns = {each.column for each in episodes}
        whole = self._outlook(delivery.whole, "forecasts")
        blame = Blame(delivery.forecaster, delivery.baseline.columns, fitted, whole, self._by_segment, episodes)
        signals = [
            each
            for each in blame.signals()
            if each.cause is fitted.get(str(each.column))
            or (self._is_learned(each) and (each.cause.is_sure or not self.past.is_usual_part))
        ]
        signals = [self._or_wild_values(each) if each.column in open_columns else each for each in signals]
        if len(delivery.segments) == 1 and not delivery.is_pooled:
            segment = delivery.forecaster.named(delivery.segments[0])
            return [each if self._names_segments(each) else replace(each, segment=segment) for each in signals]
        return signals

    def _or_wild_values(self, signal: Signal) -> Signal:
        """A column that has drifted says so, and would hide a few values that are far from the rest of today's too."""
        name, profile = signal.column, self.delivery.profile
        if not name or signal.segment or signal.cause.is_fault or not (cause := self.judge.extreme(name, profile)):
            return signal
        ordinary = without_freaks(np.sort(finite(profile.sample.rows.numbers(name))), WILD_SHARE)
        low, high = ordinary[[0, -1]] + FREAK_GAP * np.ptp(ordinary) * np.array([-1, 1]) if len(ordinary) else (0, 0)
        return signal if all(low <= end <= high for end in cause.details.get("values", ())) else Signal(cause, name)

    @property
    def _fitted(self) -> dict[str, Cause]:
        """The causes against the pooled training rows, as far as they apply to this batch."""
        delivery, causes, columns = self.delivery, self.assessment.causes, self.assessment.columns
        if delivery.is_pooled:
            return causes
        of_names = (Kind.MISSING, Kind.NEW_LABELS) if delivery.new_segments else (Kind.MISSING,)
        return {
            name: cause
            for name, cause in causes.items()
            if (
                cause.kind in of_names
                if name in delivery.forecaster.segment_columns
                else holds_for_a_part(cause, columns[name])
            )
        }

    @cached_property
    def _by_segment(self) -> Outlook | None:
        return self._outlook(self.delivery.by_segment, "segments")

    def _outlook(self, now: Measurement | None, purpose: str) -> Outlook | None:
        if now is None:
            return None
        recent = Recent.of(self.past, now.names, now.segments, len(now.norms.metrics))
        return Outlook(now, recent, self.delivery.forecaster.periods, self.judge.chance(purpose, len(now.names)))

    def _names_segments(self, signal: Signal) -> bool:
        return signal.column in self.delivery.forecaster.segment_columns

    def _is_learned(self, signal: Signal) -> bool:
        """The user's own limits replace what was learned, and a running number is expected to run on."""
        name = signal.column
        return name is None or not (lookup(self.judge.settings.limits, name) or self.assessment.columns[name].continues)

    def _without_consequences(self, signals: Sequence[Signal]) -> Iterator[Signal]:
        """A fault of the rows accounts for their number, the mix of segments, and the look of a partial day."""
        if self.past.has_late_rows:
            is_mixed = any(each.cause.kind == Kind.LABEL_MIX and self._names_segments(each) for each in signals)
            signals = [each for each in signals if not self._follows_from_late_rows(each, is_mixed)]
        of_rows = [each for each in signals if each.column is None or each.cause.kind == Kind.ABSENT_SEGMENT]
        in_whole = {each.cause.kind for each in of_rows if not each.segment}
        in_segments = any(each.segment or each.column for each in of_rows)
        for signal in signals:
            kind = signal.cause.kind
            if in_whole.intersection(SPOIL_ALL) and not (kind in SPOIL_ALL and not signal.segment):
                stands = signal.cause.is_sure or signal.is_sudden is False
            elif kind == Kind.VOLUME:
                stands = Kind.REPEATED_ROWS not in in_whole and bool(signal.segment or signal.column or not in_segments)
            else:
                stands = not (in_segments and kind == Kind.LABEL_MIX and self._names_segments(signal))
            if stands:
                yield signal

    def _follows_from_late_rows(self, signal: Signal, is_mixed: bool) -> bool:
        """They upset the rows in a period. If they upset the mix of segments too, so are the whole batch's values."""
        if signal.cause.kind in FAMILIES["rows"]:
            return True
        is_of_the_whole = signal.column and not signal.segment and "segments" not in signal.cause.details
        is_known = any(each.is_open and not each.subject.segment for each in self.past.episodes_of(signal.column))
        return bool(is_mixed and is_of_the_whole and not is_known and not signal.cause.is_sure)


def _grouped(signals: Iterable[Signal]) -> list[Signal]:
    """The same in many segments is one finding."""
    by_column: dict[str | None, list[Signal]] = {}
    for signal in signals:
        by_column.setdefault(signal.column, []).append(signal)
    grouped = []
    for alike in by_column.values():
        alike.sort(key=lambda signal: not signal.is_sudden)
        grouped += alike if len(alike) <= LIST_LIMIT else [together(alike[0], [each.segment for each in alike])]
    return grouped
