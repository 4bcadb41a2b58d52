"""The rules about which columns a table has."""

import re
from collections.abc import Iterator, Sequence

from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Schema
from scalegate.core.wording import LIST_LIMIT, quoted


def header_findings(schema: Schema, header: Sequence[str], where: str) -> Iterator[Finding]:
    """`where` is a file's name and a colon when the table has several files, and otherwise empty."""
    present = set(header)
    declared = dict.fromkeys(schema.columns if schema.declared is None else schema.declared)
    undeclared = [name for name in header if name not in declared]
    extra = [name for name in header if name not in schema.columns]
    absent = [name for name in schema.columns if name not in present]
    missing = [name for name in absent if schema.columns[name].required]
    instead = f"; found {quoted(extra)}" if extra else ""
    for name in missing[:LIST_LIMIT]:
        message = (
            f'{where}column "{name}" is missing{instead}. Rename or add it, or give it required: false in the schema'
        )
        yield Kind.MISSING_COLUMN.fail(message, name)
    if others := missing[LIST_LIMIT:]:
        yield Kind.MISSING_COLUMN.fail(f"{where}these columns are missing too: {quoted(others)}")
    if optional := [name for name in absent if name not in missing]:
        yield Kind.ABSENT_COLUMN.info(f"{where}optional and absent, so not judged: {quoted(optional)}")
    if newcomers := [name for name in extra if any(re.match(pattern, name) for pattern in schema.patterns)]:
        message = (
            f"{where}{quoted(newcomers)} would come under a regex of the schema, but was not there to be fitted. Refit"
        )
        yield Kind.UNFITTED_COLUMN.fail(message, newcomers[0] if len(newcomers) == 1 else None)
    elif undeclared and schema.strict is True:
        message = f"{where}the schema is strict and does not have {quoted(undeclared)}. Remove them, or add them to it"
        yield Kind.EXTRA_COLUMN.fail(message, undeclared[0] if len(undeclared) == 1 else None)
    elif extra and schema.columns and not missing:
        fate = "dropped" if schema.strict == "filter" else "passed through unchecked"
        yield Kind.EXTRA_COLUMN.info(f"{where}not in the schema, so {fate}: {quoted(extra)}")
    expected = [name for name in declared if name in present]
    if schema.ordered and [name for name in header if name in declared] != expected:
        message = f"{where}the schema is ordered, and wants the columns as {quoted(expected)}. Reorder them"
        yield Kind.COLUMN_ORDER.fail(message)
