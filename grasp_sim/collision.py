"""Where a gripper of boxes meets a surface of triangles: on its way in, and as its fingers close.

Seen along the closing axis, each box is a rectangle. A triangle that is clipped to a rectangle
is convex, and so covers one interval of x. The intervals answer every question, for any opening
and any sideways shift of the gripper.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.compiling import compiled, compiled_with, subroutine
from grasp_sim.gripper import Gripper

FREE = 0
"""The gripper comes in untouched, and its fingers close on the body."""
COLLIDES = 1
"""The gripper touches the body on its way in."""
MISSES = 2
"""The gripper comes in untouched, but its fingers close on nothing."""
TOO_WIDE = 3
"""The gripper collides, and the body is wider than the stroke where the pads would close."""

PATCH_DEPTH = 3e-4
"""A pad gives way by about this much, in metres, so whatever lies no deeper is in its patch."""
PATCH_POINTS = 4
"""A patch is kept as its deepest point and this many of its extremes."""


class Shapes(NamedTuple):
    """A body and a gripper as plain arrays, for the compiled functions."""

    vertices: Floats
    """(3, V) the vertices in the object frame."""
    faces: Ints
    normals: Floats
    boxes: Floats
    """(B, 6) least and greatest x, y and z; the fingers' boxes first, as they lie when closed."""
    fingers: int
    """How many of the boxes are a finger's."""
    half_stroke: float

    @classmethod
    def of(cls, body: Body, gripper: Gripper) -> "Shapes":
        """Lays out a body's mesh and a gripper's boxes as the compiled tests read them."""
        boxes = np.array(gripper.finger_boxes + gripper.palm_boxes)
        ends = np.stack([boxes[:, :3] - boxes[:, 3:], boxes[:, :3] + boxes[:, 3:]], axis=2)
        return cls(
            np.ascontiguousarray(body.vertices.T),
            body.faces,
            body.normals,
            ends.reshape(-1, 6),
            len(gripper.finger_boxes),
            gripper.stroke / 2,
        )


class Scratch(NamedTuple):
    """The working arrays for one grasp, which are allocated once and reused."""

    points: Floats
    """(3, V) the vertices in the gripper frame."""
    outside: NDArray[np.int64]
    """(V,) for each box, three bits that say on which sides of its way in a vertex lies."""
    spans: Floats
    """(K, 4) each interval's least and greatest x, its box, and its triangle."""
    polygons: Floats
    """(2, 8, 3) the corners of a polygon, between which `clip` copies back and forth."""


@compiled
def scratch_for(shapes: Shapes) -> Scratch:
    """Allocates the working memory that a test of one pose needs."""
    count = shapes.vertices.shape[1]
    spans = np.empty((len(shapes.faces) * len(shapes.boxes), 4))
    return Scratch(np.empty((3, count)), np.empty(count, np.int64), spans, np.empty((2, 8, 3)))


@compiled
def view_from(shapes: Shapes, work: Scratch, pose: Floats) -> None:
    """Puts the vertices into the gripper frame."""
    vx, vy, vz = shapes.vertices[0], shapes.vertices[1], shapes.vertices[2]
    for axis in range(3):
        a, b, c = pose[0, axis], pose[1, axis], pose[2, axis]
        out = work.points[axis]
        shift = a * pose[0, 3] + b * pose[1, 3] + c * pose[2, 3]
        for i in range(len(out)):
            out[i] = a * vx[i] + b * vy[i] + c * vz[i] - shift


@compiled
def spans_in_the_way(shapes: Shapes, work: Scratch) -> int:
    """Clips the triangles to what each box sweeps on its way in, and counts the intervals.

    Returns -1 at once if a vertex is in the way of a box of the palm.
    """
    xs, ys, zs = work.points[0], work.points[1], work.points[2]
    outside = work.outside
    boxes = shapes.boxes
    faces = shapes.faces
    spans = work.spans

    # Mark the sides of each box's path on which each vertex lies.
    outside[:] = 0
    lowest_bits = 0
    for b in range(len(boxes) - 1, -1, -1):
        left = boxes[b, 0]
        right = boxes[b, 1]
        near = boxes[b, 2]
        far = boxes[b, 3]
        top = boxes[b, 5]
        inside = 0
        for i in range(len(xs)):
            bits = (ys[i] < near) | (ys[i] > far) << 1 | (zs[i] > top) << 2
            outside[i] |= bits << 3 * b
            inside += (bits == 0) & (xs[i] > left) & (xs[i] < right)
        if inside and b >= shapes.fingers:
            return -1
        lowest_bits |= 1 << 3 * b

    # A triangle can cross a path only if its corners do not all lie on one side of it.
    count = 0
    for f in range(len(faces)):
        shared = outside[faces[f, 0]] & outside[faces[f, 1]] & outside[faces[f, 2]]
        crossed = ~(shared | shared >> 1 | shared >> 2) & lowest_bits
        if not crossed:
            continue
        for b in range(len(boxes)):
            if crossed >> 3 * b & 1:
                corners = _clip_to_box(shapes, work, f, b, -1e9)
                if corners:
                    low = high = work.polygons[0, 0, 0]
                    for k in range(1, corners):
                        low, high = (
                            min(low, work.polygons[0, k, 0]),
                            max(high, work.polygons[0, k, 0]),
                        )
                    spans[count, 0], spans[count, 1], spans[count, 2] = low, high, b
                    spans[count, 3] = f
                    count += 1
    return count


