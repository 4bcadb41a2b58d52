"""Work that goes on beside a run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context


@contextmanager
def repeated(seconds: float, work: Callable[[], None]) -> Iterator[None]:
    """Do some work at intervals while the block lasts, in a thread that has the caller's Prefect settings."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            work()

    threading.Thread(target=copy_context().run, args=[repeat], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
