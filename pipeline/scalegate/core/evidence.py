"""The figures behind a drift finding, in the column's own units, so that a chart can show what its text says."""

from __future__ import annotations

from math import isfinite
from typing import Any

from pydantic import ConfigDict

from scalegate.core.finding import Finding
from scalegate.core.frozen import Frozen
from scalegate.core.packed import Packed
from scalegate.core.wording import number, percent

TYPICAL, ROWS = "typical", "rows"
"""The tests whose values `Readings` have for every batch."""


class Evidence(Frozen):
    """The test that fired. A finding has it as `details.test`."""

    model_config = ConfigDict(allow_inf_nan=True)

    name: str
    """Of a field of `Figures` or one of its `shares`, if other batches have a value too."""
    words: str
    value: float
    usual: float | None = None
    normal: tuple[float, float] | None = None
    """The range that would have passed, if one was learned."""
    is_share: bool = False
    segment: str = ""
    """The one that was measured, such as "store 07"."""

    @classmethod
    def of(cls, finding: Finding) -> Evidence | None:
        return cls.model_validate(finding.details["test"]) if "test" in finding.details else None

    @property
    def details(self) -> dict[str, Any]:
        """Nothing if a figure overflowed, since a report is strict JSON."""
        figures = (self.value, self.usual or 0, *(self.normal or ()))
        return {"test": self.model_dump(mode="json", exclude_defaults=True)} if all(map(isfinite, figures)) else {}

    def shown(self, value: float) -> str:
        return percent(value) if self.is_share else number(value, 4)


class Readings(Frozen):
    """A batch's number of rows and each column's typical value, in each of its `segments`. "" is the whole batch."""

    segments: tuple[str, ...]
    columns: tuple[str, ...]
    values: Packed
    """The batch's, and then what training expects for its time. In each, the rows and then the columns, by segment."""

    def of(self, column: str | None) -> dict[str, tuple[float, float]]:
        """By segment, the value and the expected one. With no column, the number of rows in a period."""
        if column is not None and column not in self.columns:
            return {}
        pairs = self.values.array[:, 0 if column is None else 1 + self.columns.index(column)].T.tolist()
        return {name: (now, usual) for name, (now, usual) in zip(self.segments, pairs, strict=True) if isfinite(now)}
