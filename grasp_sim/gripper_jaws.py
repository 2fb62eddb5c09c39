"""Finds the parallel jaws among a robot's joints: two parts that close on each other.

This reads no meshes, so wheels, heads and arms cost nothing and their files may be missing.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.gripper_urdf import GripperError, Positions, Urdf

MOST_TURN = 0.02
"""The angle by which a jaw may turn as it travels, in radians."""
LEAST_OPPOSITION = 0.1
"""Two jaws close on each other if the cosine between their travels is below minus this."""


@dataclass(frozen=True, eq=False)
class Jaws:
    """Two parts of a robot that close on each other without turning."""

    base: str
    """The last link that carries both jaws."""
    parts: tuple[str, str]
    """The first link of each jaw. The jaw is that link and all that is fixed to it."""
    ends: tuple[Positions, Positions]
    """The joints' positions at the two ends of the travel, in either order."""


def find_jaws(urdf: Urdf) -> list[Jaws]:
    """Returns one pair of jaws for each gripper. Raises `GripperError` if there is none."""
    solid = dict.fromkeys(urdf.rigid_with(link) for link in urdf.links if urdf.is_solid(link))
    parts = [part for part in solid if part in urdf.joints]
    pairs = [jaws for two in itertools.combinations(parts, 2) if (jaws := _as_jaws(urdf, two))]
    if not pairs:
        raise GripperError(_why_none(urdf))

    # Jaws of two grippers, or the carriages that bear them, also move towards each other.
    above = {link for jaws in pairs for link in urdf.lineage(jaws.base)[:-1]}
    by_base: dict[str, list[Jaws]] = defaultdict(list)
    for jaws in pairs:
        if jaws.base not in above:
            by_base[jaws.base].append(jaws)

    for found in by_base.values():
        fingers = sorted({part for jaws in found for part in jaws.parts})
        if len(fingers) > 2:
            joints = _listed(urdf.joints[finger].name for finger in fingers)
            raise GripperError(
                f"it has {len(fingers)} fingers (on {joints}), and only two are modelled"
            )
    return [found[0] for found in by_base.values()]


def _as_jaws(urdf: Urdf, parts: tuple[str, str]) -> Jaws | None:
    """Returns the parts as jaws, if one or two drives move them in opposite ways unturned."""
    # The parts themselves are left out, since one jaw may ride on the other.
    first, second = (urdf.lineage(part) for part in parts)
    shared = [link for link in first[:-1] if link in second[:-1]]
    if not shared:
        return None
    joints = [urdf.joints[link] for link in first + second if link not in shared]
    drives = list(dict.fromkeys(urdf.drive_of(joint) for joint in joints if joint.moves))
    if len(drives) > 2 or not all(drive.has_range for drive in drives):
        return None

    names = [drive.name for drive in drives]
    limits = itertools.product(*(drive.limits for drive in drives))
    corners = [dict(zip(names, positions, strict=True)) for positions in limits]
    for ends in zip(corners, reversed(corners), strict=True):
        one, other = (_travel(urdf, part, shared[-1], ends) for part in parts)
        if one @ other < -LEAST_OPPOSITION * np.linalg.norm(one) * np.linalg.norm(other):
            return Jaws(shared[-1], parts, ends)
    return None


def _travel(urdf: Urdf, part: str, base: str, ends: tuple[Positions, Positions]) -> Floats:
    """Returns how the part shifts in the base's frame, or zeros if it turns on the way."""
    # A joint that makes a whole turn ends as it began, so the middle is checked too.
    middle = {name: (ends[0][name] + ends[1][name]) / 2 for name in ends[0]}
    poses = np.array([urdf.pose(part, base, state) for state in (ends[0], middle, ends[1])])
    if np.ptp(poses[:, :3, :3], axis=0).max() > MOST_TURN:
        return np.zeros(3)
    return (poses[-1, :3, 3] - poses[0, :3, 3]).round(9)


def _why_none(urdf: Urdf) -> str:
    """Explains the refusal by the outermost part that carries several joints."""
    carried: dict[str, list[str]] = defaultdict(list)
    for link, joint in urdf.joints.items():
        if joint.moves and joint.kind != "continuous":
            carried[urdf.rigid_with(joint.parent)].append(link)
    forks = [part for part, links in carried.items() if len(links) > 1]
    if not forks:
        return (
            "no link carries two moving fingers. Suction cups, and a jaw that closes against a "
            "fixed one, are not modelled"
        )
    fingers = carried[max(forks, key=lambda part: len(urdf.lineage(part)))]
    drives = dict.fromkeys(urdf.drive_of(urdf.joints[finger]) for finger in fingers)
    unlimited = [drive.name for drive in drives if not drive.has_range]
    if unlimited:
        return f"{_listed(unlimited)} has no <limit> with a lower and an upper end"
    return (
        f"its fingers ({_listed(fingers)}) swing, or have no <collision> shapes. Only two pads "
        "that stay parallel are modelled: in a linkage, the other joints need <mimic> tags"
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)
