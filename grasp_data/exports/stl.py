"""STL meshes for printing, which are in millimetres and have their lowest corner at the origin."""

from pathlib import Path

from grasp_data.exports.common import Export, with_parents


def write(export: Export, out: Path) -> None:
    """Writes each object into its split's folder, in millimetres and with no coordinate under 0."""
    for name, o in export.named():
        mesh = o.mesh().apply_scale(1000)
        mesh.apply_translation(-mesh.bounds[0]).export(with_parents(out / o.split / f"{name}.stl"))
