"""A query's types, its digest, and what becomes of a database's faults."""

import gc
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import psutil
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import POSTGRES_PASSWORD

import scalegate
from scalegate.config.models import Query
from scalegate.errors import ConfigError, StorageError
from scalegate.read.sql import postgres as copying
from scalegate.read.sql import query as sql
from scalegate.read.sql import session as sql_session
from scalegate.read.sql.column_types import inferred
from scalegate.sweep.queries import queried

# Two values of each type, which Arrow by itself would often type differently.
VALUES = {
    "numeric(12,2)": ("1.5", "12345.25"),
    "numeric": ("1.5", "2.25"),
    "numeric(50,10)": ("0", "1234.5"),
    "numeric(5,-2)": ("100", "1234500"),
    "smallint": ("1", "-2"),
    "bigint": ("1", "9007199254740993"),
    "real": ("1", "0.1"),
    "float8": ("NaN", "1e300"),
    "boolean": ("t", "f"),
    "text": ("007", "é"),
    "date": ("2025-03-04", "1900-01-01"),
    "time": ("10:00", "10:00:00.5"),
    "timestamp": ("2025-03-04", "2025-03-04 10:00:00.5"),
    "timestamptz": ("2025-01-04 10:00+01", "2025-07-04 10:00-07"),
    "interval": ("1 day", "1.5 seconds"),
    "uuid": ("00000000-0000-0000-0000-000000000007", "00000000-0000-0000-0000-000000000008"),
    "jsonb": ("5", '{"a": [1]}'),
    "int[]": ("{}", "{1,NULL}"),
    "numeric[]": ("{1.5}", "{2.25}"),
    "inet": ("10.0.0.1", "::1"),
    "int4range": ("empty", "[1,3)"),
    "bytea": ("a", "b"),
}
COLUMNS = [
    f"(array[null, '{a}', '{b}'])[n + 1]::{kind} c{index}" for index, (kind, (a, b)) in enumerate(VALUES.items())
]
EVERY_TYPE = f"select n, {', '.join(COLUMNS)} from generate_series(0, 2) n".replace(":", "\\:")
LOOSE = """select column1 n, column2 a, column3 b, column4 c, column5 d from (values
    (0, null, 1, 1, 9007199254740993), (1, 1, 1000000000000000, 2.0, 1), (2, 2, 1.5, 'x', 0.5))"""


def tables(url, query, **settings):
    return [raw.table for raw in sql.read(Query(url=url, query=query, **settings))]


def batch_name(url, query):
    [name] = queried(Query(url=url, query=query))
    return name


@pytest.fixture(params=["sqlite", "copy", "cursor"])
def result(request):
    """A URL, a query, and the name under which version 0.1.0 published its rows."""
    if request.param == "sqlite":
        return "sqlite://", LOOSE, "query-9da25e92cd80602f"
    limit = "%20-cstatement_timeout%3D1h" if request.param == "cursor" else ""
    return (
        request.getfixturevalue("postgres") + f"?options=-ctimezone%3DEurope/Oslo{limit}",
        EVERY_TYPE,
        "query-a50e8c7e12b79ffd",
    )


@pytest.mark.parametrize("order", ["n", "n desc"])
@pytest.mark.parametrize("page_cells", [1, 1000])
def test_types_and_digest_depend_on_neither_pages_nor_order(result, monkeypatch, order, page_cells):
    url, query, published = result
    whole = tables(url, query)[-1]
    monkeypatch.setattr(sql, "FETCH_CELLS", page_cells * whole.num_columns)
    monkeypatch.setattr(copying, "BLOCK_BYTES", page_cells)
    pages = tables(url, f"{query} order by {order}")
    assert all(page.schema.equals(whole.schema, check_metadata=True) for page in pages)
    assert str(pa.concat_tables(pages).sort_by("n").to_pylist()) == str(whole.to_pylist())
    assert batch_name(url, f"{query} order by {order}") == published


