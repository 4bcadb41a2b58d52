"""What it means to add two summaries, and to scan a table for one."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

from scalegate.core.chunk import Chunk

S = TypeVar("S")


class Scanner(Protocol):
    """One pass over some rows: summarise each chunk and merge the summaries."""

    def __call__(self, summarise: Callable[[Chunk], S], /) -> S: ...


def merge(left: S, right: S) -> S:
    """Dicts merge key by key, and everything else with `+`. The left one may be reused."""
    a: Any = left
    b: Any = right
    if isinstance(a, dict):
        for key, value in b.items():
            a[key] = merge(a[key], value) if key in a else value
    else:
        a += b
    return a  # type: ignore[no-any-return]


class Additive:
    """For a dataclass whose fields each merge by themselves."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __add__(self, other: Self) -> Self:
        merged = {each.name: merge(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)}
        return replace(self, **merged)
