"""The `variants` genome: a mesh whose points are displaced by a cubic in their position."""

from dataclasses import replace
from itertools import product

import numpy as np
from trimesh.remesh import subdivide_to_size

from grasp_sim.arrays import Floats
from grasp_sim.body import Body, enclosed_volume
from grasp_sim.shapes.exact import digest_of
from grasp_sim.shapes.shape import FittedShape, Solid

POWERS = np.array(sorted((p for p in product(range(4), repeat=3) if sum(p) <= 3), key=sum)[1:])
"""(19, 3) the power of each coordinate in each term. The first three terms are z, y and x."""
MAX_STRAIN = 0.25
"""The greatest relative change of any length. Under 1, no surface can pass through another."""
EDGES_ALONG_PART = 6
"""Edges are split until this many span the part's length, so that triangles can follow a bend."""


class Deformation:
    """Deforms one solid by displacement fields.

    A field is (len(POWERS), 3): the displacement in metres that each term of the cubic gives.
    """

    def __init__(self, solid: Solid, volume: float, most: float) -> None:
        """Takes the true `volume` of the solid's matter, and the `most` that a point may move."""
        self.solid = solid
        self.volume = volume
        body = solid.body
        low, high = body.vertices.min(axis=0), body.vertices.max(axis=0)
        self._middle = (low + high) / 2
        self._radius = float((high - low).max() / 2)
        self.reach = min(most, MAX_STRAIN * self._radius)
        """The furthest that any point of the surface may move, in metres."""
        longest_edge = 2 * self._radius / EDGES_ALONG_PART
        self._vertices, self._faces = subdivide_to_size(body.vertices, body.faces, longest_edge)
        self._terms = self._terms_at(self._vertices)

        # Strain is checked on a lattice through the bounding box, by finite differences.
        lattice = low + (high - low) * np.array(list(product(np.linspace(0, 1, 5), repeat=3)))
        ahead = [self._terms_at(lattice + step) for step in 1e-6 * np.eye(3)]
        self._term_gradients = (np.stack(ahead, axis=1) - self._terms_at(lattice)[:, None]) / 1e-6

    def random(self, rng: np.random.Generator) -> Floats:
        """Returns a random field that moves some point by the whole `reach`.

        Its linear part is symmetric, so that it does not rotate the part.
        """
        field = rng.normal(size=(len(POWERS), 3)) * (rng.random((len(POWERS), 1)) < 0.5)
        linear = rng.normal(size=(3, 3))
        field[2::-1] = (linear + linear.T) / 2
        return field * self.reach / self.moved(field)

    def moved(self, field: Floats) -> float:
        """Returns the furthest that the field moves any point of the surface, in metres."""
        return float(np.linalg.norm(self._terms @ field, axis=1).max())

    def bounded(self, field: Floats) -> Floats:
        """Returns the field, scaled down if it exceeds the `reach` or `MAX_STRAIN`."""
        strain = np.linalg.norm(self._term_gradients @ field, 2, axis=(1, 2)).max()
        excess = max(self.moved(field) / self.reach, strain / MAX_STRAIN)
        return field / excess if excess > 1 + 1e-9 else field

    def __call__(self, field: Floats) -> Solid:
        """Returns the deformed solid, at the part's own density. A zero field gives the part."""
        if not field.any():
            return self.solid
        body = self.solid.body
        digest = self.solid.shape.digest + digest_of(field)
        vertices = self._vertices + self._terms @ field
        shape = FittedShape(vertices, self._faces, self.solid.shape.side, digest)
        if np.isclose(enclosed_volume(body.vertices, body.faces), self.volume, rtol=0.02, atol=0):
            growth = enclosed_volume(*shape.mesh()) / enclosed_volume(body.vertices, body.faces)
            varied = Body.uniform(*shape.mesh(), body.mass * growth)
            return Solid(shape, replace(varied, friction=body.friction))
        # An open or hollow surface does not say where the matter is. So the mass and the inertia
        # stay as they were, and the centre of mass moves with the field.
        centre = self._terms_at(np.zeros((1, 3)))[0] @ field
        moved = {"vertices": vertices - centre, "centre": centre + shape.shift}
        return Solid(shape, replace(body, faces=self._faces, pieces=(), **moved))

    def _terms_at(self, points: Floats) -> Floats:
        """Returns (P, len(POWERS)) the value of each term at each point."""
        return (((points - self._middle) / self._radius)[:, None] ** POWERS).prod(axis=2)
