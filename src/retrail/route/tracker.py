"""Where the robot is on its course: a Kalman filter that odometry moves and taught views correct.

The route's moves are imperfect too. So the filter also holds how the route differs from the robot's odometry (in
scale, in how far a turn goes, and in steady veer), and takes on each taught move's error as the robot passes it.
"""

import math

import numpy as np

from retrail.core.geometry import between, compose, rotation, wrap
from retrail.route.course import Course
from retrail.route.odometer import Motion
from retrail.route.pose_solver import Relation

X, Y, YAW, LOG_SCALE, TURN_EXCESS, VEER = range(6)
KEY_REACH_M, FARTHEST_FIX_M = 1.1, 1.7
CORNER_REACHED_M = 0.1
LEAST_ERRORS = np.array([0.025, 0.025, 0.008])  # the same views err the same way, however often they are matched
LENS_ERROR = 0.025  # a stated field of view that is off by this share makes every turn look off by as much
REJECTIONS_BELIEVED = 3
MISSED_SIDESTEP = 0.35


class Tracker:
    def __init__(self, course: Course, scale_error: float) -> None:
        """`scale_error` is how far the log of the route's scale is expected to be from 0."""
        self.course, self._scale_error = course, scale_error
        self._state = np.zeros(6)
        self._covariance = np.diag(np.square([1.0, 1.0, 1.0, scale_error, LENS_ERROR, 0.012]))
        self.along, self._leg, self._turn, self._rejections = 0.0, 0, 0, 0
        self._recent = 0.0  # corrections made near here; they share their errors, so each further one counts for less

    @property
    def pose(self) -> np.ndarray:
        return self._state[:3]

    @property
    def scale(self) -> float:
        """The route's lengths per metre of odometry."""
        return math.exp(self._state[LOG_SCALE])

    @property
    def leg_end(self) -> float:
        """How far along the next sharp corner, or the goal, lies."""
        return float(self.course.corners[self._leg])

    @property
    def error_m(self) -> float:
        """The standard deviation of the position."""
        return math.sqrt(self._covariance[X, X] + self._covariance[Y, Y]) / self.scale

    @property
    def spread(self) -> np.ndarray:
        """The covariance of the position, in the body's frame."""
        axes = rotation(self.pose[2]) / self.scale
        return axes.T @ self._covariance[:2, :2] @ axes

    def sideways_error_m(self, ahead_m: float) -> float:
        """How far off the line the robot may be, as a standard deviation, after driving on with no correction."""
        points, directions = self.course.points(self.along + self.scale * ahead_m * np.array([0.3, 0.65, 1.0]))
        normals, (dx, dy) = directions[:, ::-1] * (-1, 1), (points - self.pose[:2]).T
        gauges = np.column_stack(
            [normals, normals[:, 1] * dx - normals[:, 0] * dy, normals[:, 0] * dx + normals[:, 1] * dy]
        )
        return math.sqrt(((gauges @ self._covariance[:4, :4]) * gauges).sum(axis=1).max()) / self.scale

    def place(self, pose: np.ndarray, along: float, errors: tuple[float, float, float]) -> None:
        self._state[:3], self._covariance[:3], self._covariance[:, :3], self._recent = pose, 0, 0, 0.0
        self._covariance[:3, :3] = np.diag(np.square(errors))
        self.along, self._leg = (
            along,
            min(int(np.searchsorted(self.course.corners, along)), len(self.course.corners) - 1),
        )
        self._follow()

    def shift(self, offset: np.ndarray) -> None:
        """Move the position by `offset` in the body's frame, on evidence that may well be wrong."""
        moved = rotation(self.pose[2]) @ offset * self.scale
        self._state[:2] += moved
        self._covariance[:2, :2] += np.outer(moved, moved) / 4
        self._follow()

    def after(self, move: np.ndarray) -> np.ndarray:
        """The pose after a move that odometry gives in its own units."""
        scale, (forward, left, turn) = self.scale, move.tolist()
        turn += turn * self._state[TURN_EXCESS] + forward * self._state[VEER]
        return compose(self.pose, (forward * scale, left * scale, turn))

    def advance(self, motion: Motion) -> None:
        pose, length = self.after(motion.move), math.hypot(motion.move[0], motion.move[1])
        self._recent *= math.exp(-1.5 * length - 0.5 * abs(motion.move[2]))
        dx, dy = (pose[:2] - self.pose[:2]).tolist()
        change, axes = np.eye(6), rotation(pose[2]) * self.scale
        change[:2, YAW], change[:2, LOG_SCALE] = (-dy, dx), (dx, dy)
        change[YAW, TURN_EXCESS], change[YAW, VEER] = motion.move[2], motion.move[0]
        self._state[:3], before = pose, self.course.variances_up_to(self.along)
        self._follow()
        position, yaw = np.abs(self.course.variances_up_to(self.along) - before)
        noise = np.diag([0, 0, yaw + motion.variances[2], (0.22 * self._scale_error) ** 2 * length, 0, 4e-6 * length])
        noise[:2, :2] = axes * (motion.variances[:2] + position / self.scale**2 * np.array([1, 0.15])) @ axes.T
        self._covariance = change @ self._covariance @ change.T + noise

    def _follow(self) -> None:
        """Progress stays on one leg and moves in small steps, so a route may cross or double back on itself."""
        course, scale = self.course, self.scale
        leg_start = course.corners[self._leg - 1] if self._leg else 0.0
        low, high = max(self.along - 0.6 * scale, leg_start), min(self.along + 0.9 * scale, self.leg_end)
        self.along, gap = course.nearest(self.pose, low, high)
        if gap > 0.35 * scale:  # it may have cut across a tight loop
            further, further_gap = course.nearest(self.pose, low, min(high + scale, self.leg_end))
            self.along = further if further_gap < gap / 2 else self.along
        self.turn_corner(CORNER_REACHED_M)

    def turn_corner(self, within_m: float) -> None:
        """Go on to the next leg if this one ends within that distance."""
        if self.along >= self.leg_end - within_m * self.scale and self._leg < len(self.course.corners) - 1:
            self.along, self._leg = self.leg_end, self._leg + 1

    def stops_in_view(self, pose: np.ndarray, widest_turn: float) -> np.ndarray:
        """Nearby stops whose views should overlap the one from `pose`, best first."""
        stops = self.course.stops_near(self.along, KEY_REACH_M * self.scale)
        offsets = between(self.course.poses[stops], pose) / (self.scale, self.scale, 1)
        turns = np.abs(offsets[:, 2])
        # From a little ahead of a taught view, all that the robot sees is in it. From behind, the near floor is not.
        costs = np.hypot(offsets[:, 0] - 0.1, offsets[:, 1]) + turns - self.course.details[stops]
        order = costs.argsort()
        return stops[order[turns[order] < widest_turn]]

    def next_stop(self, pose: np.ndarray, widest_turn: float, in_doubt: bool) -> int | None:
        """One of the best stops in view. They take turns, so that one bad picture cannot mislead for long."""
        stops, self._turn = self.stops_in_view(pose, widest_turn), self._turn + 1
        ranks = (0, 3, 1, 4, 0, 5, 2, 6) if in_doubt else (0, 1, 0, 2, 0, 1)
        return int(stops[ranks[self._turn % len(ranks)] % len(stops)]) if len(stops) else None

    def expected(self, pose: np.ndarray, stop: int) -> np.ndarray:
        return between(self.course.poses[stop], pose) / (self.scale, self.scale, 1)

    def correct(self, stop: int, relation: Relation, metres_per_seen: float) -> bool:
        """Take in a match with a stop's view. Returns whether it fitted the pose."""
        if not relation.plausible or math.hypot(*relation.pose[:2]) > FARTHEST_FIX_M:
            return False
        seen, noise = _measurement(relation, metres_per_seen)
        expected = self.expected(self.pose, stop)
        surprise = seen - expected
        surprise[2] = wrap(surprise[2])
        gauge = np.zeros((3, 6))
        gauge[:2, :2], gauge[2, YAW] = rotation(-self.course.poses[stop, 2]) / self.scale, 1
        gauge[:2, LOG_SCALE] = -expected[:2]
        position, yaw = np.abs(
            self.course.variances_up_to(self.course.along[stop]) - self.course.variances_up_to(self.along)
        )
        noise += np.diag((position, position, yaw))
        spread = gauge @ self._covariance @ gauge.T
        oddness = surprise @ np.linalg.solve(spread + noise, surprise)
        if oddness > (25 if relation.convincing else 12):
            self._rejections += relation.convincing
            if self._rejections >= REJECTIONS_BELIEVED:
                self._rejections = 0
                self._covariance[:3, :3] += np.diag([surprise[:2] @ surprise[:2]] * 2 + [surprise[2] ** 2])
            return False
        self._rejections = 0
        shared = 0.25 if relation.strength > 15 else 0.7
        discount = max(1.0, oddness / 4) * (1 + shared * self._recent)
        gain = self._covariance @ gauge.T @ np.linalg.inv(spread + discount * noise)
        self._recent = min(self._recent + 1, 60)
        self._state += gain @ surprise
        self._state[LOG_SCALE] = min(max(self._state[LOG_SCALE], -1.2), 1.2)
        self._covariance -= gain @ gauge @ self._covariance
        self._covariance[:3, :3] += np.diag(np.maximum(0.4 * LEAST_ERRORS**2 - self._covariance.diagonal()[:3], 0))
        self._covariance = (self._covariance + self._covariance.T) / 2
        self._follow()
        return True


def _measurement(relation: Relation, metres_per_seen: float) -> tuple[np.ndarray, np.ndarray]:
    """A relation with a taught view, and its covariance, allowing for how the matcher is known to err.

    It smooths over depth edges, and so takes part of a sidestep for a turn. The less the views overlap, the more of the
    distance between them it misses.
    """
    covariance, (ahead, aside, _) = relation.covariance, relation.pose.tolist()
    sidestep = np.array([0, 1, covariance[1, 2] / covariance[1, 1]]) * aside
    seen = (relation.pose + MISSED_SIDESTEP * sidestep) * (metres_per_seen, metres_per_seen, 1)
    weakness = relation.weakness * np.array([0.02, 0.02, 0.003])
    errors = LEAST_ERRORS**2 + weakness**2 + (((0.2 if ahead > 0 else 0.35) * ahead) ** 2, 0, 0)
    return seen, 1.5 * covariance + np.diag(errors) + 0.3**2 * np.outer(sidestep, sidestep)
