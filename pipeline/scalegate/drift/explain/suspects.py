"""A column that is out of the ordinary, by training or by the forecast, and which of some partners is to blame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scalegate.core.finding import Kind
from scalegate.core.memory import Segment
from scalegate.drift.baseline.model import Watched
from scalegate.drift.cause import Cause
from scalegate.drift.detect.breaks import Break
from scalegate.drift.detect.outlook import HALF
from scalegate.drift.explain.causes import misaligned
from scalegate.drift.forecast.metrics import OF_PARTNERS, SCATTER
from scalegate.drift.past import Subject, overlap


@dataclass(frozen=True)
class Suspect:
    """`fitted` is the cause against training, and `found` the break against the forecast. It has one or both."""

    column: str | None
    segment: Segment | None
    is_sudden: bool | None
    persists: bool | None
    found: Break | None
    fitted: Cause | None = None

    @classmethod
    def of(cls, found: Break, fitted: Cause | None = None) -> Suspect:
        return cls(found.name, found.segment, found.is_sudden, found.persists, found, fitted)

    @property
    def is_new(self) -> bool:
        return self.is_sudden is not False

    @property
    def is_stray(self) -> bool:
        """Whether only its relation to other columns broke, for which any of them may be to blame."""
        by_forecast = not self.found or set(self.found.fired) <= set(OF_PARTNERS)
        return by_forecast and (not self.fitted or "partners" in self.fitted.details)


def without_partners(
    suspects: Sequence[Suspect], columns: Mapping[str, Watched], episodes: Sequence[Subject]
) -> list[Suspect]:
    """A fault in one column breaks the relations of all its partners, so only the likeliest of them is kept.

    A partner that is drifting in one of the open `episodes` takes the blame too, unless the break is sudden.
    """
    kept = [each for each in suspects if not each.is_stray]
    lasting = [each for each in episodes if each.family != Kind.EXTREME]
    by_column: dict[str | None, list[Suspect]] = {}
    for each in kept:
        by_column.setdefault(each.column, []).append(each)
    for stray in sorted((each for each in suspects if each.is_stray), key=_likelihood, reverse=True):
        partners = columns[str(stray.column)].partners
        drifting = {each.column for each in lasting if overlap(each.segment, stray.segment)}
        if not stray.is_sudden and stray.column not in drifting and partners & drifting:
            continue
        others = (each for name in partners for each in by_column.get(name, ()))
        if not any(_explains(other, stray) for other in others):
            kept.append(stray if stray.column in by_column else _least_coherent(stray, columns))
            by_column.setdefault(stray.column, []).append(stray)
    return kept


def _explains(other: Suspect, stray: Suspect) -> bool:
    return overlap(other.segment, stray.segment) and (other.is_new or not stray.is_sudden)


def _likelihood(stray: Suspect) -> tuple[bool, bool, float]:
    """A column keeps the blame that it has. Else it goes to the one that is furthest out by itself."""
    return bool(stray.persists), bool(stray.found), stray.found.misfit if stray.found else 0


def _least_coherent(stray: Suspect, columns: Mapping[str, Watched]) -> Suspect:
    """Misaligned values are not far out, but they follow nothing."""
    found, relation = stray.found, columns[str(stray.column)].relation
    if (
        not found
        or not relation
        or stray.segment
        or stray.persists
        or SCATTER not in found.fired
        or found.misfit > HALF
    ):
        return stray
    names = found.outlook.now.names
    involved = [name for name in (str(stray.column), *relation.weights) if name in names]
    culprit = min(involved, key=lambda name: _coherence(found, names.index(name)))
    if culprit == stray.column:
        return stray
    return replace(stray, column=culprit, found=None, fitted=misaligned([name for name in involved if name != culprit]))


@np.errstate(all="ignore")
def _coherence(found: Break, column: int) -> float:
    """The sum of its squared rank correlations with each other column and with the row before."""
    ranks = pd.DataFrame(found.outlook.now.groups.marks.values[:, found.span].T).rank()
    table = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
    own = table[:, column]
    return float((own @ table) @ (own @ table) - (own @ own) ** 2 + (own[1:] @ own[:-1]) ** 2) / len(own) ** 2
