"""A batch's metrics beside what the recent past, the weekday and the time of year predict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, sqrt

import numpy as np

from scalegate.core.chunk import Floats, Mask
from scalegate.drift.baseline.bands import TOWARDS_WHOLE, WHOLE
from scalegate.drift.detect.delivery import Measurement
from scalegate.drift.detect.evidence import share_effect, threshold
from scalegate.drift.detect.recent import Recent
from scalegate.drift.forecast import metrics
from scalegate.drift.forecast.margins import Forecast, common, limits, median
from scalegate.drift.forecast.metrics import DIGITS, HIGH, LEVEL, LOW, OFFSET, PILE, SPREAD
from scalegate.drift.forecast.model import Margins, View

TESTS = 4  # a column's metrics overlap, and err like so many separate tests
HALF = 0.5
CALM_STEP = 1.4  # the median step between periods, in scales, beyond which the feed is rougher than in training
ROUGH_PERIODS = 4
ONE_STEP = 1.1  # an end of small counts moves by a whole one when a single row comes or goes


@dataclass(frozen=True)
class Departure:
    """How far each series is from what was expected of it. Arrays are by metric, column and group."""

    error: Floats
    margin: Floats
    is_recent: Mask
    """Whether recent batches made the forecast. If not, the seasons alone did."""
    fired: Mask

    @property
    def excess(self) -> Floats:
        """Beyond 1, the error is beyond its margin."""
        return self.error / self.margin


class Outlook:
    """`chance` is each column's share of the false-alarm budget."""

    def __init__(self, now: Measurement, recent: Recent, periods: int, chance: float) -> None:
        self.now, self.recent, self._periods, self._chance = now, recent, periods, chance
        self.metrics = now.norms.metrics
        steps = np.array([ONE_STEP if metric in (LOW, HIGH) else 0 for metric in self.metrics])[:, None, None]
        self._least = np.maximum([[[metric.least]] for metric in self.metrics], steps * now.groups.step)
        self._is_share = np.array([metric.is_share for metric in self.metrics])[:, None, None]

    @np.errstate(all="ignore")
    def departure(self, view: View, learned_from: Mask | None) -> Departure:
        """From the forecast by some of the recent batches. Where there is none, from the seasons alone."""
        now, norms = self.now.residuals, self.now.norms
        if view == "against peers":
            now = now - common(now)
        far_scale = self.now.scale(norms.far[view])
        error = np.where(self.now.is_new & ~self._is_share, np.nan, now)
        margin = self._margin(norms.far[view], far_scale)
        is_recent = np.zeros(now.shape, bool)
        if learned_from is not None and learned_from.any():
            past = np.where(learned_from[:, None], self.recent.series(view), np.nan)
            forecast = Forecast.of(past, self.recent.ages)
            scale = self.now.scale(norms.near[view])
            # Errors grow like a random walk's, until the last batch says no more than any other would.
            scale = np.minimum(scale * np.sqrt(forecast.age), np.maximum(scale, sqrt(2) * far_scale))
            is_recent = ~np.isnan(forecast.last)
            error = np.where(is_recent, forecast.error(now), error)
            near_margin = self._margin(norms.near[view], np.fmax(scale, _roughness(past)))
            margin = np.where(is_recent, near_margin, margin)
        margin = np.minimum(
            margin,
            np.where(self.now.observed - error < self._ceiling, self._ceiling - self.now.observed + error, np.inf),
        )
        error, margin = metrics.on_their_side(error, self.metrics), np.maximum(margin, self._least)
        return Departure(error, margin, is_recent, self._fired(error, margin))

    def _margin(self, margins: Margins, scale: Floats) -> Floats:
        return scale * limits(margins.bands.array, self._chance / TESTS)

    @cached_property
    def _ceiling(self) -> Floats:
        """A margin may run on past 100%, where no share could pass it. If training stayed short, so does this."""
        far = self.now.norms.far["own"]
        highest = self.now.observed - self.now.residuals + self.now.scale(far) * far.bands.array[0]
        is_short = self._is_share & (highest < WHOLE - metrics.SHARE)
        return np.where(is_short, highest + TOWARDS_WHOLE * (WHOLE - highest), np.inf)

    def _fired(self, error: Floats, margin: Floats) -> Mask:
        fired = np.abs(error) > margin
        for at in map(tuple, np.argwhere(fired & self._is_share)):
            fired[at] = self._beats_chance(at, self.now.observed[at] - error[at])
        # More digits do no harm, but with them any move that matters is suspect.
        moved = np.any(
            [np.abs(error[self.metrics.index(each)]) > each.least for each in (LEVEL, SPREAD, HIGH, OFFSET)], axis=0
        )
        fired[self.metrics.index(DIGITS)] &= moved
        return np.asarray(fired)

    def _beats_chance(self, at: tuple[int, ...], expected: float) -> bool:
        metric, (_, column, group), groups = self.metrics[at[0]], at, self.now.groups
        rows = int(groups.rows[group] if not metric.min_values else groups.counts[column, group])
        usual = max(expected, self.now.observed[at] - self.now.residuals[at])
        share, usual = np.sin(np.clip([self.now.observed[at], usual], 0, np.pi) / 2) ** 2
        if metric is PILE:  # a value's share is its lead and the runner-up's share
            reference = self.now.columns[self.now.names[column]].reference
            assert reference
            usual += min(np.sort(reference.cells.shares)[-2], (1 - usual) / 2)
        training = self._periods * float(np.nan_to_num(self.now.norms.sizes.array[column, self.now.index[group]])) + 1
        least = threshold(self._chance) + log(len(self.now.segments))
        return share_effect(round(share * rows), rows, usual, training, least) > 0

    @cached_property
    def lately(self) -> Departure:
        return self.departure("own", self.recent.accepted)

    @cached_property
    def _before_episodes(self) -> Departure:
        return self.departure("own", self.recent.ordinary) if self.recent.in_episode.any() else self.lately

    def sudden(self, view: View) -> Departure:
        """From the recent accepted batches. A return to how things were before an episode is no new event."""
        departure = self.lately if view == "own" else self.departure(view, self.recent.accepted)
        if not self.recent.in_episode.any():
            return departure
        before = self._before_episodes if view == "own" else self.departure(view, self.recent.ordinary)
        is_back = ~(np.abs(before.excess) > 1).any(axis=0) & ~departure.fired[self.metrics.index(DIGITS)]
        return replace(departure, fired=departure.fired & ~(is_back & self.recent.in_episode.any(axis=0)))

    @cached_property
    @np.errstate(all="ignore")
    def persisting(self) -> tuple[Departure, Mask]:
        """Fired is the metric that most set an open episode apart, if this batch is over half as far out.

        Also where an episode was set apart by any, so that this can be told.
        """
        recent, now = self.recent, self.now.residuals
        if not recent.has_episode.any():
            return replace(self.lately, fired=np.zeros(now.shape, bool)), np.zeros(now.shape[1:], bool)
        latest = recent.has_episode.argmax(axis=0)[None]
        state = np.take_along_axis(recent.series("own"), latest[None], 0)[0]
        is_fault = ~np.take_along_axis(recent.accepted, latest, 0)[0]
        before, lately = self._before_episodes, self.lately
        error, margin = (
            np.where(is_fault, getattr(lately, each), getattr(before, each)) for each in ("error", "margin")
        )
        step = state - (now - error)
        size = np.nan_to_num(np.abs(metrics.on_their_side(step, self.metrics)) / margin)
        is_telling = (size == size.max(axis=0)) & (size > HALF) & recent.has_episode.any(axis=0)
        fired = is_telling & (error / step > HALF) & (np.abs(error) > HALF * margin)
        return Departure(error, margin, before.is_recent, fired), is_telling.any(axis=0)

    def standing(self, column: int, group: int) -> tuple[bool | None, bool | None]:
        """`is_sudden` and `persists`, as in a `Signal`, for a series that did not just break."""
        lasting, can_tell = self.persisting
        is_sudden = False if self.lately.is_recent[:, column, group].any() else None
        return is_sudden, bool(lasting.fired[:, column, group].any()) if can_tell[column, group] else None


def _roughness(past: Floats) -> Floats:
    """The scale that the recent steps suggest."""
    if len(past) <= ROUGH_PERIODS:
        return np.zeros(past.shape[1:])
    steps = np.abs(np.diff(past[: 3 * ROUGH_PERIODS], axis=0))
    return np.where(np.sum(~np.isnan(steps), axis=0) >= ROUGH_PERIODS, median(steps) / CALM_STEP, 0)
