"""One record at a time, for serving. It is a batch of one row, with shortcuts for the usual cells and rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from scalegate.core.chunk import Chunk, Failure
from scalegate.core.finding import Kind
from scalegate.core.wording import listed, quoted
from scalegate.errors import InvalidValue, UnreadableData
from scalegate.jobs.arrays import NumberColumns
from scalegate.jobs.cells import UNREAD, Shortcut, shortcut
from scalegate.jobs.scan import FLAG, Plan
from scalegate.jobs.serving import in_words, read_table
from scalegate.parse.locale import Evidence
from scalegate.parse.values import to_table
from scalegate.steps.encoder import Encoder
from scalegate.validation.header import header_findings
from scalegate.validation.rows import RowRules
from scalegate.validation.shortcuts import Test, surely_passes
from scalegate.validation.whole import judge_whole

Record = Mapping[str, Any]
REMEMBERED_HEADERS = 256
NESTED = (list, tuple, set, dict, np.ndarray)


@dataclass(frozen=True)
class _Header:
    """What follows from a record's keys alone. `names` are those keys as the schema spells them, then any it adds."""

    names: Sequence[str]
    added: tuple[None, ...]
    renames: bool
    shortcuts: Sequence[tuple[str, Shortcut, bool]]
    """Each with whether its column takes a float as it is, which spares the call."""
    tests: Sequence[tuple[str, Test]]
    outputs: dict[str, Any]
    dropped: Sequence[str]
    changed: Sequence[tuple[int, str]]
    flags: Sequence[tuple[int, str]]


