"""A connection to a database that is never waited on for ever.

A frozen server enforces no timeout of its own, and drivers differ in theirs. So each call is made in a thread.
"""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from typing import Any, TypeVar

from sqlalchemy import Engine

from scalegate.config.models import Query
from scalegate.errors import StorageError

T = TypeVar("T")
CLOSE_SECONDS = 2


class Session:
    def __init__(self, engine: Engine, query: Query, name: str) -> None:
        self._engine, self._query, self._name = engine, query, name
        connecting = _started(engine.connect)
        self._require_answer(connecting)
        self.connection = connecting.result()
        self.driver: Any = self.connection.connection.driver_connection
        self._latest: Future[Any] = connecting
        self._open = ExitStack()

    def closing(self, rows: Generator[T]) -> Generator[T]:
        """For a reader that must be stopped before the connection is."""
        return self._open.enter_context(closing(rows))

    def ask(self, call: Callable[[], T]) -> T:
        """A long query and a frozen database are both silent, but only the first lets another connection in."""
        self._latest = answer = _started(call)
        limit = self._query.timeout_seconds
        deadline = time.monotonic() + limit
        while not wait([answer], min(self._query.connect_seconds, deadline - time.monotonic())).done:
            if time.monotonic() >= deadline:
                raise StorageError(
                    f"{self._name}: no rows came for {limit:,g} seconds. "
                    "Check the database and its locks, or raise timeout_seconds."
                )
            self._require_answer(_started(lambda: self._engine.connect().close()), answer)
        return answer.result()

    def close(self) -> None:
        """If the database is frozen, this is finished in the background whenever it thaws."""

        def finish() -> None:
            if not self._latest.done():
                with suppress(Exception):  # not every driver can stop a query
                    self._cancel()
            wait([self._latest])
            with closing(self.connection):
                self._open.close()

        wait([_started(finish)], CLOSE_SECONDS)

    def _cancel(self) -> None:
        if self._engine.name == "sqlite":
            self.driver.interrupt()
        else:
            self.driver.cancel_safe()  # psycopg's plain `cancel` would hold up every thread

    def _require_answer(self, *calls: Future[Any]) -> None:
        """From any one of the calls. A refusal is an answer too."""
        limit = self._query.connect_seconds
        if not wait(calls, limit, return_when="FIRST_COMPLETED").done:
            raise StorageError(
                f"{self._name}: the database did not answer for {limit:,g} seconds. "
                "Check that it is up, or raise connect_seconds."
            )


def _started(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep Python from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
