"""Data in object stores, on web servers and in databases. No secret may show."""

import functools
import gzip
import http.server
import sqlite3
import sys
import threading
import uuid
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import fsspec
import pandas as pd
import psycopg
import pytest
from servers import POSTGRES_PASSWORD, S3_SECRET, free_port

import scalegate
from scalegate.errors import ConfigError, ScalegateError, StorageError
from scalegate.jobs import training_rows
from scalegate.read.source import open_source
from scalegate.read.sql import query as sql

UNSPLIT = {"split": {"by": "none"}}
FRAME = pd.DataFrame({"k": ["a", "b", "c"], "x": [1.5, 2.5, 4.0]})
CSV = FRAME.to_csv(index=False).encode()


def put(url, content):
    fs, path = fsspec.url_to_fs(url)
    fs.pipe_file(path, content)


def everything_written():
    return "".join(path.read_text(errors="replace") for path in Path().rglob("*.json"))


@pytest.fixture(params=["s3", "memory"])
def prefix(request):
    return request.getfixturevalue("s3") if request.param == "s3" else f"memory://{uuid.uuid4().hex}"


def test_files_folders_and_globs_are_read_behind_a_url(read, prefix):
    put(f"{prefix}/in/store=01/a.csv.gz", gzip.compress(CSV))
    put(f"{prefix}/in/store=02/b.parquet", FRAME.to_parquet())
    put(f"{prefix}/in/_SUCCESS", b"")
    assert read(f"{prefix}/in/store=02/b.parquet").columns == FRAME.to_dict("list")
    assert read(f"{prefix}/in").columns["store"] == ["01"] * 3 + ["02"] * 3
    assert read(f"{prefix}/in/*/*.gz").columns == FRAME.to_dict("list") | {"store": ["01"] * 3}
    with pytest.raises(ConfigError, match="no such file"):
        read(f"{prefix}/out")


def test_a_damaged_object_is_bad_data_but_one_that_changes_is_not(s3):
    fitted = scalegate.fit(FRAME, UNSPLIT)
    put(f"{s3}/a.parquet", FRAME.to_parquet()[:-9])
    assert fitted.check(f"{s3}/a.parquet").findings[0].message.startswith(f"{s3}/a.parquet: it is damaged")
    put(f"{s3}/a.csv", CSV)
    source = open_source(f"{s3}/a.csv")
    put(f"{s3}/a.csv", CSV.replace(b"4.0", b"5.0"))
    with pytest.raises(StorageError, match="changed while it was being read"):
        fitted.check(source)


