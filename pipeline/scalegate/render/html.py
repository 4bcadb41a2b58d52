"""Self-contained pages with no script, and their summaries for a notebook. Only pages need matplotlib."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scalegate.config.models import Acceptance
from scalegate.core.verdict import VERDICTS, Verdict, gated, in_order_of_time, in_words, worst
from scalegate.core.wording import counted, printable
from scalegate.render import grids
from scalegate.render.episodes import batch_names, episodes_in, state_of
from scalegate.version.artifact import Artifact

if TYPE_CHECKING:
    from scalegate.render.cards import Card

SIGNATURE = '<!doctype html>\n<meta name="generator" content="scalegate">'
CHARTS = 60  # for a whole page, which keeps it small and quick however wide the table is
MOST_CARDS = 30
DETAILED_BATCHES = 30
LISTED = 200


def batch_page(reports: Sequence[Verdict], strict: bool = False) -> str:
    """The verdict, then each column's training distribution against the batch."""
    from scalegate.render import cards

    ordered = grids.gravest_first(reports)
    shown = ordered[:DETAILED_BATCHES]
    most = min(MOST_CARDS, CHARTS // len(shown))
    return _render(
        "batch",
        title=reports[0].source if len(reports) == 1 else counted(len(reports), "batch"),
        status=worst(reports),
        strict=strict,
        counts=Counter(gated(report.status, strict) for report in reports),
        batches=grids.timeline(ordered, strict),
        sections=[(report, cards.of_batch(report, most)) for report in shown],
    )


def fit_page(artifact: Artifact, report: Verdict | None, version: str | None) -> str:
    """The verdict, then each column before and after scaling, the encoded columns and the segments."""
    from scalegate.render import fit_cards

    facts = _fit_facts(artifact, report, version)
    return _render(
        "fit",
        scaled=fit_cards.scaled(artifact, facts["report"], MOST_CARDS),
        encoded=fit_cards.encoded(artifact, facts["report"], MOST_CARDS),
        segments=fit_cards.segments(artifact),
        **facts,
    )


def history_page(title: str, reports: Sequence[Verdict], acceptances: Sequence[Acceptance] = ()) -> str:
    """The episodes, the open ones first, then each column's statistics over time. `reports` are as they came."""
    from scalegate.render.history_cards import History
    from scalegate.render.series import neighbours

    reports = in_order_of_time(reports, lambda report: report)
    names, episodes = batch_names(reports), episodes_in(reports, acceptances)
    history = History(reports, names, episodes)
    loud = [index for index, report in enumerate(reports) if report.problems]
    latest = loud[::-1][:LISTED]
    runs = neighbours(range(len(reports)))
    gravest = (min(run, key=lambda index: list(VERDICTS).index(reports[index].status)) for run in runs)
    return _render(
        "history",
        title=title,
        names=names,
        counts=Counter(report.status for report in reports),
        strip=[(reports[index].status, names[index]) for index in gravest],
        episodes=episodes[:LISTED],
        episode_count=len(episodes),
        open=[episode for episode in episodes if episode.is_open],
        loud=len(loud),
        listed=[grids.timeline([reports[index]])[0] | {"batch": names[index]} for index in latest],
        cards=history.cards(CHARTS // 3, CHARTS),
        columns=len(history.columns),
    )


def report_summary(report: Verdict) -> str:
    return _render("summary", report=report, artifact=None)


def fit_summary(artifact: Artifact, report: Verdict | None, version: str | None) -> str:
    return _render("summary", **_fit_facts(artifact, report, version))


def _fit_facts(artifact: Artifact, report: Verdict | None, version: str | None) -> dict[str, Any]:
    """A version from the store has no report, and so no verdict to show."""
    return {
        "artifact": artifact,
        "title": f"{artifact.settings.name} {version or '(unsaved)'}",
        "status": report.status if report else "none",
        "report": report or Verdict(source=artifact.lineage.source),
    }


def _links(cards: Sequence["Card"], prefix: str) -> dict[str | None, str]:
    """The id that a gallery with this prefix gives each column's card."""
    return {card.column: f"{prefix}-{index}" for index, card in enumerate(cards)}


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.html").render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("scalegate.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"grids": grids, "counted": counted, "VERDICTS": VERDICTS, "SIGNATURE": Markup(SIGNATURE)}
    environment.globals |= {"gated": gated, "in_words": in_words, "state_of": state_of, "links_to": _links}
    environment.filters["grouped"] = "{:,}".format
    return environment
