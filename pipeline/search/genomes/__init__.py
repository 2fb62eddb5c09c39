"""The search spaces of the three genomes, `voxels`, `parts` and `variants`, with one interface."""

from ...config.shapes import ShapeSettings
from ...runtime.workers import Workers, in_this_process
from .parts import PartSpace
from .space import ShapeSpace
from .voxels import GridSpace

__all__ = ["GridSpace", "ShapeSpace", "shape_space"]


def shape_space(settings: ShapeSettings, workers: Workers = in_this_process) -> ShapeSpace:
    """Returns the space of the genome that the settings name. The `workers` read any meshes."""
    if settings.genome == "variants":
        from .variants import VariantSpace  # The others need no mesh reader.

        return VariantSpace(settings, workers)
    return {"voxels": GridSpace, "parts": PartSpace}[settings.genome](settings)
