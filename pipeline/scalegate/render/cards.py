"""What a page shows for each column: a card of charts. These are a batch's, the worst columns first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite

from markupsafe import Markup

from scalegate.core.evidence import ROWS, TYPICAL
from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Verdict
from scalegate.drift.cause import segment_name
from scalegate.render import charts, grids
from scalegate.render.episodes import state_of
from scalegate.render.series import Series, evidence_of

ROWS_TITLE = "The rows"
CHARTED_FINDINGS, SHOWN_SEGMENTS, NAMED_SEGMENTS = 2, 10, 50
NEW_LABELS_BECOME = {
    "onehot": "A new label sets the column for infrequent labels if there is one, and otherwise none.",
    "ordinal": "A new label is encoded as -1.",
    "frequency": "A new label is encoded as 0.",
    "target": "A new label is encoded as having no effect on the target.",
}


@dataclass(frozen=True)
class Chart:
    """`points` have the words for each point, in order. If they can be tapped, the `picked` one's show at first."""

    caption: str
    svg: Markup
    points: Sequence[str] = ()
    picked: int | None = None


@dataclass(frozen=True)
class Said:
    """A finding, and the words that place it in time."""

    finding: Finding
    when: str = ""
    is_past: bool = False


@dataclass(frozen=True)
class Card:
    """With no column, it is of the rows."""

    column: str | None
    charts: Sequence[Chart]
    said: Sequence[Said] = ()
    facts: dict[str, str] = field(default_factory=dict)
    badge: str = ""
    tone: str = "none"
    note: str = ""

    @property
    def title(self) -> str:
        return ROWS_TITLE if self.column is None else self.column


def of_batch(report: Verdict, most: int) -> list[Card]:
    """A finding without figures, such as a missing column, has nothing to add on a card."""
    said: dict[str | None, list[Finding]] = {}
    for finding in report.findings:
        if state_of(finding) not in (None, "ended"):
            said.setdefault(finding.column, []).append(finding)
    rows = {row.pop("column"): row for row in grids.figures(report)}
    cards: list[Card] = []
    for name in dict.fromkeys([*said, *report.columns]):
        findings = said.get(name, [])
        if len(cards) < most and (drawn := _charts(report, name, findings)):
            facts = rows.get(name or "", {})
            if method := report.encoded.get(name or ""):
                facts = facts | {"encoded as": grids.ENCODINGS[method]}
            badge = ", ".join(dict.fromkeys(finding.kind.words for finding in findings))
            tone = findings[0].severity if findings else "none"
            cards.append(Card(name, drawn, list(map(Said, findings)), facts, badge, tone, _note(findings, method)))
    return cards


def _charts(report: Verdict, name: str | None, findings: Sequence[Finding]) -> list[Chart]:
    """First what was tested, and then the whole column, unless only some segments are at fault."""
    drawn = [chart for finding in findings[:CHARTED_FINDINGS] if (chart := _tested(finding, report))]
    if segments := _segments(report, findings):
        drawn.append(segments)
    elif name is not None and (figures := report.columns.get(name)) and figures.bins:
        caption = "All values, against training's" if drawn else ""
        drawn.append(Chart(caption, charts.distribution(f"{name}: training against {report.source}", name, figures)))
    return drawn


def _tested(finding: Finding, report: Verdict) -> Chart | None:
    if not (test := evidence_of(finding)) or not (series := Series.of(finding, report)):
        return None
    if test.name == "level" and not test.normal:  # the histogram says more
        return None
    caption = f"{series.caption}: {test.shown(test.value)}"
    if test.normal:
        caption += f", where {' to '.join(map(test.shown, test.normal))} would pass"
    dot = charts.Dot("", test.value, test.usual, finding.severity, test.normal)
    return Chart(caption, charts.dots(f"{report.source}: {caption}", series.unit, [dot], test.is_share))


def _segments(report: Verdict, findings: Sequence[Finding]) -> Chart | None:
    """Those at fault, among the others that are furthest from what training expects of them."""
    for finding in findings:
        series = Series.of(finding, report)
        if not series or not series.segment or series.name not in (TYPICAL, ROWS):
            continue
        pairs = {name: pair for each in report.readings for name, pair in each.of(series.column).items() if name}
        guilty = {segment_name(segment): each.severity for each in findings for segment in grids.segments_of(each)}
        if len(pairs) < 2:
            continue
        if finding.kind == Kind.ABSENT_SEGMENT:
            pairs = dict.fromkeys(sorted(guilty), (0.0, float("nan"))) | pairs
        names = sorted(pairs, key=lambda name: (name not in guilty, -_departure(*pairs[name])))[:SHOWN_SEGMENTS]
        shown = [(name, *pairs[name]) for name in names]
        dots = [
            charts.Dot(name, now, usual if isfinite(usual) else None, guilty.get(name)) for name, now, usual in shown
        ]
        among = f"{len(dots)} of {len(pairs):,} segments" if len(dots) < len(pairs) else "each segment"
        caption = f"{series.words.capitalize()} in {among}, against training"
        return Chart(caption, charts.dots(f"{report.source}: {series.column}: {caption}", series.unit, dots))
    return None


def _departure(now: float, usual: float) -> float:
    return abs(now - usual) / (abs(usual) or 1) if isfinite(usual) else 0


def _note(findings: Sequence[Finding], encoding: str | None) -> str:
    if any(finding.kind == Kind.NEW_LABELS for finding in findings):
        return NEW_LABELS_BECOME.get(encoding or "", "")
    if many := next((each.details["segments"] for each in findings if "segments" in each.details), None):
        names = [segment_name(segment) for segment in many[:NAMED_SEGMENTS]]
        return f"In {', '.join(names)}{' and more, which --json lists' if many[NAMED_SEGMENTS:] else ''}."
    if any("count" in finding.details for finding in findings):
        return "Rows that were quarantined are not drawn."
    return ""
