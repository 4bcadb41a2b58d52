"""Which columns are worth a picture, and which picture shows what was found in them."""

from collections.abc import Callable, Iterable, Sequence
from math import isfinite

from scalegate import Finding, Fitted, Processed, Report
from scalegate.core.finding import Kind
from scalegate.core.verdict import SEVERITIES, Figures, Status
from scalegate.core.wording import number, percent
from scalegate.render import sketches
from scalegate.render.sketches import Band, Point, Sketch

GUILTY_COLUMNS, RECENT_COLUMNS, SHOWN_SEGMENTS = 3, 6, 8
OF_THE_LEVEL = (Kind.SHIFT, Kind.TREND, Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED)


def guilty(report: Report) -> list[Sketch]:
    """The columns that drifted, each against training."""
    drawn = []
    for name in report.worst_first(report.columns):
        figures, findings = report.columns[name], _drift(report, name)
        if findings and (by_segment := _by_segment(report, findings)):
            drawn.append(sketches.segments(name, by_segment))
        elif findings and findings[0].kind == Kind.MISSING:
            drawn.append(sketches.gaps(name, figures))
        elif findings and figures.bins:
            drawn.append(sketches.distribution(name, figures))
        if len(drawn) == GUILTY_COLUMNS:
            break
    return drawn


def worst_columns(batches: Sequence[Processed], in_episodes: Iterable[str | None]) -> list[str]:
    """Those with an open episode, then those that drifted lately, then those furthest from training."""
    latest_first = [each.report for each in reversed(batches)]
    drifted = [finding for report in latest_first for finding in report.problems if finding.check == "drift"]
    drifted.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    judged = dict.fromkeys(name for report in latest_first for name in report.columns)
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([*(each.column for each in drifted), *judged]))}
    ongoing = set(in_episodes)
    return sorted(judged, key=lambda name: (name not in ongoing, ranks[name]))[:RECENT_COLUMNS]


def column(name: str, batches: Sequence[Processed], fitted: Fitted) -> Sketch:
    """The figure that shows the column's latest drift, or else its median."""
    reports = [each.report for each in batches]
    kind = next((found[0].kind for report in reversed(reports) if (found := _drift(report, name))), Kind.SHIFT)
    known = [report.columns[name] for report in reports if name in report.columns]

    def points(measure: Callable[[Figures], float | None]) -> list[Point]:
        values = (measure(report.columns[name]) if name in report.columns else None for report in reports)
        return _points(name, batches, values)

    if kind in OF_THE_LEVEL and any(each.median is not None for each in known):
        learned = fitted.artifact.parameters.get(name)
        middle = Band("training's middle half", learned.stats.q1, learned.stats.q3) if learned else None
        return sketches.over_time(name, "median", points(lambda each: each.median), middle)
    if kind != Kind.MISSING and any(each.psi is not None for each in known):
        return sketches.over_time(name, "distance from training (PSI)", points(lambda each: each.psi), None, _rounded)
    ordinary = Band("ordinary", *ends) if (ends := known[-1].normal.get("missing")) else None
    return sketches.over_time(name, "share missing", points(lambda each: each.missing), ordinary, percent)


def rows(batches: Sequence[Processed]) -> Sketch:
    return sketches.over_time(
        "rows", "number in each batch", _points(None, batches, (each.report.rows.read for each in batches)), None
    )


def _by_segment(report: Report, findings: Sequence[Finding]) -> list[tuple[str, float, float]]:
    """If only some segments moved, which the whole column would hide: those, and then some others."""
    first = findings[0]
    if not _segment(first) or first.kind not in OF_THE_LEVEL:
        return []
    readings, moved = _readings(report, first.column), set(map(_segment, findings))
    rows = [(name, usual, now) for name, (now, usual) in readings.items() if name and isfinite(usual)]
    return sorted(rows, key=lambda row: row[0] not in moved)[:SHOWN_SEGMENTS]


def _readings(report: Report, column: str | None) -> dict[str, tuple[float, float]]:
    return {name: pair for each in report.readings for name, pair in each.of(column).items()}


def _segment(finding: Finding) -> str:
    return " ".join(f"{column} {value}" for column, value in finding.details.get("segment", {}).items())


def _points(column: str | None, batches: Sequence[Processed], values: Iterable[float | None]) -> list[Point]:
    return [
        Point(each.batch, value, _status(_drift(each.report, column)))
        for each, value in zip(batches, values, strict=True)
    ]


def _drift(report: Report, column: str | None) -> list[Finding]:
    return [each for each in report.problems if each.column == column and each.check == "drift"]


def _status(findings: Sequence[Finding]) -> Status:
    if any(each.severity == "fail" for each in findings):
        return "fail"
    return "warn" if findings else "pass"


def _rounded(value: float) -> str:
    return number(value, 2)
