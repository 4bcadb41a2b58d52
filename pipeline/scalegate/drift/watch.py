"""The drift verdict on one batch among others: its findings as episodes, its figures, and what is remembered of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalegate.config.models import lookup
from scalegate.core.evidence import Readings
from scalegate.core.finding import Finding, Kind
from scalegate.core.memory import Memory
from scalegate.core.verdict import Figures
from scalegate.core.wording import listed
from scalegate.drift.cause import ADVICE, Signal, segment_name
from scalegate.drift.detect.coverage import Coverage
from scalegate.drift.detect.delivery import Delivery
from scalegate.drift.detect.recent import SPOIL_ALL
from scalegate.drift.detect.trend import trends
from scalegate.drift.detect.volume import volume
from scalegate.drift.episodes import Observed, episode_of, follow
from scalegate.drift.forecast.model import Forecaster
from scalegate.drift.judge import Assessment, Judge
from scalegate.drift.parts import holds_for_a_part, one_segment
from scalegate.drift.past import Earlier, Past
from scalegate.drift.signals import Signals
from scalegate.summaries.profile import Profile


@dataclass(frozen=True)
class Watch:
    """`start` is the memory as far as it is known without the rows. A version of format 1 has no `forecaster`."""

    judge: Judge
    forecaster: Forecaster | None
    time: str | None
    profile: Profile
    outliers: Mapping[str, int]
    start: Memory
    earlier: Sequence[Earlier]

    def findings(self, others: Sequence[Finding]) -> list[Finding]:
        """The report's `others` and then drift's own, faults first."""
        signals = sorted(self._signals(), key=lambda each: (not each.cause.is_sure, not each.cause.is_fault))
        observed = [_observed(self._advised(each)) for each in signals]
        observed = [*map(Observed, others), *observed, *map(Observed, self._notes())]
        can_end = not any(each.cause.kind in SPOIL_ALL and not each.segment for each in signals)
        findings = follow(observed, self._past, self._partners, can_end, self.judge.settings.accept)
        holds = self.judge.settings.reject_faults
        return [
            each.model_copy(update={"severity": "fail"}) if holds and each.cause == "fault" else each
            for each in findings
        ]

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """Some of the segments have no level that could be set beside the pool's."""
        figures = self._assessment.figures
        if self._delivery and not self._delivery.is_pooled:
            return {name: each.model_copy(update={"level": None}) for name, each in figures.items()}
        return figures

    @property
    def readings(self) -> tuple[Readings, ...]:
        if not (delivery := self._delivery):
            return ()
        return tuple(delivery.readings(each) for each in (delivery.whole, delivery.by_segment) if each)

    @cached_property
    def memory(self) -> Memory:
        coverage = self._coverage
        known = {"name": coverage.name or self.start.name, "times": coverage.times, "is_part": coverage.is_part}
        memory = self.start.model_copy(update=known)
        return self._delivery.remembered(memory) if self._delivery else memory

    @cached_property
    def _past(self) -> Past:
        return Past(self.earlier, self.memory, self._coverage.period)

    @cached_property
    def _partners(self) -> list[set[str]]:
        columns = self.judge.baseline.columns
        return [{name, *watched.relation.weights} for name, watched in columns.items() if watched.relation]

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage.of(self.judge.baseline, self.profile, self.time)

    @cached_property
    def _assessment(self) -> Assessment:
        return self.judge.assess(self.profile, self.outliers)

    @cached_property
    def _delivery(self) -> Delivery | None:
        if self.forecaster is None:
            return None
        ignored = self.judge.settings.ignore
        return Delivery(self.forecaster, self.judge.baseline, self.profile, self._coverage, self.time, ignored)

    def _advised(self, signal: Signal) -> Signal:
        """With the command that refits on the rows since its episode began."""
        cause = signal.cause
        if cause.advice or cause.is_sure:
            return signal
        episode = episode_of(_observed(signal), self._past, self._partners)
        first = episode.since if episode else self.memory.name
        window = "--last 180d"
        with suppress(ValueError):  # a batch without times is known by its name
            window = f"--since {np.datetime64(first).astype('M8[D]')}" if self.memory.times else window
        advice = f"{ADVICE['unclear' if cause.is_fault else 'change']}, with `scalegate fit {window}`"
        return replace(signal, cause=replace(cause, advice=advice))

    def _signals(self) -> list[Signal]:
        assessment, baseline = self._assessment, self.judge.baseline
        has_segments = self.forecaster and self.forecaster.segments
        if not has_segments and (advice := one_segment(assessment, baseline, self.profile, self._coverage)):
            causes = assessment.causes.items()
            return [
                advice,
                *(Signal(each, name) for name, each in causes if holds_for_a_part(each, assessment.columns[name])),
            ]
        if self._delivery:
            signals = list(Signals(self.judge, assessment, self._delivery, self._past))
        else:
            signals = [Signal(cause, name) for name, cause in assessment.causes.items()]
            if cause := volume(baseline.calendar, self._coverage, self.profile.sample.seen, self.judge.chance("rows")):
                signals.append(Signal(cause))
        return [*signals, *self._trends({signal.column for signal in signals})]

    def _trends(self, raised: set[str | None]) -> Iterator[Signal]:
        columns, limits = self._assessment.columns, self.judge.settings.limits
        steady = (name for name in self.figures if name not in raised and not columns[name].continues)
        levels = {
            name: level
            for name in steady
            if (level := self.figures[name].level) is not None and not lookup(limits, name)
        }
        past = self._past.quiet_levels()
        return trends(self.judge.baseline, levels, past, self.judge.chance("trends"))

    def _notes(self) -> Iterator[Finding]:
        yield from self.judge.caveats(self.profile, self._assessment.columns)
        if self._past.is_usual_part:
            part = f"part of a {self._coverage.period}"
            yield Kind.PART_PERIOD.info(
                f"the batch covers only {part}, so wider limits apply and its size is not judged"
            )
        if (longer := self._coverage.longer_period) and not self._past.has_late_rows:
            yield Kind.LONGER_PERIOD.info(
                f"the batch covers a {longer}, and is held to the wider limits of a single {self._coverage.period}. "
                f"If batches usually do, set drift.period: {longer} and refit"
            )
        if self._delivery and self._delivery.new_segments:
            names = listed(segment_name(self._delivery.forecaster.named(each)) for each in self._delivery.new_segments)
            yield Kind.NEW_SEGMENT.info(f"not in training, so judged as a typical segment would be: {names}")


def _observed(signal: Signal) -> Observed:
    return Observed(signal.finding, signal.is_sudden, signal.persists)
