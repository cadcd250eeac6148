"""The route pilot as an agent of Kumar et al.'s protocol, which has four actions and starts from a known pose."""

import math
from enum import Enum
from itertools import product

import numpy as np

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import distances_along, points_at
from retrail.core.pilot import STOP, Command, Vehicle
from retrail.route.dynamics import Actuation
from retrail.route.lookout import Outlook
from retrail.route.pilot import RoutePilot
from retrail.route.route import Route

STRIDE_M, TURN = 0.4, math.radians(30)
_ACTUATION = Actuation(gain_error=0.02, distance_noise=0.1, turn_noise=0.12, veer=0.15, longest_delay_s=0.0)
TURN_COST = 0.16  # in metres of progress; a turn uses up an action
_FIRST_TURNS = np.arange(-5, 7)
_PLANS = np.array(list(product(_FIRST_TURNS, range(-2, 3), range(-2, 3))))  # left turns before each step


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
        outlook = navigator.outlook()
        if outlook.last_leg and outlook.left_m < 0.75:
            turns = _last_turns(navigator.seen_from_here(pilot.course.poses[-1])[:2])
        else:
            turns = _best_turns(outlook, pilot.vehicle.radius_m)
        self._action = Action.STAY if turns is None else (Action.FORWARD, Action.LEFT, Action.RIGHT)[np.sign(turns)]
        self._steps += 1
        return self._action


def _last_turns(goal: np.ndarray) -> int | None:
    """How many left turns lead to the step that ends nearest the goal; None if no step gains enough."""
    ends = STRIDE_M * np.column_stack([np.cos(TURN * _FIRST_TURNS), np.sin(TURN * _FIRST_TURNS)])
    gains_m = math.hypot(*goal) - np.hypot(*(goal - ends).T) - 0.05 * np.abs(_FIRST_TURNS)
    return int(_FIRST_TURNS[gains_m.argmax()]) if gains_m.max() > 0.09 else None


def _best_turns(outlook: Outlook, radius_m: float) -> int:
    """The first turns of the plan, of up to three steps, that best keeps to the way and clear of obstacles."""
    # Here a bump costs only a step and waiting gains nothing, so where no way shows, the taught one is tried.
    way, wariness = (outlook.line, 1.0) if outlook.way.blocked else (outlook.way.points, 8.0)
    along = distances_along(way)
    steps = min(max(round(along[-1] / STRIDE_M), 1), _PLANS.shape[1])
    strides = STRIDE_M * np.exp(1j * TURN * _PLANS[:, :steps].cumsum(axis=1))
    passed = (strides / 2).repeat(2, axis=1).cumsum(axis=1)
    marks_m = np.arange(0, along[-1] + 0.05, 0.05)
    gaps = np.abs(passed[..., None] - points_at(way, along, marks_m) @ (1, 1j))
    clearance = outlook.clearance_at(np.stack([passed.real, passed.imag], axis=-1))
    crowding = np.maximum(radius_m + 0.15 - clearance, 0)
    costs = (2.2 * gaps.min(axis=2) ** 2 + wariness * crowding**2) @ 0.8 ** np.arange(2 * steps)
    costs += TURN_COST * np.abs(_PLANS[:, :steps]).sum(axis=1) - marks_m[gaps[:, -1].argmin(axis=1)]
    return int(_PLANS[costs.argmin(), 0])
