"""The rules that can be judged one chunk at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import NO_ROWS, Chunk, Failure, Ints, to_mask, to_series
from scalegate.core.finding import Kind
from scalegate.core.schema import UNTYPED, Column, Rule, Schema
from scalegate.core.wording import LIST_LIMIT, number
from scalegate.validation import checks
from scalegate.validation.shortcuts import Test, surely_passes

if TYPE_CHECKING:
    from scalegate.validation.pandera_api import Check

FEW_LABELS = 2000  # pandera is quicker than Python for more


@dataclass
class _ColumnRule:
    """One rule for one type. A few witnesses are judged first, and every row only if they fail."""

    rule: Rule
    column: Column
    proven_ends: tuple[Any, Any] | None = None
    proven_labels: pa.Array | None = None

    @cached_property
    def check(self) -> Check:
        return checks.rebuild(self.rule, self.column.dtype)

    @cached_property
    def _shortcut(self) -> Test | None:
        return surely_passes(self.column.model_copy(update={"rules": (self.rule.model_copy(update={"warn": False}),)}))

    def _surely_pass(self, witnesses: list[Any]) -> bool:
        return self._shortcut is not None and all(map(self._shortcut, witnesses))

    def failing(self, name: str, chunk: Chunk) -> Ints:
        array = chunk.column(name)
        if self.rule.args is not None and self.rule.ignore_na:
            if pa.types.is_dictionary(array.type):
                return self._failing_labels(array)
            if self.rule.name in checks.RANGES and self._has_ends and self._ends_pass(chunk, name):
                return NO_ROWS
        return self._ask(array)

    @property
    def _has_ends(self) -> bool:
        """Whether Arrow can find the least and greatest value, in the order that the check goes by."""
        return not self.column.ordered and self.column.dtype not in (UNTYPED, "timedelta")

    def _failing_labels(self, coded: pa.DictionaryArray) -> Ints:
        if self.proven_labels is None or pc.is_in(coded.dictionary, self.proven_labels).false_count:
            are_sure = len(coded.dictionary) <= FEW_LABELS and self._surely_pass(coded.dictionary.to_pylist())
            if not are_sure and len(bad := self._ask(coded.dictionary)):
                return np.flatnonzero(to_mask(pc.is_in(coded.indices, pa.array(bad))))
            self.proven_labels = coded.dictionary
        return NO_ROWS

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
        if proven := self.proven_ends:
            low, high = min(low, proven[0]), max(high, proven[1])
            if (low, high) == proven:
                return True
        passed = self._surely_pass([low, high]) or not len(self._ask(pa.array([low, high], array.type)))
        if passed:
            self.proven_ends = low, high
        return passed

    def _ask(self, array: pa.Array) -> Ints:
        cells = to_series(array)
        if self.rule.args is None or self.rule.name in checks.COMPARISONS:
            cells = checks.as_declared(cells, self.column)
        rows = checks.failing_rows(self.rule, self.check, cells)
        return np.arange(len(array)) if rows is None else rows


class RowRules:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        shared: dict[object, _ColumnRule] = {}  # a wide table repeats one rule, and what it proves holds for all
        self._rules: list[tuple[str | None, Rule, Callable[[Chunk], Ints]]] = []
        for name, rule in schema.all_rules(checks.is_row_wise):
            if name is None:
                self._rules.append((name, rule, partial(self._failing_frame, rule)))
            else:
                column = schema.columns[name]
                key = repr(rule), id(rule.check), column.dtype, column.categories, column.ordered
                judge = shared.setdefault(key, _ColumnRule(rule, column))
                self._rules.append((name, rule, partial(judge.failing, name)))

    def failures(self, chunk: Chunk) -> list[Failure]:
        """Every failure of the chunk as it was read. A cell that could not be read fails for that alone."""
        if not len(chunk):
            return []
        failures = list(chunk.failures)
        for failure in self._broken(chunk):
            if len(rows := chunk.without_unread(failure.rows, failure.column)):
                failures.append(replace(failure, rows=rows, details=self._shown(chunk, failure.column, rows)))
        return failures

    def _broken(self, chunk: Chunk) -> Iterator[Failure]:
        for name, column in self._schema.columns.items():
            if not column.nullable and name in chunk and _may_have_nulls(chunk, name):
                yield Failure(name, Kind.NULL, "is missing", np.flatnonzero(chunk.missing(name)))
        for owner, rule, failing in self._rules:
            try:
                if (owner is None or owner in chunk) and len(rows := failing(chunk)):
                    yield checks.rule_failure(rule, owner, rows)
            except checks.CheckCrashed as crash:
                if owner is not None or not checks.lacks_a_column(chunk, self._schema):
                    yield Failure(owner, Kind.CHECK_ERROR, str(crash), np.arange(len(chunk)))

    def _failing_frame(self, rule: Rule, chunk: Chunk) -> Ints:
        rows = checks.failing_rows(rule, checks.rebuild(rule, UNTYPED), checks.declared_frame(chunk, self._schema))
        return np.arange(len(chunk)) if rows is None else rows

    def _shown(self, chunk: Chunk, column: str | None, rows: Ints) -> list[str]:
        """Numbers may be quoted in a report. Text may be private, and stays in the quarantine file."""
        if column is None or not self._schema.columns[column].is_number:
            return []
        return ["" if np.isnan(value) else number(value, 7) for value in chunk.numbers(column)[rows[:LIST_LIMIT]]]


def _may_have_nulls(chunk: Chunk, name: str) -> bool:
    array = chunk.column(name)
    return bool(array.null_count or (pa.types.is_floating(array.type) and not chunk.is_full(name)))
