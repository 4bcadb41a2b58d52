"""Work on a stream, on all cores and in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Like `map`. At most `ahead` items are taken before their results are asked for."""
    items = iter(items)
    with ThreadPoolExecutor(min(pa.cpu_count(), ahead)) as pool:
        running = deque(pool.submit(work, item) for item in islice(items, ahead))
        while running:
            running.extend(pool.submit(work, item) for item in islice(items, 1))
            yield running.popleft().result()
