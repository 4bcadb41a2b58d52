"""The rules that can be judged one chunk at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import Chunk, Failure, Ints, to_mask, to_series
from scalegate.core.finding import Kind
from scalegate.core.schema import UNTYPED, Column, Rule, Schema
from scalegate.core.wording import LIST_LIMIT, number
from scalegate.validation.checks import (
    COMPARISONS,
    RANGES,
    CheckCrashed,
    as_declared,
    declared_frame,
    describe,
    failing_rows,
    is_row_wise,
    rebuild,
)

if TYPE_CHECKING:
    from pandera.pandas import Check

NO_ROWS = np.empty(0, np.int64)


@dataclass
class _Judge:
    """One rule for one type. pandera sees a few witnesses first, and every row only if they fail."""

    rule: Rule
    column: Column
    proven: list[tuple[Any, Any]] = field(default_factory=list)
    labels: pa.Array | None = None

    @cached_property
    def check(self) -> Check:
        return rebuild(self.rule, self.column.dtype)

    def failing(self, chunk: Chunk, name: str) -> Ints:
        array = chunk.column(name)
        if self.rule.args is not None and self.rule.ignore_na:
            if pa.types.is_dictionary(array.type):
                bad = NO_ROWS if self._are_proven(array.dictionary) else self._ask(array.dictionary)
                self.labels = self.labels if len(bad) else array.dictionary
                return np.flatnonzero(to_mask(pc.is_in(array.indices, pa.array(bad)))) if len(bad) else NO_ROWS
            if self.rule.name in RANGES and self._has_ends and self._ends_pass(chunk, name):
                return NO_ROWS
        return self._ask(array)

    @property
    def _has_ends(self) -> bool:
        """Whether Arrow can find the least and greatest value, in the order that the check goes by."""
        return not self.column.ordered and self.column.dtype not in (UNTYPED, "timedelta")

    def _are_proven(self, labels: pa.Array) -> bool:
        return self.labels is not None and not pc.is_in(labels, self.labels).false_count

    def _ends_pass(self, chunk: Chunk, name: str) -> bool:
        array = chunk.column(name)
        if pa.types.is_floating(array.type):
            low, high = chunk.ends(name).tolist()
        elif pa.types.is_integer(array.type):
            low, high = pc.min_max(array).as_py().values()
        else:
            return not len(self._ask(pa.array(list(pc.min_max(array).values()), array.type)))
        if low is None or low != low:
            return True
        for known_low, known_high in self.proven[:1]:
            if known_low <= low and high <= known_high:
                return True
            low, high = min(low, known_low), max(high, known_high)
        passed = not len(self._ask(pa.array([low, high], array.type)))
        if passed:
            self.proven[:] = [(low, high)]
        return passed

    def _ask(self, array: pa.Array) -> Ints:
        cells = to_series(array)
        if self.rule.args is None or self.rule.name in COMPARISONS:
            cells = as_declared(cells, self.column)
        rows = failing_rows(self.check, cells)
        return np.arange(len(array)) if rows is None else rows


class RowRules:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        shared: dict[object, _Judge] = {}  # a wide table repeats one rule, and what it proves holds for all
        self._judges = []
        for name, column in schema.columns.items():
            for rule in filter(is_row_wise, column.rules):
                key = repr(rule), id(rule.check), column.dtype, column.categories, column.ordered
                self._judges.append((name, shared.setdefault(key, _Judge(rule, column))))
        self._frame_rules = [rule for rule in schema.rules if is_row_wise(rule)]

    def failures(self, chunk: Chunk) -> list[Failure]:
        """Every failure of the chunk as it was read. A cell that could not be read fails for that alone."""
        if not len(chunk):
            return []
        found = list(chunk.failures)
        for column, kind, reason, broken, warn in self._broken(chunk):
            if len(rows := chunk.without_unread(broken, column)):
                found.append(Failure(column, kind, reason, rows, self._shown(chunk, column, rows), warn))
        return found

    def _broken(self, chunk: Chunk) -> Iterator[tuple[str | None, Kind, str, Ints, bool]]:
        for name, column in self._schema.columns.items():
            if not column.nullable and name in chunk and _may_have_nulls(chunk, name):
                yield name, Kind.NULL, "is missing", np.flatnonzero(chunk.missing(name)), False
        asked: list[tuple[str | None, Rule, _Judge | None]] = [(n, j.rule, j) for n, j in self._judges if n in chunk]
        for owner, rule, judge in asked + [(None, rule, None) for rule in self._frame_rules]:
            try:
                rows = judge.failing(chunk, owner) if judge and owner is not None else self._failing_frame(rule, chunk)
            except CheckCrashed as crash:
                yield (owner, Kind.CHECK_ERROR, f"made {describe(rule)} raise {crash}", np.arange(len(chunk)), False)
            else:
                if len(rows):
                    yield (
                        owner,
                        Kind.CHECK,
                        f"{'fails' if owner else 'the row fails'} {describe(rule)}",
                        rows,
                        rule.warn,
                    )

    def _failing_frame(self, rule: Rule, chunk: Chunk) -> Ints:
        rows = failing_rows(rebuild(rule, UNTYPED), declared_frame(chunk, self._schema))
        return np.arange(len(chunk)) if rows is None else rows

    def _shown(self, chunk: Chunk, column: str | None, rows: Ints) -> list[str]:
        """Numbers may be quoted in a report. Text may be private, and stays in the quarantine file."""
        if column is None or not self._schema.columns[column].is_number:
            return []
        return ["" if np.isnan(value) else number(value, 7) for value in chunk.numbers(column)[rows[:LIST_LIMIT]]]


def _may_have_nulls(chunk: Chunk, name: str) -> bool:
    array = chunk.column(name)
    return bool(array.null_count or (pa.types.is_floating(array.type) and not chunk.is_full(name)))
