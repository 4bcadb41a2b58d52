"""Giving every output of a version the same columns and types, so that a folder of them reads as one table."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from scalegate.config.models import Read
from scalegate.core.chunk import Chunk, Failure
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Schema
from scalegate.core.wording import LIST_LIMIT, quoted
from scalegate.parse.cells import as_text
from scalegate.parse.convert import PLAIN, Converter


@dataclass(frozen=True)
class FixedColumns:
    """`types` are those of the version's columns as the fit read them. One that has no type is text."""

    types: dict[str, pa.DataType]

    @classmethod
    def of(cls, fitted: Schema) -> Self:
        return cls(fitted.types(fitted.columns))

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
            if array.type == kind or name in scaled:
                arrays[name] = array
            elif pa.types.is_string(kind):
                arrays[name] = _text(array)
            else:
                arrays[name] = convert(name, array, kind)
        failures = [replace(each, reason=f"{each.reason}, as this version writes it") for each in convert.failures]
        return replace(chunk, arrays=arrays), failures


def _text(array: pa.Array) -> pa.Array:
    if pa.types.is_nested(array.type):
        values = array.to_pylist()
        return pa.array([None if each is None else json.dumps(each, default=str) for each in values], pa.string())
    is_labels = pa.types.is_dictionary(array.type) and array.type.value_type == pa.string()
    return array if is_labels else as_text(array)


def _left_out(names: Sequence[str]) -> Iterator[Finding]:
    advice = "Fit and promote to keep {0}, or set strict: filter in the schema to drop {0} quietly"
    for name in names[:LIST_LIMIT]:
        message = f'this version has no column "{name}", so it is left out of the output. {advice.format("it")}'
        yield Kind.EXTRA_COLUMN.warn(message, name)
    if others := names[LIST_LIMIT:]:
        yield Kind.EXTRA_COLUMN.warn(f"these columns are left out too: {quoted(others)}. {advice.format('them')}")
