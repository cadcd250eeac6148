"""Random ways through a world, and an expert who drives them knowing where it is."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d, minimum_filter
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from retrail.core.errors import BadInput
from retrail.core.geometry import distances_along, points_at, to_body
from retrail.core.pilot import STOP, Command, Vehicle, clamp
from retrail.sim.floor_plan import CELL_M, FloorPlan

SPACING_M = 0.1
GRID_CELLS = 3
TIGHTEST_M = 0.36  # a way keeps this far from everything; doorways are little wider than twice that
ATTEMPTS = 60


class Roadmap:
    """The free floor as a graph, in which ways close to obstacles cost more."""

    def __init__(self, plan: FloorPlan, wariness: float = 0.25) -> None:
        self.plan = plan
        clearance = plan.clearance[::GRID_CELLS, ::GRID_CELLS]
        free = np.pad((clearance > TIGHTEST_M)[1:-1, 1:-1], 1)
        cells = np.argwhere(free)
        self.points = cells[:, ::-1] * GRID_CELLS * CELL_M + plan.origin
        self._numbers = np.full(free.shape, -1)
        self._numbers[free] = np.arange(len(cells))
        self._costs = 1 + wariness / (np.minimum(clearance[free], 1.2) - 0.3)
        steps = np.array([(i, j) for i in range(-2, 3) for j in range(-2, 3) if math.gcd(i, j) == 1])
        padded = np.pad(self._numbers, 2, constant_values=-1)
        neighbours = padded[cells[:, :1] + 2 + steps[:, 0], cells[:, 1:] + 2 + steps[:, 1]]
        self._ends, joined = neighbours[neighbours >= 0], neighbours >= 0
        self._lengths = np.broadcast_to(np.hypot(*steps.T) * GRID_CELLS * CELL_M, joined.shape)[joined]
        self._goal: int | None = None
        self._rows = np.concatenate([[0], np.cumsum(joined.sum(axis=1))])

    def nearest(self, point: ArrayLike) -> int:
        return int(np.hypot(*(self.points - np.asarray(point)[:2]).T).argmin())

    def search(self, start: int, costs: np.ndarray, limit: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        graph = csr_array((self._lengths * costs[self._ends], self._ends, self._rows), (len(self.points),) * 2)
        return dijkstra(graph, indices=start, return_predecessors=True, limit=limit)

    def geodesic_m(self, a: ArrayLike, b: ArrayLike) -> float:
        """The length of the shortest way between two points, which is the straight line where that is free."""
        a, b = np.asarray(a)[:2], np.asarray(b)[:2]
        straight = float(np.hypot(*(a - b)))
        if self.plan.clearance_at(np.linspace(a, b, int(straight / CELL_M) + 2)).min() > 0.1:
            return straight
        if self._goal != (goal := self.nearest(b)):
            self._goal, self._to_goal_m = goal, self.search(goal, np.ones(len(self.points)))[0]
        return max(
            straight,
            float(self._to_goal_m[(np.hypot(*(self.points - a).T) + 1e3 * np.isinf(self._to_goal_m)).argmin()]),
        )

    def wander(self, rng: np.random.Generator, length_m: float) -> np.ndarray:
        """Points (N, 2) along a smooth way of that length. It prefers new ground, but long ones cross themselves."""
        for _ in range(ATTEMPTS if len(self.points) else 0):
            path = self._smoothed(self._legs(rng, length_m * 1.12 + 1))
            path = path[: round(length_m / SPACING_M) + 1]
            if len(path) > length_m / SPACING_M - 0.5 and self.plan.clearance_at(path).min() > TIGHTEST_M - 0.03:
                return path
        raise BadInput(f"No way of {length_m:g} m was found in this world. Ask for a shorter one, or check the scale.")

    def _legs(self, rng: np.random.Generator, length_m: float) -> np.ndarray:
        nodes = [self.nearest(rng.choice(self.plan.open_points))]
        while (so_far := distances_along(self.points[nodes])[-1]) < length_m:
            fresh = np.ones(self._numbers.shape)
            fresh[np.isin(self._numbers, nodes)] = 0
            used = 1 - minimum_filter(fresh, 7)[self._numbers >= 0]
            costs, behind = self._costs * (1 + 1.5 * used), self.points[nodes[-12:-3]]
            for point in behind:  # no doubling back on the spot
                costs[np.hypot(*(self.points - point).T) < 0.6] += 3
            reach, previous = self.search(nodes[-1], costs, limit=90)
            far = np.flatnonzero(np.isfinite(reach) & (reach >= np.quantile(reach[np.isfinite(reach)], 0.4)))
            roominess = self._costs[far] ** -6 * (1.05 - used[far])
            leg = _traced(previous, int(rng.choice(far, p=roominess / roominess.sum())))
            if len(leg) < 5 and so_far == 0:
                break  # a closet
            nodes += leg
        return self.points[nodes]

    def through(self, waypoints: list[np.ndarray]) -> np.ndarray:
        """Points (N, 2) along a smooth way that passes near each waypoint in turn."""
        nodes = [self.nearest(waypoints[0])]
        for waypoint in waypoints[1:]:
            nodes += _traced(self.search(nodes[-1], self._costs)[1], self.nearest(waypoint))
        return self._smoothed(self.points[nodes])

    def _smoothed(self, path: np.ndarray) -> np.ndarray:
        for _ in range(6 if len(path) > 4 else 0):
            path = gaussian_filter1d(resampled(path), 2.0, axis=0, mode="nearest")
            for _ in range(3):
                probes = self.plan.clearance_at(path[:, None] + 0.06 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]))
                path = path + (probes[:, :2] - probes[:, 2:]) * 3 * np.maximum(
                    0.55 - probes.mean(axis=1, keepdims=True), 0
                )
        return resampled(gaussian_filter1d(resampled(path), 1.0, axis=0, mode="nearest"))


def _traced(previous: np.ndarray, end: int) -> list[int]:
    """The nodes of the way that a search found to `end`, without its start."""
    nodes = [end]
    while previous[nodes[-1]] >= 0:
        nodes.append(previous[nodes[-1]])
    return nodes[-2::-1]


def resampled(path: np.ndarray) -> np.ndarray:
    along = distances_along(path)
    return points_at(path, along, np.arange(0, along[-1] + 1e-9, SPACING_M))


def wander(plan: FloorPlan, rng: np.random.Generator, length_m: float) -> np.ndarray:
    """Points (N, 2) along a random way of `length_m`."""
    return Roadmap(plan).wander(rng, length_m)


def start_of(path: np.ndarray) -> np.ndarray:
    """The pose at a path's first point, facing along it."""
    ahead = path[min(4, len(path) - 1)] - path[0]
    return np.array([*path[0], math.atan2(ahead[1], ahead[0])])


