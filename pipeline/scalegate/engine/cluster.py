"""Summarising parts on a Dask cluster. Workers read and write their own parts, and only summaries travel."""

import pickle
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, TypeVar

from scalegate.engine.fold import fold
from scalegate.errors import ConfigError, StorageError, needs_extra

with needs_extra("dask", "engine.dask"):
    import cloudpickle
    from distributed import Client, KilledWorker, LocalCluster
    from distributed.client import ClosedClientError, FutureCancelledError
    from distributed.comm.core import CommClosedError

LOST = (KilledWorker, CommClosedError, FutureCancelledError, ClosedClientError, TimeoutError, ConnectionError)
S = TypeVar("S")
T = TypeVar("T")
CONNECT_SECONDS = 10
WORKER_SECONDS = 120
TASKS_AHEAD = 4
"""For each thread of the cluster: enough to keep it busy, and few enough that results never pile up."""


def fold_on(address: str, workers: int, tasks: Iterable[T], run: Callable[[T], S], tell: Callable[[S], None]) -> S:
    """A task that loses its worker runs again. It writes the same staged files, and only one result is merged."""
    try:
        cluster = _local_cluster(workers) if address == "local" else address
        client: Any = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise ConfigError(f'engine.dask: {error}. Give an address such as tcp://scheduler:8786, or "local".') from None
    except OSError:
        raise StorageError(f"engine.dask: no scheduler answers at {address}. Check that it is running.") from None
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
            # As bytes, since Dask would search anything else for tasks. The job is sent once, and rebuilt if lost.
            job = client.submit(pickle.loads, cloudpickle.dumps(run), pure=False)
            slots = TASKS_AHEAD * max(sum(client.nthreads().values()), 1)
            return fold(map(cloudpickle.dumps, tasks), partial(client.submit, _call, job, pure=False), slots, tell)
        except LOST as error:
            raise StorageError(
                f"engine.dask: the cluster at {address} lost its workers or has none ({type(error).__name__}). "
                "Check their logs and their memory."
            ) from None


def _call(job: Callable[[Any], S], task: bytes) -> S:
    return job(pickle.loads(task))


@cache
def _local_cluster(workers: int) -> Any:
    """Started once, since each job makes several passes. Dask closes it when the process ends."""
    start: Any = LocalCluster
    return start(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