@compiled_with(inline="always")
def is_free(shapes: Shapes, work: Scratch, count: int, centre: float) -> bool:
    """Says whether the open gripper comes in untouched, when it is moved to x = `centre`.

    `count` is the number of intervals that `spans_in_the_way` found.
    """
    for s in range(count):
        low = work.spans[s, 0] - centre
        high = work.spans[s, 1] - centre
        b = int(work.spans[s, 2])
        left, right = shapes.boxes[b, 0], shapes.boxes[b, 1]
        if b < shapes.fingers:
            left, right = left + shapes.half_stroke, right + shapes.half_stroke
            if low <= -left and high >= -right:
                return False
        if low <= right and high >= left:
            return False
    return True


@compiled
def close(shapes: Shapes, work: Scratch, count: int, centre: float) -> tuple[float, float]:
    """Returns the x at which the -x and the +x pad stop, each closing alone.

    They are out of order if the fingers miss the body.
    """
    left, right = 1e9, -1e9
    for s in range(count):
        low = work.spans[s, 0]
        high = work.spans[s, 1]
        b = int(work.spans[s, 2])
        if b >= shapes.fingers:
            continue
        recess = shapes.boxes[b, 0]
        between = abs((low + high) / 2 - centre) < shapes.half_stroke + recess
        if between and (low + recess < left or high - recess > right):
            for k in range(
                _clip_to_box(shapes, work, int(work.spans[s, 3]), b, shapes.boxes[b, 4])
            ):
                x = work.polygons[0, k, 0]
                left, right = min(left, x + recess), max(right, x - recess)
    return left, right


