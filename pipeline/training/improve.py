"""Runs an improvement, from nothing or from where it stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..bench.objects import Found, find_sets, has_mesh_files
from ..config.effect import in_effect
from ..config.improve import FOR_TRAINING, ImproveSettings
from ..config.planner import AGAINST_A_PLANNER
from ..config.sources import given, validated
from ..errors import BuildError
from ..planners.calling import Planner, named
from ..planners.registry import Plan
from ..planners.serve import digest
from ..runtime.folder import locked
from ..runtime.steps import run_to_end
from ..runtime.workers import open_workers
from ..search.inheritance import policy_file
from .history import Improved, RunHistory
from .trainers import Train, trainer_of

if TYPE_CHECKING:
    from .rounds import Improver

LESSONS = "lessons"
"""The subfolder into which the scenes are exported for a trainer that is a command."""


@dataclass(frozen=True)
class Request:
    """An improvement that has passed the quick checks."""

    settings: ImproveSettings
    planner: Planner
    train: Train
    sets: Found
    """The user's validation sets. With none, random objects are drawn for validation."""

    def history(self) -> RunHistory:
        """Returns the folder's history or a new one, and refuses one of other settings."""
        first = {"the hash of the first weights": digest(self.planner.weights)}
        return RunHistory.at(self.settings.run.folder, self.settings.recorded() | first)


def request(
    planner: str | Plan | None = None, train: Train | None = None, **values: Any
) -> Request:
    """Checks what `improve` is asked to do, before any work. `values` are its settings."""
    name, plan = named(planner)
    values = given(values | {"planner": name})
    if isinstance(values.get("validation"), str):
        values["validation"] = [values["validation"]]

    # A built-in trainer has defaults of its own, unless the user brings another trainer.
    built_in = Planner(name or "", function=plan).trainer
    uses_built_in = built_in and not train and not values.get("planner_train")
    trainer_defaults = built_in.defaults() if built_in and uses_built_in else {}
    if values.get("meshes"):
        trainer_defaults.pop("genome", None)
    defaults = FOR_TRAINING | trainer_defaults
    s = validated(ImproveSettings, defaults | values)
    sets = find_sets(s.training.validation) if s.training.validation else {}
    facts = {"reads_meshes": has_mesh_files(sets), "has_own_trainer": built_in, "train": train}
    s = in_effect("improve", s, values, AGAINST_A_PLANNER | defaults, **facts)

    pupil = Planner(
        str(s.planning.planner), s.planning.planner_weights, s.planning.planner_timeout, plan
    )
    if pupil.weights or not pupil.trainer:  # A built-in trainer can start from nothing.
        pupil.check()
    if s.planning.planner_hash not in (None, digest(pupil.weights)):
        raise BuildError(f"the planner's weights do not have the hash {s.planning.planner_hash}")
    policy_file(s.search)  # It refuses a policy that cannot be found.
    asked = Request(s, pupil, trainer_of(s.training, pupil, s.run.folder / LESSONS, train), sets)
    asked.history()  # It refuses a folder that cannot be resumed.
    return asked


@contextmanager
def open_improver(asked: Request) -> Iterator["Improver"]:
    """Locks the folder, starts the workers, and yields a run that starts or resumes there."""
    from .rounds import Improver  # It needs torch, which a refusal should not wait for.

    run = asked.settings.run
    with locked(run.folder), open_workers(run) as workers:
        history = asked.history()
        history.save()
        yield Improver(asked.settings, asked.planner, asked.train, asked.sets, history, workers)


def improve(asked: Request) -> Improved:
    """Runs the rounds that remain without Prefect, and returns the result."""
    with open_improver(asked) as improver:
        return run_to_end(improver)
