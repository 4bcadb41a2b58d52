"""The Markdown that a run shows in Prefect's UI. What is wrong comes first, then what to do."""

from collections.abc import Sequence

from scalegate import Diff, Fitted, Outcome, Report, ScalegateError
from scalegate.render import grids, markdown
from scalegate.render.markdown import escape, table

GRAVITY = ("error", "fail", "warn", "waiting", "pass", "done")
WORDS = {
    "error": "not processed",
    "fail": "rejected",
    "warn": "warned",
    "waiting": "still being written",
    "pass": "passed",
    "done": "already processed",
}


def batch(outcome: Outcome, report: Report, fitted: Fitted) -> str:
    if outcome.output:
        steps = [f"The scaled rows are in {escape(outcome.output)}."]
    else:
        steps = ["Nothing was published. Correct the file, and the next sweep will process it."]
    if outcome.rejected_rows:
        steps.append(f"The bad rows, each with its reasons, are in {escape(outcome.rejected_rows)}.")
    verdict, heading, rest = markdown.report(report).partition("\n\n###")
    own = report.version == fitted.version  # it may have been staged by an earlier sweep
    return _joined(verdict, " ".join(steps), heading + rest, _findings(report), parameters(fitted) * own)


def fit(report: Report, fitted: Fitted | None, news: str) -> str:
    verdict, heading, rest = markdown.report(report).partition("\n\n###")
    return _joined(verdict, escape(news), heading + rest, _findings(report), parameters(fitted) if fitted else "")


def parameters(fitted: Fitted) -> str:
    return _section(f"Parameters of {fitted.version}", grids.parameters(fitted.artifact))


def diff(found: Diff) -> str:
    return _joined(
        f"## {found.new} against {found.old}, the current version",
        f"Promoting {found.new} changes a model's inputs by the moves below, in scaled units. Retrain the model first."
        if found.columns
        else "No scaled value would move.",
        _section("How far scaled values would move", grids.movements(found)),
        _section("Settings and data", grids.changes(found)),
    )


def sweep(headline: str, outcomes: Sequence[Outcome]) -> str:
    rows = [
        {
            "batch": each.batch,
            "verdict": WORDS[verdict(each)],
            "rows": f"{each.report.rows.read:,}" if each.report else "",
            "why": why(each),
        }
        for each in sorted(outcomes, key=lambda each: GRAVITY.index(verdict(each)))
    ]
    return _joined(f"## {escape(headline)}", table(rows))


def verdict(outcome: Outcome) -> str:
    return outcome.report.status if outcome.report else outcome.state


def why(outcome: Outcome) -> str:
    return reason(outcome.report) if outcome.report and outcome.report.problems else str(outcome.error or "")


def line(outcome: Outcome) -> str:
    return ": ".join(filter(None, [outcome.batch, WORDS[verdict(outcome)], why(outcome)]))


def reason(report: Report) -> str:
    """The gravest finding, or else the row counts."""
    if not (problems := report.problems):
        return report.headline
    return problems[0].message + f" (and {len(problems) - 1:,} more)" * (len(problems) > 1)


def fault(error: Exception) -> str:
    """An unexpected error's text may quote data, so it stays in the run's log."""
    return str(error) if isinstance(error, ScalegateError) else f"It met a {type(error).__name__}. See the run's log."


def _findings(report: Report) -> str:
    return _section("Findings", grids.findings(report))


def _section(title: str, grid: grids.Grid) -> str:
    return f"### {title}\n\n{table(grid)}" if grid else ""


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"
