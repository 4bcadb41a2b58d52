"""The rows of a SQL query, streamed."""

from collections.abc import Iterator
from urllib.parse import quote

from scalegate.config import Query
from scalegate.config_file import require_variables
from scalegate.errors import ConfigError, StorageError, needs_extra
from scalegate.tables.piece import Piece
from scalegate.tables.values import to_table

FETCH_CELLS = 500_000


def name_of(query: Query) -> str:
    """The database's name alone: the URL may hold a password, and the query may hold data."""
    url = query.url.get_secret_value()
    return f"query on {url.partition('?')[0].rpartition('@')[2].rpartition('/')[2] or 'the database'}"


def read(query: Query) -> Iterator[Piece]:
    """The transaction is never committed."""
    name, secret = name_of(query), query.url.get_secret_value()
    require_variables(secret, "url")
    with needs_extra("sql", f"{name}: SQL"):
        import sqlalchemy as sql
    try:
        url = sql.make_url(secret.replace("postgres://", "postgresql://", 1))
        if url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database and not url.query:
            # Otherwise SQLite answers a mistyped path by making an empty database there.
            url = url.set(database=f"file:{quote(url.database)}", query={"mode": "ro", "uri": "true"})
        with needs_extra("postgres" if "psycopg" in url.drivername else "sql", f"{name}: the {url.drivername} driver"):
            engine = sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True)
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigError("url: it is not a database URL. Write it as postgresql://user:password@host/name.") from None
    connected = False
    try:
        with engine.connect().execution_options(stream_results=True, postgresql_readonly=True) as connection:
            connected = True
            result = connection.execute(sql.text(query.query), query.params)
            names = list(result.keys())
            yield Piece(to_table(names, [()] * len(names)))
            for rows in result.partitions(max(FETCH_CELLS // len(names), 1)):
                yield Piece(to_table(names, zip(*rows, strict=True)))
    except sql.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).splitlines()[0]
        for password in filter(None, [url.password, url.query.get("password")]):
            cause = cause.replace(str(password), "***")
        if not connected or getattr(error, "connection_invalidated", False) or "locked" in cause:
            raise StorageError(f"{name}: {cause}. Check the URL, and that the database is up.") from None
        raise ConfigError(f"{name}: {cause}. Correct the query or its params.") from None
