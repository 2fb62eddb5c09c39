"""The interface that both simulators have, and the choice between them."""

from typing import Literal, Protocol, Self

from grasp_sim.arrays import Floats
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import EXACT, ROBOT, Error, Motion, Physics
from grasp_sim.scene import Scene
from grasp_sim.trial import Frame, Trials

EngineName = Literal["pybullet", "fast"]


class Engine(Protocol):
    """A simulator of one gripper under one protocol. Use it in a `with` statement."""

    gripper: Gripper
    physics: Physics
    motion: Motion
    frames: list[Frame] | None
    """If this is set to a list, each step of the trials that are run is added to it."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...

    def run(
        self, scene: Scene, poses: Floats, errors: Error = EXACT, stops: Floats | None = None
    ) -> Trials:
        """Runs each grasp as a robot does: it comes in as far as it can, closes, and bears a load.

        `poses` (K, 4, 4) take the gripper's frame to the scene's. `errors` is one error, or one for
        each pose. If the poses are known to be collision-free, `stops` (K, 2) may give the x at
        which the -x and the +x pad first touch. No trial depends on another.
        """


def open_engine(
    name: EngineName, gripper: Gripper, physics: Physics, motion: Motion = ROBOT
) -> Engine:
    """Starts the simulator of this name."""
    if name == "fast":
        return FastSimulator(gripper, physics, motion)
    if name != "pybullet":
        raise ValueError(f"the engine must be pybullet or fast, not {name!r}")
    from grasp_sim.simulator import Simulator  # PyBullet prints a line as it loads.

    return Simulator(gripper, physics, motion)
