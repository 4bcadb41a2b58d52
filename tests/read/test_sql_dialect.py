"""PostgreSQL as people write it."""

from datetime import date

import pytest

import scalegate
from scalegate.errors import ConfigError
from scalegate.sweep.queries import queried

PARAMS = {"cutoff": "2025-03-04", "ids": [1, 3], "one": 3}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (":cutoff::date", date(2025, 3, 4)),
        (":cutoff::date + :one::int", date(2025, 3, 7)),
        ("'at :noon, it''s 100%'", "at :noon, it's 100%"),
        ("':cutoff'", ":cutoff"),
        (r"'a \:b'", "a :b"),
        (r"E'it\'s :b'", "it's :b"),
        ("$$a :b$$", "a :b"),
        ("""'{"a":1}'::jsonb ->> 'a'""", "1"),
        ("/* :why */ :one -- it's :so\n", 3),
        ("(array[7, 8])[:1]::text", "{7}"),
        ("3 = any(:ids)", True),
        ("2 <> all(:ids::int[])", True),
        ("3 in :ids and 1 IN (:ids) and 3 in (:one)", True),
        ("'10:00+02'::timetz", "10:00:00+02:00"),
    ],
)
def test_colons_lists_and_offsets(read, postgres_server, expression, value):
    query = {"url": f"{postgres_server}/postgres", "query": f"select {expression} as x", "params": PARAMS}
    assert read(query).columns == {"x": [value]}


@pytest.mark.parametrize("kind", ["numeric", "float8"])
def test_an_infinite_number_costs_its_row(postgres_server, kind):
    text = f"select x::{kind} from unnest(array['1.5', '2', 'Infinity', '-Infinity', 'NaN']) x"
    query = {"url": f"{postgres_server}/postgres", "query": text}
    report = scalegate.fit(query, {"split": {"by": "none"}, "validation": {"max_rejected": 0.5}}).report
    assert (report.rows.quarantined, "x is infinite" in str(report)) == (2, True)
    config = scalegate.load_config({"train": query})
    assert queried(config.train)


@pytest.mark.parametrize("value", ["'infinity'::date", "'-infinity'::timestamptz", "'24:00'::time"])
def test_a_time_that_python_cannot_hold_is_named_with_a_way_round(read, postgres_server, value):
    query = {"url": f"{postgres_server}/postgres", "query": f"select {value} as x"}
    with pytest.raises(ConfigError, match="nullif"):
        read(query)
    assert read(query | {"query": f"select nullif({value}, {value}) as x"}).columns == {"x": [None]}
