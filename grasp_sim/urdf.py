"""Writes the URDF file that is stored with each object of a dataset, for simulators to load."""

from collections.abc import Iterable

from grasp_sim.arrays import Floats


def link(
    name: str,
    mass: float,
    inertia: Floats,
    *,
    meshes: Iterable[str] = (),
    visual: str = "",
    friction: float | None = None,
) -> str:
    """Returns the text of a link that collides as convex `meshes`.

    The `meshes` and the `visual` are names of files.
    """
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = inertia.tolist()
    # If a link has no visual, PyBullet draws a copy of each collision shape. A tiny box stops that.
    looks = f'<mesh filename="{visual}"/>' if visual else '<box size="0.001 0.001 0.001"/>'
    lines = [
        f'<inertial><mass value="{mass}"/>',
        f'<inertia ixx="{xx}" ixy="{xy}" ixz="{xz}" iyy="{yy}" iyz="{yz}" izz="{zz}"/></inertial>',
        f"<visual><geometry>{looks}</geometry></visual>",
        *(f'<collision><geometry><mesh filename="{m}"/></geometry></collision>' for m in meshes),
    ]
    if friction is not None:
        lines.append(f'<contact><lateral_friction value="{friction}"/></contact>')
    return "\n  ".join([f'<link name="{name}">', *lines]) + "\n</link>\n"


def robot(name: str, links: str) -> str:
    """Returns a whole URDF file. `links` is the text of its links, and of any joints."""
    # Only MuJoCo reads this. It is to keep a link with no joint as a body of its own, to skip the
    # visuals, and to keep the folders in the meshes' paths.
    mujoco = '<compiler fusestatic="false" discardvisual="true" strippath="false"/>'
    head = f'<?xml version="1.0"?>\n<robot name="{name}">\n<mujoco>{mujoco}</mujoco>\n'
    return f"{head}{links}</robot>\n"
