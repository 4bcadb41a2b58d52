"""Naming what went wrong in a column: try undoing each likely fault, and see which leaves it ordinary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import log, sqrt
from typing import Any

import numpy as np
import pyarrow as pa

from scalegate.chunk import Floats
from scalegate.drift.comparison import GRID, Comparison
from scalegate.drift.reference import Labels, Numbers, is_label
from scalegate.report import Finding
from scalegate.wording import listed, number, percent

FAULTS = {"unit_change", "sign_flip", "missing", "sentinel", "stuck", "swapped", "volume", "extreme"}
ADVICE = {
    "fault": "This looks like an upstream fault: fix it at the source",
    "change": "This looks like a real change: refit if it lasts",
}
# Pounds, inches, feet, metres a second, gallons, calories, pounds a square inch, months, hours, ounces, minutes.
CONVERSIONS = (2.2046, 2.54, 3.2808, 3.6, 3.785, 4.184, 6.895, 12, 24, 25.4, 28.35, 60, 1024, 3600)
FACTORS = np.array([*CONVERSIONS, *(10.0**power for power in range(1, 13))])
SWAP_CANDIDATES = 40


@dataclass(frozen=True)
class Cause:
    kind: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)
    is_fault: bool = False

    def finding(self, column: str | None, check: Any = "drift") -> Finding:
        cause = "fault" if self.is_fault or self.kind in FAULTS else "change"
        message = f"{column or 'the batch'} {self.message}. {ADVICE[cause]}"
        return Finding(
            check=check,
            kind=self.kind,
            column=column,
            severity="warn",
            message=message,
            details={"cause": cause} | self.details,
        )


def missing_cause(column: Comparison) -> Cause:
    now, then = column.missing / column.rows, column.watched.missing / column.training_rows
    return Cause(
        "missing",
        f"is missing in {percent(now)} of rows, against {percent(then)} in training",
        {"share": now},
    )


def label_cause(column: Comparison) -> Cause:
    reference = column.watched.reference
    assert isinstance(reference, Labels)
    counts, training = column.measured.counts[0], reference.training
    now, then = counts / counts.sum(), training / training.sum()
    if column.alarms.get("others", 0) > 0 or now[-1] - then[-1] > np.abs(now - then).sum() / 4:
        return _new_labels(column, reference, float(now[-1]))
    names = [*(f'"{label}"' for label in reference.labels), "rare labels"]
    if now.max() == 1 and now[-1] < 1:
        top = int(now.argmax())
        return Cause(
            "stuck",
            f"is {names[top]} in every row, against {percent(then[top])} in training",
            {"value": names[top][1:-1]},
        )
    moved = np.argsort(-np.abs(now - then), kind="stable")[: min(3, len(reference.labels))]
    changes = listed(f"{names[index]} is {percent(now[index])} (was {percent(then[index])})" for index in moved)
    return Cause("label_mix", f"has a different mix of labels: {changes}")


def _new_labels(column: Comparison, reference: Labels, share: float) -> Cause:
    unlisted = column.values.filter(pa.array(reference.cells(column.values) == len(reference.labels)))
    counts = Counter(unlisted.cast(pa.string()).to_pylist())
    known = {"".join(label.casefold().split()): label for label in reference.labels}
    twins = {label: known[key] for label in counts if (key := "".join(label.casefold().split())) in known}
    respelt = 2 * sum(counts[label] for label in twins) > counts.total()
    shown = [label for label, count in counts.most_common(5) if is_label(label, count) and count > counts.total() / 50]
    age = "rare or absent in training" if reference.others else "never seen in training"
    message = f"has labels {age} in {percent(share)} of its values"
    message += (
        ": " + listed((f'"{label}" ({percent(counts[label] / len(column.values))})' for label in shown), len(counts))
        if shown
        else ""
    )
    if respelt:
        example = twins[max(twins, key=counts.__getitem__)]
        message += f'; they differ only in case or spacing from known ones such as "{example}"'
    return Cause("new_labels", message, {"share": share, "labels": shown, "respelt": respelt}, is_fault=respelt)


def number_cause(name: str, columns: Mapping[str, Comparison]) -> Cause:
    """`columns` are all the numeric ones, those that alarm first."""
    column = columns[name]
    reference = _reference(column)
    value, count = column.mode
    if count >= 0.98 * len(column.values) and column.pile_up:
        return Cause(
            "stuck",
            f"is stuck at {number(value)}; its training median is {number(reference.median)}",
            {"value": value},
        )
    repairs = [*_repairs(column), *_swaps(name, columns)]
    misfits = [penalty + _misfit(repaired) for _, repaired, penalty in repairs]
    best = int(np.argmin(misfits))
    cause = repairs[best][0]
    explained = misfits[best] < 0.6 * _misfit(column) or not repairs[best][1].alarms
    return cause if explained else _described(column)


def _repairs(column: Comparison) -> Iterator[tuple[Cause, Comparison, float]]:
    """Each cause, the column with it undone, and a handicap: a free parameter can fit by luck."""
    reference, x = _reference(column), column.values
    usual, own = reference.quantiles(GRID), column.quantiles
    medians = f"median {number(float(np.median(x)))} against {number(reference.median)}"
    offset = float(np.median(own - usual))
    yield _shift(column), column.of(x - offset), 2
    middle = float(np.median(x))
    if (width := _width(own) / (_width(usual) or 1)) > 0:
        yield (
            _spread(column),
            column.of(reference.median + (x - middle) / width) if abs(log(width)) > 0.3 else column,
            2 + _noise_handicap(column),
        )
    yield Cause("sign_flip", f"has the opposite sign of its training values ({medians})"), column.of(-x), 0
    for factor, penalty in _factors(np.abs(own), np.abs(usual)):
        size = f"about {number(factor, 3)} times" if factor > 1 else f"about 1/{number(1 / factor, 3)} of"
        yield (
            Cause("unit_change", f"is {size} its training values ({medians})", {"factor": factor}),
            column.of(x / factor),
            penalty,
        )
    yield from _partial_unit_changes(column, np.abs(usual))
    value, count = column.mode
    if column.pile_up:
        share = float(reference.training[reference.cells(np.array([value]))[0]] / reference.training.sum())
        rest = x[x != value]
        kept = round(len(rest) * share / (1 - share)) if value in reference.edges and share < 1 else 0
        message = (
            f"is exactly {number(value, 9)} in {percent(count / len(x))} of its values, as if that stood for missing"
        )
        yield (
            Cause("sentinel", message, {"value": value, "share": count / len(x)}),
            column.of(np.append(rest, [value] * kept)),
            0,
        )


def _noise_handicap(column: Comparison) -> float:
    return 0


def _factors(own: Floats, usual: Floats) -> Iterator[tuple[float, float]]:
    """Known conversions near the observed ratio, and the ratio itself if no real change could be so large."""
    own, usual = own[own > 0], usual[usual > 0]
    if len(own) and len(usual):
        ratio = float(np.exp(np.log(own).mean() - np.log(usual).mean()))
        for factor in np.concatenate([FACTORS, 1 / FACTORS]):
            if abs(log(factor / ratio)) < 0.7:
                yield float(factor), 0 if np.log10(factor) % 1 == 0 else 1
        if abs(log(ratio)) > log(4):
            yield float(f"{ratio:.3g}"), 4


def _partial_unit_changes(column: Comparison, usual: Floats) -> Iterator[tuple[Cause, Comparison, float]]:
    x, reference = column.values, _reference(column)
    size, smallest = np.abs(x), usual.min() * (reference.edges[0] > 0 or reference.edges[-1] < 0)
    for odd in (size > 2 * usual.max(), (size < smallest / 2) & (size > 0)):
        if 0 < odd.mean() < 0.9 and len(np.unique(x[odd])) > 2:
            for factor, penalty in _factors(size[odd], usual):
                amount = f"about {number(factor, 3)} times" if factor > 1 else f"about 1/{number(1 / factor, 3)} of"
                cause = Cause(
                    "unit_change",
                    f"is {amount} its training values in {percent(odd.mean())} of rows",
                    {"factor": factor, "share": float(odd.mean())},
                )
                yield cause, column.of(np.where(odd, x / factor, x)), penalty + 3


def _swaps(name: str, columns: Mapping[str, Comparison]) -> Iterator[tuple[Cause, Comparison, float]]:
    column = columns[name]
    for other_name, other in list(columns.items())[:SWAP_CANDIDATES]:
        if other_name == name or not other.has_values:
            continue
        here, there = column.of(other.values), other.of(column.values)
        if not here.alarms and not there.alarms:
            cause = Cause(
                "swapped",
                f"seems to be swapped with {other_name}: each has the other's training values",
                {"other": other_name},
            )
            yield (
                cause,
                here,
                _misfit(there) - _misfit(other) if other.alarms else max(_misfit(there) - _misfit(other), -3) + 1,
            )


def _misfit(column: Comparison) -> float:
    """How far the statistics are from ordinary, summed so that no single one decides."""
    reference = _reference(column)
    if not len(column.values):
        return np.inf
    usual = reference.statistics(reference.measure(reference.quantiles(GRID), np.zeros(len(GRID), np.int64), 1))
    noise, total = sqrt(1 / len(column.values) + 0.003), 0.0
    for name, value in column.statistics.items():
        if name in column.bands:
            low, low_length, high, high_length = column.bands[name]
            distance = abs(value - (low + high) / 2) / max((high - low) / 4, (low_length + high_length) / 2, noise)
        else:
            distance = abs(value - float(usual[name][0])) / noise
        total += np.log1p(distance**2 / 2)
    return float(total)


def _described(column: Comparison) -> Cause:
    """No single fault explains it, so say what moved most."""
    alarms, reference = column.alarms, _reference(column)
    own, usual = column.quantiles, reference.quantiles(GRID)
    change = reference.level(own) - reference.level(usual)
    central = change[len(GRID) // 10 : -len(GRID) // 10]
    if np.abs(central).mean() < 0.15 and (share := _outlier_shares(column)) and "outliers" in alarms:
        return Cause(
            "outlier_rate",
            f"is outside its fences in {percent(share[0])} of its values, against {percent(share[1])} in training",
            {"share": share[0]},
        )
    if abs(change.mean()) > 0.8 * np.abs(change).mean():
        return _shift(column)
    if abs(log(max(_width(own), 1e-300) / (_width(usual) or 1))) > 0.3:
        return _spread(column)
    quartiles = [" / ".join(number(float(q), 4) for q in each[[50, 100, 150]]) for each in (own, usual)]
    return Cause("shape", f"has a different shape: quartiles {quartiles[0]}, against {quartiles[1]} in training")


def _shift(column: Comparison) -> Cause:
    reference = _reference(column)
    what, now, then = "median", float(np.median(column.values)), reference.median
    if now == then:
        what, now, then = "mean", float(column.values.mean()), reference.mean
    return Cause(
        "shift",
        f"is {'higher' if now > then else 'lower'} than in training: {what} {number(now)} against {number(then)}",
    )


def _spread(column: Comparison) -> Cause:
    own, usual = column.quantiles, _reference(column).quantiles(GRID)
    ranges = [f"{number(float(each[10]), 4)} to {number(float(each[-11]), 4)}" for each in (own, usual)]
    way = "more" if _width(own) > _width(usual) else "less"
    return Cause(
        "spread",
        f"varies {way} than in training: nine values in ten lie from {ranges[0]}, against {ranges[1]}",
    )


def _outlier_shares(column: Comparison) -> tuple[float, float] | None:
    reference = _reference(column)
    score, counts = reference.scores[reference.score_names.index("outliers")], column.measured.counts[0]
    return (
        (float(score @ counts / counts.sum()), float(score @ reference.training / reference.training.sum()))
        if reference.fences
        else None
    )


def _width(quantiles: Floats) -> float:
    return float(np.abs(quantiles - np.median(quantiles)).mean())


def _reference(column: Comparison) -> Numbers:
    assert isinstance(column.watched.reference, Numbers)
    return column.watched.reference
