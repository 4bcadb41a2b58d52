"""Results as rows of text cells, ready for the console, Markdown or a page."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from scalegate.core.verdict import Verdict
from scalegate.core.wording import listed, number, percent
from scalegate.version.artifact import Artifact
from scalegate.version.changes import Diff

Grid = list[dict[str, str]]
T = TypeVar("T")
FATES = {"flag": "flagged", "none": "flagged", "clip": "clipped", "null": "set to null", "quarantine": "quarantined"}


def parameters(artifact: Artifact) -> Grid:
    return [
        {
            "column": name,
            "method": own.scaler.method,
            "count": f"{own.stats.count:,}",
            "center": number(own.scaler.center),
            "scale": number(own.scaler.scale),
            "range": span((own.stats.min, own.stats.max)),
            "fences": span(own.fences.ends),
        }
        for name, own in artifact.parameters.items()
    ]


def findings(report: Verdict) -> Grid:
    return [
        {
            "severity": each.severity,
            "check": each.check,
            "kind": each.kind,
            "column": each.column or "",
            "message": each.message,
        }
        for each in report.findings
    ]


def figures(report: Verdict) -> Grid:
    return [
        {
            "column": name,
            "missing": percent(own.missing),
            "outliers": "" if own.outliers is None else f"{own.outliers:,}",
            "mean shift": _figure(own.mean_shift),
            "PSI": _figure(own.psi),
            "KS": _figure(own.ks),
        }
        for name, own in report.columns.items()
    ]


def timeline(reports: Sequence[Verdict]) -> Grid:
    return [
        {
            "batch": report.source,
            "version": report.version or "",
            "status": report.status,
            "rows": f"{report.rows.read:,}",
            "findings": listed(f"{each.column or 'batch'} ({each.kind})" for each in report.problems),
        }
        for report in reports
    ]


def changes(diff: Diff) -> Grid:
    return [{"setting": each.key, "from": _value(each.old), "to": _value(each.new)} for each in diff.changes]


def movements(diff: Diff) -> Grid:
    return [
        {"column": each.column}
        | {key: _before_and_after(each.old, each.new, key) for key in ("method", "center", "scale")}
        | {"typical move": _figure(each.typical), "extreme move": _figure(each.extreme)}
        | {"fences": _before_and_after(each.old, each.new, "fences")}
        | {"outliers": _before_and_after(each.old, each.new, "flagged")}
        for each in diff.columns
    ]


def without_blanks(grid: Grid) -> Grid:
    """Without the columns in which every cell is empty."""
    used = {key for row in grid for key, cell in row.items() if cell}
    return [{key: cell for key, cell in row.items() if key in used} for row in grid]


def runs(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """At most this many runs of neighbours, as equal in length as they can be.

    >>> runs("abcde", 2)
    ['ab', 'cde']
    """
    count = min(len(items), most)
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]


def _before_and_after(old: dict[str, Any] | None, new: dict[str, Any] | None, key: str) -> str:
    texts = ["unscaled" if side is None else _fact(side, key) for side in (old, new)]
    return " \u2192 ".join(dict.fromkeys(texts))


def _fact(side: dict[str, Any], key: str) -> str:
    match key:
        case "method":
            return str(side[key])
        case "fences":
            return span(side[key])
        case "flagged":
            return "?" if side[key] is None else f"{side[key]:,} {FATES[side['action']]}"
    return number(side[key])


def span(ends: tuple[float, float] | None) -> str:
    return f"{number(ends[0], 4)} to {number(ends[1], 4)}" if ends else "none"


def _figure(value: float | None) -> str:
    return "" if value is None else number(value, 2)


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
