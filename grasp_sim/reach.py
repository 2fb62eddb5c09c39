"""Finds every distinct reachable grasp of a solid, and where its fingers first touch."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from grasp_sim.footprint import TOUCH, Footprint, approach_axes, footprint
from grasp_sim.gripper import Gripper
from grasp_sim.solid import Floats, Solid

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Grasps:
    """M grasps of one solid."""

    attempts: int
    """Candidates considered, reachable or not."""
    pose: Floats
    """(M, 4, 4) hand frame to object frame."""
    width: Floats
    """(M,) gap between the fingers at first contact."""
    contacts: Floats
    """(P, 4) hand-frame corners of the contact patches, then +1 or -1 for the finger's side."""
    offsets: Ints
    """(M + 1,) grasp i owns `contacts[offsets[i]:offsets[i + 1]]`."""

    def __len__(self) -> int:
        return len(self.width)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Grasps":
        counts = np.diff(self.offsets)
        contacts, offsets = self.contacts[kept.repeat(counts)], np.r_[0, counts[kept]].cumsum()
        return Grasps(self.attempts, self.pose[kept], self.width[kept], contacts, offsets)


def reachable_grasps(solid: Solid, gripper: Gripper, approaches: int = 8) -> Grasps:
    """Put the pad on each voxel, for each closing axis and each approach about it.

    A candidate is kept if the open hand comes in untouched, both as placed and once it is
    centred between its contacts. Candidates that centre to the same pose are one grasp.
    """
    size = solid.voxel_size
    cover = footprint(gripper, size, max(solid.voxels.shape), approaches)
    y_axes, z_axes = approach_axes(approaches)
    poses, widths, contacts, counts = [], [], [], []
    for axis in range(3):
        plane = [(axis + 1) % 3, (axis + 2) % 3]
        grid = solid.voxels.transpose(*plane, axis)
        columns = (grid.astype(np.int64) << np.arange(grid.shape[2])).sum(axis=2)
        places, gaps = _search(np.ascontiguousarray(columns), cover, gripper.stroke / 2, size)
        points, count = _contacts(np.ascontiguousarray(columns), cover, places, gaps, size)
        pose = np.zeros((len(places), 4, 4))
        pose[:, axis, 0] = pose[:, 3, 3] = 1
        pose[:, plane, 1], pose[:, plane, 2] = y_axes[places[:, 0]], z_axes[places[:, 0]]
        pose[:, plane, 3] = (places[:, 1:] + 0.5) * size
        pose[:, axis, 3] = gaps.mean(axis=1)
        pose[:, :3, 3] += solid.origin - gripper.pad_depth * pose[:, :3, 2]
        poses.append(pose)
        widths.append(gaps[:, 1] - gaps[:, 0])
        contacts.append(points)
        counts.append(count)
    return Grasps(
        attempts=int(solid.voxels.sum()) * 3 * approaches,
        pose=np.concatenate(poses),
        width=np.concatenate(widths),
        contacts=np.concatenate(contacts),
        offsets=np.concatenate([[0], *counts]).cumsum(),
    )


@njit(cache=True, inline="always")
def _layers(low: float, high: float, size: float) -> int:
    """The bits of the voxel layers that the interval touches along the closing axis."""
    first = max(0, int(np.floor((low - TOUCH) / size)))
    last = min(61, int(np.floor((high + TOUCH) / size)))
    return (1 << last + 1) - (1 << first) if first <= last else 0


@njit(cache=True, inline="always")
def _is_free(
    passed: Ints, spans: Floats, fingers: int, centre: float, half: float, size: float
) -> bool:
    for b in range(len(spans)):
        low, high = spans[b, 0], spans[b, 1]
        if b < fingers:
            layers = _layers(centre + half + low, centre + half + high, size)
            layers |= _layers(centre - half - high, centre - half - low, size)
        else:
            layers = _layers(centre + low, centre + high, size)
        if passed[b] & layers:
            return False
    return True


@njit(cache=True, inline="always")
def _close(
    under: Ints, spans: Floats, centre: float, half: float, size: float
) -> tuple[float, float]:
    """Where each finger's inner face stops, closing alone from its open place."""
    left, right = np.inf, -np.inf
    for b in range(len(under)):
        recess = spans[b, 0]
        bits = under[b] & _layers(centre - half - recess, centre + half + recess, size)
        if bits:
            first = last = 0
            while not bits >> first & 1:
                first += 1
            while bits >> last + 1:
                last += 1
            left = min(left, first * size + recess)
            right = max(right, (last + 1) * size - recess)
    return left, right


