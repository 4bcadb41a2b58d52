"""The rows of a SQL query, streamed."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import sqlalchemy as sql

from scalegate.config.models import Query
from scalegate.config.variables import require_variables
from scalegate.errors import ConfigError, StorageError, needs_extra
from scalegate.parse.raw import RawChunk
from scalegate.read.sql.column_types import Page, declared, declared_schema, inferred
from scalegate.read.sql.postgres import can_copy, copied
from scalegate.read.sql.session import Session
from scalegate.read.sql.statement import statement

FETCH_CELLS = 500_000
# The faults that may be gone on a later try, by class or by code.
PASSING_SQLSTATES = (
    "08",  # the connection was lost
    "25P03",  # the transaction was idle for too long
    "25P04",  # or lasted too long
    "40",  # a deadlock, or a conflict with another transaction
    "53",  # the server is short of memory, disk or connections
    "55006",  # an object is in use
    "55P03",  # a lock was not granted in time
    "57",  # a statement timeout, a cancellation or a shutdown
    "58",  # an I/O error
)
PASSING_SQLITE_CODES = (5, 6, 10, 14, 15)  # BUSY, LOCKED, IOERR, CANTOPEN and PROTOCOL
# As in a browser, the host starts after the last @ before the path.
PASSWORD = re.compile(r"^([^:/]+://[^:/]*:)([^/?]*)(?=@)")
BAD_URL = (
    "url: it is not a database URL. Write it as postgresql://user:password@host/name, "
    "with %40 for an @ in the password."
)


def name_of(query: Query) -> str:
    """The database's name alone: the URL may hold a password, and the query may hold data."""
    return f"query on {(_url(query).database or '').rpartition('/')[2] or 'the database'}"


def between(query: Query, column: str, low: Any, high: Any) -> Query:
    """Only the rows whose column is within these ends, either of which may be None."""
    name = f"queried.{_url(query).get_dialect()().identifier_preparer.quote_identifier(column)}".replace(":", "\\:")
    ends = {key: end for key, end in {"cursor_low": low, "cursor_high": high}.items() if end is not None}
    tests = [f"{name} {'>=' if key == 'cursor_low' else '<='} :{key}" for key in ends]
    text = f"select * from ({query.query.strip().rstrip(';')}\n) queried where {' and '.join(tests)}"
    return query.model_copy(update={"query": text, "params": query.params | ends}) if ends else query


def read(query: Query) -> Iterator[RawChunk]:
    """The transaction is never committed, and is read-only where the database offers that."""
    name, url = name_of(query), _url(query)
    session = None
    engine = _engine(url, name)
    driver: Any = engine.dialect.loaded_dbapi
    try:
        session = Session(engine, query, name)
        with closing(session):
            yield from map(RawChunk, _tables(session, query))
    except (sql.exc.SQLAlchemyError, driver.Error) as error:
        fault = getattr(error, "orig", None) or error
        cause = _without_secrets(str(fault), url).partition("\n")[0].rstrip(".")
        if session is None and _is_refused_login(fault):
            raise ConfigError(f"{name}: {cause}. Check the user, password and name in the URL.") from None
        if session is None or getattr(error, "connection_invalidated", False) or _is_lost(error, driver):
            raise StorageError(f"{name}: {cause}. Check the URL, and that the database is up.") from None
        if _may_pass(fault):
            raise StorageError(f"{name}: {cause}. Run again, or check the database's load and limits.") from None
        if isinstance(fault, driver.DataError) and not _sqlstate(fault):  # the driver's own, on a value that it got
            step = "Leave such values out in the query, as with nullif(day, 'infinity'), or cast the column to text"
            raise ConfigError(f"{name}: {cause}. {step}.") from None
        raise ConfigError(f"{name}: {cause}. Correct the query or its params.") from None


def _tables(session: Session, query: Query) -> Iterator[pa.Table]:
    connection = session.connection.execution_options(stream_results=True, postgresql_readonly=True)
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("pragma query_only = on")
    if (connection.dialect.name, connection.dialect.driver) == ("postgresql", "psycopg") and can_copy(session, query):
        return copied(session, query)
    result = session.ask(lambda: connection.execute(statement(query.query, query.params), query.params))
    names = list(result.keys())
    pages = _pages(session, result, len(names))
    if connection.dialect.driver == "psycopg":
        return declared(declared_schema(result.cursor.description or (), session.driver.info.timezone), pages)
    return inferred(names, pages)


def _pages(session: Session, result: sql.CursorResult[Any], width: int) -> Iterator[Page]:
    yield [()] * width  # so that even an empty result shows its header
    while rows := session.ask(lambda: result.fetchmany(FETCH_CELLS // max(width, 1))):
        yield list(zip(*rows, strict=True))


def _is_lost(error: Exception, driver: Any) -> bool:
    """During a COPY, SQLAlchemy is not there to say so. What the server itself reports has a SQLSTATE."""
    return isinstance(error, driver.OperationalError) and not _sqlstate(error)


def _may_pass(fault: BaseException) -> bool:
    if code := getattr(fault, "sqlite_errorcode", None):
        return code & 0xFF in PASSING_SQLITE_CODES  # the higher bits only add detail
    return _sqlstate(fault).startswith(PASSING_SQLSTATES)


def _is_refused_login(fault: BaseException) -> bool:
    """libpq gives a failed connection no SQLSTATE, but does say whether it got as far as the password."""
    attempt = getattr(fault, "pgconn", None)
    return bool(attempt and (attempt.used_password or attempt.needs_password)) or _sqlstate(fault).startswith("28")


def _sqlstate(fault: BaseException) -> str:
    return getattr(fault, "sqlstate", None) or getattr(fault, "pgcode", None) or ""


def _url(query: Query) -> sql.URL:
    secret = query.url.get_secret_value()
    require_variables(secret, "url")
    require_variables(f"{query.query} {query.params}", "query")
    secret = PASSWORD.sub(lambda match: match[1] + match[2].replace("@", "%40"), secret)
    try:
        url = sql.make_url(secret)
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigError(BAD_URL) from None
    # After a bare @ and a / or ?, the rest of a password would pass for the host or the name, which messages show.
    if url.password and secret.partition("://")[2].partition(":")[2].count("@") > 1:
        raise ConfigError(BAD_URL)
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _engine(url: sql.URL, name: str) -> sql.Engine:
    is_sqlite = url.get_backend_name() == "sqlite"
    options = {"check_same_thread": False} if is_sqlite else {}
    if is_sqlite and url.database and "uri" not in url.query:
        # Otherwise SQLite answers a mistyped path by making an empty database there.
        url = url.set(database=f"file:{quote(url.database)}", query={**url.query, "mode": "ro", "uri": "true"})
    try:
        if url.drivername == "postgresql+psycopg":
            with needs_extra("postgres", f"{name}: PostgreSQL"):
                import psycopg  # noqa: F401
        return sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True, connect_args=options)
    except ImportError as error:
        raise ConfigError(f"{name}: its driver, {error.name}, is missing. Install it with pip.") from None
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigError(BAD_URL) from None


def _without_secrets(text: str, url: sql.URL) -> str:
    keys = [key for key in url.query if any(word in key.lower() for word in ("pass", "pwd", "token", "secret", "odbc"))]
    for secret in filter(None, [url.password, *(url.query[key] for key in keys)]):
        text = text.replace(str(secret), "***")
    return text
