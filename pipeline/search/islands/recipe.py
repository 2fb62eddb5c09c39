"""Gives each island of a large set its own genome, seed, size and mass."""

import math
from typing import Any

import numpy as np

from ...config.bodies import DEFAULT_MASS, STEEL
from ...config.settings import Settings
from ...evaluate.simulation import rounded

VOXEL_SHARE = 0.25
"""The share of a mixed set's islands that are of voxels. The others are of parts."""
WEIGHTED_SHARE = 0.5
"""The share of a mixed set's islands whose parts all get one mass, in place of a material.

Parts of real materials are mostly light.
"""
GOLDEN_STEP = (math.sqrt(5) - 1) / 2
"""The multiples of this, less their whole parts, fill the range from 0 to 1 evenly."""


def genomes_of(s: Settings) -> list[str]:
    """Returns the genomes that a set's islands may have."""
    return ["voxels", "parts"] if s.shapes.genome == "mixed" else [s.shapes.genome]


def is_random(share: float, number: int) -> bool:
    """Says whether an island is among the `share` that are not evolved. Those are evenly spaced."""
    return math.floor((number + 1) * share) > math.floor(number * share)


def settings_of(s: Settings, number: int) -> Settings:
    """Returns an island's settings. If its size or mass is impossible, it keeps the build's."""
    rng = np.random.default_rng([s.search.seed, number])
    own: dict[str, Any] = {
        "seed": int(rng.integers(2**31)),
        "genome": s.shapes.genome,
        "generations": 0 if is_random(s.islands.random_share, number) else s.run.generations,
    }
    spreads = s.islands.size_spread, s.islands.mass_spread
    size_factor, mass_factor = np.power(spreads, rng.uniform(-1, 1, 2)).tolist()

    varied = {}
    if s.shapes.genome == "mixed":
        position = (0.5 + number * GOLDEN_STEP) % 1
        own["genome"] = "voxels" if position < VOXEL_SHARE else "parts"
        if position > 1 - WEIGHTED_SHARE and not s.shapes.density:
            varied = {"mass": rounded((s.shapes.mass or DEFAULT_MASS) * mass_factor)}
    if own["genome"] == "voxels":
        varied = _voxel_size_and_mass(s, size_factor, mass_factor)
    try:
        Settings.of(**s.flat() | own | varied)
    except ValueError:
        varied = {}
    return s.replace(**own | varied)


def _voxel_size_and_mass(s: Settings, size_factor: float, mass_factor: float) -> dict[str, float]:
    """Returns the `extent` of an island of voxels, and its `mass` unless a density is given."""
    extent = rounded(s.shapes.extent * size_factor)
    if s.shapes.density:
        return {"extent": extent}
    # None may be denser than steel, and that must rule out no more shapes than in the build.
    usual = s.shapes.mass or DEFAULT_MASS
    heaviest = max(usual * size_factor**3, STEEL * s.shapes.min_fill * extent**3)
    return {"extent": extent, "mass": rounded(min(usual * mass_factor, heaviest))}
