"""Evolve objects that are hard to grasp, label your own, and load the results.

Importing this loads NumPy and h5py. The rest waits for a use. See docs/reference/python.md.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grasp_data import Build, DataError, open_build

# An installation has `pipeline` and `flows` inside this package. A checkout has them beside it.
if not Path(__file__).with_name("pipeline").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

from hardgrasp.pipeline.errors import BuildError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from grasp_data import GraspDataset, SceneDataset
    from grasp_data.generator_metrics import GeneratorScore
    from grasp_data.metrics import Model, Score
    from grasp_data.observations import Cloud, HandCloud
    from grasp_sim import Gripper, Verdicts
    from grasp_sim.arrays import Floats
    from hardgrasp.pipeline.bench.running import Benched
    from hardgrasp.pipeline.evaluate.fitness import Fitness
    from hardgrasp.pipeline.planners.camera.planning import Grasps
    from hardgrasp.pipeline.planners.registry import Plan
    from hardgrasp.pipeline.training.history import Improved
    from hardgrasp.pipeline.training.stored import Trained
    from hardgrasp.pipeline.training.trainers import Train

__all__ = [
    "Build",
    "BuildError",
    "DataError",
    "GraspDataset",
    "SceneDataset",
    "__version__",
    "bench",
    "build",
    "improve",
    "judge",
    "label",
    "merge",
    "open_build",
    "plan",
    "plan_depth",
    "planner_from",
    "sample_grasps",
    "scenes",
    "score",
    "train",
]
__version__: str = version("hardgrasp")

_Path = str | PathLike[str]


def build(
    settings_file: _Path | None = None,
    *,
    preset: str | None = None,
    fitness: "Fitness | None" = None,
    planner: "str | Plan | None" = None,
    **settings: Any,
) -> Build:
    """Make, resume or extend a dataset, as `hardgrasp build --no-prefect` does, and open it.

    Args:
        settings_file: A TOML file. It overrides the preset.
        preset: `demo`, `standard` or `large`.
        fitness: What the search minimises, in place of the share of grasps that succeed.
        planner: Evolve objects on which it fails. A name as on the command line, or a function.
        **settings: Any setting, such as `out` and `population`. They override the file.

    Raises:
        BuildError: A setting is wrong, or the folder cannot be used. The message says which.
    """
    from hardgrasp.pipeline.config.sources import build_in_effect
    from hardgrasp.pipeline.planners.calling import named
    from hardgrasp.pipeline.search import builder, preflight

    name, plan = named(planner)
    chosen = preflight.load_settings(settings_file, preset, planner=name, **settings)
    chosen = build_in_effect(chosen, settings_file, settings | {"planner": name}, fitness)
    return open_build(builder.build(chosen, fitness, plan).parent)


def label(
    meshes: _Path | Iterable[_Path], out: _Path = "data/builds/labelled", **settings: Any
) -> Build:
    """Label the grasps of your own meshes, as `hardgrasp label` does, and open the set.

    Args:
        meshes: Mesh files, or folders of them.
        out: A new folder, or a labelled set to add to. The set has one generation.
        **settings: Any flag of `hardgrasp label`, such as `units="mm"`.

    Raises:
        BuildError: A setting is wrong, or some files could not be labelled. It names each of them,
            and the others are in the set.
    """
    from hardgrasp.pipeline.meshes import labelling

    return open_build(labelling.label(meshes, out=out, **settings).parent)


def merge(builds: Iterable[_Path], out: _Path, max_overlap: float = 0.75) -> Build:
    """Join builds into one set with no near-duplicates, as `hardgrasp merge` does, and open it.

    Raises:
        DataError: A build is damaged, or has another hand or other physics, or `out` is not empty.
    """
    from hardgrasp.pipeline.search.islands import merging

    return open_build(merging.merge(builds, out, max_overlap).report.parent)


def judge(mesh: _Path, grasps: "_Path | ArrayLike", **settings: Any) -> "Verdicts":
    """Try your own grasps as a robot would run them, as `hardgrasp judge` does.

    Args:
        mesh: A mesh file.
        grasps: (K, 4, 4) hand poses in the mesh's frame and units, or a `.npy` of them, or an
            ACRONYM `.h5`, which also gives the scale, the mass and the friction.
        **settings: Any flag of `hardgrasp judge`, such as `units="mm"` or `mass=0.5`.

    Returns:
        (K,) arrays: `kept`, `chance`, `steady`, `collides`, `too_wide`, `misses`, `outcome` and
        the motion.

    Raises:
        BuildError: A setting, the mesh or a pose is wrong. The message says which.
    """
    from hardgrasp.pipeline.meshes import judging

    return judging.judge_grasps(mesh, grasps, **settings).verdicts


def bench(
    sets: _Path | Sequence[_Path], planner: "str | Plan | Sequence[str | Plan]", **settings: Any
) -> "Benched":
    """Run planners on objects, alone or in clutter, as `hardgrasp bench` does.

    Args:
        sets: Builds, generation files, mesh files or folders of them.
        planner: A name as on the command line, or a function of a scene; or a list of these.
        **settings: Any flag of `hardgrasp bench`, such as `out`, `placements` or `against`.

    Returns:
        The `report`'s path, any `regressions`, and `bench`, which has each planner's `picks`.

    Raises:
        BuildError: A setting or a file is wrong, or a planner has failed. The same call resumes.
    """
    from hardgrasp.pipeline.bench import request, running

    return running.run_bench(request.request(sets, planner, **settings))


def scenes(sets: _Path | Sequence[_Path], **settings: Any) -> Build:
    """Label grasps in packed scenes, piles or bins, as `hardgrasp scenes` does, and open the set.

    Args:
        sets: Builds, generation files, mesh files or folders of them.
        **settings: Any flag of `hardgrasp scenes`, such as `scene`, `scenes` or `out`.

    Raises:
        BuildError: A setting or a file is wrong, or a part is too big. The same call resumes.
    """
    from hardgrasp.pipeline.scenes import running

    return open_build(running.make_scenes(running.request(sets, **settings)).parent)


def plan(
    points: "ArrayLike",
    weights: _Path | None = None,
    *,
    hand: _Path = "panda",
    walls: "ArrayLike" = (),
) -> "tuple[Floats, Floats]":
    """Run `scorer` on a cloud in the table frame. `plan_depth` takes a camera's own image.

    Args:
        points: (N, 3) or (H, W, 3), in metres and in the table frame, with or without the table's
            own points. NaNs and stray points are dropped.
        weights: A file from `hardgrasp train`. Unset, the shipped weights.
        hand: The gripper, as `--hand` takes it.
        walls: (W, 6) centres and half extents of boxes to avoid, such as a bin's walls.

    Returns:
        (K, 4, 4) poses and (K,) chances, best first. An empty scene has none.

    Raises:
        BuildError: The cloud has other units or another frame, or the weights are for a gripper
            unlike this one.
    """
    from hardgrasp.pipeline.planners.scorer import public

    return public.plan(points, weights, _gripper(hand), walls)


def plan_depth(
    depth: "ArrayLike",
    intrinsics: "ArrayLike",
    *,
    mask: "ArrayLike | None" = None,
    approach: "ArrayLike | None" = None,
    max_angle: float | None = None,
    weights: _Path | None = None,
    hand: _Path = "panda",
) -> "Grasps":
    """Run `scorer` on a depth image, as `hardgrasp plan` does. It finds the table by itself.

    Args:
        depth: (H, W), in metres if it is of floats and in millimetres if it is of integers.
            A pixel without a reading is 0 or NaN.
        intrinsics: The camera's (3, 3) matrix, in pixels.
        mask: (H, W), other than 0 at the target. Everything else is still avoided.
        approach: The direction in which the gripper should move, in the camera frame, or "down"
            for straight onto the supporting surface.
        max_angle: How far a grasp's approach may be from that, in degrees. Unset, it is 30.
        weights: A file from `hardgrasp train`. Unset, the shipped weights.
        hand: The gripper, as `--hand` takes it.

    Returns:
        (K, 4, 4) `poses` in the camera frame, and (K,) `chances` and `widths`, best first.
        An empty scene has none.

    Raises:
        BuildError: An argument is wrong, or no supporting surface is in view.
        DataError: Open3D's system libraries are missing.
    """
    from hardgrasp.pipeline.planners.camera.planning import CameraPlanner

    planner = CameraPlanner(_gripper(hand), weights, approach, max_angle)
    return planner.plan_depth(depth, intrinsics, mask)


def sample_grasps(
    points: "ArrayLike",
    count: int = 500,
    *,
    hand: _Path = "panda",
    walls: "ArrayLike" = (),
    seed: int = 0,
) -> "Floats":
    """Up to `count` of the scorer's candidates, for what `plan` takes.

    Returns:
        (K, 4, 4) poses that clear the cloud, the table and the walls, in no order.
    """
    from hardgrasp.pipeline.planners.scorer import public

    return public.sample_grasps(points, count, _gripper(hand), walls, seed)


def planner_from(
    score: Callable[[Mapping[str, Any]], Any], view: "Cloud | HandCloud", count: int = 500
) -> "Plan":
    """A planner for `bench`, `build` and `improve`, which ranks `count` of those candidates.

    Args:
        score: From a batch of K grasps to their (K,) scores.
        view: As it was given to `GraspDataset`, so that the batch is like those of the training.
    """
    from hardgrasp.pipeline.planners.scorer import public

    return public.ScoredPlanner(score, view, count)


def score(
    model: "Model | ArrayLike", dataset: "GraspDataset | SceneDataset"
) -> "Score | GeneratorScore":
    """Score a model as `grasp_data.score` does, and also simulate the grasps of a generator.

    Args:
        model: From a batch to a score for each grasp; or, for a `SceneDataset`, to (B, K, 4, 4)
            poses in the samples' frame.
        dataset: The held-out objects.
    """
    from hardgrasp.pipeline.evaluate.generated import simulated_score

    return simulated_score(model, dataset)


def train(sets: _Path | Sequence[_Path], **settings: Any) -> "Trained":
    """Train a built-in planner on stored sets, as `hardgrasp train` does, and test it.

    Args:
        sets: Builds, labelled parts or sets of scenes.
        **settings: Any flag of `hardgrasp train`, such as `out`, `steps` or `fine_tune`.

    Returns:
        The path of the `weights`, the `labels` that were used, and the results of the `tests`.

    Raises:
        BuildError: A setting or a set is wrong, or `out` exists. The same call resumes.
    """
    from hardgrasp.pipeline.training import stored

    return stored.request(sets, **settings).run()


def improve(planner: "str | Plan", train: "Train | None" = None, **settings: Any) -> "Improved":
    """Evolve objects against a planner, train it, and again, as `hardgrasp improve` does.

    Args:
        planner: A name as on the command line, or a function of a scene.
        train: A function of a course. Unset, it is VGN's own, or `train` beside a named `plan`.
        **settings: Any flag of `hardgrasp improve`, such as `out`, `rounds` or `planner_weights`.

    Returns:
        The paths of the best `weights` and the `report`, and the `ledger` of the rounds.

    Raises:
        BuildError: A setting is wrong, or the planner has failed. The same call resumes.
    """
    from hardgrasp.pipeline.training import improve as training

    return training.improve(training.request(planner, train, **settings))


def _gripper(hand: _Path) -> "Gripper":
    from hardgrasp.pipeline.config.label import JudgeSettings
    from hardgrasp.pipeline.config.sources import given, validated
    from hardgrasp.pipeline.evaluate.simulation import setup_of

    return setup_of(validated(JudgeSettings, given({"hand": hand})).physics).gripper


def __getattr__(name: str) -> object:
    if name in ("GraspDataset", "SceneDataset"):
        import grasp_data

        return getattr(grasp_data, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
