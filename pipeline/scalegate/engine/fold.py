"""The one bounded map: run a few tasks at a time, on threads or on a cluster, and merge what they return."""

from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from scalegate.summaries.merge import merge

S = TypeVar("S")


class Handover(NamedTuple):
    """What a task may return in place of a summary: a task that takes over its slot, and one for the next free slot."""

    now: object
    soon: object


def fold(tasks: Iterable[object], submit: Callable[[Any], Any], slots: int, tell: Callable[[S], None]) -> S:
    """Merge the summaries that tasks return, of which there must be one. `tell` hears the total after each.

    `submit` starts a task and gives its future. At most `slots` run at once, so results never pile up.
    """
    waiting, running = deque(tasks), 0
    finished: SimpleQueue[Any] = SimpleQueue()
    total: Any = None
    while waiting or running:
        while waiting and running < slots:
            submit(waiting.popleft()).add_done_callback(finished.put)
            running += 1
        result = finished.get().result()
        running -= 1
        if isinstance(result, Handover):
            waiting.extendleft([result.soon, result.now])
        elif result is not None:
            total = result if total is None else merge(total, result)
            tell(total)
    return total  # type: ignore[no-any-return]
