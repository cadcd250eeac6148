"""Standing, looking all round, waiting and looking again, until the route is found."""

import math
from collections.abc import Generator, Iterator

from retrail.core.geometry import wrap
from retrail.core.pilot import STOP, Command, Status
from retrail.route.finder import Finder, Guess
from retrail.route.manoeuvres import Answer, Manoeuvres

SEARCH_RATE = 0.8  # rad/s
SEARCH_AGAIN_S = 10.0
NO_MATCH = "No taught view matches this one. Put the robot on the route, facing the way that it was taught."


def search(moves: Manoeuvres, status: Status) -> Generator[Answer, None, Guess]:
    finder = moves.nav.search()
    while True:
        for looked_round, command in _looking_round(moves, finder):
            if found := finder.verdict(looked_round):
                return found
            yield Answer(command, status, NO_MATCH)
        status = Status.LOST


def _looking_round(moves: Manoeuvres, finder: Finder) -> Iterator[tuple[bool, Command]]:
    """Whether the look round is complete, and the command that goes on with it."""
    nav, pivots = moves.nav, moves.vehicle.turns_on_the_spot
    yield from ((False, STOP) for _ in moves.lasting(0.5))
    while not finder.indexed:
        yield False, STOP
    turned_before = nav.turned
    for _ in moves.lasting(20 * pivots):
        if nav.turned - turned_before > math.tau:
            break
        yield False, moves.steering.turn(math.pi, SEARCH_RATE)
    for _ in moves.lasting(8 * pivots):  # face the likeliest taught view, and let its neighbours have their say
        best = finder.best
        if best is None or abs(angle := wrap(float(nav.course.poses[best.stop, 2] - best.pose[2]))) < 0.15:
            break
        yield False, moves.steering.turn(angle, SEARCH_RATE * 1.5)
    yield from ((False, STOP) for _ in moves.lasting(1.2))
    yield from ((True, STOP) for _ in moves.lasting(SEARCH_AGAIN_S))
