"""MuJoCo's MJCF: a file for each object and one for the gripper, none of which needs another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from grasp_data.exports.assets import CLOSING_SPEED, Link, assets, links_of
from grasp_data.exports.common import Export
from grasp_data.records import GraspObject

STEP = 0.001
"""MuJoCo's time step, in seconds."""

SOLVER = {"integrator": "implicitfast", "cone": "elliptic", "impratio": 10, "noslip_iterations": 3}
"""The solver's options. With MuJoCo's defaults, any load makes a pinched object creep out."""

STIFF = {"solref": (2 * STEP, 1), "solimp": (0.99, 0.99, 0.001)}
"""The hardest contact that is stable at this step. Softer ones let a pad sink into a light body."""

GRIPPING_SPEED = 1.0
"""The speed at which a finger's damping cancels its force, in m/s, and so the most it reaches."""

COLLISION_GROUP = 3
"""MuJoCo's viewer hides the geoms of this group until it is asked for them."""


def write(export: Export, out: Path) -> None:
    """Writes a model of each object and of the gripper, with the stored grasps."""
    physics = export.selection.physics
    for name, o in assets(export, out):
        torsion = physics.get("torsion", 0.0) * o.friction / physics["friction"]
        _save(_object(name, o, torsion), out / f"{name}.xml")
    _save(_gripper(export.selection.gripper, physics["friction"]), out / "gripper.xml")


def _object(name: str, o: GraspObject, torsion: float) -> Element:
    """Describes a free body. Every name in it starts with its own, so that models can be joined."""
    model = _model(name)
    contact = _add(_add(model, "default"), "default", **{"class": name})
    # The stored friction is that of the pair, so the object's takes priority over the pads'.
    friction = {"condim": 4 if torsion else 3, "friction": (o.friction, torsion, 0), "priority": 1}
    _add(contact, "geom", type="mesh", group=COLLISION_GROUP, **friction, **STIFF)

    meshes = _add(model, "asset")
    body = _add(_add(model, "worldbody"), "body", name=name, childclass=name)
    _add(body, "freejoint", name=name)
    inertia = o.inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    _add(body, "inertial", pos=(0, 0, 0), mass=o.mass, fullinertia=inertia)

    # MuJoCo refuses a mesh with too little volume, unless it is taken for a shell.
    _add(meshes, "mesh", name=name, inertia="shell", vertex=o.vertices, face=o.faces)
    _add(body, "geom", mesh=name, contype=0, conaffinity=0, group=2)
    for number, corners in enumerate(o.pieces):
        _add(meshes, "mesh", name=f"{name}_{number}", inertia="shell", vertex=corners)
        _add(body, "geom", mesh=f"{name}_{number}")
    return model


def _gripper(gripper: Mapping[str, Any], friction: float) -> Element:
    """Describes a fixed palm with two geared fingers. Its control is their closing speed."""
    model = _model("gripper")
    palm, *fingers = links_of(gripper)
    hand = _add_link(_add(model, "worldbody"), palm, friction)
    gear = _add(_add(model, "tendon"), "fixed", name="fingers")
    force = gripper["force"]
    travel = gripper["stroke"] / 2
    for finger in fingers:
        body = _add_link(hand, finger, friction)
        # Each finger is drawn open, so that this is how a simulation starts.
        body.set("pos", _text((finger.opens_along * travel, 0, 0)))
        _add(
            body,
            "joint",
            name=finger.name,
            type="slide",
            axis=(finger.opens_along, 0, 0),
            ref=travel,
            range=(0, travel),
            solreflimit=STIFF["solref"],
            damping=force / GRIPPING_SPEED,
        )
        _add(gear, "joint", joint=finger.name, coef=0.5)
    _add(_add(model, "equality"), "joint", joint1=fingers[0].name, joint2=fingers[1].name, **STIFF)
    _add(
        _add(model, "actuator"),
        "velocity",
        name="close",
        tendon="fingers",
        gear=-1,
        kv=2 * force / CLOSING_SPEED,
        forcerange=(-2 * force, 2 * force),  # The fingers share it.
        ctrlrange=(-GRIPPING_SPEED, GRIPPING_SPEED),
    )
    return model


def _add_link(parent: Element, link: Link, friction: float) -> Element:
    body = _add(parent, "body", name=link.name, gravcomp=1)
    density = link.mass / (2 * link.boxes[:, 3:]).prod(axis=1).sum()
    for box in link.boxes:
        # With no contype, the links meet everything but each other.
        contact = {"contype": 0, "friction": friction, **STIFF}
        _add(body, "geom", type="box", pos=box[:3], size=box[3:], density=density, **contact)
    return body


def _model(name: str) -> Element:
    model = Element("mujoco", model=name)
    _add(model, "option", timestep=STEP, **SOLVER)
    return model


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return SubElement(parent, tag, {key: _text(value) for key, value in attributes.items()})


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return " ".join(f"{number:.9g}" for number in np.ravel(value).tolist())


def _save(model: Element, path: Path) -> None:
    indent(model)
    ElementTree(model).write(path, "utf-8")
