"""Runs an improvement, from nothing or from where it stopped."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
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
from ..runtime.workers import Workers, open_workers
from ..search.inheritance import policy_file
from .history import RunHistory
from .trainers import Train, trainer_of

if TYPE_CHECKING:
    from .rounds import Improver

LESSONS = "lessons"


@dataclass(frozen=True)
class Request:
    """An improvement that has passed the quick checks."""

    settings: ImproveSettings
    planner: Planner
    train: Train
    sets: Found

    def history(self) -> RunHistory:
        first = {"the hash of the first weights": digest(self.planner.weights)}
        return RunHistory.at(self.settings.run.folder, self.settings.recorded() | first)


@dataclass(frozen=True)
class Improved:
    ledger: RunHistory
    weights: Path | None
    """The best. None if no round has beaten a planner that had no weights."""
    report: Path


def request(
    planner: str | Plan | None = None, train: Train | None = None, **values: Any
) -> Request:
    """Check what `improve` is asked to do, before any work. `values` are its settings."""
    name, plan = named(planner)
    values = given(values | {"planner": name})
    if isinstance(values.get("validation"), str):
        values["validation"] = [values["validation"]]
    own = Planner(name or "", function=plan).trainer
    suited = own.defaults() if own and not (train or values.get("planner_train")) else {}
    if values.get("meshes"):
        suited.pop("genome", None)
    s = validated(ImproveSettings, FOR_TRAINING | suited | values)
    sets = find_sets(s.training.validation) if s.training.validation else {}
    facts = {"reads_meshes": has_mesh_files(sets), "has_own_trainer": own, "train": train}
    s = in_effect("improve", s, values, AGAINST_A_PLANNER | FOR_TRAINING | suited, **facts)
    pupil = Planner(
        str(s.planning.planner), s.planning.planner_weights, s.planning.planner_timeout, plan
    )
    if pupil.weights or not pupil.trainer:  # A built-in trainer can start from nothing.
        pupil.check()
    if s.planning.planner_hash not in (None, digest(pupil.weights)):
        raise BuildError(f"the planner's weights do not have the hash {s.planning.planner_hash}")
    policy_file(s.search)
    asked = Request(s, pupil, trainer_of(s.training, pupil, s.run.folder / LESSONS, train), sets)
    asked.history()
    return asked


@contextmanager
def open_improver(asked: Request, own: Workers | None = None) -> Iterator["Improver"]:
    from .rounds import Improver

    run = asked.settings.run
    with locked(run.folder), nullcontext(own) if own else open_workers(run) as workers:
        (history := asked.history()).save()
        yield Improver(asked.settings, asked.planner, asked.train, asked.sets, history, workers)


def finish(improver: "Improver") -> Improved:
    from .report import write_report

    return Improved(improver.history, improver.publish(), write_report(improver.history))


def improve(asked: Request) -> Improved:
    """Without Prefect. The report is brought up to date after each round."""
    with open_improver(asked) as improver:
        done = None
        for _ in improver.remaining():
            improver.advance()
            done = finish(improver)
        return done or finish(improver)
