"""The rules about which columns a table has."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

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
    renamed = _renamed(missing, extra)
    for name in missing[:LIST_LIMIT]:
        if found := renamed.get(name):
            alias = json.dumps({found[0]: name}, ensure_ascii=False)
            step = f"Rename {'it' if len(found) == 1 else 'the right one'}, or set read.aliases: {alias}"
            yield Kind.MISSING_COLUMN.fail(f'{where}column "{name}" is missing; found {quoted(found)}. {step}', name)
        else:
            step = "Add it, or give it required: false in the schema"
            yield Kind.MISSING_COLUMN.fail(f'{where}column "{name}" is missing. {step}', name)
    explained = {name for found in renamed.values() for name in found}
    extra, undeclared = ([name for name in names if name not in explained] for names in (extra, undeclared))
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
        them = "it" if len(undeclared) == 1 else "them"
        step = f"Remove {them}, or add {them} to the schema"
        if optional:
            step = f"If that is a new name for {quoted(optional)}, rename {them}; if not, add {them} to the schema"
        message = f"{where}the schema is strict and does not have {quoted(undeclared)}. {step}"
        yield Kind.EXTRA_COLUMN.fail(message, undeclared[0] if len(undeclared) == 1 else None)
    elif extra and schema.columns and not missing:
        fate = "dropped" if schema.strict == "filter" else "passed through unchecked"
        yield Kind.EXTRA_COLUMN.info(f"{where}not in the schema, so {fate}: {quoted(extra)}")
    expected = [name for name in declared if name in present]
    if schema.ordered and [name for name in header if name in declared] != expected:
        message = f"{where}the schema is ordered, and wants the columns as {quoted(expected)}. Reorder them"
        yield Kind.COLUMN_ORDER.fail(message)


def _renamed(missing: Sequence[str], extra: Sequence[str]) -> dict[str, list[str]]:
    """For each missing column, the unknown ones that it may have become: one that is spelt alike, or else any other.

    >>> _renamed(["temp", "dewp"], ["dew_point", "Temp_F"])
    {'temp': ['Temp_F'], 'dewp': ['dew_point']}
    """
    others, renamed = list(extra), {}
    for name in missing[:LIST_LIMIT]:
        by_case = {other.casefold(): other for other in others}
        for alike in get_close_matches(name.casefold(), by_case, n=1):
            renamed[name] = [by_case[alike]]
            others.remove(by_case[alike])
    return {name: renamed.get(name, others) for name in missing}
