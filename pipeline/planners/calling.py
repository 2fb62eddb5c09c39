"""Calls a planner in a worker, and turns each of its faults into an error that names it."""

import faulthandler
import hashlib
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np

from grasp_data.records import Floats
from grasp_sim import Gripper

from ..errors import BuildError, PlannerError
from ..runtime.isolation import Failure
from ..runtime.workers import Workers
from . import serve
from .poses import checked_poses
from .registry import BUILT_IN, BuiltIn, Plan, Trainer
from .sensor import Arrays, Sensor
from .training_record import read_record, write_record

GRACE_SECONDS = 10
"""Seconds past the timeout at which a worker stuck outside Python prints where, and ends."""


@dataclass(frozen=True)
class Planner:
    """How to reach a planner. It is sent to the workers, and each loads the planner once."""

    name: str
    """A built-in planner's name, `module:function`, `file.py:function` or a server's address."""
    weights: str | None = None
    timeout: float = 60.0
    """How long it may take over one scene, in seconds."""
    function: Plan | None = None
    """The planner itself, if it was given from Python and need not be looked up by name."""
    hash: str = ""
    """The SHA-256 of its weights. This and `code` are set by `identified`."""
    code: str = ""
    """A hash that changes with its source files. It is empty if there are none."""

    @property
    def remote(self) -> bool:
        return self.name.startswith(("http://", "https://"))

    @property
    def built_in(self) -> BuiltIn | None:
        return None if self.function else BUILT_IN.get(self.name)

    @property
    def trainer(self) -> Trainer | None:
        return self.built_in.trainer if self.built_in else None

    @property
    def trained_on(self) -> Floats | None:
        """The signatures of the objects that its weights were trained on, where that is known."""
        weights = Path(self.weights).expanduser() if self.weights else None
        own = self.built_in.trained_on(weights) if self.built_in else None
        return read_record(weights) if own is None else own

    def note_training(self, weights: Path, signatures: Floats, start: Path | None) -> None:
        """Records what new weights have seen: these objects, and those of the `start` weights."""
        if not self.built_in or self.built_in.trained_on(weights) is None:
            before = read_record(start)
            seen = signatures if before is None else np.vstack([before, signatures])
            write_record(weights, np.unique(seen, axis=0))

    def check(self) -> Self:
        """Refuses what is plainly wrong, without loading anything."""
        where, colon, function = self.name.rpartition(":")
        if not (self.function or self.remote or self.name in BUILT_IN):
            if not (colon and where and function.isidentifier()):
                raise BuildError(
                    f"planner {self.name!r} must be {', '.join(BUILT_IN)}, module:function, "
                    "file.py:function or an http:// address"
                )
            if where.endswith(".py") and not Path(where).expanduser().is_file():
                raise BuildError(f"planner {self.name}: {where} does not exist")
        built_in = self.built_in
        if built_in:
            example = built_in.needs_weights
            if not self.weights and example:
                raise BuildError(f"{self.name} needs --planner-weights FILE, such as {example}")
            if self.weights and not built_in.trainer:
                raise BuildError(f"{self.name} has no weights: leave out --planner-weights")
        if self.weights and not Path(self.weights).expanduser().is_file():
            raise BuildError(f"the planner's weights {self.weights} do not exist")
        return self

    def identified(self, workers: Workers) -> Self:
        """Returns the planner with its hashes, which a worker takes after loading it."""
        ((_, found),) = workers(_identify, [self.check()])
        if isinstance(found, Failure):
            raise PlannerError(f"the planner {self.name} cannot be loaded: {found.reason}")
        weights_hash, code = found
        if self.function:  # A worker knows nothing of the script that it may come from.
            content = serve.code_of(self.function).encode() + cloudpickle.dumps(self.function)
            code = hashlib.sha256(content).hexdigest()
        return replace(self, hash=weights_hash, code=code)

    def load(self) -> Plan | None:
        """Loads the planner into this process, as the first call would. A server's gives None."""
        return None if self.remote else self._loaded()[0]

    def __call__(self, sensor: Sensor, gripper: Gripper) -> tuple[Floats, Floats]:
        """Returns the planner's rigid poses in the table frame and their scores, the best first."""
        facts = sensor.facts(gripper, self.weights)
        if self.remote:
            from .remote import exchange

            answer = exchange(self.name, facts, sensor, self.timeout)
            if "error" in answer:
                raise PlannerError(f"the planner {self.name} failed:\n{answer['error']}")
            self._check_hash(answer["hash"])
        else:
            plan, loaded = self._loaded()
            self._check_hash(loaded)
            with blamed(f"the planner {self.name}"), _time_limit(self.timeout):
                answer = serve.as_arrays(plan(serve.Scene(facts, sensor.answer)))
        return self._checked(answer)

    def _loaded(self) -> tuple[Plan, str]:
        """Returns the planner's function, and the hash of the weights when it was loaded."""
        with blamed(f"the planner {self.name}"):
            plan, digest = _load("" if self.function else self.name, self.weights, self.hash)
        return self.function or plan, digest

    def _check_hash(self, digest: str) -> None:
        if self.hash and digest != self.hash:
            raise PlannerError(f"the weights of the planner {self.name} have changed in this run")

    def _checked(self, answer: Arrays) -> tuple[Floats, Floats]:
        """Returns the poses and scores in order, or raises `PlannerError` if they are malformed."""
        who = f"the planner {self.name}"
        try:
            poses = checked_poses(answer["poses"], who)
            scores = np.atleast_1d(answer["scores"])
        except BuildError as error:
            raise PlannerError(str(error)) from None
        if scores.shape != (len(poses),):
            raise PlannerError(f"{who}: {len(poses)} poses have scores of shape {scores.shape}")
        if not np.isfinite(scores).all():
            raise PlannerError(f"{who}: a score is NaN or infinite")
        order = np.argsort(-scores, kind="stable")
        return poses[order], scores[order]