@njit(cache=True)
def _search(columns: Ints, cover: Footprint, half: float, size: float) -> tuple[Ints, Floats]:
    """(M, 3) approach and column, and (M, 2) ends of the gap, for one closing axis."""
    nu, nv = columns.shape
    approaches, boxes, rows, _ = cover.passed.shape
    fingers, spans, cells, ranges = cover.cells.shape[1], cover.spans, cover.cells, cover.passed
    union = np.zeros((nu, nv, nv), np.int64)  # Of columns[u, first : last + 1].
    for u, first in np.ndindex(nu, nv):
        bits = 0
        for last in range(first, nv):
            bits |= columns[u, last]
            union[u, first, last] = bits

    places = []
    gaps: list[tuple[float, float]] = []
    passed, under = np.empty(boxes, np.int64), np.empty(fingers, np.int64)
    for a, u, v in np.ndindex(approaches, nu, nv):
        if not columns[u, v]:
            continue
        for b in range(boxes):
            bits = 0
            for row in range(nu):
                r = row - u + rows // 2
                first, last = max(0, v + ranges[a, b, r, 0]), min(nv - 1, v + ranges[a, b, r, 1])
                if first <= last:
                    bits |= union[row, first, last]
            passed[b] = bits
        for b in range(fingers):
            bits = 0
            for c in range(cells.shape[2]):
                cu, cv = u + cells[a, b, c, 0], v + cells[a, b, c, 1]
                if cells[a, b, c, 2] and 0 <= cu < nu and 0 <= cv < nv:
                    bits |= columns[cu, cv]
            under[b] = bits

        start, layer = len(gaps), -1
        while columns[u, v] >> layer + 1:
            layer += 1
            if not columns[u, v] >> layer & 1:
                continue
            centre = (layer + 0.5) * size
            # Centring can put a finger behind another wall, so repeat until the hand stays put.
            for _ in range(4):
                if not _is_free(passed, spans, fingers, centre, half, size):
                    break
                left, right = _close(under, spans, centre, half, size)
                if left >= right:
                    break
                if abs((left + right) / 2 - centre) < TOUCH:
                    known = False
                    for g in range(start, len(gaps)):
                        known |= gaps[g] == (left, right)
                    if not known:
                        places.append((a, u, v))
                        gaps.append((left, right))
                    break
                centre = (left + right) / 2
    if not gaps:
        return np.empty((0, 3), np.int64), np.empty((0, 2))
    return np.array(places), np.array(gaps)


@njit(cache=True)
def _contacts(
    columns: Ints, cover: Footprint, places: Ints, gaps: Floats, size: float
) -> tuple[Floats, Ints]:
    """The corners of the convex hull of each finger box's contact, and their count per grasp."""
    nu, nv = columns.shape
    cells, patches = cover.cells, cover.patches
    fingers, most = cells.shape[1:3]
    corners = np.empty((8 * most, 2))
    points = []
    counts = np.zeros(len(places), np.int64)
    for g, side, b in np.ndindex(len(places), 2, fingers):
        a, u, v = places[g, 0], places[g, 1], places[g, 2]
        sign = 2.0 * side - 1
        face = gaps[g, side] + sign * cover.spans[b, 0]
        layer = round(face / size) - side
        if abs(face - (layer + side) * size) > TOUCH or layer < 0:
            continue
        n = 0
        for c in range(most):
            cu, cv = u + cells[a, b, c, 0], v + cells[a, b, c, 1]
            if 0 <= cu < nu and 0 <= cv < nv and columns[cu, cv] >> layer & 1:
                for k in range(cells[a, b, c, 2]):
                    corners[n, 0], corners[n, 1] = patches[a, b, c, k, 0], patches[a, b, c, k, 1]
                    n += 1
        for k in range(_wrap(corners, n)):
            points.append(
                (face - (gaps[g, 0] + gaps[g, 1]) / 2, corners[k, 0], corners[k, 1], sign)
            )
            counts[g] += 1
    return np.array(points) if points else np.empty((0, 4)), counts


@njit(cache=True)
def _wrap(p: Floats, n: int) -> int:
    """Move the convex hull of `p[:n]` to the front (gift wrapping), and return its length."""
    best = 0
    for i in range(n):  # The extreme point in a direction that no lattice edge is normal to.
        if p[i, 0] + 0.31831 * p[i, 1] < p[best, 0] + 0.31831 * p[best, 1]:
            best = i
    for done in range(n):
        p[done, 0], p[best, 0] = p[best, 0], p[done, 0]
        p[done, 1], p[best, 1] = p[best, 1], p[done, 1]
        best = 0
        for i in range(done + 1, n):
            ay, az = p[best, 0] - p[done, 0], p[best, 1] - p[done, 1]
            by, bz = p[i, 0] - p[done, 0], p[i, 1] - p[done, 1]
            turn = ay * bz - az * by
            farther = by * by + bz * bz > ay * ay + az * az + TOUCH**2
            if turn < -(TOUCH**2) or (turn <= TOUCH**2 and farther):
                best = i
        if best == 0:
            return done + 1
    return n
