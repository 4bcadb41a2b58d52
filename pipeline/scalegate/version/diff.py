"""What differs between two versions, and how far it would move a model's inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from scalegate.core.frozen import Frozen
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.numbers import Numbers
from scalegate.steps.encoder import Encoder
from scalegate.steps.label_encoders import LabelEncoder
from scalegate.steps.labels import Label
from scalegate.steps.parameters import Parameters

if TYPE_CHECKING:
    from scalegate.fitted import Fitted

T = TypeVar("T")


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


class Relabelling(Frozen):
    """How an encoded column differs. `changed` labels are in both versions, and get other values."""

    column: str
    old: str | None
    new: str | None
    added: tuple[Label, ...] = ()
    removed: tuple[Label, ...] = ()
    changed: tuple[Label, ...] = ()


class Features(Frozen):
    """`reordered` says that those in both versions come in another order."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    reordered: bool = False


class Diff(Frozen):
    """What differs between two versions."""

    old: str | None
    new: str | None
    changes: tuple[Change, ...]
    columns: tuple[Movement, ...]
    features: Features = Features()
    labels: tuple[Relabelling, ...] = ()


def diff(old: Fitted, new: Fitted) -> Diff:
    """Settings, schema entries, features and labels that differ, and each column's movement, the largest first."""
    documents = [
        fitted.artifact.model_dump(
            mode="json", include={"settings": True, "schema_": True, "lineage": {"source", "rows"}}
        )
        for fitted in (old, new)
    ]
    if old.artifact.columns and new.artifact.columns:
        documents[0]["column order"], documents[1]["column order"] = old.artifact.columns, new.artifact.columns
    before, after = old.artifact.parameters, new.artifact.parameters
    moves = [
        _movement(name, before.get(name), after.get(name), new.artifact.baseline)
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    moves.sort(key=lambda move: (not _gains_or_loses_fences(move), -np.inf if move.typical is None else -move.typical))
    return Diff(
        old=old.version,
        new=new.version,
        changes=tuple(_changes("", *documents)),
        columns=tuple(moves),
        features=_features(old.features, new.features),
        labels=tuple(_relabellings(old.artifact.encoders, new.artifact.encoders)),
    )


def _features(old: Sequence[str], new: Sequence[str]) -> Features:
    added, removed = _beyond(new, old), _beyond(old, new)
    return Features(added=added, removed=removed, reordered=_beyond(old, removed) != _beyond(new, added))


def _beyond(these: Iterable[T], those: Iterable[T]) -> tuple[T, ...]:
    known = set(those)
    return tuple(each for each in these if each not in known)


def _relabellings(old: Mapping[str, Encoder], new: Mapping[str, Encoder]) -> Iterator[Relabelling]:
    for name in {**old, **new}:
        before, after = (each if isinstance(each := side.get(name), LabelEncoder) else None for side in (old, new))
        if before == after:
            continue
        was, now = (each.labels if each else () for each in (before, after))
        added, changed = _beyond(now, was), list[Label]()
        if before and after and before.method == after.method != "onehot":
            changed = [label for label in _beyond(now, added) if before.apply_one(label) != after.apply_one(label)]
        methods, removed = {"old": before and before.method, "new": after and after.method}, _beyond(was, now)
        if added or removed or changed or methods["old"] != methods["new"]:
            yield Relabelling(column=name, added=added, removed=removed, changed=tuple(changed), **methods)


def _gains_or_loses_fences(move: Movement) -> bool:
    return bool(move.old and move.new and (move.old["fences"] is None) != (move.new["fences"] is None))


def _changes(key: str, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(f"{key}.{name}".removeprefix("."), old.get(name), new.get(name))
    elif old != new:
        yield Change(key=key.removeprefix("settings."), old=old, new=new)


def _described(name: str, parameters: Parameters, baseline: Baseline) -> dict[str, Any]:
    scaler, fences = parameters.scaler, parameters.fences
    return {
        "method": scaler.method,
        "center": scaler.center,
        "scale": scaler.scale,
        "fences": fences.ends,
        "action": fences.action,
        "flagged": _flagged(name, fences.ends, baseline),
    }


def _flagged(name: str, fences: tuple[float, float] | None, baseline: Baseline) -> int | None:
    """From the counts in cells that a baseline keeps, so exact only at its own fences and for a column of codes."""
    watched = baseline.columns.get(name)
    if not watched or not isinstance(watched.reference, Numbers):
        return None
    if fences is None:
        return 0
    below, through = watched.reference.shares_below(np.nextafter(fences, [-np.inf, np.inf]))
    return round(float(below + 1 - through) * (baseline.rows - watched.missing))


def _movement(name: str, old: Parameters | None, new: Parameters | None, baseline: Baseline) -> Movement:
    """The same raw values, taken from both versions' training data, through each version."""
    sides = {"old": old and _described(name, old, baseline), "new": new and _described(name, new, baseline)}
    if old is None or new is None:
        return Movement(column=name, **sides)
    raw = np.array([[stats.q1, stats.median, stats.q3, stats.min, stats.max] for stats in (old.stats, new.stats)])
    before, after = old.chain.apply(raw), new.chain.apply(raw)
    with np.errstate(invalid="ignore"):
        moved = np.nan_to_num(np.abs(after - before))
    return Movement(column=name, typical=float(moved[:, :3].max()), extreme=float(moved.max()), **sides)
