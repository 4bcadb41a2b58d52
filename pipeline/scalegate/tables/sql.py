"""The rows of a SQL query, streamed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from scalegate.config import Query
from scalegate.errors import ConfigError, StorageError, needs_extra
from scalegate.tables.piece import Piece
from scalegate.tables.values import to_table
from scalegate.variables import require_variables

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

FETCH_CELLS = 500_000
BAD_URL = (
    "url: it is not a database URL. Write it as postgresql://user:password@host/name, "
    "with %40 for an @ in the password."
)


def name_of(query: Query) -> str:
    """The database's name alone: the URL may hold a password, and the query may hold data."""
    return f"query on {(_url(query).database or '').rpartition('/')[2] or 'the database'}"


def read(query: Query) -> Iterator[Piece]:
    """The transaction is never committed, and is read-only where the database offers that."""
    name, url = name_of(query), _url(query)
    import sqlalchemy as sql

    statement = sql.text(query.query)
    for key, value in query.params.items():
        if isinstance(value, list) and key in statement.compile().params:  # as in: where id in :ids
            statement = statement.bindparams(sql.bindparam(key, expanding=True))
    engine, connected = _engine(url, name), False
    try:
        with engine.connect().execution_options(stream_results=True, postgresql_readonly=True) as connection:
            connected = True
            if url.get_backend_name() == "sqlite":
                connection.exec_driver_sql("pragma query_only = on")
            result = connection.execute(statement, query.params)
            names = list(result.keys())
            yield Piece(to_table(names, [()] * len(names)))
            for rows in result.partitions(FETCH_CELLS // max(len(names), 1)):
                yield Piece(to_table(names, zip(*rows, strict=True)))
    except sql.exc.SQLAlchemyError as error:
        cause = _without_secrets(str(getattr(error, "orig", None) or error), url).partition("\n")[0].rstrip(".")
        if not connected or getattr(error, "connection_invalidated", False) or "locked" in cause:
            raise StorageError(f"{name}: {cause}. Check the URL, and that the database is up.") from None
        raise ConfigError(f"{name}: {cause}. Correct the query or its params.") from None


def _url(query: Query) -> URL:
    secret = query.url.get_secret_value()
    require_variables(secret, "url")
    require_variables(f"{query.query} {query.params}", "query")
    with needs_extra("sql", "url: a database"):
        import sqlalchemy as sql
    try:
        url = sql.make_url(secret)
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigError(BAD_URL) from None
    # After a bare @, the rest of a password would pass for the host or the name, which messages show.
    if url.password and secret.partition("://")[2].partition(":")[2].count("@") > 1:
        raise ConfigError(BAD_URL)
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _engine(url: URL, name: str) -> Engine:
    import sqlalchemy as sql

    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        # Otherwise SQLite answers a mistyped path by making an empty database there.
        url = url.set(database=f"file:{quote(url.database)}", query={**url.query, "mode": "ro", "uri": "true"})
    try:
        if url.drivername == "postgresql+psycopg":
            with needs_extra("postgres", f"{name}: PostgreSQL"):
                import psycopg  # noqa: F401
        return sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True)
    except ImportError as error:
        raise ConfigError(f"{name}: its driver, {error.name}, is missing. Install it with pip.") from None
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigError(BAD_URL) from None


def _without_secrets(text: str, url: URL) -> str:
    keys = [key for key in url.query if any(word in key.lower() for word in ("pass", "pwd", "token", "secret", "odbc"))]
    for secret in filter(None, [url.password, *(url.query[key] for key in keys)]):
        text = text.replace(str(secret), "***")
    return text