AWKWARD = [
    r"select v from unnest(array[E'\uFEFFa', '', null, '\.', E'a\r\nb', '\"', ',', ' NA ', '100%']) v",
    "select null::int a from generate_series(1, 3)",
    "select v::float8, v::real r, v::numeric n from unnest(array['Infinity', '-Infinity', 'NaN', '-0', '1e-30']) v",
    "select timestamptz '1880-01-01 00:00+00' a, date '0001-01-01' b, timestamp '9999-12-31 23:59:59.999999' c",
    "select 'a'::char(3) a, 1 a, :text t, :day < date '2025-01-02' d, 1-:minus m, 'x' in :listed l, 5 % 2 -- end",
    "select 1 where false;",
]


@pytest.mark.parametrize("query", AWKWARD)
def test_copy_gives_what_a_cursor_gives(postgres, monkeypatch, query):
    params = {"text": "'); drop table x; --%s\\", "day": "2025-01-01", "minus": -1, "listed": ["x", "'"]}
    url = f"{postgres}?options=-ctimezone%3DEurope/Oslo"
    copied = pa.concat_tables(tables(url, query, params=params))
    monkeypatch.setattr(sql, "can_copy", lambda *_: False)
    paged = pa.concat_tables(tables(url, query, params=params))
    assert copied.schema.equals(paged.schema, check_metadata=True)
    assert str([each.to_pylist() for each in copied.columns]) == str([each.to_pylist() for each in paged.columns])


def test_a_copy_that_meets_a_bad_value_leaves_nothing_running(postgres):
    with pytest.raises(ConfigError, match="nullif"):
        tables(postgres, "select date 'infinity', repeat('x', 1000), generate_series(1, 1000000000)")
    others = "select 1 from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
    with psycopg.connect(postgres, autocommit=True) as connection:
        until(lambda: not connection.execute(others).fetchall())


def test_outputs_of_separate_batches_are_read_together(postgres, here):
    def rows(where):
        return {"url": postgres, "query": f"select t.*, x from ({EVERY_TYPE}) t, generate_series(1, 9) x where {where}"}

    only_x = {"url": postgres, "query": "select generate_series(1, 9) x"}
    for train in (rows("true"), only_x):
        passthrough = [] if train is only_x else ["c*", "n"]
        fitted = scalegate.fit(train, {"split": {"by": "none"}, "passthrough": passthrough})
        folder = here / str(len(passthrough))
        for n in range(3):
            assert fitted.write(rows(f"n = {n}"), f"{folder}/{n}.parquet").status != "fail"
        assert len({pq.read_schema(path).remove_metadata() for path in folder.glob("*.parquet")}) == 1
        together = pd.read_parquet(folder).dropna(subset="c0")
        assert together.c0.unique().tolist() == [Decimal("1.50"), Decimal("12345.25")]
        assert together.c1.unique().tolist() == ["1.5", "2.25"]


def test_a_numeric_without_a_precision_loses_nothing(read, postgres):
    query = "select v a, v b, v c from unnest(array[9007199254740993, 0.0000001, 'NaN']) v"
    seen = read({"url": postgres, "query": query}, {"a": "str", "b": "float64", "c": "int64"})
    assert seen.columns["a"] == ["9007199254740993", "0.0000001", "NaN"]
    assert seen.columns["b"] == [2.0**53, 1e-7, None]
    assert (seen.columns["c"][0], seen.rejected) == (2**53 + 1, [1])
    assert read({"url": postgres, "query": "select 1::numeric a"}).dtypes == {"a": "float64"}
    assert tables(postgres, "select 'NaN'::numeric(5,2) a, '10:00+02'::timetz b")[-1].to_pylist() == [
        {"a": None, "b": "10:00:00+02:00"}
    ]


def test_a_zoned_time_keeps_its_instant_once_pandera_is_imported(postgres, monkeypatch):
    monkeypatch.setenv("PYARROW_IGNORE_TIMEZONE", "1")
    instant = datetime(2025, 7, 4, 12, tzinfo=ZoneInfo("Europe/Oslo"))
    typed = tables(f"{postgres}?options=-ctimezone%3DEurope/Oslo", "select timestamptz '2025-07-04 12:00+02' a")[-1]
    [untyped] = inferred(["a"], [[(instant,)]])
    assert typed["a"].to_pylist() == untyped["a"].to_pylist() == [instant]


