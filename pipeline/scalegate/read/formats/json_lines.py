"""JSON Lines. Python reads the first block, and any that Arrow refuses. Arrow is asked for the types found there."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from scalegate.core.parallel import side_by_side
from scalegate.read.formats.json_wrapper import Record
from scalegate.read.text import BLOCKS_AHEAD, Block

Rows: TypeAlias = "list[Record] | pa.Table"
Types = dict[str, pa.DataType]
# Of the types that a column has shown, the first in this order is asked for.
TYPES = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string()}
Attempt: TypeAlias = "tuple[Block, Types, pa.Table | None]"
EXACT = 2**53


class BrokenLine(Record):
    """A line that is not a JSON object. It stands as a record without keys, so that it keeps its row."""

    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text


def record(number: int, line: bytes) -> Record:
    try:
        found = from_json(line)
    except ValueError:
        found = None
    return found if isinstance(found, dict) else BrokenLine(number, line.decode())


def records(block: Block) -> list[Record]:
    return [
        record(number, line) for number, line in enumerate(block.data.splitlines(), block.first_line) if line.strip()
    ]


def rows(blocks: Iterator[Block]) -> Iterator[Rows]:
    """For each block, a table with every key so far, or else its records."""
    types: Types = {}
    first: Iterator[Attempt] = ((block, {}, None) for block in islice(blocks, 1))  # a look at it starts no other
    rest = side_by_side(_attempt, ((block, types) for block in blocks), BLOCKS_AHEAD)
    for block, asked, table in chain(first, rest):
        if table is None and asked != types:
            table = _table(block, types)
        if table is None:
            yield (found := records(block))
            types = _widened(types, found)
        else:
            yield table


def _attempt(task: tuple[Block, Types]) -> Attempt:
    return *task, _table(*task)


def _widened(types: Types, found: list[Record]) -> Types:
    """A stray word does not make text of a column. A nested value has no type here, so Arrow refuses it."""
    shown: dict[str, set[type]] = {}
    for key, kind in {(key, type(value)): None for each in found for key, value in each.items()}:
        shown.setdefault(key, set()).add(kind)
    widened = dict(types)
    for key, kinds in shown.items():
        if types.get(key) == pa.float64() and int in kinds:
            kinds.add(float)
        widened[key] = next((kind for cls, kind in TYPES.items() if cls in kinds), types.get(key, pa.null()))
    return widened


def _table(block: Block, types: Types) -> pa.Table | None:
    """None unless it holds just what Python would read."""
    from pyarrow import json

    if not types or block.lines * len(types) > len(block.data):  # a table that is nearly all empty would be vast
        return None
    if not (count := _object_lines(block)):
        return None
    with suppress(pa.ArrowInvalid):
        table = json.read_json(
            pa.BufferReader(block.data),
            json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # half a surrogate pair is no UTF-8
        if len(table) == count and all(_is_exact(column, block) for column in table.columns):
            return table
    return None


def _object_lines(block: Block) -> int:
    """How many lines there are, or 0 unless each starts an object. Arrow itself takes no notice of line ends."""
    data = np.frombuffer(block.data, np.uint8)
    starts = np.append(data[0], data.take(np.flatnonzero(data[:-1] == ord("\n")) + 1))
    return len(starts) if (starts == ord("{")).all() else 0


def _is_exact(column: pa.ChunkedArray, block: Block) -> bool:
    """Among floats, Arrow rounds a long integer. It also takes Inf and -NaN for numbers."""
    if column.type != pa.float64():
        return True
    values = np.abs((column.drop_null() if column.null_count else column).to_numpy())
    return bool(values.max(initial=0) < EXACT or (not (values >= EXACT).any() and b"-NaN" not in block.data))
