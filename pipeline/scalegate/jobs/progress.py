"""Telling whoever listens how far a pass has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
listener: ContextVar[Listener] = ContextVar("listener", default=lambda stage, done, total: None)


@contextmanager
def progress(listen: Listener) -> Iterator[None]:
    """Within the block, call `listen(stage, rows done, total rows or None)` on the calling thread."""
    token = listener.set(listen)
    try:
        yield
    finally:
        listener.reset(token)
