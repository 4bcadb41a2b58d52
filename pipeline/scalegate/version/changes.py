"""What differs between two versions."""

from typing import Any

from scalegate.core.frozen import Frozen


class Change(Frozen):
    key: str
    old: Any
    new: Any


class Movement(Frozen):
    """How far a column's scaled values move: between its quartiles, and at its ends.

    `old` and `new` hold each version's scaler and fences, and about how many of the new one's training values it flags.
    """

    column: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    typical: float | None = None
    extreme: float | None = None


class Diff(Frozen):
    """What differs between two versions."""

    old: str | None
    new: str | None
    changes: tuple[Change, ...]
    columns: tuple[Movement, ...]
