"""Fixtures that read a table without judging it."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from scalegate.config.load import load_config
from scalegate.core.schema import Column, Locale, Schema
from scalegate.engine.engine import Engine
from scalegate.jobs.full_schema import infer_schema
from scalegate.parse.raw import Reading
from scalegate.read.source import open_source
from scalegate.read.typed import TypedSource
from scalegate.validation.tally import Tally


@dataclass
class Seen:
    """A table as the reading layer leaves it. `rejected` counts rows from 0."""

    columns: dict
    dtypes: dict
    rejected: list
    notes: set
    said: str
    shown_locale: Locale


@pytest.fixture
def read(here):
    """Read data, or the content of a file called `name`. Without `dtypes`, they are guessed."""

    def reading(data, dtypes=None, *, name="t.csv", trained=None, chunk_rows=None, **settings):
        if isinstance(data, bytes) or (isinstance(data, str) and "\n" in data):
            Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
            data = name
        config, source = load_config({"read": settings}), open_source(data)
        if dtypes is None:
            schema = infer_schema(config, source, Engine(config.engine)).schema
        else:
            schema = Schema(columns={key: Column(dtype=dtype, nullable=True) for key, dtype in dtypes.items()})
        table = TypedSource.open(source, Reading(config.read, schema, chunk_rows=chunk_rows), trained or Locale())
        columns, rejected, tally = {}, set(), Tally(0, 0, {}, {})
        for chunk in map(table.reader.chunk, table.reader.batches(source.parts)):
            for key, array in chunk.arrays.items():
                columns.setdefault(key, []).extend(None if cell != cell else cell for cell in array.to_pylist())
            rejected.update(tally.read + int(row) for failure in chunk.failures for row in failure.rows)
            tally += Tally.of(chunk, chunk.failures, 0)
        findings = tally.findings(source.names, 0)
        return Seen(
            columns,
            {key: column.dtype for key, column in schema.columns.items()},
            sorted(rejected),
            {finding.kind for finding in findings if finding.severity == "info"},
            "\n".join(finding.message for finding in findings),
            table.shown_locale,
        )

    return reading


@pytest.fixture
def workbook(here):
    """Save sheets of rows as t.xlsx."""
    import openpyxl

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save("t.xlsx")
        return "t.xlsx"

    return save
