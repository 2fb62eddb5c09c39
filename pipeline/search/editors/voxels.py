"""The edits that a policy can make at a site of a voxel object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from earl.population import Couple
from earl.space import Floats, Genome
from earl.voxels import resemblance
from grasp_sim import Setup
from grasp_sim.arrays import Bools

from ...evaluate.evidence import Touches
from ..genomes.voxels import GridSpace
from . import sites

USUAL_GRID = 12
"""The sizes of edits are in voxels of this grid. On another, they keep their share of its side."""
LEAST_RADIUS = 0.87
"""A ball of this radius, in voxels, holds the centre of at least one voxel wherever it lies."""
SLOPE = 0.55
"""The tangent of the angle by which a slope tilts the surface. It is just past a pad's friction."""
MOST_CUT_SHARE = 0.08
"""The greatest share of the voxels that one facet cuts off."""
GENE_STEP = 0.04
"""The change of the logarithm of the size with one edit. That of the mass is twice as much."""
RESEMBLANCE_MARGIN = 0.01
"""Edits stop this far above `min_resemblance`, since the repair of a shape changes it further."""
VOLUME_MARGIN = 0.02
"""They also stop this share short of the limits of volume."""


@dataclass(frozen=True)
class Site:
    """One site, and the grid as it is seen from there."""

    point: Floats
    """Its position, in voxels from the grid's lowest corner."""
    normal: Floats
    tilted: Floats
    """Its normal, tilted away from the centre of mass."""
    offsets: Floats
    """(X, Y, Z, 3) the way from the site to the centre of each voxel, in voxels."""
    scale: float
    """The grid's side over `USUAL_GRID`."""

    def ball(self, radius: float, height: float = 0) -> Bools:
        """Marks the voxels within `radius` of the point that is `height` above the site."""
        away = self.offsets - self.scale * height * self.normal
        return np.einsum("...i,...i", away, away) <= max(self.scale * radius, LEAST_RADIUS) ** 2


Edit = Callable[[Genome, Site, Genome], None]
"""Changes a child in place. Its last argument is the founder of the child's line."""


def restore(child: Genome, site: Site, founder: Genome) -> None:
    """Puts the founder's voxels back, which leaves room for changes elsewhere."""
    np.copyto(child["voxels"], founder["voxels"], where=site.ball(1.8))


def dent(child: Genome, site: Site, founder: Genome) -> None:
    """Takes a ball away."""
    child["voxels"] &= ~site.ball(1.3)


def bump(child: Genome, site: Site, founder: Genome) -> None:
    """Adds two or three voxels."""
    child["voxels"] |= site.ball(0.9, height=0.4)


def mound(child: Genome, site: Site, founder: Genome) -> None:
    """Adds half of a larger ball."""
    child["voxels"] |= site.ball(1.7)


def spike(child: Genome, site: Site, founder: Genome) -> None:
    """Adds a thin rod along the normal."""
    for height in (0.4, 1.2, 2.0, 2.8):
        child["voxels"] |= site.ball(0.8, height)


def slope(child: Genome, site: Site, founder: Genome) -> None:
    """Tilts a patch of the surface, by adding on one side and taking away on the other."""
    patch = site.ball(2.6)
    is_under_surface = site.offsets @ site.normal <= 0
    is_under_slope = site.offsets @ site.tilted <= 0
    np.copyto(child["voxels"], is_under_slope, where=patch & (is_under_surface != is_under_slope))


def _gene_change(gene: str, step: float) -> Edit:
    """Returns an edit that multiplies a gene by exp(step)."""

    def edit(child: Genome, site: Site, founder: Genome) -> None:
        child[gene] *= np.exp(step)

    return edit


