"""Decides how large a mesh file's part is, and asks for its units where they are in doubt."""

from pathlib import Path

import numpy as np

from grasp_data.records import Floats

from ..config.bodies import METRES, BodySettings
from ..errors import BuildError

MIN_LENGTH = 0.005
"""The least that a part's longest side may measure, in metres."""
MAX_LENGTH = 0.5
"""The most that a part's longest side may measure, in metres."""
USUAL_LENGTH = 0.35
"""Few things that one hand picks up are longer than this, in metres."""
USUAL_WIDTH = 0.25
"""Few things that one hand picks up have a second side of this many metres."""
SUGGESTED_LENGTH = 0.12
"""A refusal suggests the `--scale` that makes a part this long, in metres."""
ROUNDING_SHARE = 1e-4
"""The share by which a length may miss those limits, since files hold single precision."""
MISLABELLED_LENGTH = 10 * MAX_LENGTH
"""A file that claims to be this many metres long was saved with no heed of units."""


def factor_to_metres(
    path: Path, extents: Floats, file_unit: float | None, settings: BodySettings
) -> float:
    """Returns the factor from a file's coordinates to metres, and refuses a size that is in doubt.

    `extents` are the sides of the part's box in those coordinates. `file_unit` is the length of
    their unit in metres, if the file states it.
    """
    factor = (file_unit or METRES[settings.units]) * settings.scale
    length = extents.max() * factor
    if not _is_in_range(length):
        fixes = [] if file_unit else _other_units(length, settings)
        scale = SUGGESTED_LENGTH * settings.scale / length
        fixes.append(f"--scale {scale:.3g} makes it {SUGGESTED_LENGTH} m")
        raise BuildError(
            f"{path} is {length:.3g} m long, outside {MIN_LENGTH} to {MAX_LENGTH} m: "
            f"{'; '.join(fixes)}"
        )
    is_guessed = not (file_unit or settings.has_units) and settings.scale == 1
    if is_guessed and _may_be_inches(extents):
        raise BuildError(
            f"{path} is {length:.3g} long, and does not say in which unit: --units in makes it "
            f"{length * METRES['in'] * 1e3:.3g} mm, and --units m makes it {length * 1e3:.3g} mm. "
            "Give one of them, or the file's units in a --parts-table"
        )
    return factor


def _is_in_range(length: float) -> bool:
    return MIN_LENGTH * (1 - ROUNDING_SHARE) <= length <= MAX_LENGTH * (1 + ROUNDING_SHARE)


def _other_units(length: float, settings: BodySettings) -> list[str]:
    """Names the units in which a part that came out at this length would be in range."""
    lengths = {name: length * metres / METRES[settings.units] for name, metres in METRES.items()}
    return [
        f"--units {name} makes it {other:.3g} m"
        for name, other in lengths.items()
        if _is_in_range(other)
    ]


def _may_be_inches(extents: Floats) -> bool:
    """Tells whether a box would be unusually large in metres, and a common fastener in inches.

    A smaller part in inches does not pass for metres either, if it weighs the gram that a part
    must. With its true density it comes out at over 60 kg, and with its true mass lighter than air.
    """
    _, width, length = np.sort(extents)
    is_long = length > USUAL_LENGTH * (1 + ROUNDING_SHARE)
    is_wide = width >= USUAL_WIDTH * (1 - ROUNDING_SHARE)
    return is_long or is_wide
