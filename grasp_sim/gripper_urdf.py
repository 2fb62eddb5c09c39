"""Reads a URDF's joints and collision shapes, and says where its links are at given positions."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch
from xml.parsers import expat

import numpy as np
import trimesh
import xacro
from trimesh.transformations import euler_matrix, rotation_matrix, translation_matrix

from grasp_sim.arrays import Floats
from grasp_sim.ros_packages import is_in_package, package_folders

MOST_BYTES = 50_000_000
"""The size of the largest description or mesh that is read."""
SELF_COLLISION_SUFFIX = "_sc"
"""Franka's links of this name hold padded capsules for the arm's controller, and no real part."""
GRIPPER_SWITCH = re.compile(r"((add|use|load|with|has|include|attach)_)?(hand|gripper)")
"""The names of the xacro arguments that put a gripper on an arm."""

Positions = Mapping[str, float]
"""Joint positions by the joints' names, in metres or radians."""


class GripperError(ValueError):
    """The file is no gripper that can be modelled."""


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint of a URDF, which attaches one link to its `parent` link."""

    name: str
    kind: str
    parent: str
    origin: Floats
    axis: Floats
    limits: tuple[float, float]
    mimic: tuple[str, float, float] | None
    """The joint that it follows, the multiplier and the offset."""

    @property
    def moves(self) -> bool:
        return self.kind != "fixed"

    @property
    def has_range(self) -> bool:
        return self.limits[0] != self.limits[1]


class Urdf:
    """A robot's links and joints, from a URDF or a xacro file. Meshes are read on demand."""

    def __init__(self, path: Path) -> None:
        self.folder = path.resolve().parent
        robot = _parsed(_content(path))
        if path.suffix.lower() == ".xacro" or any(e.tag.startswith("xacro:") for e in robot.iter()):
            robot = _expanded(path.resolve(), robot)
        if robot.tag != "robot":
            raise GripperError(f"it is not a URDF: its root is <{robot.tag}>, not <robot>")
        self.name = robot.get("name") or path.stem
        self.links = {link.attrib["name"]: link for link in robot.iterfind("link")}
        if not self.links:
            raise GripperError("it has no links. If it defines a macro, give a file that calls it")
        self.joints = {
            _child_attribute(j, "child", "link"): _joint(j) for j in robot.iterfind("joint")
        }
        """Each joint, by the link that it carries."""
        self._named = {joint.name: joint for joint in self.joints.values()}
        addresses = (mesh.get("filename", "") for mesh in robot.iterfind("link//mesh"))
        self._packages = {_split_address(address)[0] for address in addresses} - {None}

    def lineage(self, link: str) -> list[str]:
        """Returns the links from the root to this one."""
        joint = self.joints.get(link)
        return [*self.lineage(joint.parent), link] if joint else [link]

    def rigid_with(self, link: str) -> str:
        """Returns the link nearest to the root that this one is fixed to."""
        joint = self.joints.get(link)
        return self.rigid_with(joint.parent) if joint and not joint.moves else link

    def drive_of(self, joint: Joint) -> Joint:
        """Returns the joint that this one follows in the end, which may be itself."""
        return self.drive_of(self._named[joint.mimic[0]]) if joint.mimic else joint

    def pose(self, link: str, base: str, positions: Positions) -> Floats:
        """Returns the transform from the link's frame to that of `base`."""
        base_to_root = self._to_root(base, positions)
        return np.linalg.inv(base_to_root) @ self._to_root(link, positions)

    def is_solid(self, link: str) -> bool:
        """Says whether the link has collision shapes that stand for a real part."""
        kinds = {shape.tag for shape in self.links[link].iterfind("collision/geometry/*")}
        if link.endswith(SELF_COLLISION_SUFFIX):
            kinds -= {"capsule", "cylinder", "sphere"}
        return bool(kinds)

    def shapes(self, link: str) -> Iterator[Floats]:
        """Yields the (T, 3, 3) triangles of each of the link's collision shapes, in its frame."""
        for collision in self.links[link].iterfind("collision"):
            for shape in collision.iterfind("geometry/*"):
                yield self._mesh(shape).apply_transform(_origin(collision)).triangles

    def _to_root(self, link: str, positions: Positions) -> Floats:
        joint = self.joints.get(link)
        if not joint:
            return np.eye(4)
        if not joint.moves:
            moved = np.eye(4)
        elif joint.kind == "prismatic":
            moved = translation_matrix(self._position(joint, positions) * joint.axis)
        else:
            moved = rotation_matrix(self._position(joint, positions), joint.axis)
        return self._to_root(joint.parent, positions) @ joint.origin @ moved

    def _position(self, joint: Joint, positions: Positions) -> float:
        """Returns a joint's position. It is 0 if none is given, and the joint follows no other."""
        if not joint.mimic:
            return positions.get(joint.name, 0.0)
        leader, multiplier, offset = joint.mimic
        return multiplier * self._position(self._named[leader], positions) + offset

    def _mesh(self, shape: ET.Element) -> trimesh.Trimesh:
        """Returns one collision shape, such as a <box> or a <mesh>, as triangles in metres."""
        radius = float(shape.get("radius", 0))
        length = float(shape.get("length", 0))
        match shape.tag:
            case "box":
                return trimesh.creation.box(_three_numbers(shape.attrib["size"]))
            case "cylinder":
                return trimesh.creation.cylinder(radius, length)
            case "capsule":
                return trimesh.creation.capsule(length, radius)
            case "sphere":
                return trimesh.creation.icosphere(radius=radius)
            case "mesh":
                path = self._mesh_file(shape.attrib["filename"])
                _content(path)  # This refuses a file that is too large.
                mesh = trimesh.load_scene(path, skip_materials=True)
                unit = trimesh.units.unit_conversion(mesh.units or "m", "m")
                whole = mesh.to_mesh()
                if not len(whole.faces):
                    raise GripperError(f"its mesh {path} has no triangles")
                return whole.apply_scale(unit * _three_numbers(shape.get("scale", "1 1 1")))
        raise GripperError(f"it has a collision shape <{shape.tag}>, which is not read")

    def _mesh_file(self, address: str) -> Path:
        package, name = _split_address(address)
        folders = list(package_folders(package, self.folder)) if package else [self.folder]
        if not folders and len(self._packages) == 1 and not is_in_package(self.folder):
            # The file's own package was copied into a folder of another name.
            folders = [self.folder, *self.folder.parents]
        for folder in folders:
            if (folder / name).is_file():
                return folder / name
        raise GripperError(f"its mesh {address} is not found from {self.folder}")


