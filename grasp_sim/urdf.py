"""Writes the URDF text for the files that go with a set."""

from collections.abc import Iterable, Sequence

from grasp_sim.arrays import Floats


def link(
    name: str,
    mass: float,
    inertia: Floats,
    *,
    boxes: Iterable[Sequence[float]] = (),
    meshes: Iterable[str] = (),
    visual: str = "",
    friction: float | None = None,
) -> str:
    """Returns the text of a link that collides as `boxes` and as convex `meshes`.

    Each box is a centre and half extents. The `meshes` and the `visual` are names of files.
    """
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = inertia.tolist()
    # Without a visual of its own, a link would get a copy of each collision shape.
    looks = f'<mesh filename="{visual}"/>' if visual else '<box size="0.001 0.001 0.001"/>'
    lines = [
        f'<inertial><mass value="{mass}"/>',
        f'<inertia ixx="{xx}" ixy="{xy}" ixz="{xz}" iyy="{yy}" iyz="{yz}" izz="{zz}"/></inertial>',
        f"<visual><geometry>{looks}</geometry></visual>",
        *(
            f'<collision><origin xyz="{x} {y} {z}"/>'
            f'<geometry><box size="{2 * a} {2 * b} {2 * c}"/></geometry></collision>'
            for x, y, z, a, b, c in boxes
        ),
        *(f'<collision><geometry><mesh filename="{m}"/></geometry></collision>' for m in meshes),
    ]
    if friction is not None:
        lines.append(f'<contact><lateral_friction value="{friction}"/></contact>')
    return "\n  ".join([f'<link name="{name}">', *lines]) + "\n</link>\n"


def robot(name: str, links: str) -> str:
    """Returns a whole URDF file. `links` is the text of its links, and of any joints."""
    mujoco = '<compiler fusestatic="false" discardvisual="true" strippath="false"/>'
    head = f'<?xml version="1.0"?>\n<robot name="{name}">\n<mujoco>{mujoco}</mujoco>\n'
    return f"{head}{links}</robot>\n"
