"""Keeps the shape of a mesh that lies far from its file's origin, as a survey's scan does.

Assimp and numpy-stl hold coordinates in single precision, which is a step of 16 mm at 250 km.
"""

from collections.abc import Callable, Sequence

import numpy as np

from grasp_data.records import Floats

from .repair import typical_size

FAR_SIZES = 100
"""A mesh is far from the origin if it lies this many times its own size away."""
MAX_ROUNDING_SHARE = 0.005
"""Coordinates may have been rounded by this share of a mesh's length, and no more."""


def distant_origin(triangles: Floats) -> Floats | None:
    """Returns a point amid the triangles if they are far from the origin, and otherwise None."""
    if not len(triangles) or not np.isfinite(triangles).all():
        return None
    middle = np.median(triangles[:: len(triangles) // 1000 + 1, 0], axis=0)
    return middle if np.abs(middle).max() > FAR_SIZES * typical_size(triangles) else None


def read_precisely(
    parse: Callable[[bytes], Floats], content: bytes, shift: Callable[[bytes, Floats], bytes]
) -> Floats:
    """Parses a file's triangles. If they lie far away, it parses them again about a nearer point.

    `shift` rewrites the file's content with that point subtracted from each of its vertices.
    """
    triangles = parse(content)
    origin = distant_origin(triangles)
    return triangles if origin is None else parse(shift(content, origin)) + origin


def shifted_line(line: bytes, columns: Sequence[int], origin: Floats) -> bytes:
    """Subtracts `origin` from the x, y and z that stand in these columns of a line of text."""
    words = line.split()
    for column, offset in zip(columns, origin.tolist(), strict=True):
        words[column] = b"%.9g" % (float(words[column]) - offset)
    return b" ".join(words)


def check_not_rounded(triangles: Floats) -> Floats:
    """Returns the triangles, unless single precision has spoilt their shape beyond repair."""
    if distant_origin(triangles) is None or (triangles != triangles.astype(np.float32)).any():
        return triangles
    farthest = np.abs(triangles).max()
    step = np.spacing(np.float32(farthest))
    if step > MAX_ROUNDING_SHARE * np.ptp(triangles, axis=(0, 1)).max():
        raise ValueError(
            f"it lies {farthest:,.0f} from its origin, where single precision rounds it to steps "
            f"of {step:.2g}: move it to the origin and export it again"
        )
    return triangles
