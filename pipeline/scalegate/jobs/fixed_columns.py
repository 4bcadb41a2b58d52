"""Giving every output of a version the same columns and types, so that a folder of them reads as one table."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from scalegate.config.models import Read
from scalegate.core.chunk import Chunk, Failure, plain
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import UNTYPED, Schema
from scalegate.core.wording import LIST_LIMIT, quoted
from scalegate.parse.cells import MIXED, as_text, is_text
from scalegate.parse.convert import PLAIN, Converter
from scalegate.version.artifact import Artifact
from scalegate.write.formats import decoded


@dataclass(frozen=True)
class FixedColumns:
    """`types` are those of the version's columns as the fit read them. One that showed no type is text."""

    types: dict[str, pa.DataType]
    untyped: frozenset[str]

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        stored = {name: pa.ipc.read_schema(pa.py_buffer(b64decode(text))) for name, text in artifact.open_types.items()}
        opened = {name: schema.types[0] for name, schema in stored.items()}
        return cls(artifact.schema_.types(artifact.schema_.columns) | opened, frozenset(opened))

    def noting_strays(self, chunk: Chunk, schema: Schema) -> Chunk:
        """The chunk, with a warning for each column that is left out, unless the schema drops or refuses it anyway."""
        strays = [name for name in chunk.arrays if name not in self.types and name not in schema.withheld]
        if not strays or any(note.severity == "fail" for note in chunk.notes):
            return chunk
        notes = (note for note in chunk.notes if note.kind != Kind.EXTRA_COLUMN)
        return replace(chunk, notes=(*notes, *_left_out(strays)))

    def conform(self, chunk: Chunk, scaled: Sequence[str]) -> tuple[Chunk, list[Failure]]:
        """The chunk with exactly these columns, and the rows that an edited schema lets in but the types cannot hold.

        The `scaled` columns come out as floats whatever they are read as.
        """
        convert, arrays, chunk = Converter(Read(), PLAIN), {}, chunk.with_nulls(self.types)
        for name, kind in self.types.items():
            array = chunk.arrays[name]
            if name in self.untyped:
                arrays[name] = _retyped(name, array, kind, convert.failures)
            elif array.type == kind or name in scaled:
                arrays[name] = array
            elif pa.types.is_string(kind):
                arrays[name] = _text(array)
            else:
                arrays[name] = convert(name, array, kind)
        failures = [replace(each, reason=f"{each.reason}, as this version writes it") for each in convert.failures]
        return replace(chunk, arrays=arrays), failures


def open_types(schema: Schema, found: pa.Schema) -> dict[str, str]:
    """As an artifact stores them. What is text, or shows no type, such as a list of nulls, is left to be text."""
    untyped = (
        field for field in decoded(found) if (column := schema.columns.get(field.name)) and column.dtype == UNTYPED
    )
    return {
        field.name: b64encode(pa.schema({"": field.type}).serialize()).decode()
        for field in untyped
        if not (is_text(field.type) or field.type == MIXED or re.search(r"(^|: )null\b", str(field.type)))
    }


def _retyped(name: str, array: pa.Array, kind: pa.DataType, failures: list[Failure]) -> pa.Array:
    """Text files hold nested values as JSON. A cell that does not fit becomes null, and a failure."""
    with suppress(pa.ArrowException):
        return plain(array).cast(kind)
    values, misfits = array.to_pylist(), []
    for row, value in enumerate(values):
        try:
            values[row] = pa.scalar(json.loads(value) if isinstance(value, str) else value, kind).as_py()
        except (pa.ArrowException, ValueError, TypeError, OverflowError):
            values[row] = None
            misfits.append(row)
    if misfits:
        failures.append(Failure(name, Kind.TYPE, f"is not {kind}", np.array(misfits)))
    return pa.array(values, kind)


def _text(array: pa.Array) -> pa.Array:
    if pa.types.is_nested(array.type):
        values = array.to_pylist()
        return pa.array([None if each is None else json.dumps(each, default=str) for each in values], pa.string())
    is_labels = pa.types.is_dictionary(array.type) and array.type.value_type == pa.string()
    return array if is_labels else as_text(array)


def _left_out(names: Sequence[str]) -> Iterator[Finding]:
    advice = (
        "In the schema, declare {0} with required: false to keep {0}, or set strict: filter to drop {0} quietly. "
        "Then refit, with `scalegate fit --last 180d`, and promote"
    )
    for name in names[:LIST_LIMIT]:
        message = f'this version has no column "{name}", so it is left out of the output. {advice.format("it")}'
        yield Kind.EXTRA_COLUMN.warn(message, name)
    if others := names[LIST_LIMIT:]:
        yield Kind.EXTRA_COLUMN.warn(f"these columns are left out too: {quoted(others)}. {advice.format('them')}")
