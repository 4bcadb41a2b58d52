"""Results as rows of text cells, ready for the console, Markdown or a page."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from scalegate.core.finding import Finding
from scalegate.core.verdict import VERDICTS, Verdict, gated
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.cause import segment_name
from scalegate.version.artifact import Artifact
from scalegate.version.diff import Diff

Grid = list[dict[str, str]]
T = TypeVar("T")
FATES = {"flag": "flagged", "none": "flagged", "clip": "clipped", "null": "set to null", "quarantine": "quarantined"}
ENCODINGS = {
    "onehot": "one-hot",
    "ordinal": "ordinal",
    "frequency": "frequency",
    "target": "target",
    "parts": "parts of the time",
    "indicator": "missing indicator",
}


def parameters(artifact: Artifact) -> Grid:
    return [
        {
            "column": name,
            "method": learned.scaler.method,
            "count": f"{learned.stats.count:,}",
            "center": number(learned.scaler.center),
            "scale": number(learned.scaler.scale),
            "range": span((learned.stats.min, learned.stats.max)),
            "fences": span(learned.fences.ends),
        }
        for name, learned in artifact.parameters.items()
    ]


def encoders(artifact: Artifact) -> Grid:
    return [
        {"column": name, "encoder": encoder.method, "makes": listed(encoder.output_columns(name))}
        for name, encoder in artifact.encoders.items()
    ]


def figures(report: Verdict) -> Grid:
    return [
        {
            "column": name,
            "missing": percent(column.missing),
            "outliers": "" if column.outliers is None else f"{column.outliers:,}",
            "mean shift": _figure(column.mean_shift),
            "PSI": _figure(column.psi),
            "KS": _figure(column.ks),
        }
        for name, column in report.columns.items()
    ]


def timeline(reports: Sequence[Verdict], strict: bool = False) -> Grid:
    return [
        {
            "batch": report.source,
            "version": report.version or "",
            "status": gated(report.status, strict),
            "rows": f"{report.rows.read:,}",
            "findings": listed(map(_in_brief, report.problems)),
        }
        for report in reports
    ]


def _in_brief(finding: Finding) -> str:
    return f"{subject(finding)} ({finding.kind.words}{'' if finding.alerts else ', ongoing'})"


def subject(finding: Finding) -> str:
    """Such as "amount in store 07"."""
    segments = segments_of(finding)
    if not segments:
        return finding.column or "batch"
    where = segment_name(segments[0]) if len(segments) == 1 else counted(len(segments), "segment")
    return where if finding.column in segments[0] else f"{finding.column} in {where}"


def segments_of(finding: Finding) -> list[dict[str, str]]:
    details = finding.details
    return [details["segment"]] if "segment" in details else list(details.get("segments", ()))


def row_counts(report: Verdict, strict: bool = False) -> dict[str, int]:
    """No row of a batch that fails is accepted, however many broke no rule."""
    rows = report.rows
    if report.fails(strict):
        fates = {"broke a rule": rows.quarantined} if rows.quarantined else {}
    else:
        fates = {"accepted": rows.accepted, "quarantined": rows.quarantined}
    return {"rows read": rows.read, **fates, "with outliers": rows.outliers}


def trials(by_version: Mapping[str, Sequence[Verdict]]) -> Grid:
    """The same batches under each version."""
    rows: dict[str, dict[str, str]] = {}
    for version, reports in by_version.items():
        for report in reports:
            problems = listed(f"{subject(finding)} ({finding.kind.words})" for finding in report.problems)
            rows.setdefault(report.source, {"batch": report.source})[version] = ": ".join(
                filter(None, [report.status, problems])
            )
    return list(rows.values())


def consequence(diff: Diff) -> str:
    """What promoting the new version would mean for a model."""
    if features(diff):
        return f"The features differ, so a model trained on {diff.old} cannot read {diff.new}. Retrain it first."
    if diff.labels or any(move.extreme != 0 for move in diff.columns):
        return f"Promoting {diff.new} changes the values of a model's inputs. Retrain the model first."
    return "A model's inputs would stay as they are."


def changes(diff: Diff) -> Grid:
    return [{"setting": change.key, "from": _value(change.old), "to": _value(change.new)} for change in diff.changes]


def movements(diff: Diff) -> Grid:
    return [
        {"column": move.column}
        | {key: _before_and_after(move.old, move.new, key) for key in ("method", "center", "scale")}
        | {"typical move": _figure(move.typical), "extreme move": _figure(move.extreme)}
        | {"fences": _before_and_after(move.old, move.new, "fences")}
        | {"outliers": _before_and_after(move.old, move.new, "flagged")}
        for move in diff.columns
    ]


def features(diff: Diff) -> Grid:
    fates = {"added": listed(diff.features.added), "removed": listed(diff.features.removed)}
    fates["reordered"] = "those in both versions" if diff.features.reordered else ""
    return [{"features": fate, "which": names} for fate, names in fates.items() if names]


def labels(diff: Diff) -> Grid:
    return [
        {"column": each.column, "encoder": " \u2192 ".join(dict.fromkeys([each.old or "none", each.new or "none"]))}
        | {"new labels": listed(each.added), "gone": listed(each.removed), "values change": listed(each.changed)}
        for each in diff.labels
    ]


def gravest_first(reports: Sequence[Verdict]) -> list[Verdict]:
    return sorted(reports, key=lambda report: list(VERDICTS).index(report.status))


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
