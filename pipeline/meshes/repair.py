"""Makes tidy shells of a file's triangles: joined, single, wound outwards, with no specks."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from grasp_data.mesh import Ints
from grasp_data.records import Bools, Floats

MERGE_SHARE = 1e-6
"""The share of a mesh's size within which two corners are one."""
SPECK_AREA_SHARE = 0.01
"""Loose pieces may be a scanner's noise if together they have under this share of the area."""
SPECK_GAP_SHARE = 0.25
"""They are noise if they also lie over this share of the rest's length away from it."""
MAX_HOLE_SHARE = 0.25
"""Holes are closed if that adds no more than this share to the area of their piece."""


@dataclass(frozen=True)
class Shells:
    """The connected surfaces of a mesh. Pieces that only touch or overlap are separate shells."""

    faces: Ints
    """(F, 3) the faces, wound outwards and in a fixed order, however they were saved."""
    shell: Ints
    """(F,) the number of the shell to which each face belongs."""
    closed: Bools
    """(S,) whether each shell has no rim."""
    inverted: Bools
    """(S,) whether the file winds a closed shell against the rest, as it does a cavity's wall."""


def typical_size(triangles: Floats) -> float:
    """Measures the middle half of the corners, since a distant speck may stretch the whole box."""
    some = triangles[:: len(triangles) // 10**4 + 1]
    return float(np.ptp(np.percentile(some, (25, 75), (0, 1)), axis=0).max())


def joined(triangles: Floats) -> tuple[Floats, Ints]:
    """Returns the vertices and faces of loose triangles, with nearly equal corners merged.

    The vertices come in a fixed order. A face that is left with a repeated vertex is dropped.
    """
    points = triangles.reshape(-1, 3)
    grain = MERGE_SHARE * 10 ** np.floor(np.log10(typical_size(triangles) or 1))
    first, numbers = _distinct(np.rint(points / grain).astype(np.int64))
    faces = numbers.reshape(-1, 3)
    return points[first], faces[(faces != np.roll(faces, 1, 1)).all(1)]


def without_specks(vertices: Floats, faces: Ints) -> Ints:
    """Returns the faces without the small, distant pieces that a scanner's noise makes."""
    pieces = _vertex_pieces(faces)[faces[:, 0]]
    areas = np.bincount(pieces, _areas(vertices[faces]))
    order = np.argsort(areas)
    small = np.isin(pieces, order[areas[order].cumsum() < SPECK_AREA_SHARE * areas.sum()])
    if not small.any():
        return faces
    rest = vertices[np.unique(faces[~small])]
    low, high = rest.min(axis=0), rest.max(axis=0)
    gaps = np.linalg.norm(vertices - vertices.clip(low, high), axis=1)
    near = gaps[faces].min(axis=1) <= SPECK_GAP_SHARE * (high - low).max()
    return faces[np.isin(pieces, pieces[near])]


def shells_of(vertices: Floats, faces: Ints) -> Shells:
    """Sorts faces, which are in the file's order, into shells, and winds each shell outwards.

    A shell's own volume says which side is out. A mere patch of a surface has none to speak of, so
    it keeps the side that the file gives it, unless the whole file is inside out.
    """
    # Wind the faces of each shell alike, whether that is inwards or outwards.
    faces, had_copy = _without_copies(faces)
    shell, flipped, rims = _connected(faces)
    faces[flipped] = faces[flipped, ::-1]

    # Turn over the shells that now face inwards.
    closed = np.bincount(shell, rims) == 0
    sizes = np.bincount(shell)
    two_sided = np.bincount(shell, had_copy) >= sizes / 2
    own_volumes, volumes_in_whole = _signed_volumes(vertices, faces, shell, closed)
    inward = own_volumes < 0
    file_is_opposite = np.bincount(shell, flipped) > sizes / 2
    file_is_opposite ^= np.where(file_is_opposite, -volumes_in_whole, volumes_in_whole).sum() < 0
    turned = np.where(closed | two_sided, inward, file_is_opposite)[shell]
    faces[turned] = faces[turned, ::-1]

    # Start each face at its lowest vertex, and sort the faces.
    faces = np.take_along_axis(faces, (faces.argmin(1)[:, None] + np.arange(3)) % 3, axis=1)
    order = np.lexsort(np.sort(faces).T[::-1])
    return Shells(faces[order], shell[order], closed, closed & (inward != file_is_opposite))


def hole_fans(vertices: Floats, faces: Ints) -> tuple[Floats, Ints] | None:
    """Closes each hole by a fan of triangles round its middle, which is exact if its rim is flat.

    Returns the vertices with those middles added, and the new faces, which start on the rim.
    Returns None if some piece is a mere patch, as in a cracked mesh, since its fan would cut
    through the solid.
    """
    count = len(vertices)
    edges = faces.ravel(), np.roll(faces, -1, 1).ravel()
    uses = coo_array((np.ones(faces.size, int), edges), shape=(count, count)).tocsr()
    unmatched = (uses - uses.T).tocoo()  # An edge is on a rim unless another runs back along it.
    starts, ends = np.repeat(unmatched.coords, unmatched.data.clip(0), axis=1)
    holes = np.unique(_components(count, starts, ends)[starts], return_inverse=True)[1]
    vertices = np.vstack([vertices, _means(vertices[starts], holes)])
    fans = np.c_[ends, starts, count + holes]

    piece = _vertex_pieces(faces)
    areas = np.bincount(piece[faces[:, 0]], _areas(vertices[faces]))
    added = np.bincount(piece[starts], _areas(vertices[fans]), minlength=len(areas))
    return None if (added > MAX_HOLE_SHARE * areas).any() else (vertices, fans)


def _signed_volumes(
    vertices: Floats, faces: Ints, shell: Ints, closed: Bools
) -> tuple[Floats, Floats]:
    """Sums the cones from each shell to its own middle, and to the middle of the whole mesh.

    Holes are closed first. The cone of one missing triangle can outweigh a whole thin-walled tin.
    """
    triangles = vertices[faces]
    if not closed.all():
        # Each shell gets its own copy of a vertex that it shares, and so has its own rims.
        keys, own_faces = np.unique(shell[:, None] * len(vertices) + faces, return_inverse=True)
        shell_of_copy, originals = np.divmod(keys, len(vertices))
        if fans := hole_fans(vertices[originals], own_faces.reshape(-1, 3)):
            fan_vertices, fan_faces = fans
            triangles = np.vstack([triangles, fan_vertices[fan_faces]])
            shell = np.r_[shell, shell_of_copy[fan_faces[:, 0]]]
    centres = triangles.mean(axis=1)
    normals = _doubled_areas(triangles)

    def cones_to(tips: Floats) -> Floats:
        return np.bincount(shell, np.einsum("ij,ij->i", centres - tips, normals)) / 6

    return cones_to(_means(centres, shell)[shell]), cones_to(centres.mean(axis=0))


def _means(points: Floats, groups: Ints) -> Floats:
    """Returns (G, 3) the mean of the points in each group."""
    sums = np.transpose([np.bincount(groups, column) for column in points.T])
    return sums / np.bincount(groups)[:, None]


def _without_copies(faces: Ints) -> tuple[Ints, Bools]:
    """Returns each triangle once, and whether a copy of it was dropped.

    Closed pieces that touch along a face each keep their own copy of it.
    """
    first, copies = _distinct(np.sort(faces))
    has_copy = np.bincount(copies)[copies] > 1
    pieces = _vertex_pieces(faces)[faces[:, 0]]
    _, edges, uses = np.unique(_edge_keys(faces), return_inverse=True, return_counts=True)
    has_odd_edge = (uses[edges] % 2).reshape(-1, 3).any(axis=1)
    is_closed = np.bincount(pieces, has_odd_edge) == 0
    has_single_faces = np.bincount(pieces, ~has_copy) > 0
    sharing = (is_closed & has_single_faces)[pieces]
    kept = sharing | (first[copies] == np.arange(len(faces)))
    return faces[kept], (has_copy & ~sharing)[kept]


def _connected(faces: Ints) -> tuple[Ints, Bools, Bools]:
    """Returns each triangle's shell, whether to flip it to match, and whether it is on a rim.

    Files list one piece after another. So where pieces share an edge, the first triangle to run up
    it belongs with the first to run down it, the second with the second, and so on.
    """
    count = len(faces)

    # Pair up the uses of each edge. Use number i belongs to triangle i // 3.
    keys = _edge_keys(faces)
    rising = (faces < np.roll(faces, -1, 1)).ravel()
    order = np.lexsort((rising, keys))
    _, starts, uses = np.unique(keys[order], return_index=True, return_counts=True)
    paired = (uses == 2) | (2 * np.add.reduceat(rising[order], starts, dtype=int) == uses)
    halves = np.repeat(uses // 2 * paired, uses)
    lower = np.flatnonzero(np.arange(len(keys)) - starts.repeat(uses) < halves)
    a, b = order[lower], order[lower + halves[lower]]

    # Node i is triangle i as it is, and node i + count is the same flipped. Two neighbours that
    # run the same way along their edge clash, so each is linked to the other's flipped node.
    clash = count * (rising[a] == rising[b])
    sides = _components(
        2 * count, np.r_[a // 3, a // 3 + count], np.r_[b // 3 + clash, b // 3 + count - clash]
    ).reshape(2, -1)
    rims = (np.bincount(np.r_[a, b] // 3, minlength=count) < 3) | (sides[0] == sides[1])
    return np.unique(sides.min(axis=0), return_inverse=True)[1], sides[0] > sides[1], rims


def _edge_keys(faces: Ints) -> Ints:
    """Returns (3 F,) a number for each face's edges, which is the same either way round."""
    starts, ends = faces.ravel(), np.roll(faces, -1, 1).ravel()
    return np.minimum(starts, ends) * (faces.max() + 1) + np.maximum(starts, ends)


def _vertex_pieces(faces: Ints) -> Ints:
    """Returns (V,) a number for each vertex, which is equal for those that triangles connect."""
    return _components(faces.max() + 1, faces[:, :2].ravel(), faces[:, 1:].ravel())


def _components(count: int, starts: Ints, ends: Ints) -> Ints:
    """Returns a number for each of a graph's nodes, which is equal for those that edges connect."""
    graph = coo_array((np.ones(len(starts), np.bool_), (starts, ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """Returns where each distinct row first stands, in sorted order, and which one each row is."""
    order = np.lexsort(rows.T[::-1])
    new = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)]
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = new.cumsum() - 1
    return order[new], numbers


def _doubled_areas(triangles: Floats) -> Floats:
    """Returns (T, 3) each triangle's normal, at a length of twice its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _areas(triangles: Floats) -> Floats:
    return np.linalg.norm(_doubled_areas(triangles), axis=1) / 2