class Expert:
    """Drives a path from its true pose, to teach it. Never a pilot under test."""

    def __init__(self, path: np.ndarray, vehicle: Vehicle, lookahead_m: float = 0.35) -> None:
        self.path, self.vehicle, self._ahead = path, vehicle, round(lookahead_m / SPACING_M)
        self._at, self.done = 0, False

    def aim(self, pose: ArrayLike) -> tuple[float, float]:
        """Distance and bearing of the point to drive towards."""
        near = to_body(pose, self.path[self._at : self._at + 2 * self._ahead])
        self._at += int(np.hypot(*near.T).argmin())
        x, y = to_body(pose, self.path[min(self._at + self._ahead, len(self.path) - 1)])
        self.done = self.done or (self._at >= len(self.path) - 2 and x < 0.06)
        return math.hypot(x, y), math.atan2(y, x)

    def command(self, pose: ArrayLike) -> Command:
        """Zero once `done`."""
        distance, bearing = self.aim(pose)
        if self.done:
            return STOP
        if abs(bearing) > 1.0 and self.vehicle.turns_on_the_spot:
            return Command(yaw_rate=clamp(3 * bearing, 0.7 * self.vehicle.max_yaw_rate))
        curvature = 2 * math.sin(bearing) / max(distance, 0.25)
        speed = min(self.vehicle.max_speed, 0.7 * self.vehicle.max_yaw_rate / max(abs(curvature), 1e-6))
        return self.vehicle.limit(Command(speed, yaw_rate=speed * curvature))
