"""The route pilot: find the route, follow it, and search again when lost."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_within
from retrail.core.frame import Frame
from retrail.core.geometry import between, compose
from retrail.core.pilot import STOP, Command, Status, Step, Vehicle
from retrail.route.course import Course
from retrail.route.dynamics import Actuation
from retrail.route.finder import Guess
from retrail.route.following import follow
from retrail.route.loops import closure_of
from retrail.route.manoeuvres import Answer, Manoeuvres
from retrail.route.matcher import Matcher, default_matcher
from retrail.route.memory import Memory
from retrail.route.navigator import Navigator
from retrail.route.pose_solver import weakness_of
from retrail.route.route import Route
from retrail.route.searching import search

MAX_STOPS = 1_000_000
BEHIND_START_M, MOST_STALE_FRAMES = 1.8, 2
STALE = Answer(STOP, Status.LOST, "The frames' times do not advance. Give each its time of capture.")


class RoutePilot:
    """Repeats `route`, or with `home` returns along it.

    `to` names a mark to stop at. `laps` drives a closed loop that many times. A vehicle that may reverse backs home;
    any other turns round, and glances behind now and then to check where it is. An `airborne` one may pass
    over what stands on its line, so it takes nothing there as a sign that its position is wrong.
    """

    def __init__(
        self,
        route: Route,
        camera: Camera,
        vehicle: Vehicle,
        home: bool = False,
        *,
        to: str | None = None,
        laps: int = 1,
        airborne: bool = False,
        matcher: Matcher | None = None,
        actuation: Actuation | None = None,
    ) -> None:
        _require_drivable(route, camera, vehicle, home)
        require_within("laps", laps, 1, MAX_STOPS // len(route), "Give the number of times round.")
        self.route, self.camera, self.vehicle, self.home = route, camera, vehicle, home
        self._matcher, self._actuation = matcher or default_matcher(), actuation or Actuation()
        self._airborne = airborne
        goal = (0 if home else len(route) - 1) if to is None else route.key_of(to)
        if laps == 1 and goal == (len(route) - 1 if home else 0):
            other = "`retrail repeat`" if home else "`retrail home`"
            raise BadInput(f"The mark {to!r} is where this run would start. Use {other} to drive to it.")
        if laps > 1 and self._closure is None:
            raise BadInput(
                "The route does not end where it began, so it cannot be driven as laps. Teach it all the way round, "
                "ending at the start and facing the same way."
            )
        self.course = Course.of(route, home, goal, int(laps), self._closure if laps > 1 else None)
        self._moves: Manoeuvres | None = None
        self._mission = self._run()
        self._answer, self._stale_frames = Answer(STOP), 0
        self._marks = list(self.course.marks)

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        """`applied` is the command really sent since the previous frame; None means the pilot's own."""
        if not isinstance(frame, Frame):
            raise BadInput(f"step takes a Frame, not {type(frame).__name__}. Pass Frame(image, time_s).")
        nav = self.navigator_for(frame)
        self._stale_frames = self._stale_frames + 1 if frame.time_s <= nav.time_s else 0
        own = self._answer.command
        waiting = own == STOP and self._answer.status in (Status.BLOCKED, Status.LOST)
        steady = own.vx != 0 or abs(own.yaw_rate) >= self.vehicle.max_yaw_rate
        if nav.observe(frame, own if applied is None else applied, steady, waiting):
            answer = next(self._mission, Answer(STOP, Status.ARRIVED))
            going = answer.status is Status.DRIVING or answer.command != STOP
            self._answer = STALE if going and self._stale_frames > MOST_STALE_FRAMES else answer
        command, status, reason = self._answer
        progress = 1.0 if status is Status.ARRIVED else nav.tracker.along / self.course.length
        return Step(command, status, progress, reason, self._mark_passed(nav, status))

    def mind_picture(self) -> np.ndarray | None:
        key = self._moves.nav.matched_key if self._moves else None
        return None if key is None else self.route.key_frames[key].image

    @property
    def glances(self) -> int:
        """How often the robot has stopped to check its position."""
        return self._moves.glances if self._moves else 0

    def navigator_for(self, frame: Frame) -> Navigator:
        """The navigator, which is made when the first frame shows the camera's picture size."""
        if self._moves is None:
            memory = Memory(self.route, self.camera, (frame.image.shape[1], frame.image.shape[0]), self._matcher)
            navigator = Navigator(self.course, memory, self._actuation, self.vehicle.radius_m)
            self._moves = Manoeuvres(navigator, self.vehicle, reverse=self.home and self.vehicle.may_reverse)
        return self._moves.nav

    @cached_property
    def _closure(self) -> np.ndarray | None:
        return closure_of(self.route, self._matcher)

    def _mark_passed(self, nav: Navigator, status: Status) -> str | None:
        if not self._marks or nav.finder:
            return None
        at_goal = self._marks[0][0] >= self.course.length
        if status is Status.ARRIVED or (not at_goal and nav.tracker.along >= self._marks[0][0]):
            return self._marks.pop(0)[1]
        return None

    def _run(self) -> Iterator[Answer]:
        assert self._moves is not None
        status = Status.SEARCHING
        while True:
            self._join(self._moves.nav, (yield from search(self._moves, status)))
            if (yield from follow(self._moves, self._airborne)):
                return
            status = Status.LOST

    def _join(self, nav: Navigator, found: Guess) -> None:
        pose, along = self._pose_on_course(found, setting_off=nav.confirmations == 0)
        along, _ = self.course.nearest(pose, max(along - 1.5, 0), along + 1.5)
        doubt_m = 0.15 + 0.025 * weakness_of(found.strength)
        nav.settle(pose, along, (doubt_m, doubt_m, doubt_m / 3), found.vague)
        nav.matched_key = int(self.course.keys[found.stop])
        self._marks = [mark for mark in self._marks if mark[0] >= along - 1.0]

    def _pose_on_course(self, found: Guess, setting_off: bool) -> tuple[np.ndarray, float]:
        """The pose, and how far along. A robot put down just behind a loop's start is not about to finish it."""
        route, key = self.route, self.course.keys[found.stop]
        to_far_end_m = route.along_m[key] if self.home else route.length_m - route.along_m[key]
        if not setting_off or to_far_end_m > BEHIND_START_M or self._closure is None:
            return found.pose, float(self.course.along[found.stop])
        pose = compose(route.poses[key], between(self.course.poses[found.stop], found.pose))
        if self.home:
            return compose(self.course.poses[0], between(self._closure, pose)), 0.0
        return compose(self._closure, between(route.poses[-1], pose)), 0.0


def _require_drivable(route: Route, camera: Camera, vehicle: Vehicle, home: bool) -> None:
    if unknown := route.camera.unknowns:
        raise BadInput(
            f"The route was taught without the camera's {' and '.join(unknown)}, so its distances are guesses. Run "
            "`retrail teach OLD.route -o NEW.route --fov DEG --height M`; a phone held sideways has about 65 degrees."
        )
    if unknown := camera.unknowns:
        raise BadInput(f"The robot camera's {' and '.join(unknown)} must be known to drive. Give --fov and --height.")
    if home and not vehicle.turns_on_the_spot and not vehicle.may_reverse:
        raise BadInput(
            "A car-like robot cannot turn round on the spot, so it homes in reverse, where its camera cannot see. "
            "Allow that with --may-reverse, or Vehicle(may_reverse=True)."
        )
