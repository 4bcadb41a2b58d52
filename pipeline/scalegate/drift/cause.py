"""Why a batch is out of the ordinary, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, listed

ADVICE = {
    "fault": "This is an upstream fault: fix it at the source",
    "unclear": "Check the source, and refit if this is real and lasts",
    "change": "This looks like a real change: refit if it lasts",
}
CHECK_THE_JOB = "Check the job that delivers it"


@dataclass(frozen=True)
class Cause:
    """`fact` follows the column's name in a sentence."""

    kind: Kind
    fact: str
    is_fault: bool
    """Whether it looks like one. Only if that `is_sure` is it called one."""
    details: dict[str, Any] = field(default_factory=dict)
    is_sure: bool = False
    advice: str | None = None

    def finding(self, column: str | None, template: str = "{} {}. {}") -> Finding:
        """The template takes the column, the fact and the advice."""
        cause = "fault" if self.is_sure else "unclear" if self.is_fault else "change"
        message = template.format(column or "the batch", self.fact, self.advice or ADVICE[cause])
        return self.kind.warn(message, column, cause=cause, **self.details)


@dataclass(frozen=True)
class Signal:
    """A cause, where it is, and how it stands to earlier batches. None means that they do not tell."""

    cause: Cause
    column: str | None = None
    segment: Mapping[str, str] = field(default_factory=dict)
    is_sudden: bool | None = None
    """Whether the recent accepted batches were unlike this."""
    persists: bool | None = None
    """Whether this is nearer to the last batch of an open episode than to those before the episode."""

    @property
    def finding(self) -> Finding:
        """A finding on a segment's rows is filed under the segment's column."""
        finding, more = self.cause.finding(self.column), {"sudden": True} if self.is_sudden else {}
        if not self.segment:
            return finding.model_copy(update={"details": finding.details | more})
        where = segment_name(self.segment)
        message = f"in {where}, {finding.message}" if self.column else self.cause.finding(where).message
        details = finding.details | more | {"segment": dict(self.segment)}
        column = self.column or next(iter(self.segment))
        return finding.model_copy(update={"column": column, "message": message, "details": details})


def together(example: Signal, segments: Sequence[Mapping[str, str]]) -> Signal:
    """One signal for the same event in many segments."""
    where = f"{counted(len(segments), 'segment')} ({listed(map(segment_name, segments))})"
    fact = f"has changed in {where}. In {segment_name(example.segment)} it {example.cause.fact}"
    cause = replace(example.cause, fact=fact, details=example.cause.details | {"segments": list(map(dict, segments))})
    return Signal(cause, example.column or next(iter(example.segment)), {}, example.is_sudden)


def segment_name(segment: Mapping[str, str]) -> str:
    return " ".join(f"{column} {value}" for column, value in segment.items())
