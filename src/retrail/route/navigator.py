"""What the route pilot knows: how it has moved, where it is, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np

from retrail.core.frame import Frame
from retrail.core.geometry import between, compose
from retrail.core.pilot import Command
from retrail.route.course import Course
from retrail.route.dynamics import Actuation, Dynamics
from retrail.route.finder import AS_EXPECTED, Finder, Reckoned
from retrail.route.lookout import Lookout, Outlook
from retrail.route.matcher import Pairing
from retrail.route.memory import Memory
from retrail.route.odometer import Odometer
from retrail.route.pacing import FREELY, PIVOTING, WARILY, Leeway, Pacer
from retrail.route.polish import ON_ANOTHER_DAY
from retrail.route.sighting import Sighting
from retrail.route.tracker import Tracker

MOST_EXCUSED_ERROR_M = 0.7  # doubt in the position up to which the robot may go on with no clear match
RECOGNISED = 3.0  # the strength at which a vague match still shows that this is the place
LAST_STRETCH_M, BEFORE_A_CORNER_M, PREPARED_AHEAD_M = 1.2, 0.5, 0.9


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


class Navigator:
    """Tracks the robot on `course`, or searches for it while `finder` is set."""

    def __init__(self, course: Course, memory: Memory, actuation: Actuation, radius_m: float) -> None:
        self.course, self.memory = course, memory
        self.dynamics, self.odometer, self._pacer = Dynamics(actuation), Odometer(rigid=True), Pacer()
        route, camera = memory.route, memory.camera
        self.tracker = Tracker(course, 0.12 if route.measured or route.camera == camera else 0.3)
        self.lookout = Lookout(memory, self.tracker, self.odometer, self.dynamics, radius_m)
        self.finder: Finder | None = Finder(course, memory, expected=0.0)
        self.doubt, self.confirmations = Doubt(), 0
        self.matched_key: int | None = None
        self.fruitless_turn = self._got_to = 0.0  # turned since it last got further, and how far that was
        self.turned = 0.0  # in all, unsigned
        self.unsure_at_goal: int | None = None  # the confirmations by then
        self._sure, self._prepared = False, 0
        self._tilt, self._tilt_weight = np.zeros(2), np.full(2, 2 / 0.02**2)
        assert camera.fov_deg is not None and route.camera.fov_deg is not None
        self.widest_turn = 0.33 * min(math.radians(camera.fov_deg + route.camera.fov_deg), 2 * memory.span)

    @property
    def time_s(self) -> float:
        """Of the newest frame."""
        return self._pacer.time_s

    def search(self) -> Finder:
        if self.finder is None:
            tracker, sound = self.tracker, not self.doubt.alarming and self.confirmations > 0
            reckoned = Reckoned(tracker.pose.copy(), 0.6 + 2 * tracker.error_m) if sound else None
            self.finder, self.matched_key = Finder(self.course, self.memory, tracker.along, reckoned), None
        return self.finder

    def settle(self, pose: np.ndarray, along: float, errors: tuple[float, float, float], vague: bool = False) -> None:
        """End a search. Odometry that has held, and agrees with a weak or `vague` find, is the better of the two."""
        gap, along_before = between(self.tracker.pose, pose), self.tracker.along
        agrees = math.hypot(gap[0], gap[1]) < 3 * errors[0] and abs(gap[2]) < 3 * errors[2]
        better = self.tracker.error_m <= 1.5 * errors[0] or (vague and self.confirmations > 0)
        if self.doubt.broken or not (agrees and better):
            self.tracker.place(pose, along, errors)
        self.finder, self.doubt = None, Doubt()
        self.lookout.found(self.tracker.along - along_before)

    def observe(self, frame: Frame, applied: Command, steady: bool = False, waiting: bool = False) -> bool:
        """Returns whether the picture was looked at. Those that come close together are not, under a `steady` command
        that could go on while there is no doubt, or while the robot stands `waiting` for something to change.
        """
        leeway = self._leeway(applied, steady, waiting)
        if due := self._pacer.due(frame.image, frame.time_s, *self.dynamics.predict(frame, applied), leeway):
            self._sure = self._look(frame, *due)
        else:
            self._prepare()
        return due is not None

    def _leeway(self, applied: Command, steady: bool, waiting: bool) -> Leeway | None:
        if waiting and (self.finder is None or self.finder.indexed):
            return FREELY
        if not (steady and self._sure and self.tracker.along < self.course.length - LAST_STRETCH_M):
            return None
        free = self.lookout.open_road and self.tracker.along < self.tracker.leg_end - BEFORE_A_CORNER_M
        return PIVOTING if not applied.vx else FREELY if free else WARILY

    def _prepare(self) -> None:
        """Encode a taught view that will soon be wanted, now that there is time to spare."""
        first, *_, last = self.course.stops_near(self.tracker.along, PREPARED_AHEAD_M * self.tracker.scale).tolist()
        if self.doubt.driven_m == 0 and self._prepared != last:
            self._prepared = self._prepared + 1 if first <= self._prepared < last else (first + last) // 2
            self.memory.sighting(int(self.course.keys[self._prepared]))

    def _look(self, frame: Frame, move: np.ndarray, errors: np.ndarray) -> bool:
        """Returns whether odometry, and the taught view if there was one, left no doubt."""
        live = self.memory.see(frame.image)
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
        placed = not (self.finder or self.doubt.alarming)
        self.lookout.watch(live, frame.time_s, motion, relations[-1] if taught else None, step, placed)
        self.lookout.feel(move[0], motion.move[0] if step and step.firm else move[0])
        if motion.broken and not self.doubt.broken:
            # Turning past a blank wall breaks the odometry every time, so stopping for it would never get further.
            self.doubt.broken, self.doubt.grace_m = True, 0.25 * (abs(move[0]) < 0.01 < abs(move[2]))
            self.lookout.obstacles.distrust()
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

    def outlook(self) -> Outlook:
        return self.lookout.outlook(self._pending())

    def _pending(self) -> np.ndarray:
        """The move since the last look, and what the commands already sent will add to it."""
        return compose(self._pacer.move, self.dynamics.pending())

    def seen_from_here(self, pose: np.ndarray) -> np.ndarray:
        """A pose of the course, in metres, from where the commands already sent will leave the robot."""
        scale = self.tracker.scale
        return between(self.tracker.after(self._pending()), pose) / (scale, scale, 1)
