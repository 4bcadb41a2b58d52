"""Why a batch is out of the ordinary, and what to do about it."""

from dataclasses import dataclass, field
from typing import Any

from scalegate.core.finding import Finding, Kind

ADVICE = {
    "fault": "This looks like an upstream fault: fix it at the source",
    "change": "This looks like a real change: refit if it lasts",
}


@dataclass(frozen=True)
class Cause:
    """`fact` follows the column's name in a sentence."""

    kind: Kind
    fact: str
    is_fault: bool
    details: dict[str, Any] = field(default_factory=dict)

    def finding(self, column: str | None, template: str = "{} {}. {}") -> Finding:
        """The template takes the column, the fact and the advice."""
        cause = "fault" if self.is_fault else "change"
        message = template.format(column or "the batch", self.fact, ADVICE[cause])
        return self.kind.warn(message, column, cause=cause, **self.details)
