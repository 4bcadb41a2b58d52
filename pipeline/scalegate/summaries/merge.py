"""What it means to add two summaries, and to scan a table for one."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

from scalegate.core.chunk import Chunk

S = TypeVar("S")


class Scanner(Protocol):
    """One pass over some rows: summarise each chunk and merge the summaries."""

    def __call__(self, summarise: Callable[[Chunk], S], /) -> S: ...


def merge(left: Any, right: Any) -> Any:
    """Dicts merge key by key, and everything else with `+`. The left one may be reused."""
    if isinstance(left, dict):
        for key, value in right.items():
            left[key] = merge(left[key], value) if key in left else value
    else:
        left += right
    return left


class Additive:
    """For a dataclass whose fields each merge by themselves."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __add__(self, other: Self) -> Self:
        merged = {field.name: merge(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)}
        return replace(self, **merged)
