"""The ways to train a planner: a built-in one's own, and a user's function or command."""

import re
import resource
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..config.improve import TrainingSettings
from ..errors import BuildError, PlannerError
from ..planners import serve
from ..planners.calling import Planner, blamed
from ..planners.samples import TrainingSet

Train = Callable[[TrainingSet], object]
"""A function that trains a planner, and writes its weights to the training set's `out`."""


def trainer_of(
    s: TrainingSettings, planner: Planner, folder: Path, given: Train | None = None
) -> Train:
    """Returns the function that trains a planner, or refuses one that cannot be trained.

    It is the first of these that exists: the function that is `given`; a command in
    `planner_train`, which gets its training samples in the `folder`; a built-in planner's own
    trainer; and a function that `planner_train` names, or else `train` in the planner's file.
    """
    if given:
        return partial(_call, given)
    if s.planner_train and "{out}" in s.planner_train:
        return partial(_run, _words(s.planner_train), folder)
    if planner.trainer and not s.planner_train:
        return planner.trainer.train
    # Only a planner that was named as file.py:function has a file in which to look for `train`.
    has_file = ":" in planner.name and not planner.remote and not planner.function
    if not s.planner_train and not has_file:
        raise BuildError(
            f"the planner {planner.name} has no way to learn: give --planner-train, which is "
            "file.py:function or a command with {out} in it"
        )
    name = s.planner_train or f"{planner.name.rpartition(':')[0]}:train"
    if not re.fullmatch(r".+:\w+", name):
        raise BuildError(
            f"planner_train {name!r} is neither file.py:function nor has {{out}} in it"
        )
    with blamed(f"the planner's trainer {name}"):
        return partial(_call, serve.find(name))


def timed(train: Train, course: TrainingSet) -> float:
    """Trains, and returns the CPU seconds that this process and any command took.

    Any old file at `course.out` is deleted first, so that it cannot pass for the new weights.
    """

    def clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    course.out.unlink(missing_ok=True)
    started = clock()
    train(course)
    if not course.out.is_file():
        raise PlannerError(f"the planner's training has ended without writing {course.out}")
    return clock() - started


def _call(function: Train, course: TrainingSet) -> None:
    """Calls a user's function, and reports any error in it as that function's."""
    with blamed("the planner's training"):
        function(course)


def _words(command: str) -> list[str]:
    """Splits a command into words, and refuses it if its program does not exist."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BuildError(f"planner_train cannot be split into words: {error}") from None
    if not shutil.which(words[0]):
        raise BuildError(f"planner_train: there is no program {words[0]}")
    return words


def _run(words: list[str], folder: Path, course: TrainingSet) -> None:
    """Writes the training samples to the folder, and runs a user's command on them.

    There is no shell, so a path stays one word whatever is in it.
    """
    from .lessons import export

    export(course.lessons, folder)
    values = vars(course) | {"lessons": folder, "weights": course.weights or ""}
    pattern = re.compile(r"{(lessons|weights|out|steps|seed)}")
    command = [pattern.sub(lambda match: str(values[match[1]]), word) for word in words]
    sys.stdout.flush()
    if code := subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
        raise PlannerError(f"the planner's training, {shlex.join(command)}, has exited with {code}")
