"""The workers' end of the exchange with `serve.py`."""

import os
import zipfile
from functools import cache

import httpx

from ..errors import PlannerError
from .sensor import Arrays, Sensor
from .serve import PROTOCOL, TOKEN, bearer, pack, unpack

TIMEOUTS_TO_WAIT = 20
"""A server is lost if it says nothing for this many of the planner's timeouts.

A scene may wait in its queue for several, and the server reports a hang itself.
"""


@cache
def _client() -> httpx.Client:
    return httpx.Client(trust_env=False)  # A proxy would not find a server on this machine.


def post(address: str, message: Arrays, timeout: float) -> Arrays:
    """Sends one message to a planner's server, and returns the reply or raises `PlannerError`."""
    headers = {"Authorization": bearer(os.environ[TOKEN])} if TOKEN in os.environ else {}
    try:
        response = _client().post(address, content=pack(message), headers=headers, timeout=timeout)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise PlannerError(
                f"the planner at {address} wants its token: set {TOKEN} as it is there"
            )
        reply = unpack(response.raise_for_status().content)
        if reply.get("protocol") == PROTOCOL:
            return reply | {key: str(reply[key]) for key in ("name", "hash", "code")}
        problem = "is served by an older file: write it anew with `hardgrasp write-server`"
    except (httpx.TransportError, httpx.InvalidURL) as error:
        problem = f"cannot be reached, or has disconnected ({type(error).__name__}: {error})"
    except (httpx.HTTPError, ValueError, KeyError, zipfile.BadZipFile):
        problem = "does not answer as the file of `hardgrasp write-server` does"
    raise PlannerError(f"the planner at {address} {problem}")


def exchange(address: str, facts: Arrays, sensor: Sensor, timeout: float) -> Arrays:
    """Renders the views that the planner asks for, until it gives grasps or an `error`."""
    reply = post(address, facts | {"timeout": timeout}, TIMEOUTS_TO_WAIT * timeout)
    while "question" in reply:
        try:
            answer = sensor.answer(str(reply["question"]))
        except (TypeError, ValueError) as error:  # To be raised where the planner asked.
            answer = {"error": str(error)}
        answer |= {"call": reply["call"], "timeout": timeout, "weights": facts["weights"]}
        reply = post(address, answer, TIMEOUTS_TO_WAIT * timeout)
    return reply
