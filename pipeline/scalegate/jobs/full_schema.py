"""Settling a table's full schema: what the user declared, and what the data shows for the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from scalegate.config.models import Config, Read, lookup
from scalegate.core.chunk import plain
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import UNTYPED, Column, Schema
from scalegate.core.wording import listed
from scalegate.engine.engine import Engine
from scalegate.errors import ConfigError
from scalegate.parse.advice import doubts
from scalegate.parse.cells import is_text
from scalegate.parse.dates import NANOSECOND_YEARS
from scalegate.parse.infer import Guess, decimal_mark
from scalegate.parse.raw import ANYTHING, DATES, HEAD_ROWS, RawChunk, Reading
from scalegate.read.source import Source
from scalegate.read.typed import Reader, TypedSource
from scalegate.summaries.extent import Extent
from scalegate.validation.checks import try_rules


@dataclass(frozen=True)
class FullSchema:
    schema: Schema
    header: Sequence[str]
    guessed: Sequence[str]
    findings: Sequence[Finding]
    head: RawChunk


def declared_schema(config: Config, source: Source, is_final: bool = True) -> tuple[Schema, RawChunk]:
    """The config's schema, if it has one, and the table's first rows as that schema names them."""
    if config.schema_ is None:
        return Schema(), _head(source, config.read, Schema(), is_final)
    from scalegate.validation.load import load_schema
    from scalegate.validation.translate import translate, unchecked_types

    declared, where = load_schema(config.schema_)
    for name, dtype in unchecked_types(declared).items():
        raise ConfigError(
            f'{where}: column "{name}": scalegate cannot check the type {dtype}. '
            "Leave the column's dtype out, and it passes through as it comes, under its other rules."
        )
    named = {str(name): Column(dtype=UNTYPED) for name, column in declared.columns.items() if not column.regex}
    head = _head(source, config.read, Schema(columns=named), is_final)
    schema = translate(declared, head.table.column_names, where)
    _require_declared_order(schema, head, where)
    columns = {name: _finest(column, name, head) for name, column in schema.columns.items()}
    return schema.model_copy(update={"columns": columns}), head


def infer_schema(config: Config, source: Source, engine: Engine, is_final: bool = True) -> FullSchema:
    """Unless it `is_final`, it may lack a column of JSON that starts late in the file."""
    declared, head = declared_schema(config, source, is_final)
    header = head.table.column_names
    untyped = {name for name, column in declared.columns.items() if column.dtype == UNTYPED}
    open_names = [name for name in header if name in untyped or not (name in declared.columns or declared.strict)]
    guesses = _guesses(config, source, engine, declared, head, open_names)
    mark = decimal_mark(guesses, config.read)
    columns, findings = dict(declared.columns), []
    keys = config.time, config.split.column
    empty = [name for name, guess in guesses.items() if not guess.cells and name not in keys]
    for name, guess in guesses.items():
        scaled = config.is_scaled(name) and config.scaling.of(name).method != "none"
        dtype = UNTYPED if name in empty else guess.dtype(mark, scaled)
        if name in columns:
            if name not in empty:
                columns[name] = _with_type(columns[name], name, dtype)
                message = f"{name} has no type in the schema, so it is read as {columns[name].dtype}"
                findings.append(Kind.UNCHECKED_TYPE.info(message, name))
                findings += doubts(name, guess, columns[name].dtype) if scaled else ()
            continue
        if dtype == UNTYPED and config.encode.of(name).method != "none" and (codes := _codes_dtype(head, name)):
            columns[name] = Column(dtype=codes, nullable=True, required=False, categories=())
            continue
        # A batch need not have a column that nothing asks for.
        needed = config.schema_ is None or (scaled and Column(dtype=dtype).is_number)
        marks_partitions = name == config.split.column and config.split.by != "group"
        is_optional = marks_partitions or name == config.encode.target
        columns[name] = Column(dtype=dtype, nullable=True, required=needed and not is_optional)
        findings += doubts(name, guess, dtype) if scaled or (guess.are_serials and name == config.time) else ()
    findings += about_empty(empty)
    schema = declared.model_copy(update={"columns": columns})
    config.require_columns([*columns, *header])
    _require_roles(config, columns)
    guessed = [name for name in guesses if name not in declared.columns]
    return FullSchema(schema, header, guessed, findings, head)


def _codes_dtype(head: RawChunk, name: str) -> str | None:
    """Of a categorical's values. If they are not text, it has a type only once it is to be encoded."""
    if not pa.types.is_dictionary(head.table.field(name).type):
        return None
    values = plain(head.table[name].combine_chunks())
    dtype = Guess.of(pa.field(name, values.type), values, Read(), is_time=False).dtype(".", False)
    return None if dtype == UNTYPED else dtype


def about_empty(names: Sequence[str]) -> Iterator[Finding]:
    if names:
        message = f"{listed(names)}: no training values and no declared type, so passed through, unscaled and unwatched"
        yield Kind.NO_VALUES.info(message, names[0] if len(names) == 1 else None)


