"""Summarising streams of work on several threads, with one item a thread in memory."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from scalegate.summaries.merge import merge

S = TypeVar("S")
T = TypeVar("T")
PROGRESS_SECONDS = 0.2


def fold(streams: Iterable[Iterator[T]], summarise: Callable[[T], S], threads: int, tell: Callable[[S], None]) -> S:
    """Merge the summaries of all items, of which there must be one. `tell` hears the total so far, now and then."""
    work = _Work(streams, summarise)
    with ThreadPoolExecutor(threads) as pool:
        running = {pool.submit(work.run) for _ in range(threads)}
        try:
            while running:
                done, running = wait(running, PROGRESS_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                for total in work.total:
                    tell(total)
        finally:
            work.stop()
    return work.total[0]


class _Work(Generic[T, S]):
    """A thread holds a stream only while it takes one item, so even a single stream keeps every core busy."""

    def __init__(self, streams: Iterable[Iterator[T]], summarise: Callable[[T], S]) -> None:
        self.total: list[S] = []
        self._streams = deque(streams)
        self._summarise = summarise
        self._held = 0
        self._stopped = False
        self._turn = threading.Condition()
        self._merging = threading.Lock()

    def run(self) -> None:
        while self._step():
            pass

    def stop(self) -> None:
        with self._turn:
            self._stopped = True
            self._turn.notify_all()

    def _step(self) -> bool:
        with self._turn:
            self._turn.wait_for(lambda: self._streams or not self._held or self._stopped)
            if self._stopped or not self._streams:
                return False
            stream, item = self._streams.popleft(), None
            self._held += 1
        try:
            item = next(stream, None)
        finally:
            with self._turn:
                if item is not None:
                    self._streams.appendleft(stream)
                self._held -= 1
                self._turn.notify_all()
        if item is not None:
            summary = self._summarise(item)
            with self._merging:
                self.total = [merge(self.total[0], summary) if self.total else summary]
        return True
