"""Aims one page's camera. It frames what is shown, until the user moves it."""

from typing import NamedTuple

import numpy as np
import viser

from grasp_data.records import Floats

from ..pages.stage import bounding_sphere

FIELD_OF_VIEW = 0.5
"""The angle from the top of the picture to its bottom, in radians."""
MARGIN_FACTOR = 1.35
"""The picture's size over that of what is framed."""
MOVED_SHARE = 0.01
"""The user has moved a camera that is off its place by this share of its distance."""


class Viewpoint(NamedTuple):
    """Where a camera stands, and the point that it looks at."""

    position: Floats
    look_at: Floats


class Camera:
    """The camera of one browser page, which frames what is shown until the user moves it."""

    def __init__(self, handle: viser.CameraHandle) -> None:
        self._handle = handle
        self._aspect = handle.aspect
        self._framed = np.eye(3)
        """The points that are to fill the picture."""
        self._direction = np.ones(3)
        """The direction from those points to the camera."""
        self._automatic: Viewpoint | None = None
        """Where this class last put the camera. It is None until a new subject is framed."""
        self._anchor = np.zeros(3)
        self._kept: Viewpoint | None = None
        """The user's viewpoint as it was last restored or carried over to another grasp."""
        handle.fov = FIELD_OF_VIEW
        handle.min_orbit_distance = 0.002
        handle.on_update(self._on_update)

    @property
    def chosen(self) -> Viewpoint | None:
        """The user's own viewpoint, if they have zoomed, turned or panned."""
        if self._automatic is None:
            return None
        now = Viewpoint(self._handle.position, self._handle.look_at)
        distance = np.linalg.norm(self._automatic.position - self._automatic.look_at)
        has_moved = np.abs(np.subtract(now, self._automatic)).max() > MOVED_SHARE * distance
        return now if has_moved else None

    def keep(self, viewpoint: Viewpoint) -> None:
        """Goes to a viewpoint that the user chose."""
        self._kept = viewpoint
        self._handle.position, self._handle.look_at = viewpoint

    def start_afresh(self) -> None:
        """Forgets the user's viewpoint, which would not suit another object or scene."""
        self._automatic = self._kept = None

    def frame(self, points: Floats, direction: Floats, anchor: Floats) -> None:
        """Looks at the points from this direction, unless the user has chosen a viewpoint.

        Theirs follows the `anchor`, so that an object which is set down elsewhere stays in view.
        """
        chosen = self.chosen
        shift = anchor - self._anchor
        self._framed = points
        self._direction = direction
        self._anchor = anchor
        if chosen:
            self.keep(Viewpoint(chosen.position + shift, chosen.look_at + shift))
        else:
            self._aim()

    def _aim(self) -> None:
        middle, radius = bounding_sphere(self._framed)
        distance = MARGIN_FACTOR * radius / np.tan(FIELD_OF_VIEW / 2) / min(self._handle.aspect, 1)
        away = distance * self._direction / np.linalg.norm(self._direction)
        self._handle.near = radius / 20
        self._automatic = Viewpoint(middle + away, middle)
        self._handle.position, self._handle.look_at = self._automatic

    def _on_update(self, handle: viser.CameraHandle) -> None:
        """Frames the subject again when the window, or the panel beside it, changes its size."""
        if handle.aspect != self._aspect:
            self._aspect = handle.aspect
            if self._kept:
                self.keep(self._kept)
            elif self._automatic:
                self._aim()
