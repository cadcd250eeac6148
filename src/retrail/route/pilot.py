"""The route pilot: what to do, given what the navigator knows.

Each behaviour is a generator that yields one answer per frame, so that it reads in the order in which it happens.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput, require_within
from retrail.core.frame import Frame
from retrail.core.geometry import between, compose, wrap
from retrail.core.pilot import STOP, Command, Status, Step, Vehicle
from retrail.route.course import Course
from retrail.route.dynamics import Actuation
from retrail.route.finder import Finder, Guess
from retrail.route.loops import closure_of
from retrail.route.matcher import Matcher, default_matcher
from retrail.route.memory import Memory
from retrail.route.navigator import Navigator, Outlook
from retrail.route.planner import STATION_M
from retrail.route.route import Route
from retrail.route.steering import Steering, point_along

MAX_STOPS = 1_000_000
BEHIND_START_M, MOST_STALE_FRAMES = 1.8, 2
SEARCH_RATE = 0.8  # rad/s
SEARCH_AGAIN_S, SECOND_LOOK_S = 10.0, 1.0
STANDOFF_M = 0.5, 1.1  # least and most between the robot and what blocks it
GLANCE_ERRORS_M = 0.2, 0.3  # doubt in the position that calls for a glance, in a tight place and in the open
WELL_PLACED_M, SURE_ENOUGH_M = 0.1, 0.36  # doubt in the position that ends a glance, and that allows arriving
DOCKED_M, NEAR_ENOUGH_M = 0.08, 0.35
MOST_FRUITLESS_TURN = 25.0  # radians, some four times round
SWINGING = "The robot keeps turning and gets no further. Check its turn sign and camera settings, then move it on."
UNREACHABLE = "The goal is close, but cannot be reached."
NO_MATCH = "No taught view matches this one. Put the robot on the route, facing the way that it was taught."


class Answer(NamedTuple):
    command: Command
    status: Status = Status.DRIVING
    reason: str = ""


Behaviour = Generator[Answer, None, bool]


class RoutePilot:
    """Repeats `route`, or with `home` returns along it.

    `to` names a mark to stop at. `laps` drives a closed loop that many times. A vehicle that may reverse backs home;
    any other turns round, and glances behind now and then to check where it is.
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
        matcher: Matcher | None = None,
        actuation: Actuation | None = None,
    ) -> None:
        _require_drivable(route, camera, vehicle, home)
        require_within("laps", laps, 1, MAX_STOPS // len(route), "Give the number of times round.")
        self.route, self.camera, self.vehicle, self.home = route, camera, vehicle, home
        self._matcher, self._actuation = matcher or default_matcher(), actuation or Actuation()
        goal = (0 if home else len(route) - 1) if to is None else route.key_of(to)
        if laps == 1 and goal == (len(route) - 1 if home else 0):
            other = "`retrail repeat`" if home else "`retrail home`"
            raise BadInput(f"The mark {to!r} is where this run would start. Use {other} to drive to it.")
        closure = closure_of(route, self._matcher) if laps > 1 else None
        if laps > 1 and closure is None:
            raise BadInput(
                "The route does not end where it began, so it cannot be driven as laps. Teach it all the way round, "
                "ending at the start and facing the same way."
            )
        self.course = Course.of(route, home, goal, int(laps), closure)
        self._reverse = home and vehicle.may_reverse
        self._navigator: Navigator | None = None
        self._mission = self._run()
        self._command, self._time_s, self._stale_frames, self._thwarted = STOP, -math.inf, 0, False
        self._marks = list(self.course.marks)
        self._excused_m = 0.0
        self.glances = 0

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        """`applied` is the command really sent since the previous frame; None means the pilot's own."""
        if not isinstance(frame, Frame):
            raise BadInput(f"step takes a Frame, not {type(frame).__name__}. Pass Frame(image, time_s).")
        self._stale_frames = self._stale_frames + 1 if frame.time_s <= self._time_s else 0
        self._time_s = frame.time_s
        self.navigator_for(frame).observe(frame, self._command if applied is None else applied)
        self._command, status, reason = self._checked(next(self._mission, Answer(STOP, Status.ARRIVED)))
        progress = 1.0 if status is Status.ARRIVED else self._nav.tracker.along / self.course.length
        return Step(self._command, status, progress, reason, self._mark_passed(status))

    def _checked(self, answer: Answer) -> Answer:
        if answer.status is not Status.DRIVING:
            return answer
        if self._stale_frames > MOST_STALE_FRAMES:
            return Answer(STOP, Status.LOST, "The frames' times do not advance. Give each its time of capture.")
        self._thwarted &= answer.command.vx == 0
        return Answer(answer.command, Status.BLOCKED, UNREACHABLE) if self._thwarted else answer

    def mind_picture(self) -> np.ndarray | None:
        key = self._navigator.matched_key if self._navigator else None
        return None if key is None else self.route.key_frames[key].image

    def navigator_for(self, frame: Frame) -> Navigator:
        """The navigator, which is made when the first frame shows the camera's picture size."""
        if self._navigator is None:
            memory = Memory(self.route, self.camera, (frame.image.shape[1], frame.image.shape[0]), self._matcher)
            self._navigator = Navigator(self.course, memory, self._actuation, self.vehicle.radius_m)
            self._steering = Steering(self.vehicle, self._navigator.dynamics, self._reverse)
        return self._navigator

    @property
    def _nav(self) -> Navigator:
        assert self._navigator is not None
        return self._navigator

    def _mark_passed(self, status: Status) -> str | None:
        if not self._marks or self._nav.finder:
            return None
        at_goal = self._marks[0][0] >= self.course.length
        if status is Status.ARRIVED or (not at_goal and self._nav.tracker.along >= self._marks[0][0]):
            return self._marks.pop(0)[1]
        return None

    def _run(self) -> Behaviour:
        yield from self._search(Status.SEARCHING)
        while not (yield from self._drive()):
            self._nav.search()
            yield from self._search(Status.LOST)
        return True

    def _search(self, status: Status) -> Behaviour:
        """Stand, look all round, wait, and look again, until the route is found."""
        nav, finder = self._nav, self._nav.finder
        if finder is None:
            return True
        while True:
            for looked_round, command in self._looking_round(finder):
                if found := finder.verdict(looked_round):
                    (pose, along), doubt_m = self._joining(found), 0.15 + 0.025 * max(16 - found.strength, 0)
                    along, _ = self.course.nearest(pose, max(along - 1.5, 0), along + 1.5)
                    nav.settle(pose, along, (doubt_m, doubt_m, doubt_m / 3))
                    nav.matched_key, self._excused_m = int(self.course.keys[found.stop]), 0.0
                    self._marks = [mark for mark in self._marks if mark[0] >= along - 1.0]
                    return True
                yield Answer(command, status, NO_MATCH)
            status = Status.LOST

    def _joining(self, found: Guess) -> tuple[np.ndarray, float]:
        """The pose, and how far along. A robot put down just behind a loop's start is not about to finish it."""
        route, key, along = self.route, self.course.keys[found.stop], float(self.course.along[found.stop])
        to_far_end_m = route.along_m[key] if self.home else route.length_m - route.along_m[key]
        setting_off = self._nav.confirmations == 0
        if not setting_off or to_far_end_m > BEHIND_START_M or (closure := closure_of(route, self._matcher)) is None:
            return found.pose, along
        pose = compose(route.poses[key], between(self.course.poses[found.stop], found.pose))
        if self.home:
            return compose(self.course.poses[0], between(closure, pose)), 0.0
        return compose(closure, between(route.poses[-1], pose)), 0.0

    def _looking_round(self, finder: Finder) -> Iterator[tuple[bool, Command]]:
        """Whether the look round is complete, and the command that goes on with it."""
        nav, pivots = self._nav, self.vehicle.turns_on_the_spot
        yield from ((False, STOP) for _ in self._for(0.5))
        while not finder.indexed:
            yield False, STOP
        turned_before = nav.turned
        for _ in self._for(20 * pivots):
            if nav.turned - turned_before > math.tau:
                break
            yield False, self._steering.turn(math.pi, SEARCH_RATE)
        for _ in self._for(8 * pivots):  # face the likeliest taught view, and let its neighbours have their say
            best = finder.best
            if best is None or abs(angle := wrap(float(self.course.poses[best.stop, 2] - best.pose[2]))) < 0.15:
                break
            yield False, self._steering.turn(angle, SEARCH_RATE * 1.5)
        yield from ((False, STOP) for _ in self._for(1.2))
        yield from ((True, STOP) for _ in self._for(SEARCH_AGAIN_S))

    def _for(self, seconds: float) -> Iterator[None]:
        """One turn of a loop for each frame of the next `seconds`."""
        since_s = self._time_s
        while 0 <= self._time_s - since_s < seconds:
            yield

    def _drive(self) -> Behaviour:
        """To the goal. False if the robot gets lost on the way."""
        nav, waiting_since_s = self._nav, math.inf
        while True:
            if nav.fruitless_turn > MOST_FRUITLESS_TURN:
                yield from self._give_up()
            outlook = nav.outlook()
            if self._in_doubt(outlook):
                if not (yield from self._glance()):
                    return False
                continue
            if outlook.last_leg and outlook.left_m < min(self._steering.lookahead_m(), 0.9):
                arrived = yield from self._dock()
                if arrived is not None:
                    return arrived
                continue
            if command := self._along(outlook):
                waiting_since_s = math.inf
                yield Answer(command)
            elif nav.doubt.driven_m > self._excused_m + 0.5 or nav.doubt.broken:  # the fault may be in the position
                if not (yield from self._glance()):
                    return False
                yield Answer(STOP)
            else:
                waiting_since_s = min(waiting_since_s, self._time_s)
                yield self._wait(outlook, self._time_s - waiting_since_s)

    def _give_up(self) -> Iterator[Answer]:
        """Stand until someone moves the robot."""
        nav, stood_at = self._nav, self._nav.odometer.pose
        while math.dist(nav.odometer.pose[:2], stood_at[:2]) < 0.3 and not nav.doubt.broken:
            yield Answer(STOP, Status.BLOCKED, SWINGING)
        nav.fruitless_turn = 0.0

    def _wait(self, outlook: Outlook, waited_s: float) -> Answer:
        """Face what is in the way. The first look often shows a gap, so it is not yet called blocked."""
        x, y = outlook.line[min(len(outlook.way.points) + 1, len(outlook.line) - 1)]
        bearing = math.atan2(y, x)
        command = self._steering.turn(bearing) if abs(bearing) > 0.15 and not self._reverse else STOP
        if waited_s < SECOND_LOOK_S:
            return Answer(command, Status.DRIVING, "Looking for a way through.")
        return Answer(command, Status.BLOCKED, "Something is in the way, with no room to pass.")

    def _along(self, outlook: Outlook) -> Command | None:
        """The command that follows the way ahead, or None if there is none."""
        way, lookahead_m = outlook.way, self._steering.lookahead_m()
        # Stop while the obstacle's foot is still in view, or there is no telling when it has gone.
        standoff_m = min(max(self._nav.nearest_floor_m - self.vehicle.radius_m, STANDOFF_M[0]), STANDOFF_M[1])
        free_m = STATION_M * (len(way.points) - 1) - standoff_m if way.blocked else math.inf
        if free_m <= 0:
            return None
        if way.narrowest_m < self.vehicle.radius_m + 0.1 and self.vehicle.turns_on_the_spot:
            lookahead_m *= 0.7  # cut no corners
        target = point_along(way.points, lookahead_m)
        return self._steering.towards(target, min(free_m, max(outlook.left_m, math.hypot(*target))), outlook)

    def _in_doubt(self, outlook: Outlook) -> bool:
        doubt = self._nav.doubt
        if doubt.driven_m < self._excused_m:
            self._excused_m = 0.0
        if self._must_stop:
            return True
        tight = outlook.way.narrowest_m < self.vehicle.radius_m + 0.35
        unsure = (
            self._nav.tracker.sideways_error_m(1.2) > GLANCE_ERRORS_M[0 if tight else 1]
            or self._nav.tracker.error_m > 0.5
        )
        overdue = doubt.unmatched_m > self._excused_m + 1.5 or doubt.driven_m > 8
        soon_there = outlook.last_leg and outlook.left_m < 1.0
        return doubt.driven_m > self._excused_m + 1.2 and (overdue or (unsure and not soon_there))

    @property
    def _alarmed(self) -> bool:
        """Whether odometry itself can no longer be trusted, as when the robot is carried off or its lens is covered."""
        return self._nav.doubt.broken or self._nav.doubt.unseen_m > 0.55

    @property
    def _must_stop(self) -> bool:
        return self._alarmed and self._nav.doubt.driven_m > 0.25

    def _glance(self) -> Behaviour:
        """Face as the teacher did until taught views confirm the pose. False if they do not, and that matters."""
        nav, enough = self._nav, self._nav.confirmations + 4
        self.glances += 1
        status = Status.SEARCHING if self._alarmed else Status.DRIVING
        stop = nav.tracker.stops_in_view(np.array([*nav.tracker.pose[:2], self._taught_yaw()]), 1.2)[0]
        for aside in (0.0, 0.5, -0.5):
            for answer in self._face(
                self.course.poses[stop, 2] + aside, status, "Looking for a taught view.", within=0.15
            ):
                if nav.confirmations >= enough and nav.tracker.error_m < WELL_PLACED_M:
                    break
                yield answer
            if nav.confirmations >= enough:
                self._excused_m = 0.0
                return True
        self._excused_m = nav.doubt.driven_m
        doubt = nav.doubt  # with sound odometry, a place that shows too little to match is no cause to stop
        excusable = doubt.best_overlap > 1.5 or self.course.details[stop] < 0.3
        return (
            excusable
            and not self._alarmed
            and doubt.driven_m < 8
            and doubt.unmatched_m < 3
            and nav.tracker.error_m < 0.7
        )

    def _taught_yaw(self) -> float:
        stops = self.course.stops_near(self._nav.tracker.along, 0.0)
        return float(self.course.poses[stops[np.abs(self.course.along[stops] - self._nav.tracker.along).argmin()], 2])

    def _face(self, yaw: float, status: Status, reason: str, within: float) -> Generator[Answer, None, None]:
        """Turn on the spot to a heading of the course, and rest there a moment. A car-like robot only rests."""
        rested, give_up_s = 0, self._time_s + 3 + 2 * math.tau / self.vehicle.max_yaw_rate
        while rested < 4 and self._time_s < give_up_s:
            angle = wrap(float(self._nav.seen_from_here(np.array([0, 0, yaw]))[2]))
            there = abs(angle) < within or not self.vehicle.turns_on_the_spot
            rested += there
            yield Answer(STOP if there else self._steering.turn(angle), status, reason)

    def _dock(self) -> Generator[Answer, None, bool | None]:
        """Close on the goal, face as taught, and check. True if there, False if lost, None to drive on."""
        nav, goal = self._nav, self.course.poses[-1]
        for attempt in range(3):
            clear = yield from self._close_on(goal)
            if self._must_stop:
                return None
            before = nav.confirmations
            yield from self._face(goal[2], Status.DRIVING, "Lining up at the goal.", within=0.03)
            if nav.confirmations < before + 3 or nav.doubt.broken:
                if not (yield from self._glance()) or nav.doubt.driven_m > 2.5:
                    return False
                yield from self._face(goal[2], Status.DRIVING, "Lining up at the goal.", within=0.03)
            off_m = math.hypot(*nav.seen_from_here(goal)[:2])
            final = attempt == 2 or not clear or not self.vehicle.turns_on_the_spot
            if off_m < max(DOCKED_M, nav.tracker.error_m) or (final and off_m < NEAR_ENOUGH_M):
                return nav.tracker.error_m < SURE_ENOUGH_M
            if off_m > 1.0 and clear:
                yield Answer(STOP)
                return None
            if not clear:
                break
        self._thwarted = True  # until it gets moving again
        yield from (Answer(STOP) for _ in range(10))
        return None

    def _close_on(self, goal: np.ndarray) -> Behaviour:
        """Drive straight to a nearby pose's position. False if something is in the way."""
        nav, sense, moved = self._nav, -1 if self._reverse else 1, False
        while not self._must_stop:
            target = nav.seen_from_here(goal)[:2]
            distance_m, ahead_m = math.hypot(*target), sense * target[0]
            if (
                distance_m > 1.2
                or (ahead_m < 0.03 and (moved or not self.vehicle.turns_on_the_spot))
                or distance_m < 0.04
            ):
                break
            command = self._steering.towards(target, 0.6 * distance_m, nav.outlook())
            if command is None:
                return False
            moved |= command.vx != 0
            yield Answer(command)
        return True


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
