"""Labels the grasps of scenes, by trying each one there in PyBullet."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from grasp_data import GraspObject, LabelledScene
from grasp_data.mesh import Bools, Floats, Ints
from grasp_sim import Outcome, Scene, Setup
from grasp_sim.chance import chances
from grasp_sim.engines import Engine
from grasp_sim.protocol import ROBOT, Motion
from grasp_sim.trial import EngineId, Trials

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator


class Proposal(NamedTuple):
    """A scene with the grasps that are proposed for it, before PyBullet has tried any."""

    world: Scene
    """The scene as it is simulated."""
    scene: LabelledScene
    """The scene as it is stored. Its labels are only provisional."""
    to_try: Ints
    """The rows of the grasps that PyBullet is to label."""
    keeps_untried: bool = False
    """Whether the other grasps are stored too, with the labels that they already have."""


class SceneJob(Protocol):
    """Makes some scenes in a worker, and proposes grasps for each."""

    @property
    def objects(self) -> Sequence[GraspObject]:
        """The objects of which its scenes are made."""

    def prepare(self) -> None:
        """Loads what the worker needs only once, so that this is not counted as a scene's cost."""

    def proposals(self, simulator: "Simulator", setup: Setup) -> Iterator[Proposal]:
        """Yields each scene with its grasps. The simulator serves to let the bodies settle."""


class Labelled(NamedTuple):
    """The scenes of one job, and the CPU seconds that they took."""

    scenes: list[LabelledScene]
    seconds: float


@dataclass(frozen=True)
class SceneLabeller:
    """Makes a job's scenes and labels their grasps. This runs in a worker."""

    setup: Setup
    motion: Motion = ROBOT
    perturbed_trials: int = 0
    """The most perturbed trials that one grasp gets. With none, its chance is 0 or 1."""
    any_body: bool = False
    """Whether a grasp succeeds by lifting any body, which then becomes its target.

    That is how a planner's pick is judged. Otherwise it must lift its own target, and no other.
    """

    def __call__(self, job: SceneJob) -> Labelled:
        from grasp_sim.simulator import Simulator  # Only workers need PyBullet.

        job.prepare()
        started = time.process_time()
        with Simulator(self.setup.gripper, self.setup.physics, self.motion) as simulator:
            scenes = [self.label(simulator, one) for one in job.proposals(simulator, self.setup)]
        return Labelled(scenes, time.process_time() - started)

    def label(self, engine: Engine, proposal: Proposal) -> LabelledScene:
        """Tries the proposal's grasps. One whose exact trial diverges counts as untried."""
        scene = proposal.scene
        exact = engine.run(proposal.world, scene.pose[proposal.to_try])
        converged = exact.outcome != Outcome.DIVERGED
        rows = proposal.to_try[converged]
        exact = exact[converged]

        names = "chance", "collides", "width", "target", "engine"
        labels = {name: getattr(scene, name).copy() for name in names}
        labels["engine"][rows] = EngineId.PYBULLET
        labels["collides"][rows] = exact.collides
        labels["chance"][rows] = [
            self._chance(engine, proposal.world, scene.pose[row], scene.target[row], exact[[i]])
            for i, row in enumerate(rows)
        ]
        if self.any_body:
            labels["width"][rows] = np.nan_to_num(exact.width)
            labels["target"][rows] = np.where(exact.kept, exact.body, scene.target[rows])
        stored = np.isin(np.arange(len(scene.pose)), rows) | proposal.keeps_untried
        return replace(scene, **labels).with_grasps(stored)

    def _chance(
        self, engine: Engine, world: Scene, pose: Floats, target: int, exact: Trials
    ) -> float:
        """Returns how often one grasp succeeds under a robot's errors, given its exact trial."""

        def succeeds(trials: Trials) -> Bools:
            if self.any_body:
                return trials.kept
            return (trials.body == target) & (trials.passengers == 0)

        most = self.perturbed_trials
        found = chances(engine, world, pose[None], most, succeeds(exact), succeeds, hasty=True)
        return float(found.chance[0])
