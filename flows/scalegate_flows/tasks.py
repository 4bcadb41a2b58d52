"""A step of a flow as a Prefect task, and which of its faults are worth another try."""

import errno
from collections.abc import Callable
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from scalegate import Config, StorageError
from scalegate_flows import ui

R = TypeVar("R")
# These need a person, so waiting would only hold up the other batches.
LASTING_FAULTS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOTDIR)


def step(name: str, config: Config, work: Callable[[], R]) -> R:
    """Run some work as a named task, with its progress shown and passing storage faults retried.

    The work is a closure, so Prefect neither hashes nor stores what goes in, and caches nothing that comes out.
    """

    def run() -> R:
        with ui.progress():
            return work()

    delays = list(config.flows.retry_seconds)
    return task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(delays),
        retry_delay_seconds=delays or None,
        retry_condition_fn=lambda task, task_run, state: _may_pass(state.data),
    )(run)()


def _may_pass(error: object) -> bool:
    if not isinstance(error, StorageError):
        return False
    fault = error.__context__
    return not isinstance(fault, PermissionError) and getattr(fault, "errno", None) not in LASTING_FAULTS