@contextmanager
def blamed(who: str) -> Iterator[None]:
    """Turns a fault of a user's code into a `PlannerError` with that code's own traceback."""
    try:
        yield
    except BuildError:
        raise
    except (Exception, SystemExit, _Hung) as error:
        trace = traceback.TracebackException.from_exception(error)
        theirs = (f for f in trace.stack if not f.filename.endswith((__file__, "contextlib.py")))
        trace.stack = traceback.StackSummary.from_list(list(theirs))
        raise PlannerError(f"{who} failed:\n{''.join(trace.format()).rstrip()}") from None


def named(planner: str | Plan | None) -> tuple[str | None, Plan | None]:
    """Returns the name under which a planner is recorded, and its function if that was given."""
    if not callable(planner):
        return planner, None
    name = getattr(planner, "__qualname__", type(planner).__name__)
    return f"{planner.__module__}:{name}", planner


def _identify(planner: Planner) -> tuple[str, str]:
    """Loads a planner or asks its server, and returns the hashes of its weights and its code."""
    if planner.remote:
        from .remote import post

        about = post(planner.name, {"weights": planner.weights or ""}, planner.timeout)
        if "error" in about:
            raise PlannerError(f"the planner {planner.name} {about['error']}")
        return about["hash"], about["code"]
    plan, digest = replace(planner, hash=serve.digest(planner.weights))._loaded()
    return digest, _own_code() if planner.built_in else serve.code_of(plan)


def _own_code() -> str:
    """Hashes the built-in planners and their shipped weights, which a checkout may change."""
    files = sorted(p for p in Path(__file__).parent.rglob("*") if p.suffix in (".py", ".npz"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@lru_cache(maxsize=8)
def _load(name: str, weights: str | None, _expected_hash: str) -> tuple[Any, str]:
    """Returns a planner's function, or None if `name` is empty, and the hash of its weights.

    The expected hash is only part of the cache's key, so that changed weights are loaded anew.
    """
    plan: Plan | None = None
    if name in BUILT_IN:
        plan = BUILT_IN[name].load(Path(weights).expanduser() if weights else None)
    elif name:
        plan = serve.find(name)
    return plan, serve.digest(weights)


class _Hung(BaseException):
    """The planner ran out of time. This is not an `Exception`, which the planner might catch."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raises `_Hung` in the block after this long, and ends the process if that has no effect."""

    def give_up(*_: object) -> None:
        raise _Hung(f"no answer in {seconds:g} s; if it is only slow, raise planner_timeout")

    if threading.current_thread() is not threading.main_thread():  # Signals reach no other.
        yield
        return
    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, before)
