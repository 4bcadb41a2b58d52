"""Fits that follow the feed: on the latest rows of `train` and of the published batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scalegate import fitted
from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, Refit, Split
from scalegate.core.chunk import ROW_BITS, Chunk, Ints
from scalegate.core.finding import Finding, Kind
from scalegate.core.memory import Memory
from scalegate.core.periods import SECONDS, clock
from scalegate.core.schema import Locale
from scalegate.core.wording import counted, listed
from scalegate.drift.baseline.model import Calendar
from scalegate.drift.baseline.windows import MIN_PERIODS
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.full_schema import infer_schema
from scalegate.jobs.gate import unreadable
from scalegate.parse.raw import Reading
from scalegate.read.regroup import chained, of_groups, spool_groups
from scalegate.read.source import Data, Source, open_source
from scalegate.read.spool import Spool
from scalegate.read.typed import TypedSource
from scalegate.store.versions import Store
from scalegate.summaries.repeats import Copies
from scalegate.summaries.sample import Sample, Size
from scalegate.summaries.stats import finite

if TYPE_CHECKING:
    from scalegate.sweep.ledger import Claim

UNITS = {
    "h": SECONDS["hour"],
    "d": SECONDS["day"],
    "w": SECONDS["week"],
    "m": SECONDS["month"],
    "y": 12 * SECONDS["month"],
}
TIMES = Size(100_000, 100_000)
LEFT_OUT = -1


def fit(
    data: Data = None, config: ConfigLike = None, *, last: str | None = None, since: str | None = None
) -> fitted.Fitted:
    """Validate a table, split it, and learn fences, scalers and a drift baseline from its training rows.

    Without `data`, the config's `train` is read, and with `refit` in the config, the published batches too.
    `last` ("180d") or `since` ("2025-03-01") takes the place of `refit`.
    Raises `BatchRejected` if the table fails validation.
    """
    settings = load_config(config)
    window = Window.asked(settings, data, last, since)
    return window.fit() if window else fitted.fit(data, settings)


@dataclass(frozen=True)
class Window:
    """The rows of a refit. `batches` are the published ones among them."""

    config: Config
    source: Source
    batches: list[str]
    locale: Locale | None
    notes: list[Finding]
    holds_out: bool
    """A first fit on `train` alone is split as any other, unless a window was asked for by name."""

    @classmethod
    def asked(cls, config: Config, train: Data, last: str | None = None, since: str | None = None) -> Window | None:
        """By the arguments, or by the config if no data is named."""
        if last or since:
            try:
                refit = load_config({"refit": {"last": last, "since": since}}).refit
            except ConfigError:
                given = " and ".join(f'"{each}"' for each in (last, since) if each)
                raise ConfigError(
                    f"refit: {given} is not a window. Write last as 180d, 26w or 1y, and since as 2025-03-01."
                ) from None
            return replace(cls._of(config.model_copy(update={"refit": refit}), train), holds_out=False)
        return cls._of(config, None) if train is None and (config.refit.last or config.refit.since) else None

    @classmethod
    def _of(cls, config: Config, train: Data) -> Window:
        train = config.train if train is None else train
        claims, sources, notes, arrivals = _published(config)
        if config.time is None and claims:
            start = _start(config.refit, claims[-1].time.timestamp())
            # Without times, batches go by when they were published, and `train` is older than all of them.
            train = train if claims[0].time.timestamp() >= start else None
            sources = {claim.batch: sources[claim.batch] for claim in claims if claim.time.timestamp() >= start}
        every = [*([] if train is None else [open_source(train)]), *sources.values()]
        if not every:
            config.required_train()
        try:
            source, locale = _latest_rows(whole := chained(every), config)
        except UnreadableData as error:
            raise BatchRejected(unreadable(whole, error)) from None
        files = set(source.names)
        used = [name for name, each in sources.items() if each.names[0] in files]
        parts = [every[0].name] if train is not None and len(used) < len(source.names) else []
        name = " and ".join([*parts, *([counted(len(used), "published batch")] if used else [])])
        return cls(
            config, replace(source, name=name, arrivals=tuple(arrivals)), used, locale, notes, holds_out=not used
        )

    def fit(self) -> fitted.Fitted:
        """The newest rows are what a refit is for, so a split by time holds none out."""
        config, notes = self.config, list(self.notes)
        if (config.split.by or (config.time and "time")) == "time" and not self.holds_out:
            config = config.model_copy(update={"split": Split(by="none")})
            notes.append(Kind.REFIT.info("the newest rows are what a refit is for, so none is held out for testing"))
        learned = fitted.fit(self.source, config)
        assert learned.report
        notes += self._if_too_short(learned.artifact.baseline.calendar)
        lineage = learned.artifact.lineage.model_copy(update={"batches": tuple(self.batches)})
        changes = {"lineage": lineage, "settings": self.config.settings(), "spelling": self.locale or Locale()}
        return replace(
            learned, artifact=learned.artifact.model_copy(update=changes), report=learned.report.adding(*notes)
        )

    def _if_too_short(self, calendar: Calendar | None) -> Iterator[Finding]:
        current = Store.from_config(self.config).load().artifact.baseline.calendar if self.batches else None
        period = current and current.period and (self.config.drift.period or current.period)
        if period and period != (calendar and calendar.period):
            yield Kind.REFIT.warn(
                f"these rows cannot show what an ordinary {period} is, which takes {counted(MIN_PERIODS, period)}, so "
                "ordinary batches may warn. Keep more rows, or refit again once more have come"
            )


class _Batches(NamedTuple):
    claims: list[Claim]
    sources: dict[str, Source]
    notes: list[Finding]
    arrivals: list[Memory]


def _published(config: Config) -> _Batches:
    """Without the batches that are known to end before the window, which are not opened."""
    from scalegate.sweep.published import Published  # a plain fit need not wait for these
    from scalegate.sweep.sweep import Sweep

    if config.batches is None or not Store.from_config(config).versions():
        return _Batches([], {}, [], [])
    sweep = Sweep(config, fetch=False)
    published = Published(sweep.outlet, sweep.batches)
    ends = {
        claim.batch: memory.times[1] for claim in published.claims() if (memory := claim.report.memory) and memory.times
    }
    start = _start(config.refit, _latest(np.array(list(ends.values())))) if ends else -np.inf
    wanted = [claim for claim in published.claims() if ends.get(claim.batch, np.inf) >= start]
    sources = {claim.batch: source for claim in wanted if (source := published.source(claim))}
    gone = listed(claim.batch for claim in wanted if claim.batch not in sources)
    notes = [Kind.REFIT.warn(f"left out, since their files are gone or changed: {gone}")] if gone else []
    return _Batches([claim for claim in wanted if claim.batch in sources], sources, notes, published.arrivals())


def _latest(times: np.ndarray) -> float:
    """A few times in the future are mistakes, and must not move the window past all the rest."""
    return float(times[times <= max(datetime.now(UTC).timestamp(), np.quantile(times, 0.9)) + UNITS["w"]].max())


def _start(refit: Refit, latest: float) -> float:
    """In seconds. `last` counts back from the latest row, so that a feed that has paused still has a window."""
    starts = [-np.inf]
    if refit.last:
        starts.append(np.nextafter(latest - int(refit.last[:-1]) * UNITS[refit.last[-1]], np.inf))
    if refit.since:
        starts.append(datetime.combine(refit.since, datetime.min.time(), UTC).timestamp())
    return float(max(starts))


def _latest_rows(whole: Source, config: Config) -> tuple[Source, Locale | None]:
    """With the columns of the schema and of the first file. A row that an earlier file had is left out."""
    engine = Engine(config.engine.model_copy(update={"dask": None}))
    schema = infer_schema(config, whole, engine).schema
    opened = TypedSource.open(whole, Reading(config.read, schema), Locale())
    table, time, start = engine.parsed_once(opened).only(list(schema.columns)), config.time, -np.inf
    if time:
        sample = engine.scan(
            table.only([time]), "finding the window", lambda rows: Sample.of(rows, [time], TIMES, len(rows))
        )
        if (seconds := clock(sample.rows, time)) is None or not len(seconds := finite(seconds)):
            raise ConfigError(f'refit: "{time}" holds no dates, so there is no telling which rows are the latest.')
        start = _start(config.refit, _latest(seconds))
    # Without a key or a time, equal rows may well be different events.
    names = config.key or (list(schema.columns) if time else [])
    copies = Copies.of(engine.scanner(table.only(names), "finding copies"), names) if names else None
    groups = engine.scan(table, "reading", partial(spool_groups, Spool(), partial(_file_of, config, start, copies)))
    if not (files := sorted(groups.keys() - {LEFT_OUT})):
        raise ConfigError(
            f"refit: no row is from {np.datetime64(int(start), 's')} or later. Keep more, or add rows to train."
        )
    return of_groups(
        whole.name, [whole.names[file] for file in files], [groups[file] for file in files]
    ), opened.shown_locale


def _file_of(config: Config, start: float, copies: Copies | None, rows: Chunk) -> Ints:
    files, is_kept = rows.positions >> ROW_BITS, np.ones(len(rows), bool)
    if copies:
        firsts = copies.first_positions(rows)
        is_kept = firsts == rows.positions if config.key else firsts >> ROW_BITS == files
        is_kept |= np.any([rows.missing(name) for name in config.key if name in rows], axis=0)
    if (seconds := clock(rows, config.time)) is not None:
        is_kept &= ~(seconds < start)
    return np.where(is_kept, files, LEFT_OUT)
