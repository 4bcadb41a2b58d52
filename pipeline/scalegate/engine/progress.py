"""Telling whoever listens how far a pass has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
listener: ContextVar[Listener] = ContextVar("listener", default=lambda stage, done, total: None)


def progress(listen: Listener) -> AbstractContextManager[None]:
    """Within the block, also call `listen(stage, rows done, total rows or None)` on the calling thread."""
    outer = listener.get()

    def both(stage: str, done: int, total: int | None) -> None:
        listen(stage, done, total)
        outer(stage, done, total)

    return _heard_by(both)


def unheard() -> AbstractContextManager[None]:
    """For the many small passes inside a job that reports its own progress."""
    return _heard_by(lambda stage, done, total: None)


@contextmanager
def _heard_by(listen: Listener) -> Iterator[None]:
    token = listener.set(listen)
    try:
        yield
    finally:
        listener.reset(token)
