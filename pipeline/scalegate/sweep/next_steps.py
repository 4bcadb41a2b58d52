"""What an operator can do about a batch that was not published, or about an episode."""

import shlex

from scalegate.core.finding import Finding, Kind
from scalegate.drift.acceptance import ROWS
from scalegate.report import Report
from scalegate.sweep import cursor


def for_batch(name: str, report: Report, has_earlier_output: bool) -> str:
    first, batch = report.problems[0], shlex.quote(name)
    advice = f"Correct it, or give it up with `scalegate withdraw {batch}`."
    if first.kind == Kind.RESENT:
        advice = f"To keep the file and close the case, run `scalegate withdraw {batch}`."
    elif report.source == name and cursor.BATCH_NAME.fullmatch(name):
        other = "release" if report.is_held else "withdraw"
        advice = f"Correct its rows and run `scalegate run --reprocess {batch}`, or else `scalegate {other} {batch}`."
    elif report.is_held:
        advice = f"Correct it, or publish it as it is with `scalegate release {batch}`."
    elif first.check == "schema":
        advice += f" After a change to the schema or the config, run `scalegate run --reprocess {batch}`."
    return f"Its earlier output stands. {advice}" if has_earlier_output else advice


def for_episode(finding: Finding) -> str:
    if finding.cause is None:
        return "Correct the source, or the schema."
    words = [finding.column or ROWS]
    for column, value in finding.details.get("segment", {}).items():
        words += ["--segment", f"{column}={value}"]
    return f"If it is expected, run `scalegate accept {shlex.join(words)} --reason TEXT`."
