"""A query with a cursor reads each row once."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from pipelines import outputs, swept, versions

import scalegate
from scalegate import ConfigError, Feed, Store


@pytest.fixture(params=["sqlite", "postgres"])
def run(request, here):
    """Runs a statement, and has the pipeline's config."""
    url = f"sqlite:///{here}/shop.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)

    def execute(statement):
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)

    execute('create table sales ("Sold At" timestamp, x float)')
    execute.config = {
        "schema": {"columns": {"x": {"dtype": "float64", "checks": {"less_than": 100}}}},
        "batches": {"url": url, "query": "select * from sales; ", "cursor": "Sold At"},
    }
    refit(execute.config, 0)
    return execute


def refit(config, seed):
    rows = pd.DataFrame({"Sold At": pd.Timestamp("2024-01-01"), "x": np.random.default_rng(seed).normal(0, 3, 300)})
    store = Store.from_config(config)
    store.promote(store.save(scalegate.fit(rows, config)))


def insert(run, day, *values):
    run("insert into sales values " + ", ".join(f"('2024-01-{day:02} 00:00:00', {value})" for value in values))


def published(config):
    fitted = Store.from_config(config).load()
    return [
        sorted(fitted.inverse(table.to_pandas()).x.round(6))
        for table in outputs(config | {"output": "output"}).values()
    ]


def test_rows_that_come_later_with_the_last_value_are_neither_lost_nor_doubled(run):
    assert swept(run.config) == {}
    insert(run, 1, 1, 2)
    assert (swept(run.config), swept(run.config)) == ({"query-000001": "pass"}, {})
    insert(run, 1, 2)
    swept(run.config)
    insert(run, 1, 3)
    insert(run, 2, 1)
    swept(run.config)
    assert (swept(run.config), published(run.config)) == ({}, [[1, 2], [2], [1, 3]])
    run("delete from sales")
    refit(run.config, 1)
    assert (swept(run.config), published(run.config)) == ({}, [[1, 2], [2], [1, 3]])
    assert set(versions({"output": "output"}).values()) == {"v2"}


def test_a_rejected_result_stays_open_until_its_rows_are_corrected(run):
    for day, values in enumerate([(1,), (2, 500), (3,)], start=1):
        insert(run, max(day - 1, 1), 0)
        insert(run, day, *values)
        swept(run.config)
    assert [each.batch for each in Feed(run.config).status().held] == ["query-000002"]
    run("update sales set x = 5 where x = 500")
    assert (swept(run.config), swept(run.config, "query-000002")) == ({}, {"query-000002": "pass"})
    assert (published(run.config), Feed(run.config).status().held) == ([[0, 1], [0, 2, 5], [0, 3]], ())


def test_a_rejected_result_can_be_given_up(run):
    insert(run, 1, 500)
    swept(run.config)
    Feed(run.config).withdraw("query-000001")
    assert (swept(run.config), Feed(run.config).status().held) == ({}, ())


def test_a_cursor_must_be_a_column_of_the_query(run):
    insert(run, 1, 1)
    with pytest.raises(ConfigError, match='Did you mean "Sold At"'):
        swept(run.config | {"batches": run.config["batches"] | {"cursor": "sold at"}})


def test_a_result_without_a_cursor_is_kept_for_the_next_version(run):
    config = run.config | {"batches": run.config["batches"] | {"cursor": None}}
    insert(run, 1, 1, 2)
    swept(config)
    run("delete from sales")
    refit(config, 1)
    assert (swept(config), published(config)) == ({}, [[1, 2]])
