"""Replaying a table forward in time, to see what would have warned before anyone is paged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, Split
from scalegate.core.chunk import ROW_BITS, Chunk, Ints, plain
from scalegate.core.periods import Period, clock, period_name, period_numbers
from scalegate.core.schema import Locale
from scalegate.core.wording import counted
from scalegate.drift.baseline.windows import MIN_PERIODS, choose_period
from scalegate.drift.detect.trend import WINDOW
from scalegate.engine.engine import Engine
from scalegate.engine.progress import listener, unheard
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.fitted import fit
from scalegate.jobs.full_schema import infer_schema
from scalegate.jobs.gate import unreadable
from scalegate.parse.raw import Part, RawChunk, Reading
from scalegate.read.source import Data, Source, open_source
from scalegate.read.spool import Spool
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.summaries.sample import Sample, Size
from scalegate.summaries.stats import finite

MAX_REPLAYED = 20_000
NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Backtest:
    """A report for each later period, named for it. `fits` are the reports of the fits that judged them."""

    period: Period
    reports: list[Report]
    fits: list[Report]
    left_out: int
    """Rows that have no time, and so no period."""

    def to_dict(self) -> dict[str, Any]:
        lists = {"fits": self.fits, "reports": self.reports}
        return {"period": self.period, "left_out": self.left_out} | {
            key: [report.to_dict() for report in reports] for key, reports in lists.items()
        }


def backtest(data: Data, config: ConfigLike = None, train: float = 0.5, refit_every: int | None = None) -> Backtest:
    """Fit on the first `train` share of the periods, then judge each later one in turn. Nothing is saved.

    With `refit_every`, fit again on the whole past after that many periods, as a scheduled refit would.
    """
    settings, source = load_config(config), open_source(data)
    if not 0 < train < 1 or (refit_every is not None and refit_every < 1):
        raise ConfigError("backtest: train must be a share between 0 and 1, and refit-every at least 1.")
    try:
        period, parts = _by_period(source, settings)
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None
    left_out = sum(part.rows or 0 for _, part in parts.pop(NO_TIME, []))
    numbers = sorted(parts)
    first = max(round(train * len(numbers)), MIN_PERIODS)
    if not first < len(numbers) <= MAX_REPLAYED:
        raise ConfigError(
            f"{source.name}: it spans {counted(len(numbers), period)}, and a backtest takes from {MIN_PERIODS + 1} "
            f"to {MAX_REPLAYED:,}. Set another drift.period."
        )
    names = [source.names[number] if period == "file" else period_name(number, period) for number in numbers]
    # The past is not held to the gate: a fit that stopped at one bad row would show nothing.
    tolerant = settings.validation.model_copy(update={"max_rejected": 1})
    drift = settings.drift.model_copy(update={"period": period})
    fitting = settings.model_copy(update={"split": Split(by="none"), "validation": tolerant, "drift": drift})
    result, tell = Backtest(period, [], [], left_out), listener.get()
    with unheard():
        for start in range(first, len(numbers), refit_every or len(numbers)):
            past = _source(f"{names[0]} to {names[start - 1]}", [parts[number] for number in numbers[:start]])
            fitted = fit(past, fitting)
            judging = fitted.effective.settings.model_copy(update={"validation": settings.validation})
            fitted = replace(fitted, effective=replace(fitted.effective, settings=judging))
            result.fits.extend(filter(None, [fitted.report]))
            judged: list[Report] = []
            for index in range(start, min(start + (refit_every or len(numbers)), len(numbers))):
                recent = [report for report in judged[-2 * WINDOW :] if report.status != "fail"]
                judged.append(fitted.check(_source(names[index], [parts[numbers[index]]]), recent))
                tell("replaying", index - first, len(numbers) - first)
            result.reports.extend(judged)
    return result


def _by_period(source: Source, config: Config) -> tuple[Period, dict[int, list[tuple[int, Part]]]]:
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
            table.only([time]), "finding the period", lambda c: Sample.of(c, [time], Size(250_000, 250_000), len(c))
        )
        seconds = clock(sample.rows, time)
        period = choose_period(np.empty(0) if seconds is None else finite(seconds), sample.rate)
    assert period
    return period, engine.scan(table, "sorting by period", partial(_spooled, Spool(), time, period))


def _spooled(spool: Spool, time: str | None, period: Period, chunk: Chunk) -> dict[int, list[tuple[int, Part]]]:
    numbers: Ints = chunk.positions >> ROW_BITS
    if period != "file":
        seconds = clock(chunk, time)
        seconds = np.full(len(chunk), np.nan) if seconds is None else seconds
        numbers = np.where(np.isnan(seconds), NO_TIME, period_numbers(np.nan_to_num(seconds), period))
    table = pa.table({name: plain(array) for name, array in chunk.arrays.items()})
    order = np.argsort(numbers, kind="stable")
    found = {}
    for rows in np.split(order, np.flatnonzero(numbers[order][1:] != numbers[order][:-1]) + 1) if len(chunk) else ():
        failures = [replace(own, rows=np.flatnonzero(np.isin(rows, own.rows)), details=()) for own in chunk.failures]
        piece = RawChunk(table.take(rows), tuple(failure for failure in failures if len(failure.rows)))
        found[int(numbers[rows[0]])] = [(int(chunk.positions[rows[0]]), *spool.keep([piece]))]
    return found  # type: ignore[return-value]


def _source(name: str, periods: list[list[tuple[int, Part]]]) -> Source:
    """Each period stands as one file."""
    parts = chain.from_iterable(_renumbered(own, number << ROW_BITS) for number, own in enumerate(periods))
    return Source(name, [name] * len(periods), list(parts))


def _renumbered(parts: list[tuple[int, Part]], start: int) -> Iterator[Part]:
    for _, part in sorted(parts, key=lambda item: item[0]):
        yield replace(part, start=start)
        start += part.rows or 0