def _with_type(column: Column, name: str, guessed: str) -> Column:
    """One stray word does not turn a column into text, if its checks ask for something else."""
    implied = column.implied_dtype
    follows_checks = implied == "str" or (guessed == "str" and implied != UNTYPED)
    column = column.model_copy(update={"dtype": implied if follows_checks else guessed})
    try_rules(column, f'schema: column "{name}"')
    return column


def _require_declared_order(schema: Schema, head: RawChunk, where: str) -> None:
    """Only some formats keep the order of categories, so a check that goes by it needs it in the schema."""
    for field in head.table.schema:
        column = schema.columns.get(field.name)
        if column and column.dtype == UNTYPED and pa.types.is_dictionary(field.type) and field.type.ordered:
            try_rules(column.model_copy(update={"categories": ()}), f'{where}: column "{field.name}"')


def _require_roles(config: Config, columns: Mapping[str, Column]) -> None:
    for key, named in (("time", config.time), ("split.column", config.split.column)):
        if named is not None and named not in columns:
            raise ConfigError(f'{key}: the schema is strict and has no column "{named}". Add it to the schema.')
    if (marks := config.split.column) and config.split.by == "column" and columns[marks].dtype != "str":
        raise ConfigError(f'split.column: "{marks}" holds no text. Mark each row train, validation or test.')
    if config.time and not (columns[config.time].is_time or columns[config.time].is_number):
        raise ConfigError(
            f'time: column "{config.time}" does not read as dates. Set read.date_format, '
            "or give it a date type in the schema."
        )


def _head(source: Source, settings: Read, schema: Schema, is_final: bool) -> RawChunk:
    reader = Reader(Reading(settings, schema, chunk_rows=HEAD_ROWS, needs_every_column=is_final), source.names)
    with closing(reader.raw_chunks(source.parts[0])) as raw_chunks:
        return next(raw_chunks)


def _finest(column: Column, name: str, head: RawChunk) -> Column:
    """pandera has one type for all times, so the unit comes from the data."""
    if not column.dtype.startswith("datetime64") or name not in head.table.column_names:
        return column
    guess = Guess.of(head.table.field(name), head.table[name][:HEAD_ROWS].combine_chunks(), Read(), is_time=True)
    return column.model_copy(update={"dtype": guess.in_finest_unit(column.dtype)})


def in_nanoseconds(schema: Schema, findings: Sequence[Finding], extents: Mapping[str, Extent]) -> Schema | None:
    """The schema to read a table with again, if microseconds cut digits off times that nanoseconds can hold."""
    first = datetime(NANOSECOND_YEARS.start, 1, 1, tzinfo=UTC).timestamp()
    last = datetime(NANOSECOND_YEARS.stop, 1, 1, tzinfo=UTC).timestamp()
    cut = {finding.column for finding in findings if finding.kind == Kind.NANOSECONDS}
    finer = {
        name: column.model_copy(update={"dtype": column.dtype.replace("[us", "[ns")})
        for name, column in schema.columns.items()
        if name in cut and name in extents and first <= extents[name].min and extents[name].max < last
    }
    return schema.model_copy(update={"columns": schema.columns | finer}) if finer else None


def _guesses(
    config: Config, source: Source, engine: Engine, declared: Schema, head: RawChunk, names: list[str]
) -> dict[str, Guess]:
    """One table that has types needs no reading. Text is read to its end, since any row may change the answer."""
    times = {name for name in names if _is_time(name, config)}
    guess = partial(_guess, config.read, times, names)
    one_typed_table = len(source.names) == 1 and not source.parts[0].is_text
    guesses = guess(head.slice(0, HEAD_ROWS)) if one_typed_table else {}
    if one_typed_table and not any(_is_open(head.table.field(name), config) for name in names):
        names = [name for name in names if not guesses[name].cells]  # their values may start further down
    if not names:
        return guesses
    table = TypedSource(source, Reader(Reading(config.read, declared, only=names), source.names))
    scanned = engine.scan_raw(table, "finding types", partial(_guess, config.read, times, names))
    return guesses | {name: scanned[name] for name in names}


def _is_open(field: pa.Field, config: Config) -> bool:
    """Whether later rows could change a column's type. A query's first chunk has no rows, and so no types."""
    is_written_time = _is_time(field.name, config) and is_text(field.type)
    return field.metadata in (ANYTHING, DATES) or pa.types.is_null(field.type) or is_written_time


def _is_time(name: str, config: Config) -> bool:
    """Whether the config says that a column holds dates."""
    return name == config.time or bool((rule := lookup(config.encode.columns, name)) and rule.parts)


def _guess(settings: Read, times: Collection[str], names: Sequence[str], raw: RawChunk) -> dict[str, Guess]:
    table, present = raw.table, set(raw.table.column_names)
    return {
        name: Guess.of(table.field(name), table[name].combine_chunks(), settings, name in times)
        for name in names
        if name in present
    }