def test_a_wrong_key_is_not_mistaken_for_a_missing_file(s3, monkeypatch):
    put(f"{s3}/a.csv", CSV)
    if "seaweed" not in str(fsspec.filesystem("s3").call_s3("list_buckets")["ResponseMetadata"]).lower():
        pytest.skip("moto accepts any key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"wrong-{S3_SECRET}")
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    with pytest.raises(StorageError) as raised:
        open_source(f"{s3}/a.csv")
    assert S3_SECRET not in str(raised.value)


@pytest.fixture
def web(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path_factory.mktemp("web")
    (folder / "a.csv").write_bytes(CSV)
    (folder / "a.parquet").write_bytes(FRAME.to_parquet())
    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_signed_url_is_read_and_its_secrets_are_kept(cli, web, name):
    url = f"http://ann:hunter2@{web}/{name}?signature=hunter2"
    runs = [cli("init", url), cli("fit", url), cli("check", url, "--json"), cli("check", url.replace("/a.", "/b."))]
    assert [run.code for run in runs] == [0, 0, 0, 2], runs
    assert runs[2].json["rows"]["read"] == 3
    assert "hunter2" not in str(runs) + everything_written() + Path("config.yaml").read_text()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, here):
    """Its URL, and a function that runs a statement there."""
    url = "sqlite:///shop.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    with closing(sqlite3.connect("shop.db") if request.param == "sqlite" else psycopg.connect(url)) as connection:

        def run(statement):
            connection.execute(statement)
            connection.commit()

        run("create table sales (id bigint, code text, x double precision, day date)")
        run("insert into sales values (1, null, null, null), (9007199254740993, '007', 2.5, '2025-03-04')")
        run("insert into sales values (null, 'o''k; --', 4, '2025-03-05')")
        yield url, run


def test_a_query_is_streamed_with_its_parameters_bound(read, database, monkeypatch):
    monkeypatch.setattr(sql, "FETCH_CELLS", 4)
    monkeypatch.setattr("scalegate.read.sql.postgres.BLOCK_BYTES", 1)
    query = {
        "url": database[0],
        "query": "select * from sales where code = :code or id in :ids",
        "params": {"code": "o'k; --", "ids": [1, 2**53 + 1]},
    }
    assert max(part.rows for part in open_source(query).parts) == 1
    assert read(query).columns == {
        "id": [1, 2**53 + 1, None],
        "code": [None, "007", "o'k; --"],
        "x": [None, 2.5, 4],
        "day": [None, date(2025, 3, 4), date(2025, 3, 5)],
    }


def test_both_passes_of_a_fit_see_the_same_rows(database, monkeypatch):
    url, run = database
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", 1)
    source = open_source({"url": url, "query": "select x from sales"})
    run("update sales set x = 1000")
    assert scalegate.fit(source, UNSPLIT).parameters().loc["x", ["mean", "median"]].tolist() == [3.25, 3.25]


def test_a_query_cannot_change_the_database(read, database):
    with pytest.raises(ConfigError):
        read({"url": database[0], "query": "delete from sales returning id"})
    assert len(read({"url": database[0], "query": "select id from sales"}).columns["id"]) == 3


def test_a_query_with_no_rows_fails_as_empty(database):
    report = scalegate.fit(FRAME[["x"]]).check({"url": database[0], "query": "select x from sales where 1 = 0"})
    assert [finding.kind for finding in report.problems] == ["empty"]


def test_postgres_types_keep_their_meaning(read, postgres):
    key = uuid.UUID(int=7)
    query = f"""select 1.25::numeric n, '{key}'::uuid u, '2025-10-26 02:30+02'::timestamptz t, '{{"a": 1}}'::jsonb j"""
    instant = datetime(2025, 10, 26, 0, 30, tzinfo=UTC)
    assert read({"url": postgres, "query": query}).columns == {
        "n": [1.25],
        "u": [str(key)],
        "t": [instant],
        "j": ['{"a": 1}'],
    }


def test_a_password_reaches_no_output(cli, postgres, monkeypatch):
    Path("config.yaml").write_text("train: {url: ${URL}, query: 'select generate_series(1, 50) as x'}\n")
    monkeypatch.setenv("URL", postgres)
    runs = [cli("fit", "--json"), cli("show", "--json"), cli("versions")]
    assert [run.code for run in runs] == [0, 0, 0]
    closed = f"127.0.0.1:{free_port()}"
    for url in (
        postgres.replace(POSTGRES_PASSWORD, f"not-{POSTGRES_PASSWORD}"),
        f"{postgres}_absent",
        f"postgresql://u:a?{POSTGRES_PASSWORD}@{closed}/db",
        f"postgresql://u:a@127.0.0.1:1/{POSTGRES_PASSWORD}@{closed}/db",
        f"postgresql://{closed}/db?password={POSTGRES_PASSWORD}",
        f"postgres ql://u:{POSTGRES_PASSWORD}@{closed}/db",
        f"nosuch://u:{POSTGRES_PASSWORD}@{closed}/db",
    ):
        monkeypatch.setenv("URL", url)
        runs.append(cli("fit"))
        assert runs[-1].code == 2
    assert POSTGRES_PASSWORD not in str(runs) + everything_written()


def test_a_mistyped_sqlite_path_makes_no_database(read, here):
    with pytest.raises(StorageError, match=r"shpo\.db: unable to open"):
        read({"url": "sqlite:///shpo.db", "query": "select 1"})
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("module", "extra", "data"),
    [
        ("sqlalchemy", "sql", {"url": "sqlite://", "query": "select 1"}),
        ("psycopg", "postgres", {"url": "postgresql://127.0.0.1:1/db", "query": "select 1"}),
        ("python_calamine", "excel", b"PK"),
    ],
)
def test_a_missing_extra_gives_its_install_command(read, monkeypatch, module, extra, data):
    monkeypatch.delitem(sys.modules, sql.__name__)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ScalegateError, match=rf"scalegate\[{extra}\]. Run: pip install '\w"):
        read(data, name="t.xlsx")
