"""The small moves that searching, driving and docking are made of.

Each behaviour is a generator that yields one answer per frame, so that it reads in the order in which it happens.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from retrail.core.geometry import wrap
from retrail.core.pilot import STOP, Command, Status, Vehicle
from retrail.route.navigator import MOST_EXCUSED_ERROR_M, Navigator
from retrail.route.steering import Steering

WELL_PLACED_M = 0.1  # doubt in the position that ends a glance
HICCUP_S = 0.35  # someone passing close by breaks the odometry for about this long
LOOKING = "Looking for a taught view."


class Answer(NamedTuple):
    command: Command
    status: Status = Status.DRIVING
    reason: str = ""


Behaviour = Generator[Answer, None, bool]


class Manoeuvres:
    def __init__(self, navigator: Navigator, vehicle: Vehicle, reverse: bool) -> None:
        self.nav, self.vehicle, self.reverse = navigator, vehicle, reverse
        self.steering = Steering(vehicle, navigator.dynamics, reverse)
        self.glances = 0

    def lasting(self, seconds: float) -> Iterator[None]:
        """One turn of a loop for each frame of the next `seconds`."""
        since_s = self.nav.time_s
        while 0 <= self.nav.time_s - since_s < seconds:
            yield

    def face(self, yaw: float, reason: str, within: float) -> Iterator[Answer]:
        """Turn on the spot to a heading of the course, and rest there a moment. A car-like robot only rests."""
        rested, give_up_s = 0, self.nav.time_s + 3 + 2 * math.tau / self.vehicle.max_yaw_rate
        while rested < 4 and self.nav.time_s < give_up_s:
            angle = wrap(float(self.nav.seen_from_here(np.array([0, 0, yaw]))[2]))
            there = abs(angle) < within or not self.vehicle.turns_on_the_spot
            rested += there
            yield Answer(STOP if there else self.steering.turn(angle), reason=reason)

    def glance(self) -> Behaviour:
        """Face as the teacher did until taught views confirm the pose. False if they do not, and that matters."""
        nav, tracker, course, enough = self.nav, self.nav.tracker, self.nav.course, self.nav.confirmations + 4
        self.glances, began_s = self.glances + 1, nav.time_s
        beside = course.stops_near(tracker.along, 0.0)
        taught_yaw = course.poses[beside[np.abs(course.along[beside] - tracker.along).argmin()], 2]
        stop = tracker.stops_in_view(np.array([*tracker.pose[:2], taught_yaw]), 1.2)[0]
        for aside in (0.0, 0.5, -0.5):
            for answer in self.face(course.poses[stop, 2] + aside, LOOKING, within=0.15):
                if nav.confirmations >= enough and tracker.error_m < WELL_PLACED_M:
                    break
                worrying = nav.doubt.alarming and nav.time_s - began_s > HICCUP_S
                yield answer._replace(status=Status.SEARCHING) if worrying else answer
            if nav.confirmations >= enough:
                return True
        doubt = nav.doubt  # with sound odometry, a place that shows too little to match is no cause to stop
        doubt.excuse()
        excusable = doubt.best_overlap > 1.5 or course.details[stop] < 0.3
        recent = doubt.driven_m < 8 and doubt.unmatched_m < 3
        return excusable and recent and not doubt.alarming and tracker.error_m < MOST_EXCUSED_ERROR_M
