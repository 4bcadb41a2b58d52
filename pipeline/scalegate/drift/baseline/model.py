"""What a version remembers about its training rows, so that it can judge drift without them."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from scalegate.core.chunk import Chunk, Floats
from scalegate.core.frozen import Frozen
from scalegate.core.periods import Period
from scalegate.drift.baseline.bands import Band
from scalegate.drift.baseline.formats import Formats
from scalegate.drift.baseline.labels import Labels
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.baseline.relations import Companion, Relation
from scalegate.drift.baseline.tails import Tail
from scalegate.drift.baseline.wander import Wander


class Watched(Frozen):
    """One column. With a `reason`, its values are not watched: only its missing share, and a text's format."""

    missing: int
    reference: Annotated[Numbers | Labels | Formats, Field(discriminator="kind")] | None = None
    reason: str | None = None
    tails: tuple[Tail | None, Tail | None] = (None, None)
    times: tuple[float, float] | None = None
    """The first and last training time, for the config's time column."""
    counts_up: bool = False
    relation: Relation | None = None
    companion: Companion | None = None
    zero_companion: Companion | None = None
    """A column that is zero with this one, as an amount is with its quantity."""
    wander: Wander | None = None
    bands: dict[int, dict[str, Band]] = {}
    """By the number of parts that a period was cut into, then by statistic."""

    @property
    def partners(self) -> set[str]:
        companions = (each.name for each in (self.companion, self.zero_companion) if each)
        return {*(self.relation.weights if self.relation else ()), *companions}


class Calendar(Frozen):
    """The ordinary periods of the training data. `period` is None if stretches of rows stood in for them."""

    period: Period | None
    periods: int
    rows: float
    span: float
    volume: Band | None


class Baseline(Frozen):
    rows: int
    period: Period | None = None
    calendar: Calendar | None = None
    columns: dict[str, Watched] = {}


def level_of(columns: Mapping[str, Watched], rows: Chunk, name: str) -> Floats:
    reference = columns[name].reference
    assert isinstance(reference, Numbers)
    return reference.level(rows.numbers(name))
