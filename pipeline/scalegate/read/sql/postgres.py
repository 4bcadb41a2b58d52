"""A query's rows through PostgreSQL's COPY, as CSV that Arrow parses. No Python object is made for a common cell."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.csv

from scalegate.config.models import Query
from scalegate.core.parallel import side_by_side
from scalegate.read.files import BLOCK_BYTES
from scalegate.read.sql.column_types import as_array, declared_schema, is_plain_text
from scalegate.read.sql.session import Session
from scalegate.read.sql.statement import statement

BLOCKS_AHEAD = 2
TIME_LIMIT = "select current_setting('statement_timeout')"


def can_copy(session: Session, query: Query) -> bool:
    """COPY takes no parameters, so psycopg writes them as literals, and a float's would have another type.

    It is also one statement, which a server's time limit could end, where each page of a cursor has the limit anew.
    """
    values = (each for value in query.params.values() for each in (value if isinstance(value, list) else [value]))
    if ";" in _select(query) or any(isinstance(value, float) for value in values):
        return False
    limit = session.ask(lambda: session.connection.exec_driver_sql(TIME_LIMIT).scalar())
    return limit == "0" and session.driver.info.encoding == "utf-8"


def copied(session: Session, query: Query) -> Iterator[pa.Table]:
    """The first table has no rows."""
    from psycopg import ClientCursor

    connection, select = session.connection, _select(query)
    no_rows = statement(f"select * from ({select}\n) queried limit 0", query.params)
    result = session.ask(lambda: connection.execute(no_rows, query.params))
    description: list[Any] = list(result.cursor.description or ())
    session.ask(result.close)
    yield (schema := declared_schema(description, session.driver.info.timezone)).empty_table()

    copy = statement(f"copy ({select}\n) to stdout (format csv)", query.params).compile(connection)
    expanded = copy.construct_expanded_state(query.params, escape_names=False)
    with ClientCursor(session.driver) as cursor:
        text = cursor.mogrify(expanded.statement, expanded.parameters)
    blocks = session.closing(_blocks(session.driver, text))
    fetch = partial(session.ask, partial(next, blocks, None))
    parser = _Parser(session.driver, [column.type_code for column in description], schema)
    yield from side_by_side(parser, iter(fetch, None), BLOCKS_AHEAD)


def _select(query: Query) -> str:
    return query.query.strip().rstrip(";")


def _blocks(driver: Any, text: str) -> Generator[bytearray]:
    """Of whole rows. Each starts with an empty line, or Arrow would take a byte order mark off the first cell."""
    block = bytearray(b"\n")
    with driver.cursor() as cursor, cursor.copy(text) as rows:
        for row in rows:
            block += row
            if len(block) > BLOCK_BYTES:
                yield block
                block = bytearray(b"\n")
    if len(block) > 1:
        yield block


@dataclass(frozen=True)
class _Parser:
    driver: Any
    type_codes: list[int]
    schema: pa.Schema

    def __call__(self, block: bytearray) -> pa.Table:
        """What Arrow cannot read, such as an interval or an infinite date, is left to psycopg's own loaders."""
        with suppress(pa.ArrowInvalid):
            return self._table(
                block, [field.type if _suits_arrow(field.type) else pa.string() for field in self.schema]
            )
        return self._table(block, [pa.string()] * len(self.schema))

    def _table(self, block: bytearray, types: list[pa.DataType]) -> pa.Table:
        names = list(map(str, range(len(types))))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                true_values=["t"],
                false_values=["f"],
            ),
        )
        return pa.table(list(map(self._column, table.columns, self.type_codes, self.schema)), schema=self.schema)

    def _column(self, cells: pa.ChunkedArray, type_code: int, field: pa.Field) -> pa.Array | pa.ChunkedArray:
        from psycopg import adapt, pq

        if cells.type != pa.string() or is_plain_text(type_code):
            return cells
        load = adapt.Transformer(self.driver).get_loader(type_code, pq.Format.TEXT).load
        return as_array([None if cell is None else load(cell) for cell in cells.cast(pa.binary()).to_pylist()], field)


def _suits_arrow(kind: pa.DataType) -> bool:
    tests = pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(test(kind) for test in (*tests, pa.types.is_date, pa.types.is_timestamp))
