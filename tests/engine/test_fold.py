"""Threads share out even one stream, hold few chunks at a time, and stop at an error."""

import threading

import numpy as np
import pandas as pd
import pytest

import scalegate
from scalegate.config.models import EngineSettings, Read
from scalegate.core.schema import Column, Locale, Schema
from scalegate.engine.engine import Engine
from scalegate.parse.raw import Reading
from scalegate.read.typed import Reader, TypedSource

WORKERS, CHUNKS, CHUNK_ROWS = 3, 60, 1000
ENGINE = Engine(EngineSettings(workers=WORKERS))


@pytest.fixture
def table(tmp_path):
    pd.DataFrame({"x": np.random.default_rng(0).random(CHUNKS * CHUNK_ROWS)}).to_parquet(tmp_path / "x.parquet")
    source = scalegate.open_source(tmp_path / "x.parquet")
    assert len(source.parts) == 1
    reading = Reading(Read(), Schema(columns={"x": Column(dtype="float64")}), chunk_rows=CHUNK_ROWS)
    return TypedSource.open(source, reading, Locale())


@pytest.fixture
def read(monkeypatch):
    """Grows by one for each chunk that is read."""
    runs, batches = [], Reader.batches
    monkeypatch.setattr(Reader, "batches", lambda *given: (runs.append(1) or run for run in batches(*given)))
    return runs


def test_one_stream_keeps_every_worker_busy_with_one_chunk_each(table, read):
    together, done, held = threading.Barrier(WORKERS, timeout=30), [], []

    def summarise(chunk):
        together.wait()
        held.append(len(read) - len(done))
        done.append(1)
        return len(chunk)

    assert ENGINE.scan(table, "counting", summarise) == CHUNKS * CHUNK_ROWS
    assert max(held) == WORKERS


def test_an_error_stops_the_reading(table, read):
    with pytest.raises(ZeroDivisionError):
        ENGINE.scan(table, "failing", lambda chunk: 1 / 0)
    assert 1 <= len(read) <= WORKERS


def test_progress_is_told_on_the_calling_thread_up_to_the_last_row(table):
    heard = []
    with scalegate.progress(lambda *told: heard.append((threading.current_thread(), *told))):
        ENGINE.scan(table, "counting", len)
    assert heard[-1][:3] == (threading.current_thread(), "counting", CHUNKS * CHUNK_ROWS)
