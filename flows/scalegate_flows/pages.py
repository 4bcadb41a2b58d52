"""The Markdown that a run shows in Prefect's UI. What is wrong comes first, then what to do."""

from collections.abc import Mapping, Sequence

from scalegate import BatchRejected, Diff, Fitted, Outcome, Report, ScalegateError
from scalegate.render import grids, markdown
from scalegate.render.markdown import escape, joined, section, table
from scalegate_flows import charts
from scalegate_flows.advice import reworded, reworded_report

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
    facts = [f"The scaled rows are in {outcome.output}." if outcome.output else "This delivery was not published."]
    facts.append(reworded(outcome.advice))
    if outcome.rejected_rows:
        facts.append(f"The bad rows, each with its reasons, are in {outcome.rejected_rows}.")
    is_its_version = report.version == fitted.version  # it may have been staged by an earlier sweep
    return verdict(report, " ".join(filter(None, facts)), fitted if is_its_version else None)


def verdict(report: Report, advice: str, fitted: Fitted | None = None) -> str:
    pictures = (each.markdown for each in charts.guilty(report))
    return joined(
        markdown.report(reworded_report(report), joined(escape(advice), *pictures)),
        section(f"Parameters of {fitted.version}", table(grids.parameters(fitted.artifact))) if fitted else "",
    )


def differences(diff: Diff, trials: Mapping[str, Sequence[Report]], work: str) -> str:
    return joined(
        f"## {diff.new} against {diff.old}",
        escape(grids.consequence(diff)),
        escape(work),
        section("How the latest batches would fare", table(grids.trials(trials))),
        section("Features", table(grids.features(diff))),
        section("Labels", table(grids.labels(diff))),
        section("How far values would move, in scaled units", table(grids.movements(diff))),
        section("Settings and data", table(grids.changes(diff))),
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
    return joined(f"## {escape(headline)}", table(rows))


def why(outcome: Outcome) -> str:
    if not outcome.verdict or not outcome.verdict.problems:
        return fault(outcome.error) if outcome.error else ""
    return reason(outcome.verdict) + (". Its earlier output stands." if outcome.earlier_output else "")


def line(outcome: Outcome) -> str:
    return ": ".join(filter(None, [outcome.batch, WORDS[outcome.status], why(outcome)]))


def reason(report: Report) -> str:
    """The gravest finding, a new one if there is any, or else the row counts."""
    if not (problems := report.problems):
        return report.headline
    first, *others = sorted(problems, key=lambda finding: (finding.severity != "fail", not finding.alerts))
    return reworded(first.message) + (f" (and {len(others):,} more)" if others else "")


def fault(error: Exception) -> str:
    """An unexpected error's text may quote data, so it stays in the run's log."""
    if isinstance(error, BatchRejected):
        return reason(error.report)
    if isinstance(error, ScalegateError):
        return reworded(str(error))
    return f"It met a {type(error).__name__}. See the run's log."
