"""Tries the grasps that a user's model generates, on the fast engine."""

from functools import partial

from numpy.typing import ArrayLike

from grasp_data import GraspDataset, GraspObject, LabelledScene, SceneDataset, score
from grasp_data.generator_metrics import GeneratorScore
from grasp_data.mesh import Bools, Floats
from grasp_data.metrics import Model, Score
from grasp_sim import Scene, Setup
from grasp_sim.engines import open_engine

from .replays import stored_body, stored_scene, stored_setup


def simulated_score(
    model: Model | ArrayLike, dataset: GraspDataset | SceneDataset
) -> Score | GeneratorScore:
    """Scores a model, with the gripper and the physics of the dataset's first set as the judge."""
    judge = partial(_succeeds, stored_setup(dataset.objects.sets[0]))
    return score(model, dataset, judge)  # type: ignore[arg-type]


def _succeeds(
    setup: Setup, owner: GraspObject | LabelledScene, resting: int, poses: Floats
) -> Bools:
    """Says which poses succeed with no collision, in a scene or on an object in a resting pose."""
    if isinstance(owner, LabelledScene):
        scene = stored_scene(owner)
    else:
        on_table = (owner.resting >= 0).any()
        scene = Scene.of(stored_body(owner), owner.resting_poses[resting] if on_table else None)
        poses = scene.poses[0] @ poses
    with open_engine("fast", setup.gripper, setup.physics) as engine:
        trials = engine.run(scene, poses)
    return setup.success(trials) & ~trials.collides
