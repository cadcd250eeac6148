"""The teacher of Kumar et al.'s imitation learning: which of the four actions are good, given the true pose."""

from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.spatial.distance import cdist

from retrail.route.four_actions import STRIDE_M, TURN
from retrail.sim.floor_plan import CELL_M
from retrail.sim.four_actions import FORWARD, LEFT, RIGHT, STAY
from retrail.sim.paths import GRID_CELLS
from retrail.sim.retracing import VEHICLE, Trial

# Costs are in metres of free way along the route.
TURN_COST, BUMP_COST, STOPPING_SHORT = 0.2, 5.0, 2.0
CLOSE_ENOUGH_M, WARY_WITHIN_M = 0.55, 0.6
STAGE_STRIDES, STRIDES_AHEAD, REACH_M = 2, 4, 3.5
_GRID_M = GRID_CELLS * CELL_M
_PLANS = np.array(list(product(range(-5, 7), range(-2, 3))))  # left turns before each of two strides
_HALF_STRIDES = (STRIDE_M / 2 * np.exp(1j * TURN * _PLANS.cumsum(axis=1))).repeat(2, axis=1).cumsum(axis=1)
_BEGINNING_WITH = {FORWARD: _PLANS[:, 0] == 0, LEFT: _PLANS[:, 0] > 0, RIGHT: _PLANS[:, 0] < 0}


class Teacher:
    """Its distance to the goal runs along the route. It counts turns, and counts ways near obstacles as longer.

    A plain distance would teach grazing corners, and short cuts that the demonstration does not show. Call `watch` with
    each pose in turn, and `restart` before another attempt.
    """

    def __init__(self, trial: Trial) -> None:
        self._roadmap, self._plan = trial.roadmap, trial.roadmap.plan
        points = trial.path[:, :2]
        self._marks = points[np.append(True, np.diff(points, axis=0).any(axis=1))]  # one for each stride
        self._maps: dict[int, tuple[np.ndarray, complex]] = {}
        self._points = trial.roadmap.points @ (1, 1j)
        self._clearance_m = self._plan.clearance_at(trial.roadmap.points)
        self.restart()

    def restart(self) -> None:
        self._passed = 0

    def watch(self, pose: np.ndarray) -> float:
        """Note how far along the route the robot has come, and return how far off it it is."""
        gaps_m = np.hypot(*(self._marks[self._passed : self._passed + 4] - pose[:2]).T)
        self._passed += int(gaps_m.argmin())
        return float(gaps_m.min())

    def _map(self) -> tuple[np.ndarray, complex]:
        """Grids of the cost of reaching a mark a little way ahead and of the distance off the route; their corner."""
        stage, roadmap = self._passed // STAGE_STRIDES * STAGE_STRIDES, self._roadmap
        if stage not in self._maps:
            leg = self._marks[max(stage - 1, 0) : stage + STAGE_STRIDES + STRIDES_AHEAD]
            near = np.flatnonzero(np.abs(self._points - complex(*leg.mean(axis=0))) < REACH_M)
            off_m = cdist(roadmap.points[near], np.linspace(leg[:-1], leg[1:], 5).reshape(-1, 2)).min(axis=1)
            tolls = np.full(len(roadmap.points), np.inf)
            tolls[near] = _tolls(off_m, self._clearance_m[near])
            to_go = roadmap.search(roadmap.nearest(leg[-1]), tolls)[0][near]
            # The roadmap leaves out tight places, which take their values from its nearest point.
            corner = roadmap.points[near].min(axis=0) - 2 * _GRID_M
            columns, rows = np.rint((roadmap.points[near] - corner) / _GRID_M).astype(int).T
            grids = np.full((2, rows.max() + 3, columns.max() + 3), np.inf)
            grids[:, rows, columns] = to_go, off_m
            gaps, (rows, columns) = distance_transform_edt(np.isinf(grids[0]), _GRID_M, return_indices=True)
            self._maps[stage] = grids[:, rows, columns] + [2 * gaps, gaps], complex(*corner)
        return self._maps[stage]

    def distances(self, pose: np.ndarray) -> np.ndarray:
        """The distance to the goal, by way of each action."""
        here, ((to_go, off_m), corner) = complex(*pose[:2]), self._map()
        passed = here + np.exp(1j * pose[2]) * _HALF_STRIDES
        clearance = self._plan.clearance_at(np.stack([passed.real, passed.imag], axis=-1))
        tolls = _tolls(_look_up(off_m, passed - corner), clearance)
        halves = STRIDE_M / 2 * tolls + BUMP_COST * (clearance < VEHICLE.radius_m + 0.02)
        spent = (halves[:, ::2] + halves[:, 1::2] + TURN_COST * np.abs(_PLANS)).cumsum(axis=1)
        stopping = (spent + self._stopping(passed[:, 1::2])).min(axis=1)
        going_on = spent[:, 1] + _look_up(to_go, passed[:, -1] - corner) + STOPPING_SHORT * CLOSE_ENOUGH_M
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
        left_m, nearly_there = np.abs(points - complex(*self._marks[-1])), self._passed + 5 >= len(self._marks)
        return np.where((left_m < CLOSE_ENOUGH_M) & nearly_there, STOPPING_SHORT * left_m, np.inf)


def _look_up(grid: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return map_coordinates(grid, [offsets.imag / _GRID_M, offsets.real / _GRID_M], order=1, mode="nearest")


def _tolls(off_route_m: np.ndarray, clearance_m: np.ndarray) -> np.ndarray:
    """What a metre costs."""
    return 1 + 2 * off_route_m**2 + 20 * np.maximum(WARY_WITHIN_M - clearance_m, 0) ** 2
