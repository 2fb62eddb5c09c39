"""Labels any grasps of a scene on the fast engine, as quickly as a network can learn from them."""

from dataclasses import dataclass

import numpy as np

from grasp_data.mesh import Floats
from grasp_sim import Scene, Setup
from grasp_sim.clearance import arrivals, first_touches
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.protocol import EXACT, ROBOT, Error, Motion

from .sensor import Arrays

CROWDED = 0.5
"""The share of its chance that a grasp in clutter keeps if a second body is between its fingers."""


@dataclass(frozen=True, eq=False)
class GraspLabeller:
    """Labels grasps of one scene. In clutter its labels are estimates, and are never stored."""

    scene: Scene
    setup: Setup
    motion: Motion = ROBOT

    def __call__(self, poses: Floats, errors: Error = EXACT) -> Arrays:
        """Label (K, 4, 4) table-frame poses, by the names of a `TrainingSample`."""
        if self.scene.cluttered:
            return self._in_clutter(poses, errors)
        trials = self._engine().run(self.scene, poses, errors)
        closes = np.isfinite(trials.width)
        return {
            "pose": poses,
            "chance": trials.kept.astype(float),
            "width": np.where(closes, trials.width, 0),
            "target": np.where(closes, 0, -1),
            "sure": np.ones(len(poses), bool),
            "collides": np.array(trials.collides),
        }

    def _engine(self) -> FastSimulator:
        return FastSimulator(self.setup.gripper, self.setup.physics, self.motion)

    def _in_clutter(self, poses: Floats, errors: Error) -> Arrays:
        """Stops each gripper at its first contact, and tries the widest body that it closes on."""
        scene = self.scene
        gripper = self.setup.gripper
        arrived = arrivals(scene, gripper, self.motion, poses @ errors.pose)
        stops = first_touches(scene, gripper, arrived.poses)[:, : len(scene.bodies)]
        widths = stops[..., 1] - stops[..., 0]
        closed_on = np.isfinite(widths).sum(axis=1) * ~arrived.blocked
        target = np.where(closed_on > 0, widths.argmax(axis=1), -1)
        chance, width = np.zeros((2, len(poses)))
        for i in np.unique(target[target >= 0]).tolist():
            own = target == i
            body = scene.bodies[i]
            # The table stands in for whatever the body lies on.
            lowered = np.eye(4)
            lowered[2, 3] = -(body.vertices @ scene.poses[i, 2, :3]).min() - scene.poses[i, 2, 3]
            alone = Scene.of(body, lowered @ scene.poses[i])
            in_place = Error(friction=errors[own].friction, centre=errors[own].centre)
            trials = self._engine().run(
                alone, lowered @ arrived.poses[own], in_place, stops[own, i]
            )
            chance[own], width[own] = trials.kept, trials.width
        return {
            "pose": poses,
            "chance": chance * np.where(closed_on > 1, CROWDED, 1),
            "width": width,
            "target": target,
            "sure": (target < 0) & (arrived.push == 0),
            "collides": arrived.collides,
        }
