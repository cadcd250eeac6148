"""The route pilot as an agent of Kumar et al.'s protocol, which has four actions and starts from a known pose."""

import math
from enum import Enum

import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command, Vehicle
from retrail.route.dynamics import Actuation
from retrail.route.pilot import RoutePilot
from retrail.route.route import Route
from retrail.route.steering import point_along

STRIDE_M, TURN = 0.4, math.radians(30)
_ACTUATION = Actuation(gain_error=0.02, distance_noise=0.1, turn_noise=0.12, veer=0.15, longest_delay_s=0.0)
_HEADINGS = TURN * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6])


class Action(Enum):
    """Each lasts one second."""

    STAY = STOP
    FORWARD = Command(vx=STRIDE_M)
    LEFT = Command(yaw_rate=TURN)
    RIGHT = Command(yaw_rate=-TURN)


class FourActionPilot:
    """Homing starts at the route's end, already turned round. There are too few steps for any glance behind."""

    def __init__(self, route: Route, camera: Camera, vehicle: Vehicle, home: bool = False) -> None:
        self._pilot = RoutePilot(route, camera, vehicle, home, actuation=_ACTUATION)
        self._steps, self._action = 0, Action.STAY

    def act(self, image: np.ndarray) -> Action:
        """The next action. STAY means that the goal is reached."""
        frame, pilot = Frame(image, float(self._steps)), self._pilot
        navigator = pilot.navigator_for(frame)
        if self._steps == 0:
            navigator.settle(pilot.course.poses[0] + (0, 0, math.pi * pilot.home), 0.0, (0.01, 0.01, 0.005))
        navigator.observe(frame, self._action.value)
        navigator.tracker.turn_corner(within_m=0.45)
        outlook = navigator.outlook(pilot.vehicle.radius_m)
        target = point_along(outlook.way.points, 0.9)
        if outlook.last_leg and outlook.left_m < 0.9:
            target = navigator.seen_from_here(pilot.course.poses[-1])[:2]

        directions = np.stack([np.cos(_HEADINGS), np.sin(_HEADINGS)], axis=1)
        clearance = outlook.clearance_at(directions[:, None] * np.array([[0.25], [0.45]])).min(axis=1)
        crowding = np.maximum(pilot.vehicle.radius_m + 0.12 - clearance, 0)
        nearer_m = math.hypot(*target) - np.hypot(*(target - STRIDE_M * directions).T)
        best = int((nearer_m - 0.03 * np.abs(_HEADINGS) - 1.5 * crowding).argmax())
        if outlook.last_leg and outlook.left_m < 0.9 and nearer_m[best] < 0.06:
            self._action = Action.STAY
        else:
            self._action = Action.FORWARD if best == 0 else Action.LEFT if _HEADINGS[best] > 0 else Action.RIGHT
        self._steps += 1
        return self._action
