"""What every flow shares: its parameters, and how its run starts, takes a step and ends."""

import errno
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar, cast

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed, Failed
from pydantic import Field, StringConstraints

from scalegate import Config, ScalegateError, StorageError
from scalegate.render.sketches import short
from scalegate_flows import alerts, internals, pages, ui
from scalegate_flows.crashes import alive
from scalegate_flows.server import ending_with_serve
from scalegate_flows.turns import wait_for_turn

P = ParamSpec("P")
R = TypeVar("R")
# The UI's form keeps a stray space, and takes Enter for a new line.
Typed = Annotated[str, StringConstraints(strip_whitespace=True)]
ConfigPath = Annotated[Typed, Field(description="The path of config.yaml on the machine that runs the flow.")]
CURRENT = "current"
REASON_LENGTH = 101
# Plain types with defaults make plain fields in the UI's form, where `str | None` would make a choice of tabs.
Version = Annotated[Typed, Field(description='A stored version to pin, such as v2, or "current".')]
# These need a person, so waiting would only hold up the other batches.
LASTING_FAULTS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOTDIR)

internals.hush_told_failures()


def in_turn(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """Start a flow by recovering from earlier crashes and waiting for its turn. It must have a `config`."""

    @wraps(body)
    def start(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        context = FlowRunContext.get()
        assert context
        assert context.flow_run
        config = flow_run.parameters["config"]
        with ending_with_serve(), alive(context.flow_run, config):
            if wait_for_turn(context.flow_run, config):
                return body(*args, **kwargs)
            return Completed(name="Skipped", message="Another run is already waiting to do the same.")

    return start


def plain_errors(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """End a flow on an error that a user can mend with that error's message, and no traceback."""

    @wraps(body)
    def run(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        try:
            return body(*args, **kwargs)
        except ScalegateError as error:
            alerts.log("error", reason := pages.fault(error))
            return Failed(message=reason, data=error)

    return run


def name_failure(config: Config, what: str, error: Exception) -> None:
    ui.name_run(f"{config.name}: {what}: {short(pages.fault(error), REASON_LENGTH)}")


def step(name: str, config: Config, work: Callable[[], R]) -> R:
    """Run some work as a named task, with its progress shown and passing storage faults retried.

    The work is a closure, so Prefect neither hashes nor stores what goes in, and caches nothing that comes out.
    """

    def run() -> R | State[Any]:
        try:
            with ui.progress():
                return work()
        except ScalegateError as error:  # a task that raises logs a traceback
            return Failed(message=pages.fault(error), data=error)

    delays = list(config.flows.retry_seconds)
    state = task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(delays),
        retry_delay_seconds=delays or None,
        retry_condition_fn=lambda task, task_run, state: _may_pass(state.data),
    )(run)(return_state=True)
    return cast(R, state.result())


def _may_pass(error: object) -> bool:
    if not isinstance(error, StorageError):
        return False
    fault = error.__context__
    return not isinstance(fault, PermissionError) and getattr(fault, "errno", None) not in LASTING_FAULTS