@compiled
def patch(
    shapes: Shapes, work: Scratch, count: int, side: int, face: float, out: Floats, normal: Floats
) -> None:
    """Finds the contact patch of the finger on this `side` (1 or -1), which has stopped at `face`.

    Each row of `out` gets a point, and the direction in which the finger pushes there. The first is
    the deepest. `normal` gets the surface's own outward normal at that one.
    """
    best = np.full(1 + PATCH_POINTS, -1e9)
    for s in range(count):
        b = int(work.spans[s, 2])
        f = int(work.spans[s, 3])
        if b >= shapes.fingers:
            continue
        box = shapes.boxes[b]
        height = side * (work.spans[s, (side + 1) // 2] - face) - box[0]
        if height < -PATCH_DEPTH:
            continue
        nx, ny, nz = _normal(shapes, work, f, side)
        polygon = work.polygons[0, : _clip_to_box(shapes, work, f, b, box[4])]
        for k in range(len(polygon)):
            x, y, z = polygon[k, 0], polygon[k, 1], polygon[k, 2]
            height = side * (x - face) - box[0]
            if not -PATCH_DEPTH <= height <= 1e-9:
                continue
            ty, tz = _lean(polygon, k, box, side, ny / abs(nx), nz / abs(nx))
            length = np.sqrt(1 + ty * ty + tz * tz)
            scores = (height + 1e-8 * side * nx, y + z, y - z, z - y, -y - z)
            for row in range(len(best)):
                if scores[row] > best[row]:
                    best[row] = scores[row]
                    out[row, 0], out[row, 1], out[row, 2] = x, y, z
                    out[row, 3:] = -side / length, -ty / length, -tz / length
                    if row == 0:
                        normal[0], normal[1], normal[2] = nx, ny, nz


@compiled
def _lean(
    polygon: Floats, k: int, box: Floats, side: int, face_y: float, face_z: float
) -> tuple[float, float]:
    """Returns y/x and z/x of the contact normal at corner `k` of a clipped triangle.

    Within its rim a pad pushes straight. Its corner pushes square to the triangle, whose own lean
    is `face_y` and `face_z`. Its rim meets an edge of the triangle, and pushes square to that edge.
    """
    point = polygon[k]
    before = polygon[k - 1]
    after = polygon[(k + 1) % len(polygon)]
    rim_y = int(point[1] >= box[3] - 1e-9) - int(point[1] <= box[2] + 1e-9)
    rim_z = int(point[2] >= box[5] - 1e-9) - int(point[2] <= box[4] + 1e-9)
    if abs(rim_y) != abs(rim_z):
        axis = 1 if rim_y else 2
        further = abs(before[axis] - point[axis]) > abs(after[axis] - point[axis])
        inner = before if further else after
        face_y = face_z = side * (inner[0] - point[0]) / (point[axis] - inner[axis] + 1e-20)
    return face_y if face_y * rim_y < 0 else 0.0, face_z if face_z * rim_z < 0 else 0.0


@compiled
def thickness(shapes: Shapes, work: Scratch) -> float:
    """Returns the body's width on the line through the pads' centres.

    This is from the last crossing to the left of the gripper's middle to the first on its right, if
    the middle is inside the body, and otherwise 0.
    """
    y, z = (
        (shapes.boxes[0, 2] + shapes.boxes[0, 3]) / 2,
        (shapes.boxes[0, 4] + shapes.boxes[0, 5]) / 2,
    )
    left = -1e9
    right = 1e9
    inside = False
    for f in range(len(shapes.faces)):
        x, facing = crossing(shapes, work, f, y, z)
        if facing and 0 <= x < right:
            right = x
            inside = facing > 0
        elif facing and left < x < 0:
            left = x
    return right - left if inside and left > -1e9 else 0.0


@compiled_with(inline="always")
def crossing(shapes: Shapes, work: Scratch, f: int, y: float, z: float) -> tuple[float, int]:
    """Returns the x at which a line along x crosses triangle `f`, and the sign of its normal's x.

    The sign is 0 if the line misses.
    """
    p = work.points
    i, j, k = shapes.faces[f, 0], shapes.faces[f, 1], shapes.faces[f, 2]
    a = (p[1, j] - y) * (p[2, k] - z) - (p[2, j] - z) * (p[1, k] - y)
    b = (p[1, k] - y) * (p[2, i] - z) - (p[2, k] - z) * (p[1, i] - y)
    c = (p[1, i] - y) * (p[2, j] - z) - (p[2, i] - z) * (p[1, j] - y)
    facing = 1 if a + b + c > 0 else -1
    if min(facing * a, facing * b, facing * c) < -1e-15 or abs(a + b + c) < 1e-15:
        return 0.0, 0
    return (a * p[0, i] + b * p[0, j] + c * p[0, k]) / (a + b + c), facing


@compiled_with(inline="always")
def _normal(shapes: Shapes, work: Scratch, f: int, side: int) -> tuple[float, float, float]:
    """Returns a triangle's normal in the hand frame, on the side that this finger comes from."""
    p = work.points
    i, j, k = shapes.faces[f, 0], shapes.faces[f, 1], shapes.faces[f, 2]
    ax, ay, az = p[0, j] - p[0, i], p[1, j] - p[1, i], p[2, j] - p[2, i]
    bx, by, bz = p[0, k] - p[0, i], p[1, k] - p[1, i], p[2, k] - p[2, i]
    x, y, z = ay * bz - az * by + 1e-20, az * bx - ax * bz, ax * by - ay * bx
    scale = (1.0 if x * side > 0 else -1.0) / np.sqrt(x * x + y * y + z * z)
    return x * scale, y * scale, z * scale


@compiled_with(inline="always")
def _clip_to_box(shapes: Shapes, work: Scratch, f: int, b: int, bottom: float) -> int:
    """Clips triangle `f` to box `b`, taken to reach back to z = `bottom`. Counts its corners."""
    for k in range(3):
        for axis in range(3):
            work.polygons[0, k, axis] = work.points[axis, shapes.faces[f, k]]
    box = shapes.boxes[b]
    return clip(work.polygons, (box[2], box[3], bottom, box[5]))


@subroutine
def clip(polygons: Floats, rectangle: tuple[float, float, float, float]) -> int:
    """Clips the triangle in `polygons[0]` in place, and counts the corners that it then has.

    This is Sutherland and Hodgman's method. The `rectangle` is the least and the greatest y, and
    then the least and the greatest z.
    """
    count = 3
    for edge in range(4):
        axis = 1 + edge // 2
        sign = 1.0 - 2.0 * (edge & 1)
        bound = rectangle[edge]
        source = edge & 1
        target = 1 - (edge & 1)
        kept = 0
        last = count - 1
        before = sign * (polygons[source, last, axis] - bound)
        for k in range(count):
            depth = sign * (polygons[source, k, axis] - bound)
            if (before < 0) != (depth < 0):
                share = before / (before - depth)
                for c in range(3):
                    start = polygons[source, last, c]
                    polygons[target, kept, c] = start + share * (polygons[source, k, c] - start)
                kept += 1
            if depth >= 0:
                for c in range(3):
                    polygons[target, kept, c] = polygons[source, k, c]
                kept += 1
            last = k
            before = depth
        if not kept:
            return 0
        count = kept
    return count
