"""Sharpening the matcher's places by Lucas-Kanade, wherever the two views' pixels agree well enough.

It halves the error of visual odometry's turns. A turn is a plain shift of a view, so no warp is needed.
"""

import cv2
import numpy as np

from retrail.route.sighting import Sighting
from retrail.route.view import CELL, COLUMNS, ROWS

IN_THE_SAME_LIGHT, ON_ANOTHER_DAY = 0.01, 0.05  # the finest that places can be trusted to be, in cells
WINDOW, FARTHEST_PX = (7, 7), 2.5
_CENTRES = (np.mgrid[:ROWS, :COLUMNS][::-1].reshape(2, -1).T.copy() * CELL + (CELL - 1) / 2).astype(np.float32)


def polish(matches: np.ndarray, live: Sighting, other: Sighting, finest: float) -> None:
    """Merge, in place, a second estimate into `matches` (5, cells): column, row, and the three numbers of precision."""
    grey, other_grey = (cv2.cvtColor(sighting.view.pixels, cv2.COLOR_RGB2GRAY) for sighting in (live, other))
    start = np.ascontiguousarray(matches[:2].T * CELL + (CELL - 1) / 2)
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.03
    places, tracked, residuals = cv2.calcOpticalFlowPyrLK(
        grey, other_grey, _CENTRES, start.copy(), None, None, WINDOW, 0, stop, cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    shifts = (places - start).T
    usable = (
        (tracked.ravel() > 0) & (np.abs(shifts).max(axis=0) < FARTHEST_PX) & (live.viewer.geometry[0].ravel() > 0.99)
    )
    across, down = (shifts * usable) / CELL

    # Its precision is the patch's structure tensor over the residual's variance, and never finer than `finest`.
    dx, dy = (gradient.astype(np.float32) / 8 for gradient in cv2.spatialGradient(grey))
    tensor = (
        cv2.resize(cv2.merge([dx * dx, dx * dy, dy * dy]), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
        .reshape(-1, 3)
        .T
    )
    tensor = tensor * (60 * CELL**2 / (np.where(usable, residuals.ravel(), np.inf) ** 2 + 4))
    xx, xy, yy = tensor / (1 + (tensor[0] + tensor[2]) * finest**2)

    (a, b), c = np.exp(matches[2:4]), matches[4]
    sum_xx, sum_xy, sum_yy = xx + a * a, xy + a * c, yy + c * c + b * b
    pull_x, pull_y, determinant = xx * across + xy * down, xy * across + yy * down, sum_xx * sum_yy - sum_xy**2
    matches[0] += (sum_yy * pull_x - sum_xy * pull_y) / determinant
    matches[1] += (sum_xx * pull_y - sum_xy * pull_x) / determinant
    matches[2], matches[3], matches[4] = np.log(sum_xx) / 2, np.log(determinant / sum_xx) / 2, sum_xy / np.sqrt(sum_xx)
