"""Watching the way ahead: keeping the map of obstacles, and setting the taught line against it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from retrail.core.geometry import compose, rotation, to_body, to_world
from retrail.route.dynamics import Dynamics
from retrail.route.floor import shows_same_floor
from retrail.route.memory import Memory
from retrail.route.obstacles import Obstacles
from retrail.route.odometer import Motion, Odometer
from retrail.route.planner import HORIZON_M, STATION_M, Way, plan
from retrail.route.pose_solver import Relation
from retrail.route.recall import floor_as_taught
from retrail.route.sighting import Sighting
from retrail.route.tracker import Tracker
from retrail.route.walls import likeliest_shift

STALLED_M = 0.35
MAPPED_EVERY_S = 0.35  # at least, however few frames are looked at
TRACE_OF_A_DROP, SIGN_OF_A_DROP, PLAIN_DROP = 0.2, 0.7, 1.5  # evidence, where 1 marks a cell
_AROUND_M = np.mgrid[-2:3, -2:3].reshape(2, -1).T * 0.4
FITTED_STATIONS_M, FITS_APART_M = np.arange(-0.6, 3.0, 0.08), 1.0


@dataclass(frozen=True)
class Outlook:
    """What lies ahead, in the frame of the body as the commands already sent will leave it."""

    line: np.ndarray  # as taught, a point for each station
    way: Way
    left_m: float  # to the next sharp corner, or to the goal
    last_leg: bool
    clearance_at: Callable[[np.ndarray], np.ndarray]


class Lookout:
    def __init__(
        self, memory: Memory, tracker: Tracker, odometer: Odometer, dynamics: Dynamics, radius_m: float
    ) -> None:
        self._memory, self._tracker, self._odometer, self._dynamics = memory, tracker, odometer, dynamics
        self.obstacles, self._radius_m = Obstacles(), radius_m
        self.nearest_floor_m = 0.0  # that the camera sees
        self.open_road = self._hindered = self._wary = False
        self._brink, self._fitted_at = math.inf, -math.inf  # along the course: where a drop begins, and the last fit
        self._deepest = 0.0  # the most evidence that this drop has had
        self._unmapped, self._mapped_s = 0.0, -math.inf
        self._stalled_m, self._stretch_m = 0.0, np.zeros(2)

    def found(self, moved_along: float) -> None:
        """A search has moved the position that far along the course. A drop that was near still is."""
        self._fitted_at = -math.inf
        if abs(moved_along) < HORIZON_M:
            self._brink += moved_along
        else:
            self._brink, self._deepest = math.inf, 0.0

    def watch(
        self,
        live: Sighting,
        time_s: float,
        motion: Motion,
        taught: Relation | None,
        earlier: Relation | None,
        placed: bool,
    ) -> None:
        """`taught` and `earlier` relate the view to a taught one and to the odometer's. `placed` means not lost."""
        self.nearest_floor_m = live.viewer.nearest_floor_m + live.viewer.camera.forward_m
        matcher, pose, unit = self._memory.matcher, self._odometer.pose, self._dynamics.metres_per_seen
        moved = math.hypot(motion.move[0], motion.move[1]) / 0.1 + abs(motion.move[2]) / 0.2
        self._unmapped += max(moved, self._dynamics.period_s / 0.3, time_s - self._mapped_s > MAPPED_EVERY_S)
        if self._unmapped < 0.8:
            return
        floor, compared = matcher.free_floor(live, taught, earlier), shows_same_floor(live, taught)
        self.obstacles.add(live, floor if compared else floor.discounted(earlier), pose, unit, min(self._unmapped, 1.0))
        self._unmapped, self._mapped_s = 0.0, time_s
        if placed and not self.open_road and (self._hindered or not compared):
            self._recall_floor(live)

    def feel(self, expected_m: float, moved_m: float) -> None:
        """A robot that is told to drive, and sees that it stays put, is up against something."""
        self._stretch_m += (expected_m, moved_m)
        expected_m, moved_m = self._stretch_m.tolist()
        if abs(expected_m) > 0.04:  # less is lost in the noise
            self._stalled_m = self._stalled_m + abs(expected_m) if abs(moved_m) < 0.35 * abs(expected_m) else 0.0
            self._stretch_m[:] = 0
        if self._stalled_m > STALLED_M:
            self._stalled_m = 0.0
            self.obstacles.felt(self._odometer.pose, math.copysign(self._radius_m + 0.08, expected_m))

    def _recall_floor(self, live: Sighting) -> None:
        """Clear the nearest suspect floor on the line, if it looks as it did when it was driven over."""
        tracker, obstacles = self._tracker, self.obstacles
        stations = tracker.along + np.arange(0, HORIZON_M, 0.05) * tracker.scale
        line = self._mapped(tracker.course.points(stations)[0])
        low, drop = obstacles.suspect_at(line)
        if (low | drop).any():
            first, unit = (low | drop).argmax(), self._dynamics.metres_per_seen
            trusted = bool(obstacles.trusted_at(line[max(first - 3, 0)]))
            sound = floor_as_taught(live, unit, self._memory, tracker, stations[first], trusted, bool(drop.any()))
            if len(sound):
                obstacles.trust(self._mapped(sound))

    def _mapped(self, points: np.ndarray) -> np.ndarray:
        """Points of the course, in the obstacle map's frame."""
        return to_world(self._odometer.pose, to_body(self._tracker.pose, points) / self._tracker.scale)

    def fit_to_walls(self) -> bool:
        """Where the line runs into a wall, try once to blame the position. Returns whether that has been shifted."""
        tracker, obstacles, pose = self._tracker, self.obstacles, self._odometer.pose
        stations = tracker.along + FITTED_STATIONS_M * tracker.scale
        line = self._mapped(tracker.course.points(stations)[0])
        # Near the goal, a shut door would be explained by having arrived.
        risky = self._wary or self._brink < math.inf or stations[-1] > tracker.course.length
        tried = abs(tracker.along - self._fitted_at) < FITS_APART_M
        if risky or tried or not obstacles.walled_at(line):
            return False
        shift = likeliest_shift(
            to_body(pose, line), tracker.spread, lambda at: obstacles.clearance_at(to_world(pose, at)), self._radius_m
        )
        if shift is not None:
            tracker.shift(shift)
            self._fitted_at = tracker.along
        return shift is not None

    def outlook(self, pending: np.ndarray) -> Outlook:
        """From where the robot will be after the move `pending`."""
        tracker, course = self._tracker, self._tracker.course
        pose, mapped_pose, scale = tracker.after(pending), compose(self._odometer.pose, pending), tracker.scale
        start, _ = course.nearest(pose, tracker.along, min(tracker.along + 0.5 * scale, tracker.leg_end))
        left_m = max(tracker.leg_end - start, 0) / scale
        stations = np.arange(0, min(left_m + STATION_M, HORIZON_M) + 1e-6, STATION_M)
        line, directions = course.points(start + stations.clip(0.05, max(left_m - 0.05, 0)) * scale)

        def clearance_at(points: np.ndarray) -> np.ndarray:
            return self.obstacles.clearance_at(to_world(mapped_pose, points))

        line = to_body(pose, line) / scale
        mapped_line = to_world(mapped_pose, line)
        # Where a drop ends is never seen well enough to go round it.
        drops = np.flatnonzero(self._past_brink(mapped_line, start + stations * scale))
        safe = slice(max(drops[0] - round(self._radius_m / STATION_M), 1) if len(drops) else None)
        # With a sign of one about, what seems to stand on the line may be a part of its edge.
        self._wary = self.obstacles.drop_evidence_at(mapped_line[:, None] + _AROUND_M) > SIGN_OF_A_DROP
        way = plan(line[safe], directions[safe] @ rotation(pose[2]), clearance_at, self._radius_m, self._wary)
        way = replace(way, blocked=True) if len(drops) else way
        self._hindered = way.blocked
        self.open_road = way.narrowest_m > self._radius_m + 0.15 and not self.obstacles.hinted_at(mapped_line)
        return Outlook(line, way, left_m, tracker.leg_end == course.length, clearance_at)

    def _past_brink(self, mapped_line: np.ndarray, alongs: np.ndarray) -> np.ndarray:
        """From close by, the foot of a drop passes for floor and its edge seems to recede. So the nearest edge that
        was seen holds while any sign of a drop is left, unless the drop was never more than a suspicion.
        """
        evidence = self.obstacles.drop_evidence_at(mapped_line)
        if (dropping := self.obstacles.drop_at(mapped_line)).any():
            self._brink = min(self._brink, float(alongs[dropping.argmax()]))
            self._deepest = max(self._deepest, evidence)
        elif evidence < (TRACE_OF_A_DROP if self._deepest > PLAIN_DROP else SIGN_OF_A_DROP):
            self._brink, self._deepest = math.inf, 0.0
        return alongs >= self._brink