class RecordScaler:
    """Works out once whatever does not depend on the record's values. Threads may share it.

    `plan` is one for serving. Without `validate`, a field that feeds no step comes back as it is if it cannot be read.
    """

    def __init__(self, plan: Plan, trims: bool, validate: bool) -> None:
        self._plan, self._trims = plan, trims
        columns, parameters, read = plan.schema.columns, plan.parameters, plan.settings.read
        locale = Evidence(plan.reading()).settle(plan.locale)
        self._shortcuts = {name: shortcut(name, column, read, locale, trims) for name, column in columns.items()}
        self._floats = {name for name in columns if columns[name].dtype == "float64" and not read.missing_in(name)}
        self._must_read = set(columns if validate else plan.inputs)
        self._tests = {name: test for name, column in columns.items() if (test := surely_passes(column))}
        self._rules = RowRules(plan.schema)
        self._scaled = list(parameters)
        self._numbers = NumberColumns(plan, self._scaled)
        fences = [learned.fences.ends or (-inf, inf) for learned in parameters.values()]
        self._lower = np.array([lower for lower, _ in fences])
        self._upper = np.array([upper for _, upper in fences])
        self._dropping = [(index, name) for index, name in enumerate(parameters) if parameters[name].fences.drops_rows]
        self._encoders: list[tuple[str, Encoder, list[str]]] = [
            (name, encoder, encoder.output_columns(name)) for name, encoder in plan.encoders.items()
        ]
        self._header = lru_cache(REMEMBERED_HEADERS)(self._new_header)

    def many(self, records: Sequence[Record]) -> list[dict[str, Any]]:
        results = []
        for index, record in enumerate(records):
            try:
                results.append(self(record))
            except InvalidValue as error:
                raise InvalidValue(f"records[{index}]: {str(error).removeprefix('record: ')}") from None
        return results

    def __call__(self, record: Record) -> dict[str, Any]:
        if type(record) is not dict and not isinstance(record, Mapping):
            raise InvalidValue(f"record: expected a dict, not a {type(record).__name__}. Use apply for a table.")
        header = self._header(tuple(record))
        sent = dict(zip(header.names, (*record.values(), *header.added), strict=True)) if header.renames else record
        row, unread = header.outputs.copy(), []
        row.update(sent)
        for name, read, takes_floats in header.shortcuts:
            cell = row[name]
            if not (takes_floats and type(cell) is float and cell == cell):
                row[name] = value = read(cell)
                if value is UNREAD:
                    unread.append(name)
        if unread:
            row |= self._read(sent, unread)
        doubtful = [name for name, passes in header.tests if not passes(row[name])]
        if doubtful or self._plan.schema.rules:
            self._ask_pandera(sent, doubtful)

        values = np.array([*map(row.get, self._scaled)], float)
        scaled = self._numbers.scaled(values).tolist()
        outside = ((values < self._lower) | (values > self._upper)).tolist()
        for index, name in self._dropping:
            if outside[index] and self._plan.drops_outliers:
                raise _refusal(
                    f'"{name}" is outside its fences', "Its outlier action is quarantine: flag or clip instead"
                )

        for name, encoder, outputs in self._encoders:
            row.update(zip(outputs, encoder.apply_one(row.get(name))))  # noqa: B905
        for index, name in header.changed:
            value = scaled[index]
            row[name] = value if value == value else None  # NaN alone differs from itself, and `isnan` is slower
        for name in header.dropped:
            del row[name]
        for index, flag in header.flags:
            row[flag] = outside[index]
        row[FLAG] = True in outside
        return row

    def _new_header(self, keys: tuple[Any, ...]) -> _Header:
        plan, schema = self._plan, self._plan.schema
        try:
            spelt = plan.reading().rename([str(key) for key in keys])
        except UnreadableData as error:
            raise InvalidValue(f"record: {error}.") from None
        names = [name if name in schema.columns else key for key, name in zip(keys, spelt, strict=True)]
        if clash := plan.made_columns.intersection(names):
            raise _refusal(f"it has {quoted(sorted(clash))}, so it may be scaled already", "Send the raw record")
        required = [name for name, column in schema.columns.items() if column.required and name not in names]
        added = [name for name in required if schema.add_missing_columns and schema.columns[name].can_be_added]
        if missing := sorted(set(required) - set(added)):
            raise _refusal(f"it lacks {quoted(missing)}", "Send every field, with None for an unknown value")
        for finding in header_findings(schema, [*spelt, *added], ""):
            if finding.severity == "fail":
                raise InvalidValue(f"record: {finding.message}.")
        names += added
        unwanted = {name for name in names if schema.strict == "filter" and name not in schema.columns}
        present = [name for name in dict.fromkeys([*names, *plan.completed]) if name not in unwanted]
        outputs = dict.fromkeys(plan.output_columns(present))
        return _Header(
            names=names,
            added=(None,) * len(added),
            renames=tuple(names) != keys,
            shortcuts=[(name, self._shortcuts[name], name in self._floats) for name in names if name in schema.columns],
            tests=[(name, self._tests[name]) for name in names if name in self._tests],
            outputs=outputs,
            dropped=[name for name in names if name not in outputs],
            changed=[
                (index, name) for index, name in enumerate(self._scaled) if name in outputs and plan.changes(name)
            ],
            flags=[(self._scaled.index(name), flag) for flag, name in plan.column_flags.items() if name in outputs],
        )

    def _read(self, sent: Record, names: Sequence[str]) -> dict[str, Any]:
        """The long way, for cells that no shortcut took."""
        chunk = self._chunk(sent, names)
        self._refuse([failure for failure in chunk.failures if failure.column in self._must_read])
        values = {name: chunk.column(name)[0].as_py() for name in names}
        as_sent = {str(failure.column): sent[str(failure.column)] for failure in chunk.failures}
        return {name: value if value == value else None for name, value in values.items()} | as_sent

    def _ask_pandera(self, sent: Record, doubtful: Sequence[str]) -> None:
        schema = self._plan.schema
        known = [name for name in sent if name in schema.columns]
        sees_others = schema.all_rules(lambda rule: rule.args is None)
        chunk = self._chunk(sent, known if schema.rules or sees_others else doubtful)
        # A check that gives one verdict for a whole column, such as on its mean, says nothing of a record.
        failures = self._rules.failures(chunk) + judge_whole(schema, lambda _: lambda scan: scan(chunk)).failures
        if len(known) < len(schema.columns):  # a check of whole rows may want the target
            failures = [each for each in failures if each.column is not None or each.kind != Kind.CHECK_ERROR]
        self._refuse(failures)

    def _chunk(self, sent: Record, names: Sequence[str]) -> Chunk:
        for name in names:
            if name in self._must_read and self._plan.reading().types[name] and isinstance(sent[name], NESTED):
                raise _refusal(f'"{name}" is a {type(sent[name]).__name__}', "Send a single value")
        cells = [sent[name] for name in names]
        columns = ([None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell] for cell in cells)
        return read_table(self._plan, to_table(names, columns), 1, self._trims)

    def _refuse(self, failures: Sequence[Failure]) -> None:
        if failures:
            raise _refusal(listed(map(in_words, failures)), "Correct the record, or change the schema")


def _refusal(fact: str, step: str) -> InvalidValue:
    return InvalidValue(f"record: {fact}. {step}.")
