"""What a build may take over from an earlier one: its objects and its policy."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grasp_data import open_build, open_generation
from pipeline.errors import BuildError
from pipeline.settings import Settings

SHIPPED_POLICY = Path(__file__).with_name("presets") / "policy.npz"


def policy_file(settings: Settings) -> Path | None:
    """The file that holds the starting weights, if there are any."""
    if settings.method != "earl" or settings.policy == "untrained":
        return None
    path = SHIPPED_POLICY if settings.policy == "pretrained" else Path(settings.policy).expanduser()
    if path.is_dir():
        manifest = open_build(path).manifest
        if manifest.settings.get("method") != "earl" or not manifest.checkpoint:
            raise BuildError(f"policy {path}: that build has no generation made with EARL")
        path /= next(iter(manifest.checkpoint))
    if not path.is_file():
        raise BuildError(f"policy must be pretrained, untrained, a file or a build: no {path}")
    return path


def starting_objects(settings: Settings) -> list[NDArray[np.bool_]]:
    """The voxels of `start_from`, the hardest first."""
    if not settings.start_from:
        return []
    with open_generation(Path(settings.start_from).expanduser()) as generation:
        voxels, fitness = generation.read("objects/voxels"), generation.read("objects/fitness")
    if voxels.shape[1:] != (settings.grid,) * 3:
        raise BuildError(
            f"start_from {settings.start_from} has a grid of {voxels.shape[1]}, "
            f"but grid is {settings.grid}"
        )
    return list(voxels[np.argsort(fitness, kind="stable")])
