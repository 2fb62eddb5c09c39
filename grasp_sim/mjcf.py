"""Grippers and bodies as MuJoCo models. The gripper meets a body's triangles, as in PyBullet."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from grasp_sim.arrays import Floats, Ints

FINGER_MASS = 0.1
"""The mass of each finger, in kilograms."""
FINGER_DAMPING = 20
"""The damping of each finger, in N s/m.

It must stay well under the mass over the step. MuJoCo's contact solver does not see it, and with
more of it the verdicts change with the step.
"""
TOOTH_DEPTH = 0.0015
"""The most by which the fourth corner of a triangle's geom lies behind the triangle, in metres."""
CHECK_SECONDS = 0.01
"""The time between two looks at the state of a replay."""


def model_of(step: float, surface: str, assets: str, world: str) -> mujoco.MjModel:
    """Compiles a model from the XML of its `assets` and its `world`.

    `surface` is the text from `friction` for the geoms that state none.
    """
    stiff = f'solref="{max(2 * step, 0.002)} 1" solimp="0.99 0.99 0.001"'
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
      <size memory="200M"/>
      <option timestep="{step}" gravity="0 0 0" cone="elliptic" noslip_iterations="10"
              impratio="10" integrator="implicitfast"/>
      <default>
        <geom type="box" {surface} {stiff}/>
        <default class="hand"><geom contype="1" conaffinity="2"/></default>
        <default class="tooth"><geom contype="2" conaffinity="1"/></default>
        <default class="piece"><geom contype="4" conaffinity="4"/></default>
        <default class="fixture"><geom contype="0" conaffinity="5" priority="1"/></default>
      </default>
      {assets}
      <worldbody>{world}</worldbody>
      <equality><joint joint1="right" joint2="left" {stiff}/></equality>
    </mujoco>""")


def friction(sliding: float, torsion: float = 0.0) -> str:
    """Returns the attributes that give a geom this friction."""
    return f'condim="{4 if torsion else 3}" friction="{sliding} {torsion} 0"'


def inertial(mass: float, inertia: Floats) -> str:
    """Returns the XML of a body's mass and inertia, with its centre of mass at the origin."""
    terms = _text(inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)])
    return f'<inertial pos="0 0 0" mass="{mass}" fullinertia="{terms}"/>'


def boxes(rows: Iterable[Sequence[float]], role: str) -> str:
    """Returns a geom for each box. The `role` is one of the default classes in `model_of`."""
    return "".join(
        f'<geom class="{role}" pos="{_text(box[:3])}" size="{_text(box[3:])}"/>' for box in rows
    )


def hand(gripper: Mapping[str, Any]) -> str:
    """Returns the XML of the palm and the two sliding fingers, from a `Gripper`'s fields."""
    return boxes(gripper["palm_boxes"], "hand") + "".join(
        f"""<body name="{name}" gravcomp="1">
          <joint name="{name}" type="slide" axis="{sign} 0 0" damping="{FINGER_DAMPING}"/>
          {inertial(FINGER_MASS, 1e-4 * np.eye(3))}
          {boxes(np.multiply(gripper["finger_boxes"], (sign, 1, 1, 1, 1, 1)), "hand")}
        </body>"""
        for name, sign in (("right", 1), ("left", -1))
    )


def meshes(name: str, hulls: Iterable[Floats], role: str, more: str = "") -> tuple[str, str]:
    """Returns the XML of the assets and of the geoms for convex `hulls`, given by their corners."""
    faces = 'face="0 1 2 0 3 1 1 3 2 2 3 0"' * (role == "tooth")
    assets = []
    geoms = []
    for i, hull in enumerate(hulls):
        assets.append(f'<mesh name="{name}{i}" vertex="{_text(hull)}" {faces} inertia="shell"/>')
        geoms.append(f'<geom class="{role}" type="mesh" mesh="{name}{i}" {more}/>')
    return f"<asset>{''.join(assets)}</asset>", "".join(geoms)


def teeth(vertices: Floats, faces: Ints) -> Floats:
    """Returns (F, 4, 3) a flat tetrahedron behind each triangle, as MuJoCo's meshes are convex."""
    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    real = lengths[:, 0] > 1e-9
    corners = corners[real]
    normals = normals[real] / lengths[real]
    depths = np.maximum(_wall_thicknesses(corners, normals) / 2, TOOTH_DEPTH / 10)
    return np.hstack([corners, (corners.mean(axis=1) - depths[:, None] * normals)[:, None]])


def touched(model: mujoco.MjModel, data: mujoco.MjData, *parts: str) -> set[int]:
    """Returns the bodies that these parts of the gripper touch. The table and the walls are 0."""
    pairs = model.geom_bodyid[data.contact.geom]
    ours = np.isin(pairs, [model.body(part).id for part in parts])
    return set(pairs[:, ::-1][ours].tolist())


def pinched(model: mujoco.MjModel, data: mujoco.MjData) -> bool:
    """Says whether each finger touches a body.

    Stiff contacts chatter, so this steps on for up to `CHECK_SECONDS` until both have.
    """
    empty = {"right", "left"}
    for _ in range(round(CHECK_SECONDS / model.opt.timestep)):
        empty = {finger for finger in empty if touched(model, data, finger) <= {0}}
        if not empty:
            return True
        mujoco.mj_step(model, data)
    return False


def _wall_thicknesses(corners: Floats, normals: Floats) -> Floats:
    """Returns how thick the body is behind each triangle's middle, up to twice `TOOTH_DEPTH`."""
    middles = corners.mean(axis=1)
    thickness = np.full(len(corners), 2 * TOOTH_DEPTH)
    heights = (middles * normals).sum(axis=1)
    for i, (middle, normal) in enumerate(zip(middles, normals, strict=True)):
        depths = (normals @ middle - heights) / np.minimum(normals @ normal, -1e-9)
        hit = np.flatnonzero((depths > 1e-6) & (depths < 2 * TOOTH_DEPTH))
        if len(hit):
            spokes = corners[hit] - (middle - depths[hit, None] * normal)[:, None]
            sides = np.cross(spokes, spokes[:, [1, 2, 0]]) @ normals[hit, :, None]
            thickness[i] = depths[hit][(sides > -1e-12).all(axis=(1, 2))].min(
                initial=2 * TOOTH_DEPTH
            )
    return thickness


def _text(values: ArrayLike) -> str:
    return " ".join(map(repr, np.ravel(values).tolist()))
