"""The Markdown that a run shows in Prefect's UI. What is wrong comes first, then what to do."""

from collections.abc import Sequence

from scalegate import Diff, Fitted, Outcome, Report, ScalegateError
from scalegate.render import grids, markdown
from scalegate.render.markdown import escape, table

# For each status of an outcome, the gravest first.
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
    is_its_version = report.version == fitted.version  # it may have been staged by an earlier sweep
    return _report(report, " ".join(steps), fitted if is_its_version else None)


def fit(report: Report, fitted: Fitted | None, news: str) -> str:
    return _report(report, escape(news), fitted)


def differences(diff: Diff) -> str:
    return _joined(
        f"## {diff.new} against {diff.old}, the current version",
        f"Promoting {diff.new} changes a model's inputs by the moves below, in scaled units. Retrain the model first."
        if diff.columns
        else "No scaled value would move.",
        _section("How far scaled values would move", grids.movements(diff)),
        _section("Settings and data", grids.changes(diff)),
    )


def sweep(headline: str, outcomes: Sequence[Outcome]) -> str:
    rows = [
        {
            "batch": outcome.batch,
            "verdict": WORDS[outcome.status],
            "rows": f"{outcome.verdict.rows.read:,}" if outcome.verdict else "",
            "why": why(outcome),
        }
        for outcome in sorted(outcomes, key=lambda outcome: list(WORDS).index(outcome.status))
    ]
    return _joined(f"## {escape(headline)}", table(rows))


def why(outcome: Outcome) -> str:
    return reason(outcome.verdict) if outcome.verdict and outcome.verdict.problems else str(outcome.error or "")


def line(outcome: Outcome) -> str:
    return ": ".join(filter(None, [outcome.batch, WORDS[outcome.status], why(outcome)]))


def reason(report: Report) -> str:
    """The gravest finding, or else the row counts."""
    if not (problems := report.problems):
        return report.headline
    first, *others = problems
    return f"{first.message} (and {len(others):,} more)" if others else first.message


def fault(error: Exception) -> str:
    """An unexpected error's text may quote data, so it stays in the run's log."""
    return str(error) if isinstance(error, ScalegateError) else f"It met a {type(error).__name__}. See the run's log."


def _report(report: Report, advice: str, fitted: Fitted | None) -> str:
    parameters = _section(f"Parameters of {fitted.version}", grids.parameters(fitted.artifact)) if fitted else ""
    return _joined(markdown.report(report, advice), _section("Findings", grids.findings(report)), parameters)


def _section(title: str, grid: grids.Grid) -> str:
    return f"### {title}\n\n{table(grid)}" if grid else ""


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"
