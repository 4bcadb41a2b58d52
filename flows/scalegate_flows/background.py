"""Work that goes on beside a run."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import NoReturn

import psutil

NOTHING_LOST = "Nothing is half written, and the next sweep does what is left."


@contextmanager
def repeated(seconds: float, work: Callable[[], None]) -> Iterator[threading.Event]:
    """Start some work at intervals, in a thread that has the caller's Prefect settings. Yields the block's end."""
    ended = threading.Event()

    def repeat() -> None:
        started = time.monotonic()
        while not ended.wait(started + seconds - time.monotonic()):
            started = time.monotonic()
            work()

    threading.Thread(target=copy_context().run, args=[repeat], daemon=True).start()
    try:
        yield ended
    finally:
        ended.set()


@contextmanager
def watchdog(seconds: float, find_fault: Callable[[], str | None]) -> Iterator[None]:
    """End this process if a fault is found while the block lasts."""

    def check() -> None:
        if (fault := find_fault()) and not ended.is_set():
            abort(fault)

    with repeated(seconds, check) as ended:
        yield


def abort(fault: str) -> NoReturn:
    """Exit from any thread, and leave no process behind. An orderly exit would wait on the server."""
    with suppress(OSError):  # nobody may be reading any more
        print(f"{fault} {NOTHING_LOST}", file=sys.stderr, flush=True)
        sys.stdout.flush()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(2)
