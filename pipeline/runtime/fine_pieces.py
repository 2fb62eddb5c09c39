"""Cuts convex pieces that are fine enough to grasp, for an export to another simulator."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from grasp_data import GraspObject
from grasp_sim.pieces import FOR_GRASPING, Pieces, convex_pieces

from ..errors import BuildError
from .isolation import Failure
from .workers import Workers


def with_fine_pieces(
    objects: Sequence[GraspObject], workers: Workers, on_cut: Callable[[], object]
) -> list[GraspObject]:
    """Returns the objects with fine pieces in place of their own, and calls `on_cut` after each."""
    done = list(objects)
    for job, cut in workers(_cut, [o.unlabelled() for o in objects]):
        if isinstance(cut, Failure):
            raise BuildError(f"cannot cut {objects[job].title} into convex pieces: {cut.reason}")
        done[job] = replace(objects[job], pieces=cut.hulls, piece_error=cut.error)
        on_cut()
    return done


def _cut(o: GraspObject) -> Pieces:
    return convex_pieces(o.vertices, o.faces, FOR_GRASPING)
