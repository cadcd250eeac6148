"""Walls as evidence of position: the taught line never ran through one.

Along a corridor, or from a phone's height, matches place the robot only to some decimetres. A line that then seems to
miss a doorway, or to turn inside a wall, says which way the position is wrong.
"""

from collections.abc import Callable

import numpy as np

from retrail.route.planner import COMFORT_M

MOST_DEVIATIONS = 4.0  # the tracker is too sure of itself where every match errs the same way
_SHIFTS = np.mgrid[-20:21, -20:21].reshape(2, -1).T * 0.06


def likeliest_shift(
    line: np.ndarray, covariance: np.ndarray, clearance_at: Callable[[np.ndarray], np.ndarray], radius_m: float
) -> np.ndarray | None:
    """Where the robot must be, from where it is thought to be, for `line` to be free; or None if nowhere credible."""
    oddness = ((_SHIFTS @ np.linalg.inv(covariance)) * _SHIFTS).sum(axis=1)
    credible = np.flatnonzero(oddness < MOST_DEVIATIONS**2)
    room_m = clearance_at(line - _SHIFTS[credible, None]).min(axis=1) - radius_m
    if room_m.max() <= 0:
        return None
    costs = oddness[credible] + MOST_DEVIATIONS**2 * np.maximum(1 - room_m / COMFORT_M, 0) ** 2
    return _SHIFTS[credible[np.where(room_m > 0, costs, np.inf).argmin()]]
