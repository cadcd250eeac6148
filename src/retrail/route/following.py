"""Driving along the course to its goal: when to go, when to wait, and when to stop and check the position."""

import math
from collections.abc import Iterator

from retrail.core.pilot import STOP, Command, Status
from retrail.route.docking import Docking, dock
from retrail.route.lookout import Outlook
from retrail.route.manoeuvres import Answer, Behaviour, Manoeuvres
from retrail.route.navigator import Navigator
from retrail.route.planner import STATION_M
from retrail.route.steering import point_along

SECOND_LOOK_S = 1.0
STANDOFF_M = 0.5, 1.1  # least and most between the robot and what blocks it
GLANCE_ERRORS_M = 0.2, 0.3  # doubt in the position that calls for a glance, in a tight place and in the open
MOST_FRUITLESS_TURN = 25.0  # radians, some four times round
SWINGING = "The robot keeps turning and gets no further. Check its turn sign and camera settings, then move it on."
UNPLACEABLE = "The goal should be near, but too little here matches to be sure. End the route near something distinct."
UNREACHABLE = "The goal is close, but cannot be reached."


def follow(moves: Manoeuvres, airborne: bool) -> Behaviour:
    """To the goal. False if the robot gets lost on the way."""
    nav, waiting_since_s = moves.nav, math.inf
    while True:
        if nav.fruitless_turn > MOST_FRUITLESS_TURN:
            yield from _stand_until_moved(nav, SWINGING)
        outlook = nav.outlook()
        if _in_doubt(moves, outlook):
            if not (yield from moves.glance()):
                return False
        elif outlook.last_leg and outlook.left_m < min(moves.steering.lookahead_m(), 0.9):
            docking = yield from dock(moves)
            if docking is Docking.LOST:
                yield from _stand_if_no_wiser(nav)
            if docking in (Docking.ARRIVED, Docking.LOST):
                return docking is Docking.ARRIVED
            if docking is Docking.THWARTED:
                yield from _wait_for_goal(moves)
        elif command := _along(moves, outlook):
            waiting_since_s = math.inf
            yield Answer(command)
        elif nav.doubt.unexcused_m > 0.5 or nav.doubt.broken:  # the fault may be in the position
            if not (yield from moves.glance()):
                return False
            yield Answer(STOP)
        elif not airborne and nav.time_s - waiting_since_s > SECOND_LOOK_S / 2 and nav.lookout.fit_to_walls():
            waiting_since_s = math.inf
            yield Answer(STOP)
        else:
            waiting_since_s = min(waiting_since_s, nav.time_s)
            yield _wait(moves, outlook, nav.time_s - waiting_since_s)


def _stand_until_moved(nav: Navigator, reason: str) -> Iterator[Answer]:
    stood_at = nav.odometer.pose
    while math.dist(nav.odometer.pose[:2], stood_at[:2]) < 0.3 and not nav.doubt.broken:
        yield Answer(STOP, Status.BLOCKED, reason)
    nav.fruitless_turn = 0.0


def _stand_if_no_wiser(nav: Navigator) -> Iterator[Answer]:
    """A search that has led back to the same doubt at the goal would only do so again."""
    while nav.unsure_at_goal == nav.confirmations and not nav.doubt.broken:
        yield Answer(STOP, Status.LOST, UNPLACEABLE)
    nav.unsure_at_goal = nav.confirmations


def _wait_for_goal(moves: Manoeuvres) -> Iterator[Answer]:
    """Blocked, until the way to the goal looks clear. A car that has passed its goal cannot try again."""
    nav, sense = moves.nav, -1 if moves.reverse else 1
    yield from (Answer(STOP, Status.BLOCKED, UNREACHABLE) for _ in moves.lasting(SECOND_LOOK_S))
    while not nav.doubt.broken:
        target = nav.seen_from_here(nav.course.poses[-1])[:2]
        command = moves.steering.towards(target, math.hypot(*target), nav.outlook())
        if command and command.vx and sense * target[0] > 0.03:
            return
        yield Answer(command if command and not command.vx else STOP, Status.BLOCKED, UNREACHABLE)


def _wait(moves: Manoeuvres, outlook: Outlook, waited_s: float) -> Answer:
    """Face what is in the way. The first look often shows a gap, so it is not yet called blocked."""
    x, y = outlook.line[min(len(outlook.way.points) + 1, len(outlook.line) - 1)]
    bearing = math.atan2(y, x)
    command = moves.steering.turn(bearing) if abs(bearing) > 0.15 and not moves.reverse else STOP
    if waited_s < SECOND_LOOK_S:
        return Answer(command, Status.DRIVING, "Looking for a way through.")
    return Answer(command, Status.BLOCKED, "Something is in the way, with no room to pass.")


def _along(moves: Manoeuvres, outlook: Outlook) -> Command | None:
    """The command that follows the way ahead, or None if there is none."""
    way, vehicle, lookahead_m = outlook.way, moves.vehicle, moves.steering.lookahead_m()
    # Stop while the obstacle's foot is still in view, or there is no telling when it has gone.
    standoff_m = min(max(moves.nav.lookout.nearest_floor_m - vehicle.radius_m, STANDOFF_M[0]), STANDOFF_M[1])
    free_m = STATION_M * (len(way.points) - 1) - standoff_m if way.blocked else math.inf
    if free_m <= 0:
        return None
    if way.narrowest_m < vehicle.radius_m + 0.1 and vehicle.turns_on_the_spot:
        lookahead_m *= 0.7  # cut no corners
    target = point_along(way.points, lookahead_m)
    return moves.steering.towards(target, min(free_m, max(outlook.left_m, math.hypot(*target))), outlook)


def _in_doubt(moves: Manoeuvres, outlook: Outlook) -> bool:
    doubt, tracker = moves.nav.doubt, moves.nav.tracker
    if doubt.halting or doubt.unexcused_m <= 1.2:
        return doubt.halting
    tight = outlook.way.narrowest_m < moves.vehicle.radius_m + 0.35
    unsure = tracker.sideways_error_m(1.2) > GLANCE_ERRORS_M[0 if tight else 1] or tracker.error_m > 0.5
    overdue = doubt.unmatched_m > doubt.excused_unmatched_m + 1.5 or doubt.driven_m > 8
    soon_there = outlook.last_leg and outlook.left_m < 1.0
    return overdue or (unsure and not soon_there)
