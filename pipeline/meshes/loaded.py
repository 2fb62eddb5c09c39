"""Defines what every reader of mesh files returns, and the limits that it keeps to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from grasp_data.records import Floats

MOST_BYTES = 500_000_000
"""The size of the largest mesh file that is read."""
MOST_FACES = 1_500_000
"""The most faces that a file may have, with every instance counted."""
NO_TRIANGLES = np.empty((0, 3, 3))


@dataclass(frozen=True)
class Loaded:
    """The triangles of a mesh file, with what the file says of their size and direction."""

    triangles: Floats
    """(T, 3, 3) the corners of each triangle, in the file's frame."""
    unit: float | None = None
    """The length of the file's unit in metres, if the file states it."""
    pitch: float | None = None
    """The edge of its voxels in that unit, if the file was voxels."""
    up: tuple[float, ...] = (0, 0, 1)
    """The upward direction in the file's frame."""


class TooLarge(ValueError):
    """A file is over one of the limits."""


def text_of(path: Path) -> str:
    """Reads a text file. Only numbers and keywords are used, so a name may be in any encoding."""
    return path.read_text("utf-8-sig", errors="replace")


def limit(count: int, most: int | None = None, what: str = "faces") -> None:
    """Raises `TooLarge` for a count of over `most`, which is by default the limit on faces."""
    most = most or MOST_FACES
    if count > most:
        raise TooLarge(f"{count:,} {what}, over the limit of {most:,}")


@dataclass(frozen=True, eq=False)
class Node:
    """A node of a file's scene graph. A small file can place one node a million times."""

    children: Sequence[tuple[Floats, "Node"]] = ()
    """Each child, after the transform from its frame to this one's."""
    own_faces: int = 0
    read: Callable[[], Floats] = NO_TRIANGLES.copy
    """Reads its own triangles. It is not called until the whole graph has been counted."""

    @cached_property
    def faces(self) -> int:
        """The number of faces in and below this node, with every instance counted."""
        return self.own_faces + sum(child.faces for _, child in self.children)

    def triangles(self) -> Floats:
        """Returns all the triangles in and below this node, or raises `TooLarge`."""
        limit(self.faces)
        return np.vstack([NO_TRIANGLES, *self._placed(np.eye(4))])

    @cached_property
    def _own(self) -> Floats:
        return self.read()

    def _placed(self, transform: Floats) -> Iterator[Floats]:
        if self.own_faces:
            placed = self._own @ transform[:3, :3].T + transform[:3, 3]
            yield placed[:, ::-1] if np.linalg.det(transform) < 0 else placed  # A mirror image.
        for to_parent, child in self.children:
            if child.faces:
                yield from child._placed(transform @ to_parent)
