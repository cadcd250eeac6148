"""The teacher of Kumar et al.'s imitation learning: which of the four actions are good, given the true pose."""

from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.spatial import KDTree

from retrail.route.four_actions import STRIDE_M, TURN
from retrail.sim.floor_plan import CELL_M
from retrail.sim.four_actions import FORWARD, LEFT, RIGHT, STAY
from retrail.sim.paths import GRID_CELLS, resampled
from retrail.sim.retracing import VEHICLE, Trial

# Costs are in metres of free way along the route.
TURN_COST, BUMP_COST, STOPPING_SHORT = 0.2, 5.0, 2.0
CLOSE_ENOUGH_M, WARY_WITHIN_M = 0.55, 0.6
_GRID_M = GRID_CELLS * CELL_M
_PLANS = np.array(list(product(range(-5, 7), range(-2, 3))))  # left turns before each of two strides
_HALF_STRIDES = (STRIDE_M / 2 * np.exp(1j * TURN * _PLANS.cumsum(axis=1))).repeat(2, axis=1).cumsum(axis=1)
_BEGINNING_WITH = {FORWARD: _PLANS[:, 0] == 0, LEFT: _PLANS[:, 0] > 0, RIGHT: _PLANS[:, 0] < 0}


class Teacher:
    """Its distance to the goal counts turns, and counts ways near obstacles or off the route as longer.

    A plain distance would teach grazing corners, and short cuts that the demonstration does not show.
    """

    def __init__(self, trial: Trial) -> None:
        roadmap, self._plan = trial.roadmap, trial.roadmap.plan
        self._goal = complex(*trial.path[-1, :2])
        off_m = KDTree(resampled(trial.path[:, :2])).query(roadmap.points, distance_upper_bound=2)[0].clip(max=2)
        tolls = 1 + 1.5 * off_m**2 + _crowding(self._plan.clearance_at(roadmap.points))
        to_go = roadmap.search(roadmap.nearest(trial.path[-1]), tolls)[0]

        # The roadmap leaves out tight places, which take their values from its nearest point.
        columns, rows = np.rint((roadmap.points - self._plan.origin) / _GRID_M).astype(int).T
        grids = np.full((2, *self._plan.clearance[::GRID_CELLS, ::GRID_CELLS].shape), np.inf)
        grids[:, rows, columns] = to_go, off_m
        gaps, nearest = distance_transform_edt(np.isinf(grids[0]), _GRID_M, return_indices=True)
        self._to_go, self._off_m = grids[0][tuple(nearest)] + 2 * gaps, grids[1][tuple(nearest)] + gaps

    def off_route_m(self, pose: np.ndarray) -> float:
        return float(self._look_up(self._off_m, np.array([complex(*pose[:2])]))[0])

    def distances(self, pose: np.ndarray) -> np.ndarray:
        """The distance to the goal, by way of each action."""
        here = complex(*pose[:2])
        passed = here + np.exp(1j * pose[2]) * _HALF_STRIDES
        clearance = self._plan.clearance_at(np.stack([passed.real, passed.imag], axis=-1))
        tolls = 1 + 1.5 * self._look_up(self._off_m, passed) ** 2 + _crowding(clearance)
        halves = STRIDE_M / 2 * tolls + BUMP_COST * (clearance < VEHICLE.radius_m + 0.02)
        spent = (halves[:, ::2] + halves[:, 1::2] + TURN_COST * np.abs(_PLANS)).cumsum(axis=1)
        stopping = (spent + self._stopping(passed[:, 1::2])).min(axis=1)
        going_on = spent[:, 1] + self._look_up(self._to_go, passed[:, -1]) + STOPPING_SHORT * CLOSE_ENOUGH_M
        totals = np.minimum(stopping, going_on)
        distances = np.empty(4)
        distances[STAY] = self._stopping(np.array(here))
        for action, plans in _BEGINNING_WITH.items():
            distances[action] = totals[plans].min()
        return distances

    def good_actions(self, pose: np.ndarray) -> np.ndarray:
        """A mask of the actions that do better than FORWARD and about as well as any; of FORWARD if none does."""
        distances = self.distances(pose)
        good = (distances < distances[FORWARD]) & (distances < distances.min() + TURN_COST / 2)
        good[FORWARD] = not good.any()
        return good

    def best_action(self, pose: np.ndarray) -> int:
        return int(self.distances(pose).argmin())

    def _stopping(self, points: np.ndarray) -> np.ndarray:
        left_m = np.abs(points - self._goal)
        return np.where(left_m < CLOSE_ENOUGH_M, STOPPING_SHORT * left_m, np.inf)

    def _look_up(self, grid: np.ndarray, points: np.ndarray) -> np.ndarray:
        cells = (points - complex(*self._plan.origin)) / _GRID_M
        return map_coordinates(grid, [cells.imag, cells.real], order=1, mode="nearest")


def _crowding(clearance_m: np.ndarray) -> np.ndarray:
    return 20 * np.maximum(WARY_WITHIN_M - clearance_m, 0) ** 2
