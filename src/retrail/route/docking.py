"""The last metre: closing on the goal, facing as taught, and checking before saying so."""

import math
from collections.abc import Generator
from enum import Enum, auto

from retrail.core.pilot import STOP
from retrail.route.manoeuvres import Answer, Behaviour, Manoeuvres

SURE_ENOUGH_M = 0.36  # doubt in the position that allows arriving
UNCONFIRMED_DOUBT = 0.1  # more of it for each metre since a clear match: being off the line is one cause of no match
DOCKED_M, NEAR_ENOUGH_M = 0.08, 0.35
LINING_UP = "Lining up at the goal."


class Docking(Enum):
    ARRIVED = auto()
    LOST = auto()
    THWARTED = auto()
    NOT_YET = auto()


def dock(moves: Manoeuvres) -> Generator[Answer, None, Docking]:
    nav, goal = moves.nav, moves.nav.course.poses[-1]
    for attempt in range(3):
        clear = yield from _close_on_goal(moves)
        if nav.doubt.halting:
            return Docking.NOT_YET
        before = nav.confirmations
        yield from moves.face(goal[2], LINING_UP, within=0.03)
        if nav.confirmations < before + 3 or nav.doubt.broken:
            if not (yield from moves.glance()) or nav.doubt.driven_m > 2.5:
                return Docking.LOST
            yield from moves.face(goal[2], LINING_UP, within=0.03)
        off_m = math.hypot(*nav.seen_from_here(goal)[:2])
        final = attempt == 2 or not clear or not moves.vehicle.turns_on_the_spot
        if off_m < max(DOCKED_M, nav.tracker.error_m) or (final and off_m < NEAR_ENOUGH_M):
            doubt_m = nav.tracker.error_m + UNCONFIRMED_DOUBT * nav.doubt.driven_m
            return Docking.ARRIVED if doubt_m < SURE_ENOUGH_M else Docking.LOST
        if not clear:
            break
        if off_m > 1.0:
            yield Answer(STOP)
            return Docking.NOT_YET
    return Docking.THWARTED


def _close_on_goal(moves: Manoeuvres) -> Behaviour:
    """Drive straight to the goal's position, if it is near. False if something is in the way."""
    nav, sense, moved = moves.nav, -1 if moves.reverse else 1, False
    while not nav.doubt.halting:
        target = nav.seen_from_here(nav.course.poses[-1])[:2]
        distance_m, ahead_m = math.hypot(*target), sense * target[0]
        passed = ahead_m < 0.03 and (moved or not moves.vehicle.turns_on_the_spot)
        if passed or not 0.04 <= distance_m <= 1.2:
            break
        command = moves.steering.towards(target, 0.6 * distance_m, nav.outlook())
        if command is None:
            return False
        moved |= command.vx != 0
        yield Answer(command)
    return True
