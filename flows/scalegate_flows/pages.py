"""The Markdown that a run shows in Prefect's UI. What is wrong comes first, then what to do."""

from collections.abc import Mapping, Sequence

from scalegate import Diff, Fitted, Outcome, Report, ScalegateError, Status
from scalegate.render import grids, markdown
from scalegate.render.markdown import escape, joined, section, table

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
    advice = "Nothing was published. Correct the file, and the next sweep will process it."
    if outcome.output:
        advice = f"The scaled rows are in {outcome.output}."
    if outcome.rejected_rows:
        advice += f" The bad rows, each with its reasons, are in {outcome.rejected_rows}."
    is_its_version = report.version == fitted.version  # it may have been staged by an earlier sweep
    return verdict(report, advice, fitted if is_its_version else None)


def verdict(report: Report, advice: str, fitted: Fitted | None = None) -> str:
    return joined(
        markdown.report(report, escape(advice)),
        section("Findings", table(grids.findings(report))),
        section(f"Parameters of {fitted.version}", table(grids.parameters(fitted.artifact))) if fitted else "",
    )


def differences(diff: Diff, trials: Mapping[str, Sequence[Report]], work: str) -> str:
    return joined(
        f"## {diff.new} against {diff.old}, the current version",
        f"Promoting {diff.new} changes a model's inputs by the moves below, in scaled units. Retrain the model first."
        if diff.columns
        else "No scaled value would move.",
        escape(work),
        section("How the latest batches would fare", table(grids.trials(trials))),
        section("How far scaled values would move", table(grids.movements(diff))),
        section("Settings and data", table(grids.changes(diff))),
    )


def status(found: Status) -> str:
    parts = {
        "Not published": found.held,
        "Silent": found.silent,
        "Open episodes": found.episodes,
        "Upkeep": found.upkeep,
    }
    tables = (
        section(title, table([{"what": each.message, "do": each.advice} for each in problems]))
        for title, problems in parts.items()
    )
    return joined(f"## {escape(str(found).splitlines()[0])}", *tables)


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
    return joined(f"## {escape(headline)}", table(rows))


def why(outcome: Outcome) -> str:
    return reason(outcome.verdict) if outcome.verdict and outcome.verdict.problems else str(outcome.error or "")


def line(outcome: Outcome) -> str:
    return ": ".join(filter(None, [outcome.batch, WORDS[outcome.status], why(outcome)]))


def reason(report: Report) -> str:
    """The gravest finding, a new one if there is any, or else the row counts."""
    if not (problems := report.problems):
        return report.headline
    first, *others = sorted(problems, key=lambda finding: (finding.severity != "fail", not finding.alerts))
    return f"{first.message} (and {len(others):,} more)" if others else first.message


def fault(error: Exception) -> str:
    """An unexpected error's text may quote data, so it stays in the run's log."""
    return str(error) if isinstance(error, ScalegateError) else f"It met a {type(error).__name__}. See the run's log."