class VoxelEditor:
    """Lets a `SitePolicy` work on voxels. It leaves out any edit that would pass a limit."""

    site_count = sites.SITE_COUNT
    feature_count = sites.FEATURE_COUNT + 7
    draws = 32

    def __init__(self, space: GridSpace, setup: Setup) -> None:
        self._space = space
        self._setup = setup
        self.edits: dict[str, Edit] = {
            "restore": restore,
            "dent": dent,
            "facet": self._facet,
            "slope": slope,
            "bump": bump,
            "mound": mound,
            "spike": spike,
            "grow": _gene_change("voxel_size", GENE_STEP),
            "shrink": _gene_change("voxel_size", -GENE_STEP),
            "heavier": _gene_change("mass", 2 * GENE_STEP),
            "lighter": _gene_change("mass", -2 * GENE_STEP),
        }
        """The edits by name, in the order of the actor's outputs."""
        s = space.settings
        needs = {
            "facet": s.facets > 0,
            "grow": s.size_range > 1,
            "shrink": s.size_range > 1,
            "heavier": s.mass_is_a_gene,
            "lighter": s.mass_is_a_gene,
        }
        self.allowed = [needs.get(name, True) for name in self.edits]

    def describe(self, couple: Couple) -> Floats:
        """Adds how each site has changed since the founder, and how near the limits are."""
        space = self._space
        lead = couple.lead["voxels"]
        founder = couple.founder["voxels"]
        grid = space.settings.grid
        points, normals = self._sites_in_grid(couple.lead)

        def density(voxels: Bools) -> Floats:
            offsets = points[:, None] - space.centres[voxels]
            squared = np.einsum("...i,...i", offsets, offsets) * (USUAL_GRID / grid) ** 2
            return np.exp(-squared / 2).sum(axis=1) * (USUAL_GRID / grid) ** 3 / 2

        ahead = points + 2 * normals * grid / USUAL_GRID
        fewest, most = space.grids.volume
        own = [
            density(lead & ~founder),
            density(founder & ~lead),
            np.maximum(abs(ahead - grid / 2).max(axis=1) - grid / 2, 0) * USUAL_GRID / grid,
            2 * (lead.sum() - fewest) / (most - fewest + 1) - 1,
            4 * min(resemblance(lead, founder) - space.grids.min_resemblance, 0.4) - 1,
            couple.lead["facets"].any(axis=1).mean(),
            np.log(space.solid(couple.lead).voxel_size / space.settings.voxel_size) * 3,
        ]
        shared = sites.describe(
            space.solid(couple.lead).body, Touches.of(couple.evidence), self._setup
        )
        return np.vstack([shared, sites.stacked(own)])

    def apply(self, couple: Couple, edits: Sequence[tuple[int, int]], rng: Generator) -> Genome:
        space = self._space
        points, normals = self._sites_in_grid(couple.lead)
        centre = space.centres[couple.lead["voxels"]].mean(axis=0)
        kinds = list(self.edits.values())
        child = couple.lead
        excess = self._excess(child, couple.founder)
        for kind, number in sorted(edits, key=lambda edit: kinds[edit[0]] is not restore):
            site = self._site(points[number], normals[number], centre)
            edited = space.copy_of(child)
            kinds[kind](edited, site, couple.founder)
            new_excess = self._excess(edited, couple.founder)
            if new_excess <= excess:
                child = edited
                excess = new_excess
        child = space.with_genes_in_limits(child)
        legal = space.legalise(child)
        return child if legal is None else legal

    def _sites_in_grid(self, genome: Genome) -> sites.Sites:
        """Returns a genome's sites, in voxels from the grid's lowest corner."""
        solid = self._space.solid(genome)
        points, normals = sites.sites_of(solid.body)
        return sites.Sites((points - solid.origin) / solid.voxel_size, normals)

    def _site(self, point: Floats, normal: Floats, centre: Floats) -> Site:
        outwards = point - centre - (point - centre) @ normal * normal
        tilted = normal + SLOPE * outwards / (np.linalg.norm(outwards) + 1e-9)
        scale = self._space.settings.grid / USUAL_GRID
        return Site(
            point, normal, tilted / np.linalg.norm(tilted), self._space.centres - point, scale
        )

    def _excess(self, child: Genome, founder: Genome) -> float:
        """Returns how far a child is past the margins of its volume and its resemblance, or 0."""
        grids = self._space.grids
        fewest, most = grids.volume
        count = np.count_nonzero(child["voxels"])
        drift = grids.min_resemblance - resemblance(child["voxels"], founder["voxels"])
        return (
            max(count / most - 1 + VOLUME_MARGIN, 0)
            + max(1 - count / fewest + VOLUME_MARGIN, 0)
            + max(drift + RESEMBLANCE_MARGIN, 0)
        )

    def _facet(self, child: Genome, site: Site, founder: Genome) -> None:
        """Cuts a flat, sloping face through the site, or beyond it if that would take too much.

        It takes a free row of the facets, or else that of the one that is most nearly parallel.
        """
        facets = child["facets"][: self._space.settings.facets]
        heights = self._space.centres[child["voxels"]] @ site.tilted
        distance = max(site.point @ site.tilted, np.quantile(heights, 1 - MOST_CUT_SHARE))
        row = np.argmax(np.where(facets.any(axis=1), facets[:, :3] @ site.tilted, np.inf))
        facets[row] = *site.tilted, distance
        child["voxels"] &= self._space.within(facets)
