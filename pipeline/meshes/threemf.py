"""Reads what a 3MF would print: its parts, less their negative volumes, and none of its supports.

No mesh library reads the slicers' own files in the archive, which say what each volume is for.
"""

import re
import zipfile
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from grasp_data.records import Floats

from ..config.bodies import METRES
from . import loaded
from .loaded import Loaded, Node, limit
from .plates import file_and_number, on_plate, separate_objects
from .solids import carved

UNITS = {
    "micron": 1e-6,
    "millimeter": METRES["mm"],
    "centimeter": METRES["cm"],
    "inch": METRES["in"],
    "foot": 12 * METRES["in"],
    "meter": 1.0,
}
"""The length in metres of each unit that the format has."""
OTHER_MODEL = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
"""The attribute by which an item or a component refers to another file of the archive."""
BAMBU_CONFIG = "metadata/model_settings.config"
"""The file in which Bambu Studio and OrcaSlicer say what each volume is for."""
PRUSA_CONFIG = "metadata/slic3r_pe_model.config"
"""The file in which PrusaSlicer says so."""
PART = "part"
"""The role of a volume that is printed."""
NEGATIVE = "negative"
"""The role of a volume that is cut out of the others."""
ROLES = {
    **dict.fromkeys(("model", "surface", "normal_part", "ModelPart"), PART),
    **dict.fromkeys(("negative_part", "NegativeVolume"), NEGATIVE),
}
"""The roles, by the format's words and the slicers'. Other volumes are supports and modifiers."""
CURA_AIDS = {f"cura:{aid}_mesh" for aid in ("anti_overhang", "cutting", "infill", "support")}
"""The settings by which Cura marks a support or a modifier."""
UNSUPPORTED_ELEMENTS = ("beamlattice", "booleanshape", "displacementmesh", "levelset")
"""The extensions that give a shape by other means than triangles."""

Volumes = list[tuple[str | None, Floats, Node]]
"""An object's volumes. Each has a role, a transform to the object's frame, and a node."""


def read_3mf(path: Path) -> Loaded:
    """Reads a file's only object, or the one that a path such as `plate.3mf#2` names."""
    file, number = file_and_number(path)
    with zipfile.ZipFile(file) as archive:
        package = _Package(archive)
        objects = package.objects()
    if not objects:
        raise ValueError("it holds no printable object")
    if number is None and len(objects) == 1:
        (number,) = objects
    if number not in objects:
        names = ", ".join(on_plate(file, n).name for n in objects)
        raise ValueError(f"name one of its separate objects, which are {names}")
    return Loaded(objects[number], package.unit)


