"""Markdown, for a Prefect artifact, a job summary or a pull request."""

import re
from collections.abc import Sequence

from scalegate.core.verdict import Verdict, in_words, worst
from scalegate.core.wording import counted, printable
from scalegate.render import grids
from scalegate.render.grids import Grid

SIGNATURE = "<!-- scalegate -->"
MAX_ROWS = 50
MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a comment


def document(reports: Sequence[Verdict], strict: bool = False) -> str:
    """A file for a job summary or a pull request: the worst batch first, and as many as a comment holds."""
    ordered = grids.gravest_first(reports)
    blocks = [SIGNATURE]
    if len(reports) > 1:
        blocks.append(f"# {in_words(worst(reports), strict)}: {counted(len(reports), 'batch')}")
        blocks.append(table(grids.timeline(ordered, strict)))
    for shown, verdict in enumerate(ordered):
        text = report(verdict, strict=strict)
        if shown and len(joined(*blocks, text)) > MAX_CHARACTERS:
            return joined(*blocks, f"and {counted(len(ordered) - shown, 'more batch')}")
        blocks.append(text)
    return joined(*blocks)


def report(report: Verdict, advice: str = "", strict: bool = False) -> str:
    """The verdict, then what is wrong, then any `advice` in Markdown, then the rest."""
    problems = [f"- **{finding.severity}**: {escape(finding.message)}" for finding in report.problems]
    notes = [f"- {escape(finding.message)}" for finding in report.findings if finding.severity == "info"]
    return joined(
        f"## {in_words(report.status, strict)}",
        escape(report.headline),
        "\n".join(problems[:MAX_ROWS]) + _more(len(problems), "finding"),
        advice,
        section("Notes", "\n".join(notes)),
        section("Columns", table(grids.figures(report))),
    )


def joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def section(title: str, body: str) -> str:
    return f"### {title}\n\n{body}" if body else ""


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
    special = r"[\\`*\[\]<>|&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+](?![\d.])"
    return re.sub(special, lambda match: f"&#{ord(match[0])};", printable(text))


def _more(count: int, noun: str) -> str:
    return f"\n\nand {counted(count - MAX_ROWS, 'more ' + noun)}" if count > MAX_ROWS else ""
