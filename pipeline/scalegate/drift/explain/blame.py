"""One signal for each event: whether it is the whole batch's, or a few segments'."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.wording import LIST_LIMIT
from scalegate.drift.baseline.model import Watched
from scalegate.drift.baseline.numbers import at_level
from scalegate.drift.cause import Cause, Signal, segment_name, together
from scalegate.drift.detect.breaks import Break, find_breaks
from scalegate.drift.detect.outlook import HALF, Outlook
from scalegate.drift.explain.breaks import explain
from scalegate.drift.explain.certainty import TENFOLD
from scalegate.drift.explain.fired import against_forecast
from scalegate.drift.explain.suspects import Suspect, without_partners
from scalegate.drift.forecast.metrics import LEVEL
from scalegate.drift.forecast.model import Forecaster
from scalegate.drift.past import Subject

SWAP_CANDIDATES = 20


@dataclass(frozen=True)
class Blame:
    """`fitted` are the whole batch's causes against training. `episodes` are those that are open."""

    forecaster: Forecaster
    columns: Mapping[str, Watched]
    fitted: Mapping[str, Cause]
    whole: Outlook | None
    by_segment: Outlook | None
    episodes: Sequence[Subject]

    def signals(self) -> Iterator[Signal]:
        by_column: dict[str | None, list[Suspect]] = {}
        for suspect in without_partners(self._suspects(), self.columns, self.episodes):
            by_column.setdefault(suspect.column, []).append(suspect)
        for suspects in by_column.values():
            whole = next((self._of_whole(each) for each in suspects if not each.segment), None)
            parts = [each.found for each in suspects if each.segment and each.found]
            yield from self._placed(whole, sorted(parts, key=lambda found: -found.size))

    @cached_property
    def _breaks(self) -> list[Break]:
        return [found for outlook in (self.whole, self.by_segment) if outlook for found in find_breaks(outlook)]

    def _suspects(self) -> list[Suspect]:
        of_whole = {found.name: found for found in self._breaks if not found.segment}
        suspects = []
        for name, cause in self.fitted.items():
            if name in of_whole:
                suspects.append(Suspect.of(of_whole.pop(name), cause))
            elif self.whole and name in self.whole.now.names:
                suspects.append(
                    Suspect(name, None, *self.whole.standing(self.whole.now.names.index(name), 0), None, cause)
                )
            else:
                suspects.append(Suspect(name, None, None, None, None, cause))
        # Without periods, a batch's ordinary ups and downs are unknown, and training alone says whether it is odd.
        alone = [
            each for each in of_whole.values() if self.forecaster.period or not all(m.needs_periods for m in each.fired)
        ]
        return [*suspects, *map(Suspect.of, alone), *(Suspect.of(found) for found in self._breaks if found.segment)]

    def _of_whole(self, suspect: Suspect) -> Signal:
        """Of the cause against training and that against the forecast, the one that says more."""
        fitted, forecast = suspect.fitted, suspect.found and self._signal(suspect.found).cause
        # Of a column that had drifted already, training says less than the forecast does.
        is_stale = suspect.is_sudden and any(each.column == suspect.column for each in self.episodes)
        if fitted and forecast and "partners" in forecast.details and not is_stale:
            forecast = None  # far from training, a relation need not hold
        if is_stale and fitted and suspect.found and _came_by_steps(fitted, suspect.found):
            fitted = None
        causes = [cause for cause in ((forecast, fitted) if is_stale else (fitted, forecast)) if cause]
        best = max(causes, key=lambda each: (each.is_sure, each.kind == Kind.PRECISION, each.is_fault and not is_stale))
        return Signal(best, suspect.column, {}, suspect.is_sudden, suspect.persists)

    def _signal(self, found: Break) -> Signal:
        beside = [each for each in self._breaks if each.outlook is found.outlook and each.group == found.group]
        segment = self.forecaster.named(found.segment) if found.segment else {}
        cause = against_forecast(explain(found, beside[:SWAP_CANDIDATES]), found, segment_name(segment))
        return Signal(cause, found.name, segment, found.is_sudden, found.persists)

    def _placed(self, whole: Signal | None, parts: Sequence[Break]) -> list[Signal]:
        """A change in most segments is the whole batch's. One in a few is theirs, though it shows in the whole too."""
        new, old = ([each for each in parts if (each.is_sudden is not False) == is_new] for is_new in (True, False))
        new_in_whole = whole if whole and whole.is_sudden is not False else None
        if _is_widespread(new, shows_in_whole=bool(new_in_whole)):
            return [_surest(new_in_whole, self._together(new))]
        is_old_everywhere = _is_widespread(old, shows_in_whole=bool(whole))
        new, few = ([each for each in tier if each.is_apart] for tier in (new, [] if is_old_everywhere else old))
        if not new and is_old_everywhere:
            return [whole or self._together(old)]
        if not new and whole and (whole.is_sudden or not few):
            return [whole]
        signals = [signal for tier in (new, few) for signal in self._each(tier)]
        if len(new) == 1 and whole and whole.cause.is_sure and not signals[0].cause.is_sure:
            signals[0] = replace(signals[0], cause=whole.cause)
        return signals

    def _each(self, breaks: Sequence[Break]) -> list[Signal]:
        return [self._together(breaks)] if len(breaks) > LIST_LIMIT else list(map(self._signal, breaks))

    def _together(self, breaks: Sequence[Break]) -> Signal:
        segments = [self.forecaster.named(each.segment or ()) for each in breaks]
        return together(_surest(*map(self._signal, breaks[:LIST_LIMIT])), segments)


def _came_by_steps(fitted: Cause, found: Break) -> bool:
    """Whether values that are many times training's, or a small part of them, were nearly so before today."""
    if 1 / TENFOLD < fitted.details.get("factor", 1) < TENFOLD:
        return False
    smaller, larger = np.sort(np.abs(at_level(np.array([found.observed(LEVEL), found.expected(LEVEL)]), *found.scale)))
    return bool(larger < TENFOLD * smaller)


def _surest(*signals: Signal | None) -> Signal:
    return max(filter(None, signals), key=lambda signal: signal.cause.is_sure)


def _is_widespread(breaks: Sequence[Break], shows_in_whole: bool) -> bool:
    """Most segments broke; or the whole batch did, and most segments went half as far in the worst one's way."""
    if not breaks:
        return False
    worst, outlook = breaks[0], breaks[0].outlook
    own = outlook.departure("own", None) if worst.is_sudden is False else outlook.lately
    excess = own.excess[[outlook.metrics.index(metric) for metric in worst.fired], worst.column]
    judged, moved = (
        np.count_nonzero(~np.isnan(excess).all(axis=0)),
        np.count_nonzero((np.abs(excess) > HALF).any(axis=0)),
    )
    count = max(len(breaks), moved if shows_in_whole else 0)
    return bool(count > 1 and 2 * count > judged)
