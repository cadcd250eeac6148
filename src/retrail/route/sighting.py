"""What the matcher makes of one view."""

from dataclasses import dataclass

import numpy as np

from retrail.core.geometry import attitude
from retrail.route.view import View, Viewer

DESCRIPTOR, DETAIL = 64, 32  # features of a cell: those compared directly, and those that refine a match


@dataclass(eq=False)
class Sighting:
    """Errors of depths and ranges are shares of the value."""

    viewer: Viewer
    view: View
    cells: np.ndarray  # features for the pair head
    signature: np.ndarray  # (COLUMNS, features), for searching a whole route; zero where the camera sees nothing
    estimates: np.ndarray  # as the network gave them
    depths_m: np.ndarray  # per cell, horizontal
    depth_errors: np.ndarray
    ranges_m: np.ndarray  # free floor along each of the viewer's `range_bearings`
    range_errors: np.ndarray
    tilt: np.ndarray  # pitch and roll beyond the stated mounting
    tilt_errors: np.ndarray

    def floor_places(self, points: np.ndarray) -> np.ndarray:
        """Where points (..., 2) of the floor, in the body's frame and this view's metres, appear, in cells."""
        level, mount = attitude(0, *self.tilt), (self.viewer.camera.forward_m, 0, self.viewer.height_m)
        return self.viewer.cells((points @ level[:2] - mount @ level).astype(np.float32))
