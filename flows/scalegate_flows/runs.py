"""What every flow shares: its parameters, how its run starts, and how it ends."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec

from prefect import State, get_run_logger
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed, Failed
from pydantic import Field

from scalegate import ScalegateError
from scalegate_flows.crashes import alive
from scalegate_flows.server import ending_with_serve
from scalegate_flows.turns import wait_for_turn

P = ParamSpec("P")
ConfigPath = Annotated[str, Field(description="The path of config.yaml on the machine that runs the flow.")]
CURRENT = "current"
# Plain types with defaults make plain fields in the UI's form, where `str | None` would make a choice of tabs.
Version = Annotated[str, Field(description='A stored version to pin, such as v2, or "current".')]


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
            get_run_logger().error("%s", error)
            return Failed(message=str(error), data=error)

    return run
