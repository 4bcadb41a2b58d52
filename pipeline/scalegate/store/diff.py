"""What differs between two versions, and how far it would move a model's inputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from scalegate.artifact import Parameters
from scalegate.fitted import Fitted
from scalegate.report import Change, Diff, Movement
from scalegate.transform import Scale, Treatment


def diff(old: Fitted, new: Fitted) -> Diff:
    """Settings and schema entries that differ, and each column's movement, the largest first."""
    documents = [
        each.artifact.model_dump(
            mode="json", include={"settings": True, "schema_": True, "lineage": {"source", "rows"}}
        )
        for each in (old, new)
    ]
    before, after = old.artifact.parameters, new.artifact.parameters
    moves = [
        _movement(name, before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    moves.sort(key=lambda move: -np.inf if move.typical is None else -move.typical)
    return Diff(old=old.version, new=new.version, changes=tuple(_changes("", *documents)), columns=tuple(moves))


def _changes(key: str, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(f"{key}.{name}".removeprefix("."), old.get(name), new.get(name))
    elif old != new:
        yield Change(key=key.removeprefix("settings."), old=old, new=new)


def _movement(name: str, old: Parameters | None, new: Parameters | None) -> Movement:
    """The same raw values, taken from both versions' training data, through each version."""
    sides = {
        side: own and {"method": own.scaler.method, "center": own.scaler.center, "scale": own.scaler.scale}
        for side, own in (("old", old), ("new", new))
    }
    if old is None or new is None:
        return Movement(column=name, **sides)
    raw = np.array([[own.stats.q1, own.stats.median, own.stats.q3, own.stats.min, own.stats.max] for own in (old, new)])
    before, after = (Scale([own.scaler])(Treatment([own.fences])(raw)) for own in (old, new))
    with np.errstate(invalid="ignore"):
        moved = np.nan_to_num(np.abs(after - before))
    return Movement(column=name, typical=float(moved[:, :3].max()), extreme=float(moved.max()), **sides)