def parts_in(path: Path) -> list[Path]:
    """Lists a 3MF's separate objects, if it has several, and otherwise just the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            package = _Package(archive)
            numbers = list(package.objects()) if package.may_have_several_items() else []
    except Exception:  # The cause is reported when the file is read, as it is for any other.
        return [path]
    return [on_plate(path, number) for number in numbers] if len(numbers) > 1 else [path]


class _Package:
    """The files of a 3MF's archive. Each is parsed once, when it is first needed."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.items = {_key(item.filename): item for item in archive.infolist()}
        texts = [
            item
            for name, item in self.items.items()
            if name.endswith((".model", ".config", "rels"))
        ]
        unpacked_bytes = sum(item.file_size for item in texts)
        limit(unpacked_bytes // 10**6, loaded.MOST_BYTES // 10**6, "MB unpacked")
        faces = sum(archive.read(item).count(b"<triangle ") for item in texts)
        limit(faces, loaded.MOST_FACES // 2)  # Its XML takes twice the memory.
        self.xml = cache(self._xml)
        self.object = cache(self._object)
        starts = (r for r in self.xml("_rels/.rels") if r.get("Type", "").endswith("/3dmodel"))
        self.root = next((_key(start.attrib["Target"]) for start in starts), "3d/3dmodel.model")
        """The name of the archive's main model file."""

    @property
    def unit(self) -> float:
        """The length of its unit, in metres."""
        return UNITS[self.xml(self.root).get("unit", "millimeter")]

    def may_have_several_items(self) -> bool:
        """Counts the items of its build in the text, which is far quicker than parsing that."""
        return len(re.findall(rb"[<:]item\s", self.archive.read(self.items[self.root]))) > 1

    def objects(self) -> dict[int, Floats]:
        """Returns the triangles of each separate object that is printed, by its item's number."""
        printed = {}
        for number, item in enumerate(self.xml(self.root).iterfind("{*}build/{*}item"), start=1):
            if _is_aid(item) or item.get("printable") in ("0", "false"):
                continue
            role, transform, node = self.placed(item, self.root)
            if role == PART and node.faces:
                printed[number] = Node([(transform, node)])
        limit(sum(node.faces for node in printed.values()))
        return separate_objects({n: node.triangles() for n, node in printed.items()}, self.unit)

    def _xml(self, name: str) -> Element:
        if name not in self.items:
            return Element("absent")
        return fromstring(self.archive.read(self.items[name]))

    def placed(self, reference: Element, model: str) -> tuple[str | None, Floats, Node]:
        """Returns the role, transform and node of the object named by an item or a component."""
        transform = np.eye(4)
        if numbers := reference.get("transform"):
            transform[:3] = np.array(numbers.split(), float).reshape(4, 3).T
        model = _key(reference.get(OTHER_MODEL, model))
        role, node = self.object(model, int(reference.attrib["objectid"]))
        return role, transform, node

    def _object(self, model: str, id_: int) -> tuple[str | None, Node]:
        """Returns an object's role, and a node of its parts less its negative volumes."""
        element = self.xml(model).find(f"{{*}}resources/{{*}}object[@id='{id_}']")
        if element is None:
            raise ValueError(f"object {id_} of {model} is missing")
        for name in UNSUPPORTED_ELEMENTS:
            if element.find(f".//{{*}}{name}") is not None:
                raise ValueError(f"it has a {name}: export it as plain triangles")
        by_role = defaultdict(list)
        for role, transform, node in self._volumes(element, model, f"object[@id='{id_}']"):
            by_role[role].append((transform, node))
        node = Node(by_role[PART])
        negatives = Node(by_role[NEGATIVE])
        if negatives.faces:
            read = partial(_carve, node, negatives)
            node = Node(own_faces=node.faces + negatives.faces, read=read)
        return None if _is_aid(element) else ROLES.get(element.get("type", "model")), node

    def _volumes(self, element: Element, model: str, in_config: str) -> Volumes:
        """Lists an object's volumes. `in_config` is the path to it in a slicer's own file.

        Bambu Studio and OrcaSlicer give roles to components, and PrusaSlicer to runs of triangles.
        """
        configured = model == self.root
        volumes = Volumes()
        parts = self.xml(BAMBU_CONFIG).iterfind(f"{in_config}/part") if configured else ()
        subtypes = {part.get("id"): part.get("subtype", "normal_part") for part in parts}
        for component in element.iterfind("{*}components/{*}component"):
            role, transform, node = self.placed(component, model)
            if subtype := subtypes.get(component.get("objectid")):
                role = ROLES.get(subtype)
            volumes.append((role, transform, node))
        if (mesh := element.find("{*}mesh")) is not None:
            runs = self.xml(PRUSA_CONFIG).findall(f"{in_config}/volume") if configured else []
            for role, triangles in _split_by_role(_triangles(mesh), runs):
                volumes.append((role, np.eye(4), Node((), len(triangles), triangles.copy)))
        return volumes


def _key(name: str) -> str:
    """Puts the name of a file of the archive in one form, however a reference spells it."""
    return unquote(name).replace("\\", "/").strip("/").lower()


def _is_aid(element: Element) -> bool:
    """Tells whether Cura marks an item or an object as a support or a modifier."""
    facts = element.iterfind("{*}metadatagroup/{*}metadata")
    return any(fact.get("name") in CURA_AIDS and fact.text == "True" for fact in facts)


def _triangles(mesh: Element) -> Floats:
    points = [[v.attrib[k] for k in "xyz"] for v in mesh.iterfind("{*}vertices/{*}vertex")]
    listed = mesh.iterfind("{*}triangles/{*}triangle")
    faces = np.array([[t.attrib[k] for k in ("v1", "v2", "v3")] for t in listed], np.uint32)
    return np.array(points, float).reshape(-1, 3)[faces.reshape(-1, 3)]


def _split_by_role(triangles: Floats, runs: list[Element]) -> list[tuple[str | None, Floats]]:
    """Splits triangles into PrusaSlicer's runs, with their roles. By default all are one part."""
    found = []
    for run in runs:
        facts = {fact.get("key"): fact.get("value", "") for fact in run.iterfind("metadata")}
        kind = facts.get("volume_type", "" if facts.get("modifier") == "1" else "ModelPart")
        first, last = (int(run.attrib[end]) for end in ("firstid", "lastid"))
        found.append((ROLES.get(kind), triangles[first : last + 1]))
    return found or [(PART, triangles)]


def _carve(parts: Node, negatives: Node) -> Floats:
    return carved(parts.triangles(), negatives.triangles())
