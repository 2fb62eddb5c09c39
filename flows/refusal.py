"""Carries a user's error out of a task or a flow as a plain message, with no traceback."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from prefect import Flow, State
from prefect.states import Crashed, Failed

from grasp_data import DataError
from hardgrasp.pipeline.errors import BuildError, explain

from .server import prefect_api

P = ParamSpec("P")

REFUSED = "Refused"
"""The name of the failed state of a run that ended in an error which is the user's to mend."""


def refusing(function: Callable[P, Any]) -> Callable[P, Any]:
    """Makes a flow's or a task's function return a failed state in place of a user's error.

    Prefect logs a traceback for an exception, but not for a failed state that is returned.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            return function(*args, **kwargs)
        except BrokenPipeError as error:  # Its output went to `serve`, or to a worker.
            return Crashed(message="What started it has gone. It can be resumed.", data=error)
        except (BuildError, DataError, OSError) as error:
            message = explain(error)
            return Failed(name=REFUSED, message=message, data=BuildError(message))

    return wrapper


def run_flow(flow: Flow[..., Any], **parameters: Any) -> Any:
    """Runs a flow in this process, and returns its result or raises its error."""
    with prefect_api():
        state: State[Any] = flow(**parameters, return_state=True)
        return state.result()
