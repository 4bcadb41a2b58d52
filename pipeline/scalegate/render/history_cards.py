"""The cards of a history: for each column, its episodes and the statistics that raised them, batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scalegate.core.evidence import ROWS, TYPICAL
from scalegate.core.finding import Finding
from scalegate.core.verdict import Verdict
from scalegate.core.wording import counted
from scalegate.render import charts
from scalegate.render.cards import Card, Chart, Said
from scalegate.render.episodes import Episode, date_of
from scalegate.render.series import READ, Point, Series, thinned

CHARTS_A_CARD, TOLD_EPISODES, NAMED_BATCHES = 4, 30, 8
MARKS = {"fail": ", rejected", "warn": ", warned", "info": ", accepted", None: ""}


@dataclass(frozen=True)
class History:
    """`reports` are oldest first, and have these `names`."""

    reports: Sequence[Verdict]
    names: Sequence[str]
    episodes: Sequence[Episode]

    def cards(self, most: int, most_charts: int) -> list[Card]:
        """The columns with episodes, in their order, and then those that strayed furthest."""
        by_column: dict[str | None, list[Episode]] = {}
        for episode in self.episodes:
            by_column.setdefault(episode.latest.column, []).append(episode)
        cards: list[Card] = []
        for column in [*dict.fromkeys([*by_column, *self.columns])][:most]:
            if sum(len(card.charts) for card in cards) < most_charts:
                cards.append(self._card(column, by_column.get(column, [])))
        return cards

    @cached_property
    def columns(self) -> list[str]:
        distances: dict[str, float] = {}
        for report in self.reports:
            for name, figures in report.columns.items():
                distances[name] = max(distances.get(name, 0), abs(figures.level or figures.psi or 0))
        return sorted(distances, key=lambda name: -distances[name])

    def _card(self, column: str | None, episodes: Sequence[Episode]) -> Card:
        raised: dict[Series, dict[int, Finding]] = {}
        for episode in episodes:
            for index in (episode.telling, *episode.raised):
                if series := Series.of(episode.raised[index], self.reports[index]):
                    raised.setdefault(series, {})[index] = episode.raised[index]
        shown = dict(list(raised.items())[: CHARTS_A_CARD - 1])
        level = Series.named(column, "level")
        for series in self._background(column, list(shown)):
            shown.setdefault(series, raised.get(level if series.name == "median" else series, {}))
        focus = episodes[0].telling if episodes else None
        drawn = [chart for each in list(shown)[:CHARTS_A_CARD] if (chart := self._chart(each, shown[each], focus))]
        if not episodes:
            return Card(column, drawn)
        said = list(map(self._said, episodes[:TOLD_EPISODES]))
        first, untold = episodes[0], len(episodes) - len(said)
        note = f"And {counted(untold, 'more episode')}." if untold else ""
        tone = first.latest.severity if first.is_open else "info"
        return Card(column, drawn, said, badge=first.state, tone=tone, note=note)

    def _said(self, episode: Episode) -> Said:
        state = episode.state.capitalize() if episode.end is None else f"Ended by {self.names[episode.end]}"
        when = f"{state}. In {self.names[episode.telling]}:"
        return Said(episode.raised[episode.telling], when, is_past=not episode.is_open)

    def _background(self, column: str | None, tested: Sequence[Series]) -> list[Series]:
        """Beside a test that fired, a band that the batch stayed in would only confuse."""
        if tested and tested[0].segment:
            return [Series.named(tested[0].column, TYPICAL if tested[0].column else ROWS, tested[0].segment)]
        if column is None:
            return [] if Series.named(None, ROWS) in tested else [Series.named(None, READ)]
        figures = [report.columns[column] for report in self.reports if column in report.columns]
        names = ["median", "level"] if any(each.median is not None for each in figures) else ["psi"]
        if tested:
            names = names[:1]
        elif any(each.missing for each in figures):
            names.append("missing")
        return [Series.named(column, name) for name in names]

    def _chart(self, series: Series, raised: dict[int, Finding], focus: int | None) -> Chart | None:
        """`focus` is the batch to point out, if none is marked."""
        points = series.points(self.reports, raised)
        known = [point for point in points if point.value is not None]
        if not known:
            return None
        title = f"{series.column or 'rows'}: {series.caption}"
        if all(point.severity for point in known) and len(known) < len(points):
            return self._of_findings(title, series, known)
        focus = next(iter(raised), focus)
        points = thinned(known if series.segment else points, focus)  # a segment may have files of its own
        picked = max(range(len(points)), key=lambda at: (points[at].value is not None, points[at].batch == focus, at))
        svg = charts.over_time(title, series.unit, points, list(map(self._tick, points)), series.is_share)
        return Chart(series.caption, svg, [self._words(series, point) for point in points], picked)

    def _of_findings(self, title: str, series: Series, points: Sequence[Point]) -> Chart:
        """Of some tests a report has figures only when they fire, which makes no line."""
        shown = points if len(points) <= NAMED_BATCHES else [points[0], *points[1 - NAMED_BATCHES :]]
        dots = [charts.Dot(self._tick(each), each.value or 0, None, each.severity, each.normal) for each in shown]
        caption = series.caption + (f", in {len(shown)} of {len(points):,} batches" if shown is not points else "")
        return Chart(
            caption,
            charts.dots(title, series.unit, dots, series.is_share),
            [self._words(series, each) for each in shown],
        )

    def _tick(self, point: Point) -> str:
        return date_of(self.reports[point.batch]) or self.names[point.batch]

    def _words(self, series: Series, point: Point) -> str:
        value = "not recorded" if point.value is None else series.shown(point.value)
        return f"{self.names[point.batch]}: {value}{MARKS[point.severity]}"
