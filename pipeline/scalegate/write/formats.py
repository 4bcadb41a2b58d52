"""Tables as Parquet or CSV, under one schema however their chunks differed."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from scalegate.core.chunk import MAX_CHUNK_ROWS
from scalegate.core.parallel import side_by_side
from scalegate.errors import ConfigError
from scalegate.parse.cells import as_text, is_text
from scalegate.write.formulas import defused

PROBED_ROWS = 512
CSV_CELLS, SLICES_AHEAD = 250_000, 8
QUICK_ZSTD = -3


def write_parquet(
    file: pa.NativeFile, tables: Iterable[pa.Table], schema: pa.Schema, metadata: Mapping[str, str]
) -> None:
    """Labels are written straight from their dictionaries, under a stored schema that calls them plain text."""
    tables = iter(tables)
    first = next(tables)
    # Where values rarely repeat, a dictionary or compression costs much time and saves next to no space.
    # One-hot columns, which are mostly zeros, take a quarter of a dictionary's time under a quick zstd.
    sparse = dict.fromkeys((field.name for field in schema if field.type == pa.int8() and not field.nullable), "zstd")
    encoded = [name for name in first.column_names if name not in sparse and _repeats(first[name])]
    with pq.ParquetWriter(
        file,
        first.schema,
        use_dictionary=encoded,
        compression={field.name: "none" if pa.types.is_floating(field.type) else "snappy" for field in schema} | sparse,
        compression_level=dict.fromkeys(sparse, QUICK_ZSTD),
        write_statistics=[field.name for field in schema if pa.types.is_temporal(field.type)],
        store_schema=False,
        write_batch_size=MAX_CHUNK_ROWS,  # one page for each column halves the time
        max_rows_per_page=MAX_CHUNK_ROWS,
        data_page_size=16 * MAX_CHUNK_ROWS,
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
        writer.add_key_value_metadata(
            {**metadata, "ARROW:schema": base64.b64encode(schema.with_metadata(metadata).serialize())}
        )


def _repeats(column: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(column.type):
        return True
    plain = pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_string(column.type)
    return plain and 2 * len(column[:PROBED_ROWS].unique()) < min(len(column), PROBED_ROWS)


def write_csv(file: pa.NativeFile, tables: Iterable[pa.Table], schema: pa.Schema, where: str) -> Counter[str]:
    """Returns how many cells of each column, with its header, would have run in a spreadsheet and were made text."""
    for field in schema:
        if pa.types.is_nested(field.type):
            raise ConfigError(f'{where}: CSV cannot hold column "{field.name}", which is {field.type}. Write Parquet.')
    names = defused(pa.array(schema.names))[0].to_pylist()
    formulas = Counter(name for name, written in zip(schema.names, names, strict=True) if name != written)
    # The outlier flag's name alone has no quotes. No reader minds, and it marks the file as an output.
    quoted = ['"' + name.replace('"', '""') + '"' for name in names[:-1]]
    file.write((",".join([*quoted, names[-1]]) + "\n").encode())
    step = max(CSV_CELLS // len(schema), PROBED_ROWS)
    slices = (table.slice(start, step) for table in tables for start in range(0, len(table), step))
    try:
        for text, made_text in side_by_side(_as_csv, slices, SLICES_AHEAD):
            file.write(text)
            formulas += made_text
    except pa.ArrowInvalid:
        raise ConfigError(f"{where}: a column holds bytes, which CSV cannot. Write Parquet.") from None
    return formulas


def _as_csv(table: pa.Table) -> tuple[pa.Buffer, Counter[str]]:
    columns, formulas = dict(zip(table.column_names, table.columns, strict=True)), Counter[str]()
    for field in table.schema:
        if pa.types.is_duration(field.type):  # Arrow would write its ticks, without their unit
            columns[field.name] = as_text(columns[field.name].combine_chunks())
        elif _may_hold_text(field.type):
            columns[field.name], formulas[field.name] = defused(columns[field.name].cast(pa.string()))
    pyarrow.csv.write_csv(
        pa.table(columns), text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
    )
    return text.getvalue(), formulas


def _may_hold_text(kind: pa.DataType) -> bool:
    """Bytes that are valid UTF-8 are written as text too."""
    return not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind))


def decoded(schema: pa.Schema) -> pa.Schema:
    return pa.schema(f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in schema)


def unified(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Columns outside the schema may differ from file to file. Those with no type in common become text."""
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        kinds.setdefault(field.name, set()).add(field.type)
    last = schemas[0].names[-1]  # the outlier flag stays last
    return pa.schema((name, _common(kinds[name])) for name in sorted(kinds, key=lambda name: name == last))


def _common(kinds: set[pa.DataType]) -> pa.DataType:
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[0]
    return pa.string()


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for field in schema:
        if field.name not in columns:
            columns[field.name] = pa.nulls(len(table), field.type)
        elif field.type == pa.string() and not is_text(columns[field.name].type):
            columns[field.name] = as_text(columns[field.name].combine_chunks())
    return pa.table([columns[name] for name in schema.names], schema.names).cast(schema, safe=False)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    schema = unified([decoded(table.schema) for table in tables])
    return pa.concat_tables(conformed(table, schema) for table in tables)
