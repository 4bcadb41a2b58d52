"""Which columns are worth a picture, and which picture shows what was found in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite

from scalegate import Finding, Fitted, Processed, Report
from scalegate.core.evidence import TYPICAL
from scalegate.core.finding import Kind
from scalegate.core.verdict import SEVERITIES, Status
from scalegate.render import sketches
from scalegate.render.series import READ, Series
from scalegate.render.sketches import Band, Point, Sketch

GUILTY_COLUMNS, RECENT_COLUMNS, SHOWN_SEGMENTS = 3, 6, 8
OF_THE_LEVEL = (Kind.SHIFT, Kind.TREND, Kind.UNIT_CHANGE, Kind.SIGN_FLIP, Kind.SWAPPED)


def guilty(report: Report) -> list[Sketch]:
    """The columns that drifted, each against training."""
    drawn = []
    for name in report.worst_first(report.columns):
        figures = report.columns[name]
        findings = [each for each in _drift(report, name) if each.kind != Kind.ABSENT_SEGMENT]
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
    named = {each.column for each in drifted}
    judged = dict.fromkeys(
        name
        for report in latest_first
        for name, figures in report.columns.items()
        if figures.psi is not None or name in named
    )
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([*(each.column for each in drifted), *judged]))}
    ongoing = set(in_episodes)
    return sorted(judged, key=lambda name: (name not in ongoing, ranks[name]))[:RECENT_COLUMNS]


def over_time(column: str | None, batches: Sequence[Processed], fitted: Fitted) -> Sketch:
    """The figure that showed the column's latest drift, or else its median. With no column, it is of the rows."""
    reports = [each.report for each in batches]
    found = {index: findings for index, report in enumerate(reports) if (findings := _drift(report, column))}
    series = _series(column, reports, found)
    raised = {index: finding for index, findings in found.items() if (finding := _shown_by(series, findings))}
    measured = series.points(reports, raised)
    points = [
        Point(each.batch, point.value, _status(raised.get(index)))
        for index, (each, point) in enumerate(zip(batches, measured, strict=True))
    ]
    band = None
    if series.name == "median" and (learned := fitted.artifact.parameters.get(column or "")):
        band = Band("training's middle half", learned.stats.q1, learned.stats.q3)
    elif raised and (normal := measured[max(raised)].normal):
        band = Band(f"would pass in batch {max(raised) + 1}", *normal)
    subject = " in ".join(filter(None, [series.column, series.segment])) or "the feed"
    return sketches.over_time(subject, series.words.removeprefix("the "), points, band, series.shown)


def _series(column: str | None, reports: Sequence[Report], found: Mapping[int, Sequence[Finding]]) -> Series:
    """The first that other batches have a value of too. Some tests leave a value only when they fire."""
    latest = {index: found[index][0] for index in list(found)[-1:]}
    wanted = [each for index, finding in latest.items() for each in _telling_of(finding, reports[index])]
    wanted += [Series.named(column, name) for name in (("median", "psi", "missing") if column else (READ,))]
    counts = ((each, sum(point.value is not None for point in each.points(reports, latest))) for each in wanted)
    enough = min(2, sum(bool(report.columns) for report in reports))
    return next((each for each, count in counts if count >= enough), wanted[-1])


def _telling_of(finding: Finding, report: Report) -> Iterator[Series]:
    """The best first. A level's score says less to a reader than the median that it goes with."""
    if (tested := Series.of(finding, report)) and tested.name != "level":
        yield tested
    if finding.column is None:
        return
    if finding.kind == Kind.MISSING:
        yield Series.named(finding.column, "missing")
    elif segment := _segment(finding):
        yield Series.named(finding.column, TYPICAL, segment)
    elif finding.kind not in OF_THE_LEVEL:
        yield Series(finding.column, "psi", words="distance from training (PSI)")


def _shown_by(series: Series, findings: Sequence[Finding]) -> Finding | None:
    """One segment's chart is not marked for another's drift."""
    return next((each for each in findings if not series.segment or _segment(each) in ("", series.segment)), None)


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


def _drift(report: Report, column: str | None) -> list[Finding]:
    return [each for each in report.problems if each.column == column and each.check == "drift"]


def _status(finding: Finding | None) -> Status:
    return "pass" if finding is None or finding.severity == "info" else finding.severity
