"""Reads users' mesh files, as objects to label or as the seeds of a build."""

from ..config.bodies import METRES
from .files import ENDINGS, Part, mesh_files, read_part

__all__ = ["ENDINGS", "METRES", "Part", "mesh_files", "read_part"]
