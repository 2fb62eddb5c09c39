"""Turns what a file stores back into what `grasp_sim` simulates, to see a trial again."""

from dataclasses import fields, replace

import numpy as np

from grasp_data import Generation, GraspObject, LabelledScene
from grasp_data.records import ANTIPODAL
from grasp_sim import Body, Gripper, Physics, Scene, Setup, Solid
from grasp_sim.shapes import MeshShape
from grasp_sim.trajectory import Trajectory, record_trial
from grasp_sim.trial import EngineId

from ..runtime.isolation import import_pybullet


def stored_setup(generation: Generation) -> Setup:
    """Returns the gripper, the physics and the protocol with which a file was labelled."""
    hand = generation.gripper
    physics = generation.physics
    palm, finger = (
        tuple(map(tuple, hand[f"{part}_boxes"].tolist())) for part in ("palm", "finger")
    )
    return Setup(
        Gripper(hand["name"], float(hand["stroke"]), float(hand["force"]), palm, finger),
        Physics(**{f.name: float(physics[f.name]) for f in fields(Physics) if f.name in physics}),
        on_table=physics["protocol"] == "table",
        steady=physics["criterion"] == "steady",
    )


def stored_body(o: GraspObject) -> Body:
    """Returns an object's rigid body, with its convex pieces and any friction of its own."""
    friction = None if np.isnan(o.friction) else float(o.friction)
    return Body(*o.surface(), float(o.mass), o.inertia, pieces=o.pieces, friction=friction)


def stored_solid(o: GraspObject) -> Solid:
    """Returns an object's body together with its voxels, as a sweep takes it."""
    shape = MeshShape(o.vertices - o.origin, o.faces, o.voxels, o.voxel_size, "")
    return Solid(shape, stored_body(o))


def stored_scene(scene: LabelledScene) -> Scene:
    """Returns a scene's bodies at their sizes, masses and places, with its walls."""
    sized = zip(scene.objects, scene.scales, scene.masses, strict=True)
    bodies = tuple(stored_body(o).scaled(scale).weighing(mass) for o, scale, mass in sized)
    return Scene(bodies, scene.placements, walls=tuple(map(tuple, scene.walls.tolist())))


def replay(o: GraspObject, setup: Setup, index: int) -> Trajectory:
    """Runs a labelled grasp again, in the engine that labelled it."""
    setup = replace(setup, engine="fast" if o.engine[index] == EngineId.FAST else "pybullet")
    import_pybullet()
    stops = o.width[index] * np.array([-0.5, 0.5]) if o.sampler[index] == ANTIPODAL else None
    placement = o.placement_of(index) if setup.on_table else None
    return record_trial(stored_body(o), setup, o.pose[index], stops, placement)