def test_another_drivers_decimals_get_one_type():
    pages = [[(None,)], [(Decimal("1.5"),)], [(Decimal("1234.25"),)]]
    assert {table["a"].type for table in inferred(["a"], pages)} == {pa.decimal128(38, 2)}


def test_a_mistake_is_not_a_passing_fault_whatever_its_words(result):
    with pytest.raises(ConfigError, match="blocked_users"):
        tables(result[0], "select * from blocked_users")


def test_a_locked_sqlite_file_is_a_passing_fault(here):
    with closing(sqlite3.connect("shop.db")) as writer:
        writer.executescript("create table sales (x); begin exclusive")
        with pytest.raises(StorageError, match="locked"):
            tables("sqlite:///shop.db?timeout=0", "select * from sales")


@pytest.mark.parametrize(
    ("option", "query"),
    [
        ("statement_timeout%3D200", "select pg_sleep(60)"),
        ("lock_timeout%3D10", "select * from sales"),
        ("lock_timeout%3D0", "select pg_terminate_backend(pg_backend_pid())"),
        ("lock_timeout%3D0", "select deadlock()"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # nothing can close the cursor of a lost connection
def test_postgres_faults_that_may_pass(postgres, option, query):
    with psycopg.connect(postgres) as other:
        other.execute("create function deadlock() returns int language plpgsql as 'begin raise deadlock_detected; end'")
        other.execute("create table sales (x int)")
        other.commit()
        other.execute("lock sales")
        with pytest.raises(StorageError):
            tables(f"{postgres}?options=-c{option}", query)
    gc.collect()


def test_a_wrong_password_is_a_mistake_and_one_with_an_at_sign_works(postgres):
    with pytest.raises(ConfigError, match="password"):
        tables(postgres.replace(POSTGRES_PASSWORD, "wrong"), "select 1")
    role = postgres.rpartition("/")[2]
    with psycopg.connect(postgres) as connection:
        connection.execute(f"create role {role} login password 'p@ss@'")
    assert len(tables(postgres.replace(f"tests:{POSTGRES_PASSWORD}", f"{role}:p@ss@"), "select 1")[-1]) == 1


def sleepers(connection):
    asleep = "select pid from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    return connection.execute(asleep).fetchall()


def until(ask):
    deadline = time.monotonic() + 60
    while not (answer := ask()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def test_a_frozen_database_is_given_up_during_a_query_and_at_connect(postgres, monkeypatch):
    monkeypatch.setattr(sql_session, "CLOSE_SECONDS", 0)
    with psycopg.connect(postgres, autocommit=True) as connection, ThreadPoolExecutor() as pool:
        reading = pool.submit(tables, postgres, "select pg_sleep(60)", connect_seconds=1)
        [(pid,)] = until(lambda: sleepers(connection))
        backend = psutil.Process(pid)
        with frozen(backend, backend.parent()):
            with pytest.raises(StorageError, match=r"did not answer.*connect_seconds"):
                reading.result(30)
            with pytest.raises(StorageError, match="did not answer"):
                tables(postgres, "select 1", connect_seconds=0.1)
        until(lambda: not sleepers(connection))


def test_a_long_query_is_waited_for_until_its_timeout_and_then_stopped(postgres):
    assert len(tables(postgres, "select pg_sleep(2.2)", connect_seconds=1)[-1]) == 1
    with pytest.raises(StorageError, match="timeout_seconds"):
        tables(postgres, "select pg_sleep(600)", timeout_seconds=0.2)
    with psycopg.connect(postgres, autocommit=True) as connection:
        until(lambda: not sleepers(connection))
    endless = "with recursive t(n) as (select 1 union all select n + 1 from t) select max(n) from t"
    with pytest.raises(StorageError, match="timeout_seconds"):
        tables("sqlite://", endless, timeout_seconds=0.1)
