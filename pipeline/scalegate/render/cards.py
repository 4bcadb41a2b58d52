"""What a page shows for each column: a card of charts, the worst columns first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from markupsafe import Markup

from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Figures, Verdict
from scalegate.core.wording import counted, number, percent
from scalegate.drift.baseline.numbers import Numbers
from scalegate.render import charts, grids
from scalegate.version.artifact import Artifact

QUANTILES = (np.arange(4000) + 0.5) / 4000
TIME_POINTS = 90
STATISTICS = {
    "median": "Median",
    "level": "Level, in usual deviations",
    "psi": "Change in the mix of labels (PSI)",
    "missing": "Missing share",
}


@dataclass(frozen=True)
class Card:
    """`charts` are by caption."""

    name: str
    problems: Sequence[Finding]
    charts: dict[str, Markup]
    facts: dict[str, str]
    badge: str = ""


def of_batch(report: Verdict, most: int) -> list[Card]:
    rows = {row.pop("column"): row for row in grids.figures(report)}
    names = [name for name, figures in report.columns.items() if figures.bins or report.problems_of(name)]
    cards = []
    for name in report.worst_first(names)[:most]:
        figures = report.columns[name]
        drawn = {"": charts.distribution(f"{name}: training against {report.source}", figures)} if figures.bins else {}
        cards.append(Card(name, report.problems_of(name), drawn, rows[name]))
    return cards


def of_fit(artifact: Artifact, report: Verdict, most: int) -> list[Card]:
    return list(islice(_before_and_after(artifact, report), most))


def of_history(reports: Sequence[Verdict], ends: Sequence[str], most: int) -> list[Card]:
    """`ends` name the first and the last batch."""
    latest = {finding.column: [finding] for report in reports for finding in report.problems}
    warned = Counter(name for report in reports for name in {finding.column for finding in report.problems})
    columns: dict[str, list[Figures]] = {}
    for report in reports:
        for name, figures in report.columns.items():
            columns.setdefault(name, []).append(figures)
    distances = {name: max(abs(batch.level or batch.psi or 0) for batch in columns[name]) for name in columns}
    cards = []
    for name in sorted(columns, key=lambda name: (-warned[name], -distances[name]))[:most]:
        keys = [key for key in STATISTICS if any(getattr(batch, key) is not None for batch in columns[name])]
        drawn = {}
        for key in [key for key in keys if key != "psi" or "level" not in keys]:
            points = _thinned([_point(report, name, key) for report in reports])
            drawn[STATISTICS[key]] = charts.over_time(f"{name}: {STATISTICS[key]}", points, ends, key == "missing")
        badge = f"{warned[name]:,} of {counted(len(reports), 'batch')}" if warned[name] else ""
        cards.append(Card(name, latest.get(name, []), drawn, {}, badge))
    return cards


def _before_and_after(artifact: Artifact, report: Verdict) -> Iterator[Card]:
    """A version stores quantiles of the training values, and those can be scaled like any others."""
    for name in report.worst_first(artifact.parameters):
        learned = artifact.parameters[name]
        watched = artifact.baseline.columns.get(name)
        if not watched or not isinstance(watched.reference, Numbers):
            continue
        before = watched.reference.quantiles(QUANTILES)
        after = learned.chain.apply(before[~learned.fences.outside(before)] if learned.fences.drops_rows else before)
        drawn = {"Before": charts.spread(f"{name} before scaling", before, learned.fences.ends, scaled=False)}
        if len(after := after[np.isfinite(after)]):
            drawn["After"] = charts.spread(f"{name} after scaling", after, None, scaled=True)
        facts = {
            "center": number(learned.scaler.center),
            "scale": number(learned.scaler.scale),
            "fences": grids.span(learned.fences.ends),
            "missing": percent(watched.missing / artifact.baseline.rows),
        }
        yield Card(name, report.problems_of(name), drawn, facts, learned.scaler.method)


def _point(report: Verdict, name: str, key: str) -> charts.Point:
    figures = report.columns.get(name)
    drifted = [finding.kind for finding in report.problems_of(name) if finding.check != "schema"]
    warned = any((kind == Kind.MISSING) == (key == "missing") for kind in drifted)
    return charts.Point(getattr(figures, key, None), figures.normal.get(key) if figures else None, warned)


def _thinned(points: Sequence[charts.Point]) -> list[charts.Point]:
    """In a long history, the most unusual of each few batches stands for them."""
    middle = float(np.median([point.value for point in points if point.value is not None] or [0]))
    return [
        max(run, key=lambda point: (point.warned, -1 if point.value is None else abs(point.value - middle)))
        for run in grids.runs(points, TIME_POINTS)
    ]
