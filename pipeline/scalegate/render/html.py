"""Self-contained pages with no script, and their summaries for a notebook. Only pages need matplotlib."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scalegate.core.verdict import VERDICTS, Verdict, worst
from scalegate.core.wording import counted, printable
from scalegate.render import grids
from scalegate.version.artifact import Artifact

SIGNATURE = '<!doctype html>\n<meta name="generator" content="scalegate">'
CHARTS = 60  # for a whole page, which keeps it small and quick however wide the table is
MOST_CARDS = 30
DETAILED_BATCHES = 30
LISTED_BATCHES = 200


def batch_page(reports: Sequence[Verdict]) -> str:
    """The verdict, then each column's training distribution against the batch."""
    from scalegate.render import cards

    ordered = grids.gravest_first(reports)
    shown = ordered[:DETAILED_BATCHES]
    most = min(MOST_CARDS, CHARTS // len(shown))
    return _render(
        "batch",
        title=reports[0].source if len(reports) == 1 else counted(len(reports), "batch"),
        status=worst(reports),
        reports=ordered,
        most=most,
        sections=[(report, cards.of_batch(report, most)) for report in shown],
    )


def fit_page(artifact: Artifact, report: Verdict | None, version: str | None) -> str:
    """The verdict, then each column before and after scaling."""
    from scalegate.render import cards

    facts = _fit_facts(artifact, report, version)
    return _render("fit", cards=cards.of_fit(artifact, facts["report"], MOST_CARDS), most=MOST_CARDS, **facts)


def history_page(title: str, reports: Sequence[Verdict]) -> str:
    """The verdicts, then each column's statistics over time. `reports` are oldest first."""
    from scalegate.render import cards

    ends = [report.source.rstrip("/").rpartition("/")[2] for report in (*reports[:1], *reports[-1:])]
    loud = [report for report in reports if report.problems]
    return _render(
        "history",
        title=title,
        status=worst(reports),
        reports=reports,
        counts=Counter(report.status for report in reports),
        strip=[(worst(run), run) for run in grids.runs(reports, cards.TIME_POINTS)],
        ends=ends,
        loud=loud,
        listed=grids.timeline(loud[::-1][:LISTED_BATCHES]),
        cards=cards.of_history(reports, ends, CHARTS // 3),
        most=CHARTS // 3,
        columns=len({name for report in reports for name in report.columns}),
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
    environment.filters["grouped"] = "{:,}".format
    return environment
