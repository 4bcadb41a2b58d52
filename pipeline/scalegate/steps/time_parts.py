"""Times as their month, weekday, hour and so on, by the wall clock of the column's zone."""

from collections.abc import Callable
from datetime import date, datetime, time
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.config.models import TimePart
from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.steps.encoder import Encoder, Outputs


class Part(NamedTuple):
    """`cycle` has the values that it goes through before it starts again."""

    of_column: Callable[[pa.Array], pa.Array]
    of_one: Callable[[datetime], int]
    cycle: range | None


PARTS: dict[TimePart, Part] = {
    "year": Part(pc.year, lambda at: at.year, None),
    "quarter": Part(pc.quarter, lambda at: (at.month + 2) // 3, range(1, 5)),
    "month": Part(pc.month, lambda at: at.month, range(1, 13)),
    "week": Part(pc.iso_week, lambda at: at.isocalendar().week, range(1, 54)),
    "day": Part(pc.day, lambda at: at.day, range(1, 32)),
    "day_of_year": Part(pc.day_of_year, lambda at: at.timetuple().tm_yday, range(1, 367)),
    "weekday": Part(pc.day_of_week, lambda at: at.weekday(), range(7)),
    "hour": Part(pc.hour, lambda at: at.hour, range(24)),
    "minute": Part(pc.minute, lambda at: at.minute, range(60)),
}


class TimeParts(Encoder):
    """If `cyclic`, each part but the year is a sine and a cosine, so that December lies beside January."""

    method: Literal["parts"] = "parts"
    parts: tuple[TimePart, ...]
    cyclic: bool = False

    def output_columns(self, name: str) -> list[str]:
        endings = {part: ("_sin", "_cos") if part in self._circles else ("",) for part in self.parts}
        return [f"{name}_{part}{ending}" for part in self.parts for ending in endings[part]]

    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        times = rows.column(name)
        if pa.types.is_date(times.type):
            times = times.cast(pa.timestamp("s"))
        elif times.type.tz:
            times = pc.local_timestamp(times)
        blocks = []
        for part in self.parts:
            values = PARTS[part].of_column(times).fill_null(0).to_numpy()
            blocks.append(self._circles[part].take(values, axis=1) if part in self._circles else values)
        outputs = np.vstack(blocks, dtype=float)
        if times.null_count:
            outputs[:, rows.missing(name)] = np.nan
        return outputs

    def apply_one(self, value: date | None) -> list[float | None]:
        if value is None:
            return [None] * (len(self.parts) + len(self._circles))
        at = value if isinstance(value, datetime) else datetime.combine(value, time())
        outputs: list[float | None] = []
        for part in self.parts:
            number = PARTS[part].of_one(at)
            outputs += self._circles[part][:, number].tolist() if part in self._circles else [float(number)]
        return outputs

    @cached_property
    def _circles(self) -> dict[TimePart, Floats]:
        """The sine and cosine of each value. Columns and records look them up here, and so agree to the last bit."""
        circles = {}
        for part in self.parts:
            if self.cyclic and (cycle := PARTS[part].cycle):
                angles = 2 * np.pi * (np.arange(cycle.stop) - cycle.start) / len(cycle)
                circles[part] = np.array([np.sin(angles), np.cos(angles)]).round(15) + 0.0
        return circles
