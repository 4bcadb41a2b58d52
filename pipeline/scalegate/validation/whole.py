"""The rules whose verdict on a row depends on other rows. They are judged first, over the whole table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from scalegate.core.chunk import NO_ROWS, Chunk, Failure, Hashes, Ints, concatenate
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import UNTYPED, Duplicates, Rule, Schema
from scalegate.core.wording import listed
from scalegate.errors import ConfigError
from scalegate.summaries.merge import Scanner
from scalegate.summaries.repeats import find, repeated_hashes, row_hashes
from scalegate.validation import checks
from scalegate.validation.words import STEPS, breach, describe

MAX_WHOLE_BYTES = 4 * 2**30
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
        for failure in self.failures:
            if len(rows := chunk.rows_at(failure.rows)):
                yield replace(failure, rows=rows)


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
        if len(repeats := _repeats(scanner(key), schema, key, policy)):
            column, reason = (key[0], "is not unique") if len(key) == 1 else (None, f"({listed(key)}) is not unique")
            words = "" if column else f"the combination of {listed(key)} is not unique"
            verdicts.failures.append(Failure(column, Kind.UNIQUE, reason, repeats, words=words))
    if rules := schema.all_rules(lambda rule: not checks.is_row_wise(rule)):
        alone = all(name is not None and getattr(rule.check, "groupby", None) is None for name, rule in rules)
        names = [name for name, _ in rules if name is not None] if alone else None
        held = scanner(names)(partial(_hold, listed(describe(rule) for _, rule in rules)))
        _judge_checks(schema, rules, concatenate(held.chunks), verdicts)
    return verdicts


def _judge_checks(schema: Schema, rules: list[tuple[str | None, Rule]], table: Chunk, verdicts: Verdicts) -> None:
    frame = checks.declared_frame(table, schema)
    for name, rule in rules:
        if not len(table) or (name is not None and name not in table):
            continue
        check = checks.rebuild(rule, UNTYPED if name is None else schema.columns[name].dtype)
        subject = f"{name or 'the table'} as a whole"
        try:
            rows = checks.failing_rows(rule, check, frame, name)
        except checks.CheckCrashed as crash:
            if name is not None or not checks.lacks_a_column(table, schema):
                verdicts.findings.append(Kind.CHECK.fail(f"{subject} {crash}. {STEPS[Kind.CHECK_ERROR]}", name))
            continue
        if rows is None:
            message = f"{subject} {breach(rule)}. {STEPS[Kind.CHECK]}"
            verdicts.findings.append(Kind.CHECK.finding("warn" if rule.warn else "fail", message, name))
        elif len(rows):
            verdicts.failures.append(checks.rule_failure(rule, name, table.positions[rows]))


def _hold(needed_by: str, chunk: Chunk) -> _Held:
    rows = chunk.where(chunk.was_read(())).only(list(chunk.arrays))
    return _Held([rows], sum(array.nbytes for array in rows.arrays.values()), needed_by)


def _repeats(scan: Scanner, schema: Schema, key: Sequence[str], policy: Duplicates) -> Ints:
    """Hashes, at 8 bytes a row, find the suspects; their real values then decide."""
    repeated = repeated_hashes(scan, lambda chunk: row_hashes(key, _with_key(schema, key, chunk)))
    if not len(repeated):
        return NO_ROWS
    suspects = concatenate(scan(partial(_suspects, schema, key, repeated)))
    return suspects.positions[suspects.frame().duplicated(keep=KEEP[policy]).to_numpy()]


def _suspects(schema: Schema, key: Sequence[str], repeated: Hashes, chunk: Chunk) -> list[Chunk]:
    rows = _with_key(schema, key, chunk)
    is_repeated, _ = find(row_hashes(key, rows), repeated)
    return [rows.where(is_repeated).only(key)]


def _with_key(schema: Schema, key: Sequence[str], chunk: Chunk) -> Chunk:
    """The rows whose key could be read. A file that lacks a required one of its columns, or all, has none."""
    has_key = any(name in chunk for name in key) and not checks.lacks_a_column(chunk, schema, key)
    return chunk.where(chunk.was_read(key)) if has_key else chunk.at(NO_ROWS)
