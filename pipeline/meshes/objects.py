"""Makes mesh files into rigid bodies, each with its true surface and mass."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from grasp_data.records import Floats, Source
from grasp_sim import Body, Solid
from grasp_sim.shapes import MeshShape

from ..config.bodies import (
    AIR,
    DEFAULT_DENSITY,
    DENSEST,
    HEAVIEST,
    LEAST_DENSITY,
    LIGHTEST,
    SMALLEST_VOXEL,
    STEEL,
    MeshSettings,
)
from ..errors import BuildError, warn
from ..runtime.isolation import Failure
from ..runtime.workers import Workers, in_this_process
from .decimation import decimated
from .files import Part, mesh_files, read_part
from .matter import Matter, NoVolume
from .names import stored_names
from .parts_table import PartFacts, facts_of
from .solids import true_solid

MAX_DOUBTFUL_SHARE = 0.25
"""The user is told if more than this share of a part's volume is in doubt."""


@dataclass(frozen=True)
class MeshObject:
    """A user's part, read from its file and ready to be simulated."""

    path: Path
    solid: Solid
    """Its surface is the outer one, decimated. Its mass and inertia are those of the whole file."""
    source: Source
    volume: float
    """The volume of its matter in m³, without any sealed cavities."""
    facts: PartFacts
    """What the parts table says of it."""

    @property
    def up(self) -> Floats:
        return self.source.up


def read_objects(
    paths: Sequence[str | Path], settings: MeshSettings, workers: Workers = in_this_process
) -> list[MeshObject]:
    """Reads mesh files, and folders of them. One error names every file that is bad."""
    refused: list[str] = []
    objects = read_each(paths, settings, workers, refused.append)
    if refused:
        raise BuildError("; ".join(refused))
    return objects


def read_each(
    paths: Sequence[str | Path],
    settings: MeshSettings,
    workers: Workers,
    refuse: Callable[[str], None],
) -> list[MeshObject]:
    """Reads the good files, in order. `refuse` is told of each bad one as soon as it is found."""
    files = mesh_files(paths, warn)
    names = stored_names(files, paths)
    jobs = list(zip(files, names, facts_of(files, settings.parts_table), strict=True))
    found = {}
    for i, result in workers(partial(_read, settings), jobs):
        if isinstance(result, Failure):
            refuse(f"{files[i]} cannot be made into a body: {result.reason}")
        elif isinstance(result, str):
            refuse(result)
        else:
            found[i] = result
    return [found[i] for i in sorted(found)]


def weight_of(mass: float, volume: float) -> str:
    """Writes a mass and the density that it implies, as in `120 g at 2,700 kg/m3`."""
    density = mass / volume
    shown = f"{density:,.0f}" if density >= LEAST_DENSITY else f"{density:.2g}"
    grams = f"{mass * 1e3:.4g}" if mass < HEAVIEST else f"{mass * 1e3:,.0f}"
    return f"{grams} g at {shown} kg/m3"


def _read(settings: MeshSettings, job: tuple[Path, str, PartFacts]) -> MeshObject | str:
    """Returns a file's object, or the reason for refusing it.

    This runs in a worker, where a parser that crashes or hangs costs only the one file.
    """
    path, name, facts = job
    if facts.units:
        settings = settings.model_copy(update={"units": facts.units})
    if facts.mass or facts.density:
        settings = settings.model_copy(update={"mass": facts.mass, "density": facts.density})
    try:
        return _object_of(read_part(path, settings), name, settings, facts)
    except BuildError as error:
        return str(error)
    except NoVolume:
        return f"{path} encloses no volume: if it is a flat sheet, give it a thickness"
    except Exception as error:  # Whatever a library makes of an odd mesh, the others go on.
        cause = "out of memory" if isinstance(error, MemoryError) else repr(error)[:200]
        return f"{path} cannot be made into a body: {cause}"


def _object_of(part: Part, name: str, settings: MeshSettings, facts: PartFacts) -> MeshObject:
    """Finds a part's outer surface, mass and voxels, and makes a body of them."""
    if part.note:
        warn(part.note)
    voxel_size = max(part.length / settings.grid, part.pitch or 0, SMALLEST_VOXEL)
    # It is rounded so that the same mesh in another format is the same object.
    voxel_size = float(f"{voxel_size:.4g}")
    outer, matter = true_solid(part.vertices + part.shift(voxel_size, settings.grid), part.shells)
    if matter.doubt > MAX_DOUBTFUL_SHARE:
        warn(
            f"{part.path} has openings so large that its volume and centre of mass are a guess. "
            "If the file was cut short, copy it again; if it is a thin shell, give it a thickness"
        )
    mass = _mass(part, matter.volume, settings)
    outer = trimesh.Trimesh(outer.vertices.round(7), outer.faces, process=False)
    coarse, errors = decimated(outer, settings.tolerance)
    vertices, faces = np.array(coarse.vertices), np.array(coarse.faces, np.int64)
    centre = matter.centre
    inertia = mass * matter.inertia
    body = Body(vertices - centre, faces, mass, inertia, centre, friction=facts.friction)
    voxels = part.voxels(voxel_size, settings.grid)
    shape = MeshShape(vertices, faces, voxels, voxel_size, _digest(outer, matter, facts))
    solid = Solid(shape, body)
    source = part.source(name, solid, errors.mean(), errors.max())
    return MeshObject(part.path, solid, source, matter.volume, facts)


def _mass(part: Part, volume: float, settings: MeshSettings) -> float:
    """Returns a part's mass in kg, and refuses one that cannot be right.

    A mass that follows from a density is rounded to five digits, since it is part of the id and
    files hold single precision.
    """
    if settings.density and settings.density < LEAST_DENSITY:
        raise BuildError(
            f"{part.path} is given a density of {settings.density:g} kg/m3, which no solid has: "
            f"for {settings.density:g} g/cm3, give --density {settings.density * 1e3:g}"
        )
    mass = settings.mass or float(f"{volume * (settings.density or DEFAULT_DENSITY):.5g}")
    facts = f"{part.path} is {part.length * 1e3:.4g} mm long and weighs {weight_of(mass, volume)}"
    if not LIGHTEST <= mass <= HEAVIEST:
        raise BuildError(
            f"{facts}, outside {LIGHTEST * 1e3:g} g to {HEAVIEST} kg: check its --units, and give "
            f"its true --mass or --density ({STEEL} for steel), or a --parts-table"
        )
    if mass < AIR * volume:
        raise BuildError(f"{facts}, which is lighter than air: check its --units and its mass")
    if mass > DENSEST * volume:
        warn(f"{facts}, which no material has. Is that mass in kg?")
    return mass


def _digest(outer: trimesh.Trimesh, matter: Matter, facts: PartFacts) -> str:
    """Hashes all that decides a part's labels, other than its mass.

    The centre of mass and the radii of gyration tell apart parts that differ only in a cavity.
    """
    lengths = np.vstack([outer.vertices, matter.centre, np.sqrt(matter.inertia.diagonal())])
    # Lengths count in steps of 10 µm. The offset keeps round lengths off the edges of the steps.
    content = (lengths * 1e5 + 0.37).astype("<i4").tobytes() + outer.faces.tobytes()
    return hashlib.sha256(content + str(facts.friction or "").encode()).hexdigest()