def _split_address(address: str) -> tuple[str | None, str]:
    """Returns the package that a mesh's address names, if any, and the path that follows."""
    scheme, _, path = address.replace("\\", "/").rpartition("://")
    if not scheme.endswith(("package", "model")):
        return None, path
    package, _, name = path.partition("/")
    return (package, name.lstrip("/")) if name else (None, package)


def _parsed(text: bytes | str) -> ET.Element:
    """Parses XML as ROS does, with no regard to namespaces, which real files often get wrong."""
    builder = ET.TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.Parse(text, True)
    return builder.close()


def _expanded(path: Path, source: ET.Element) -> ET.Element:
    """Runs xacro with the file's default arguments, but with its gripper switched on."""
    switches = {
        argument.attrib["name"]: "true"
        for argument in source.iter("xacro:arg")
        if GRIPPER_SWITCH.fullmatch(argument.attrib["name"])
        and argument.get("default", "").lower() == "false"
    }
    missing: set[str] = set()

    def find(package: str) -> str:
        """A package that is missing does no harm until one of its files is needed."""
        folder = next(package_folders(package, path.parent), None)
        if folder is None:
            missing.add(package)
        return str(folder or f"package://{package}")

    try:
        # Left to itself, xacro resolves $(find ...) only through an installed ROS 2.
        with patch("xacro.substitution_args._eval_find", find):
            return _parsed(xacro.process_file(str(path), mappings=switches).toxml())
    except (xacro.XacroException, OSError) as error:
        absent = [package for package in missing if f"package://{package}/" in str(error)]
        cause = f"the package {absent[0]} is not found from {path.parent}" if absent else error
        raise GripperError(f"xacro cannot expand it: {cause}") from None


def _content(path: Path) -> bytes:
    """Reads a file, or raises `GripperError` if it is over `MOST_BYTES`."""
    if path.stat().st_size > MOST_BYTES:
        raise GripperError(f"{path.name} is over {MOST_BYTES // 10**6} MB")
    return path.read_bytes()


def _joint(element: ET.Element) -> Joint:
    """Reads a <joint> element."""
    mimic = None
    axis = _three_numbers(_child_attribute(element, "axis", "xyz", "1 0 0"))
    leader = _child_attribute(element, "mimic", "joint")
    if leader:
        multiplier = float(_child_attribute(element, "mimic", "multiplier", "1"))
        mimic = leader, multiplier, float(_child_attribute(element, "mimic", "offset", "0"))
    lower, upper = (
        float(_child_attribute(element, "limit", end, "0")) for end in ("lower", "upper")
    )
    return Joint(
        name=element.attrib["name"],
        kind=element.attrib["type"],
        parent=_child_attribute(element, "parent", "link"),
        origin=_origin(element),
        axis=axis / (np.linalg.norm(axis) or 1),
        limits=(lower, upper),
        mimic=mimic,
    )


def _origin(element: ET.Element) -> Floats:
    shift, angles = (
        _three_numbers(_child_attribute(element, "origin", name, "0 0 0"))
        for name in ("xyz", "rpy")
    )
    return translation_matrix(shift) @ euler_matrix(*angles)


def _child_attribute(element: ET.Element, child: str, attribute: str, default: str = "") -> str:
    """Returns an attribute of one of the element's children."""
    found = element.find(child)
    return default if found is None else found.get(attribute, default)


def _three_numbers(text: str) -> Floats:
    return np.array(text.split(), float).reshape(3)
