"""All that was learned for one column."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from scalegate.core.frozen import Frozen
from scalegate.steps.chain import Chain
from scalegate.steps.fences import Fences
from scalegate.steps.fill import Fill
from scalegate.steps.indicator import Indicator
from scalegate.steps.label_encoders import Frequency, OneHot, Ordinal, Target
from scalegate.steps.scalers import StoredScaler, Unscaled
from scalegate.steps.step import Step
from scalegate.steps.time_parts import TimeParts
from scalegate.summaries.stats import Stats

StoredEncoder = Annotated[OneHot | Ordinal | Frequency | Target | TimeParts | Indicator, Field(discriminator="method")]


class Parameters(Frozen):
    """`stats` describe the training values after the outlier action; `fences` come from those before it."""

    stats: Stats
    fences: Fences
    scaler: StoredScaler

    @cached_property
    def steps(self) -> tuple[Step | None, ...]:
        """In order. None stands for one that would change nothing."""
        fences, scaler = self.fences, self.scaler
        return (
            fences if fences.changes_values else None,
            None if scaler.fill is None else Fill(value=scaler.fill),
            scaler.curve,
            None if isinstance(scaler, Unscaled) else scaler,
        )

    @cached_property
    def chain(self) -> Chain:
        return Chain([self.steps])

    @property
    def changes_values(self) -> bool:
        return any(self.steps)
