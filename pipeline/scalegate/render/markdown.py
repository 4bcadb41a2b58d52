"""Markdown, for a Prefect artifact, a job summary or a pull request."""

import re

from scalegate.render import grids
from scalegate.render.grids import Grid
from scalegate.report import Report
from scalegate.wording import counted, printable

VERDICTS = {"pass": "Passed", "warn": "Passed with warnings", "fail": "Rejected"}
MAX_ROWS = 50


def report(report: Report) -> str:
    """The verdict, then what is wrong, then the rest."""
    blocks = [f"## {VERDICTS[report.status]}", escape(report.headline)]
    if problems := report.problems:
        bullets = [f"- **{finding.severity}**: {escape(finding.message)}" for finding in problems[:MAX_ROWS]]
        blocks.append("\n".join(bullets) + _more(len(problems), "finding"))
    if notes := [f"- {escape(finding.message)}" for finding in report.findings if finding.severity == "info"]:
        blocks += ["### Notes", "\n".join(notes)]
    if report.columns:
        blocks += ["### Columns", table(grids.figures(report))]
    return "\n\n".join(blocks) + "\n"


def table(grid: Grid) -> str:
    if not grid:
        return ""
    rows = [
        list(grid[0]),
        ["---"] * len(grid[0]),
        *([escape(cell) for cell in row.values()] for row in grid[:MAX_ROWS]),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + _more(len(grid), "row")


def escape(text: str) -> str:
    """Text that no Markdown flavour takes for markup, a link or a mention.

    >>> escape("<b>a|b")
    '&#60;b&#62;a&#124;b'
    """
    special = r"[\\`*\[\]<>|&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+]"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", printable(text))


def _more(count: int, noun: str) -> str:
    return f"\n\nand {counted(count - MAX_ROWS, 'more ' + noun)}" if count > MAX_ROWS else ""
