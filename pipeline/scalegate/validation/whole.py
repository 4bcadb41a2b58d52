"""The rules whose verdict on a row depends on other rows. They are judged first, over the whole table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from scalegate.core.chunk import Chunk, Failure, Hashes, Ints, concatenate, mix
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import UNTYPED, Duplicates, Rule, Schema
from scalegate.core.wording import listed
from scalegate.errors import ConfigError
from scalegate.summaries.merge import Scanner
from scalegate.validation.checks import CheckCrashed, declared_frame, describe, failing_rows, is_row_wise, rebuild

MAX_WHOLE_BYTES = 4 * 2**30
HASH_BUCKETS = 16
KEEP: dict[Duplicates, Literal["first", "last", False]] = {
    "all": False,
    "exclude_first": "first",
    "exclude_last": "last",
}


@dataclass(frozen=True)
class Verdicts:
    """The `rows` of these failures are positions in the table."""

    failures: list[Failure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def within(self, chunk: Chunk) -> Iterator[Failure]:
        for failure in self.failures if len(chunk) else ():
            first, last = failure.rows.searchsorted([chunk.positions[0], chunk.positions[-1] + 1])
            if first < last:
                rows = chunk.positions.searchsorted(failure.rows[first:last])
                yield Failure(failure.column, failure.kind, failure.reason, rows, warn=failure.warn)


@dataclass(frozen=True)
class _Held:
    """Rows gathered for a check that must see them all."""

    chunks: list[Chunk]
    size: int
    needed_by: str

    def __add__(self, other: _Held) -> _Held:
        if self.size + other.size > MAX_WHOLE_BYTES:
            raise ConfigError(
                f"schema: {self.needed_by} must see the whole table, which is over {MAX_WHOLE_BYTES // 2**30} GiB. "
                "If it judges each row alone, give it element_wise=True or use a built-in check."
            )
        return _Held(self.chunks + other.chunks, self.size + other.size, self.needed_by)


def judge_whole(schema: Schema, scanner: Callable[[Sequence[str] | None], Scanner]) -> Verdicts:
    """`scanner` gives a pass over the named columns, or over all."""
    verdicts = Verdicts()
    keys = [((name,), column.unique) for name, column in schema.columns.items() if column.unique]
    for key, policy in keys + [(key, schema.report_duplicates) for key in schema.unique]:
        if len(repeats := _repeats(scanner(key), key, policy)):
            column, reason = (key[0], "is not unique") if len(key) == 1 else (None, f"({listed(key)}) is not unique")
            verdicts.failures.append(Failure(column, Kind.UNIQUE, reason, repeats))
    owners = [*((name, column.rules) for name, column in schema.columns.items()), (None, schema.rules)]
    rules = [(name, rule) for name, column_rules in owners for rule in column_rules if not is_row_wise(rule)]
    if rules:
        alone = all(name is not None and getattr(rule.check, "groupby", None) is None for name, rule in rules)
        names = [name for name, _ in rules if name is not None] if alone else None
        held = scanner(names)(partial(_hold, listed(describe(rule) for _, rule in rules)))
        _judge_checks(schema, rules, concatenate(held.chunks), verdicts)
    return verdicts


def _judge_checks(schema: Schema, rules: list[tuple[str | None, Rule]], table: Chunk, verdicts: Verdicts) -> None:
    frame = declared_frame(table, schema)
    for name, rule in rules:
        if not len(table) or (name is not None and name not in table):
            continue
        check = rebuild(rule, schema.columns[name].dtype if name is not None else UNTYPED)
        reason, warn = f"fails {describe(rule)}", rule.warn
        try:
            rows = failing_rows(check, frame, name)
        except CheckCrashed as crash:
            rows, reason, warn = None, f"made {describe(rule)} raise {crash}", False
        if rows is None:
            message = f"{name or 'the table'} as a whole {reason}"
            severity: Literal["warn", "fail"] = "warn" if warn else "fail"
            verdicts.findings.append(Kind.CHECK.finding(severity, message, name))
        elif len(rows):
            reason = reason if name is not None else f"the row {reason}"
            verdicts.failures.append(Failure(name, Kind.CHECK, reason, table.positions[rows], warn=warn))


def _hold(needed_by: str, chunk: Chunk) -> _Held:
    rows = _readable(chunk, ()).only(list(chunk.arrays))
    return _Held([rows], sum(array.nbytes for array in rows.arrays.values()), needed_by)


def _repeats(scan: Scanner, key: Sequence[str], policy: Duplicates) -> Ints:
    """Hashes, at 8 bytes a row, find the suspects; their real values then decide."""
    buckets = scan(partial(_bucketed_hashes, key))
    shared = []
    for number in sorted(buckets):
        hashes = np.concatenate(buckets.pop(number))
        hashes.sort(kind="stable")
        shared.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
    if not any(map(len, shared)):
        return np.empty(0, np.int64)
    suspects = concatenate(scan(partial(_suspects, key, np.concatenate(shared))))
    return suspects.positions[suspects.frame().duplicated(keep=KEEP[policy]).to_numpy()]


def _bucketed_hashes(key: Sequence[str], chunk: Chunk) -> dict[int, list[Hashes]]:
    if not any(name in chunk for name in key):
        return {}
    hashes = np.sort(_key_hashes(key, _readable(chunk, key)))
    starts = hashes.searchsorted(np.arange(1, HASH_BUCKETS, dtype=np.uint64) * np.uint64(2**64 // HASH_BUCKETS))
    return {number: [part.copy()] for number, part in enumerate(np.split(hashes, starts))}


def _suspects(key: Sequence[str], shared: Hashes, chunk: Chunk) -> list[Chunk]:
    if not any(name in chunk for name in key):
        return []
    rows = _readable(chunk, key)
    hashes = _key_hashes(key, rows)
    return [rows.where(shared.take(shared.searchsorted(hashes), mode="clip") == hashes).only(key)]


def _key_hashes(key: Sequence[str], chunk: Chunk) -> Hashes:
    first, *others = (chunk.hashes(name) for name in key if name in chunk)
    for hashes in others:
        first = mix(first) ^ hashes
    return first


def _readable(chunk: Chunk, columns: Sequence[str]) -> Chunk:
    """Without the rows that could not be split into fields, or whose cell in these columns could not be read."""
    keep = np.ones(len(chunk), bool)
    for failure in chunk.failures:
        if failure.column is None or failure.column in columns:
            keep[failure.rows] = False
    return chunk.where(keep)
