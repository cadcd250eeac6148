"""Everything that the route pilot knows: how it has moved, where it is, how sure that is, and what is in the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from retrail.core.frame import Frame
from retrail.core.geometry import between, compose, rotation, to_body, to_world
from retrail.core.pictures import thumbnail
from retrail.core.pilot import Command
from retrail.route.course import Course
from retrail.route.dynamics import Actuation, Dynamics
from retrail.route.finder import AS_EXPECTED, Finder, Reckoned
from retrail.route.floor import shows_same_floor
from retrail.route.matcher import Pairing
from retrail.route.memory import Memory
from retrail.route.obstacles import Obstacles
from retrail.route.odometer import Motion, Odometer
from retrail.route.planner import HORIZON_M, STATION_M, Way, plan
from retrail.route.polish import ON_ANOTHER_DAY
from retrail.route.pose_solver import Relation
from retrail.route.recall import floor_as_taught
from retrail.route.sighting import Sighting
from retrail.route.tracker import Tracker

STALLED_M = 0.35
MOST_EXCUSED_ERROR_M = 0.7  # doubt in the position up to which the robot may go on with no clear match
RECOGNISED = 3.0  # the strength at which a vague match still shows that this is the place
# A picture taken within all of these metres, radians and seconds of the last look shows little that is new.
COAST_WARILY, COAST_FREELY = (0.075, 0.075, 0.15), (0.135, 0.13, 0.25)
THUMBNAIL, JOLT = (4, 3), 0.15  # its size, and the change in it, as a share of the brightness, that calls for a look
LAST_STRETCH_M, PREPARED_AHEAD_M = 1.2, 0.9


@dataclass
class Doubt:
    """What has happened since a taught view last confirmed the pose."""

    driven_m: float = 0.0
    unseen_m: float = 0.0  # driven while the pictures showed no motion
    unmatched_m: float = 0.0  # driven while a taught view should have matched
    broken: bool = False
    grace_m: float = 0.0  # that may be driven all the same
    best_overlap: float = -math.inf  # with any taught view
    excused_m: float = 0.0  # how much of the driving a fruitless glance has already been spent on
    excused_unmatched_m: float = 0.0

    def excuse(self) -> None:
        self.excused_m, self.excused_unmatched_m = self.driven_m, self.unmatched_m

    @property
    def unexcused_m(self) -> float:
        return self.driven_m - self.excused_m

    @property
    def alarming(self) -> bool:
        """Whether odometry itself can no longer be trusted, as when the robot is carried off or its lens is covered."""
        return self.broken or self.unseen_m > 0.55

    @property
    def halting(self) -> bool:
        return self.alarming and self.driven_m >= self.grace_m


@dataclass(frozen=True)
class Outlook:
    """What lies ahead, in the frame of the body as the commands already sent will leave it."""

    line: np.ndarray  # as taught, a point for each station
    way: Way
    left_m: float  # to the next sharp corner, or to the goal
    last_leg: bool
    clearance_at: Callable[[np.ndarray], np.ndarray]


class Navigator:
    """Tracks the robot on `course`, or searches for it while `finder` is set."""

    def __init__(self, course: Course, memory: Memory, actuation: Actuation, radius_m: float) -> None:
        self.course, self.memory, self._radius_m = course, memory, radius_m
        self.dynamics, self.odometer, self.obstacles = Dynamics(actuation), Odometer(rigid=True), Obstacles()
        route, camera = memory.route, memory.camera
        self.tracker = Tracker(course, 0.12 if route.measured or route.camera == camera else 0.3)
        self.finder: Finder | None = Finder(course, memory, expected=0.0)
        self.doubt, self.confirmations = Doubt(), 0
        self.matched_key: int | None = None
        self.nearest_floor_m = 0.0  # that the camera sees
        self.fruitless_turn = self._got_to = 0.0  # turned since it last got further, and how far that was
        self.turned = 0.0  # in all, unsigned
        self.time_s = self._looked_s = -math.inf  # of the newest frame, and of the last that was looked at
        self._coasted, self._coasted_errors = np.zeros((2, 3))  # the move since the last look
        self._sure, self._open_road, self._prepared = False, False, 0
        self._brink = math.inf  # how far along the course a drop begins
        self._thumbnail = np.zeros((*THUMBNAIL[::-1], 3), np.float32)
        self._tilt, self._tilt_weight = np.zeros(2), np.full(2, 2 / 0.02**2)
        self._unmapped, self._stalled_m, self._stretch_m = 1.0, 0.0, np.zeros(2)
        assert camera.fov_deg is not None and route.camera.fov_deg is not None
        self.widest_turn = 0.33 * min(math.radians(camera.fov_deg + route.camera.fov_deg), 2 * memory.span)

    def search(self) -> Finder:
        if self.finder is None:
            tracker, sound = self.tracker, not self.doubt.alarming and self.confirmations > 0
            reckoned = Reckoned(tracker.pose.copy(), 0.6 + 2 * tracker.error_m) if sound else None
            self.finder, self.matched_key = Finder(self.course, self.memory, tracker.along, reckoned), None
        return self.finder

    def settle(self, pose: np.ndarray, along: float, errors: tuple[float, float, float]) -> None:
        """End a search. Odometry that has held, and agrees with a vague find, is the better of the two."""
        gap = between(self.tracker.pose, pose)
        agrees = math.hypot(gap[0], gap[1]) < 3 * errors[0] and abs(gap[2]) < 3 * errors[2]
        if self.doubt.broken or not agrees or self.tracker.error_m > 1.5 * errors[0]:
            self.tracker.place(pose, along, errors)
        self.finder, self.doubt, self._brink = None, Doubt(), math.inf

    def observe(self, frame: Frame, applied: Command, steady: bool = False, waiting: bool = False) -> bool:
        """Returns whether the picture was looked at. Those that come close together are not, under a `steady` command
        that could go on while there is no doubt, or while the robot stands `waiting` for something to change.
        """
        before_s, self.time_s, (move, errors) = self.time_s, frame.time_s, self.dynamics.predict(frame, applied)
        move, errors = compose(self._coasted, move), self._coasted_errors + errors
        waiting = waiting and (self.finder is None or self.finder.indexed)
        most_m, most_turn, most_s = COAST_FREELY if self._open_road or waiting else COAST_WARILY
        soon = before_s < frame.time_s < self._looked_s + most_s and abs(move[0]) < most_m and abs(move[2]) < most_turn
        under_way = steady and self._sure and self.tracker.along < self.course.length - LAST_STRETCH_M
        if not self._jolted(frame.image) and soon and (under_way or waiting):
            self._coasted, self._coasted_errors = move, errors
            self._prepare()
            return False
        self._coasted, self._coasted_errors = np.zeros((2, 3))
        self._looked_s, self._sure = frame.time_s, self._look(frame, move, errors)
        return True

    def _jolted(self, image: np.ndarray) -> bool:
        """Whether the picture is far from the one before, as when something comes close or the robot is picked up."""
        before, self._thumbnail = self._thumbnail, thumbnail(image, THUMBNAIL, sampled_px=40)
        return bool(np.abs(self._thumbnail - before).sum() > JOLT * before.sum())

    def _prepare(self) -> None:
        """Encode a taught view that will soon be wanted, now that there is time to spare."""
        first, *_, last = self.course.stops_near(self.tracker.along, PREPARED_AHEAD_M * self.tracker.scale).tolist()
        if self.doubt.driven_m == 0 and self._prepared != last:
            self._prepared = self._prepared + 1 if first <= self._prepared < last else (first + last) // 2
            self.memory.sighting(int(self.course.keys[self._prepared]))

    def _look(self, frame: Frame, move: np.ndarray, errors: np.ndarray) -> bool:
        """Returns whether odometry, and the taught view if there was one, left no doubt."""
        live = self.memory.see(frame.image)
        self.nearest_floor_m = live.viewer.nearest_floor_m + live.viewer.camera.forward_m
        self._steady_tilt(live)
        self.odometer.expect(move, errors)
        unit = self.dynamics.metres_per_seen
        expected = self.tracker.after(move)
        stop = (
            None if self.finder else self.tracker.next_stop(expected, self.widest_turn, self.doubt.unmatched_m > 0.25)
        )
        anchor, taught = self.odometer.pairing(unit, precise=stop is None or self.doubt.driven_m > 0), []
        if stop is not None:
            guess = self.tracker.expected(expected, stop) / (unit, unit, 1)
            finest = ON_ANOTHER_DAY if self.tracker.error_m > 0.07 else None
            taught = [Pairing(self.memory.sighting(int(self.course.keys[stop])), guess, finest=finest)]
        relations = self.memory.matcher.relate(live, anchor + taught)

        step = relations[0] if anchor else None
        self.dynamics.learn(anchor[0].other if anchor else None, step)
        motion = self.odometer.correct(live, step, unit)
        self.turned += abs(motion.move[2])
        self.tracker.advance(motion)
        self._map(live, motion, relations[-1] if taught else None, step)
        self._feel(move[0], motion.move[0], step is not None and step.firm)
        if motion.broken and not self.doubt.broken:
            # Turning past a blank wall breaks the odometry every time, so stopping for it would never get further.
            self.doubt.broken, self.doubt.grace_m = True, 0.25 * (abs(move[0]) < 0.01 < abs(move[2]))
            self.obstacles.distrust()
        if self.finder:
            self.finder.look(live, motion)
            return False
        self.fruitless_turn += abs(motion.move[2])
        if abs(self.tracker.along - self._got_to) > 0.75:
            self.fruitless_turn, self._got_to = 0.0, self.tracker.along
        # A weak match is enough only while odometry vouches for the place; some other room would give one too.
        credible = stop is not None and (
            not self.doubt.alarming or relations[-1].strength + self.memory.ease >= AS_EXPECTED
        )
        fits = stop is not None and credible and self.tracker.correct(stop, relations[-1], unit)
        if stop is not None and fits and not relations[-1].vague:
            self.doubt, self.matched_key = Doubt(), int(self.course.keys[stop])
            self.confirmations += 1
            return relations[-1].convincing and motion.seen
        # A robot that is told to move and does not see itself move has as much cause for doubt.
        driven_m = max(math.hypot(motion.move[0], motion.move[1]), math.hypot(move[0], move[1]))
        self.doubt.driven_m += driven_m
        self.doubt.unseen_m += driven_m * (not motion.seen)
        self.doubt.unmatched_m += driven_m * (stop is not None)
        if stop is not None:
            self.doubt.best_overlap = max(self.doubt.best_overlap, relations[-1].overlap)
        if fits and relations[-1].strength > RECOGNISED and self.tracker.error_m < MOST_EXCUSED_ERROR_M:
            self.doubt.unmatched_m = 0.0
            self.doubt.excuse()  # a glance would show no more than this
        return (stop is None or fits) and step is not None and step.firm and not self.doubt.alarming

    def _steady_tilt(self, live: Sighting) -> None:
        """A robot's camera is bolted on, so the mean of the matcher's estimates is better than any one."""
        weight = 1 / (live.tilt_errors**2 + 0.005**2)
        self._tilt_weight = 0.99 * self._tilt_weight + weight
        live.tilt = self._tilt = self._tilt + (live.tilt - self._tilt) * weight / self._tilt_weight

    def _feel(self, expected_m: float, moved_m: float, sure: bool) -> None:
        """A robot that is told to drive, and sees that it stays put, is up against something."""
        self._stretch_m += (expected_m, moved_m if sure else expected_m)
        expected_m, moved_m = self._stretch_m.tolist()
        if abs(expected_m) > 0.04:  # less is lost in the noise
            self._stalled_m = self._stalled_m + abs(expected_m) if abs(moved_m) < 0.35 * abs(expected_m) else 0.0
            self._stretch_m[:] = 0
        if self._stalled_m > STALLED_M:
            self._stalled_m = 0.0
            self.obstacles.felt(self.odometer.pose, math.copysign(self._radius_m + 0.08, expected_m))

    def _map(self, live: Sighting, motion: Motion, taught: Relation | None, earlier: Relation | None) -> None:
        moved = math.hypot(motion.move[0], motion.move[1]) / 0.1 + abs(motion.move[2]) / 0.2
        self._unmapped += max(moved, self.dynamics.period_s / 0.3)
        if self._unmapped >= 0.8:
            floor, compared = self.memory.matcher.free_floor(live, taught, earlier), shows_same_floor(live, taught)
            floor = floor if compared else floor.discounted(earlier)
            self.obstacles.add(live, floor, self.odometer.pose, self.dynamics.metres_per_seen, min(self._unmapped, 1.0))
            self._unmapped = 0.0
            if not (compared or self._open_road or self.finder or self.doubt.alarming):
                self._recall_floor(live)

    def _recall_floor(self, live: Sighting) -> None:
        """Clear the nearest suspect floor on the line, if it looks as it did when it was driven over."""
        tracker, obstacles = self.tracker, self.obstacles

        def mapped(points: np.ndarray) -> np.ndarray:
            return to_world(self.odometer.pose, to_body(tracker.pose, points) / tracker.scale)

        stations = tracker.along + np.arange(0, HORIZON_M, 0.05) * tracker.scale
        line = mapped(self.course.points(stations)[0])
        low, drop = obstacles.suspect_at(line)
        if (low | drop).any():
            first, unit = (low | drop).argmax(), self.dynamics.metres_per_seen
            trusted = bool(obstacles.trusted_at(line[max(first - 3, 0)]))
            sound = floor_as_taught(live, unit, self.memory, tracker, stations[first], trusted, bool(drop.any()))
            if len(sound):
                obstacles.trust(mapped(sound))

    def outlook(self) -> Outlook:
        pending, tracker = self._pending(), self.tracker
        pose, mapped_pose, scale = tracker.after(pending), compose(self.odometer.pose, pending), tracker.scale
        start, _ = self.course.nearest(pose, tracker.along, min(tracker.along + 0.5 * scale, tracker.leg_end))
        left_m = max(tracker.leg_end - start, 0) / scale
        stations = np.arange(0, min(left_m + STATION_M, HORIZON_M) + 1e-6, STATION_M)
        line, directions = self.course.points(start + stations.clip(0.05, max(left_m - 0.05, 0)) * scale)

        def clearance_at(points: np.ndarray) -> np.ndarray:
            return self.obstacles.clearance_at(to_world(mapped_pose, points))

        line = to_body(pose, line) / scale
        mapped_line = to_world(mapped_pose, line)
        # Where a drop ends is never seen well enough to go round it.
        drops = np.flatnonzero(self._past_brink(mapped_line, start + stations * scale))
        safe = slice(max(drops[0] - round(self._radius_m / STATION_M), 1) if len(drops) else None)
        way = plan(line[safe], directions[safe] @ rotation(pose[2]), clearance_at, self._radius_m)
        way = replace(way, blocked=True) if len(drops) else way
        self._open_road = way.narrowest_m > self._radius_m + 0.15 and not self.obstacles.hinted_at(mapped_line)
        return Outlook(line, way, left_m, tracker.leg_end == self.course.length, clearance_at)

    def _past_brink(self, mapped_line: np.ndarray, alongs: np.ndarray) -> np.ndarray:
        """From close by, the foot of a drop passes for floor and its edge seems to recede. So the nearest edge that
        was seen holds while any sign of a drop is left.
        """
        if (dropping := self.obstacles.drop_at(mapped_line)).any():
            self._brink = min(self._brink, float(alongs[dropping.argmax()]))
        elif not self.obstacles.drop_hinted_at(mapped_line):
            self._brink = math.inf
        return alongs >= self._brink

    def _pending(self) -> np.ndarray:
        """The move since the last look, and what the commands already sent will add to it."""
        return compose(self._coasted, self.dynamics.pending())

    def seen_from_here(self, pose: np.ndarray) -> np.ndarray:
        """A pose of the course, in metres, from where the commands already sent will leave the robot."""
        scale = self.tracker.scale
        return between(self.tracker.after(self._pending()), pose) / (scale, scale, 1)
