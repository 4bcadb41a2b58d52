"""Which column, if any, tells the stores or sensors of a table apart."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from scalegate.config.models import Role, Settings
from scalegate.core.chunk import Chunk, Ints
from scalegate.core.finding import Finding, Kind
from scalegate.summaries.segments import MAX_SEGMENTS

SOURCES = "store|shop|branch|outlet|site|location|station|sensor|device|machine|meter|plant|warehouse|region|tenant"
SOURCE_NAME = re.compile(rf"(?i)(.*[ _])?({SOURCES})[ _]?(id|no|nbr|num|number|code|name)?")
MIN_ROWS = 20  # for each segment, on average
STRETCHES, REGULAR = 8, 0.9  # a source has rows in this share of so many stretches of time
ONE_ROW_EACH = 0.99  # of the rows, for each time
EXPLAINED = 0.5  # of a measurement's variance, in ranks
LOOKED_AT_ROWS, LOOKED_AT_COLUMNS = 50_000, 20


def segment_column(sample: Chunk, roles: Mapping[str, Role], settings: Settings) -> str | None:
    """One that is named as a source is; that has a row for each time; or whose values lie far apart all the time."""
    if settings.drift.segments:
        return None
    rows = sample.at(np.arange(0, len(sample), len(sample) // LOOKED_AT_ROWS + 1))
    named = [name for name, role in roles.items() if role != "time" and SOURCE_NAME.fullmatch(name)]
    labels = [name for name, role in roles.items() if role in ("label", "identifier") and settings.time]
    for name in [*named, *labels][:LOOKED_AT_COLUMNS]:
        codes, values = pd.factorize(rows.hashes(name))
        has_enough_rows = 1 < len(values) <= min(MAX_SEGMENTS, len(rows) / MIN_ROWS)
        if has_enough_rows and (name in named or _behaves_as_a_source(rows, codes, roles, str(settings.time))):
            return name
    return None


def about_segments(sample: Chunk, roles: Mapping[str, Role], settings: Settings) -> Iterator[Finding]:
    if name := segment_column(sample, roles, settings):
        message = f"{name} seems to tell sources apart. To judge each by itself too, set drift.segments to [{name}]"
        yield Kind.SEGMENTS.info(message, name)


def _behaves_as_a_source(rows: Chunk, codes: Ints, roles: Mapping[str, Role], time: str) -> bool:
    table = pd.DataFrame({"code": codes, "time": rows.numbers(time) if time in rows else np.nan}).dropna()
    stretches = table.assign(time=table.time.rank(pct=True, method="min") * STRETCHES // 1.001).drop_duplicates()
    if len(stretches) < REGULAR * STRETCHES * (codes.max() + 1):
        return False
    if table.time.duplicated().mean() > 1 / 3 and table.duplicated().mean() < 1 - ONE_ROW_EACH:
        return True
    measurements = [name for name, role in roles.items() if role == "measurement"][:LOOKED_AT_COLUMNS]
    ranks = pd.DataFrame({name: rows.numbers(name) for name in measurements}, index=range(len(rows))).rank()
    return bool((ranks.groupby(codes).transform("mean").var() > EXPLAINED * ranks.var()).any())
