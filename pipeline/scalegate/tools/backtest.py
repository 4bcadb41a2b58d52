"""Replaying a table forward in time, to see what would have warned before anyone is paged."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, Split
from scalegate.core.periods import Period, clock
from scalegate.core.schema import Locale
from scalegate.core.verdict import Trace
from scalegate.core.wording import counted
from scalegate.drift.baseline.windows import MIN_PERIODS, choose_period
from scalegate.engine.engine import Engine
from scalegate.engine.progress import listener, unheard
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.fitted import Fitted, fit
from scalegate.jobs.full_schema import infer_schema
from scalegate.jobs.gate import unreadable
from scalegate.parse.raw import Part, Reading
from scalegate.read.regroup import of_groups, spool_groups
from scalegate.read.source import Data, Source, open_source
from scalegate.read.spool import Spool
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.store.history import remembered
from scalegate.summaries.sample import Sample, Size
from scalegate.summaries.stats import finite
from scalegate.training.periods import NO_PERIOD, Periods

MAX_REPLAYED = 20_000
# Rows that are enough to tell hours from days or months.
PERIOD_SAMPLE = Size(250_000, 250_000)


@dataclass(frozen=True)
class Backtest:
    """A report for each later period, named for it. `fits` are the reports of the fits that judged them."""

    period: Period
    reports: list[Report]
    fits: list[Report]
    left_out: int
    """Rows that have no time, and so no period."""

    @property
    def counts(self) -> dict[str, int]:
        """How many periods would have warned or failed, alerted somebody, and been held back."""
        return {
            "warned": sum(bool(report.problems) for report in self.reports),
            "alerted": sum(bool(report.alerts) for report in self.reports),
            "held": sum(report.fails() for report in self.reports),
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "period": self.period,
            "left_out": self.left_out,
            "counts": self.counts,
            "fits": [report.to_dict() for report in self.fits],
            "reports": [report.to_dict() for report in self.reports],
        }


def backtest(data: Data, config: ConfigLike = None, train: float = 0.5, refit_every: int | None = None) -> Backtest:
    """Fit on the first `train` share of the periods, then judge each later one in turn. Nothing is saved.

    With `refit_every`, fit again on the whole past after that many periods, as a scheduled refit would.
    """
    settings = load_config(config)
    source = open_source(data)
    if not 0 < train < 1 or (refit_every is not None and refit_every < 1):
        raise ConfigError("backtest: train must be a share between 0 and 1, and refit-every at least 1.")
    try:
        calendar, parts = _by_period(source, settings)
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None
    period = calendar.period
    left_out = sum(part.rows or 0 for part in parts.pop(NO_PERIOD, []))
    numbers = sorted(parts)
    first = max(round(train * len(numbers)), MIN_PERIODS)
    if not first < len(numbers) <= MAX_REPLAYED:
        raise ConfigError(
            f"{source.name}: it spans {counted(len(numbers), period)}, and a backtest takes from {MIN_PERIODS + 1} "
            f"to {MAX_REPLAYED:,}. Set another drift.period."
        )
    names = [calendar.name(number) for number in numbers]
    periods = [parts[number] for number in numbers]
    result = Backtest(period, [], [], left_out)
    tell = listener.get()
    past: list[Trace] = []
    with unheard():
        for index in range(first, len(periods)):
            if (index - first) % (refit_every or len(periods)) == 0:
                fitted = _fit_past(_source(f"{names[0]} to {names[index - 1]}", periods[:index]), settings, period)
                assert fitted.report
                result.fits.append(fitted.report)
            report = fitted.check(_source(names[index], [periods[index]]), past)
            past = remembered([Trace.of(report), *reversed(past)])
            result.reports.append(report)
            tell("replaying", index - first, len(periods) - first)
    return result


def _fit_past(past: Source, config: Config, period: Period) -> Fitted:
    """The past is not held to the gate: a fit that stopped at one bad row would show nothing. Later periods are."""
    tolerant = config.validation.model_copy(update={"max_rejected": 1})
    drift = config.drift.model_copy(update={"period": period})
    fitted = fit(past, config.model_copy(update={"split": Split(by="none"), "validation": tolerant, "drift": drift}))
    judging = fitted.effective.settings.model_copy(update={"validation": config.validation})
    return replace(fitted, effective=replace(fitted.effective, settings=judging))


def _by_period(source: Source, config: Config) -> tuple[Periods, dict[int, list[Part]]]:
    """Sort the rows into a temporary file, so that each period can be read by itself."""
    engine = Engine(config.engine.model_copy(update={"dask": None}))
    schema = infer_schema(config, source, engine).schema
    table = engine.parsed_once(TypedSource.open(source, Reading(config.read, schema), Locale()))
    period, time = config.drift.period, config.time
    if period != "file" and (time is None or not schema.columns[time].is_time):
        if len(source.names) <= MIN_PERIODS:
            raise ConfigError('time: a backtest needs a column of dates, or a file for each batch. Set "time".')
        period = "file"
    if period is None and time:
        sample = engine.scan(
            table.only([time]), "finding the period", lambda c: Sample.of(c, [time], PERIOD_SAMPLE, len(c))
        )
        seconds = clock(sample.rows, time)
        period = choose_period(np.empty(0) if seconds is None else finite(seconds), sample.rate)
    assert period
    calendar = Periods(period, time, source.names)
    return calendar, engine.scan(table, "sorting by period", partial(spool_groups, Spool(), calendar.numbers))


def _source(name: str, periods: list[list[Part]]) -> Source:
    return of_groups(name, [name] * len(periods), periods)
