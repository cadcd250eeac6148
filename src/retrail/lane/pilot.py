"""Driving by a lane model."""

import math
from pathlib import Path

import numpy as np

from retrail.core.errors import BadInput, require_within
from retrail.core.frame import Frame
from retrail.core.pilot import STOP, Command, Status, Step, Vehicle
from retrail.lane.model import Answer, LaneModel
from retrail.recordings import TurnUnit

UNFAMILIAR = "The view is unlike any that the model was trained on. Put the robot back in its lane, or train it here."
_DOUBT_S = 0.2
_LOST_ABOVE, _FOUND_BELOW = 0.75, 0.4
_HALF_DOUBT_AT = -1.1  # so that a steady strangeness of 0, which is even odds, is where it becomes lost
_CREEPING = (0.15, 0.6), (1.0, 0.25)  # from doubt to the share of the speed
_BEYOND_DOUBT = 6.0  # a strangeness for which one frame is enough
_LONGEST_PERIOD_S = 0.5


class Lookout:
    """Whether the lane is lost. One doubtful frame does not stop the robot, and one lucky frame does not start it."""

    def __init__(self) -> None:
        self.lost, self.period_s = True, 0.0
        self.doubt, self._time_s = 1.0, -math.inf

    def see(self, answer: Answer, time_s: float) -> None:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        afresh = not 0 < elapsed_s <= _LONGEST_PERIOD_S
        self.period_s = 0.0 if afresh else elapsed_s
        weight = 1.0 if afresh or answer.strangeness > _BEYOND_DOUBT else 1 - math.exp(-elapsed_s / _DOUBT_S)
        self.doubt += weight * (0.5 + 0.5 * math.tanh((answer.strangeness - _HALF_DOUBT_AT) / 2) - self.doubt)
        self.lost = not self.doubt < (_FOUND_BELOW if self.lost and not afresh else _LOST_ABOVE)


class LanePilot:
    """Keeps to the kind of lane that `model` was trained on, at a constant `speed` in m/s or, with None, as taught.

    `delay_s` is the time from a frame's capture to its command. The pilot steers for where the robot will be by then.
    It may be set at any time, as `retrail lane drive` does with the delay that it measures.
    """

    def __init__(
        self, model: str | Path, vehicle: Vehicle | None = None, speed: float | None = None, delay_s: float = 0.0
    ) -> None:
        self.model, self.vehicle, self.speed, self.delay_s = LaneModel(model), vehicle or Vehicle(), speed, delay_s
        require_within("The delay", delay_s, 0, 2, "Give seconds from a frame's capture to its command.")
        if speed is not None:
            require_within("The speed", speed, 0.01, 30, "Give it in m/s, or leave it out to drive as taught.")
        elif self.model.usual_speed == 0:
            raise BadInput(
                f"{model} was trained on a log with no speeds. Give the speed that it was driven at, in m/s."
            )
        self._lookout = Lookout()
        self._image: np.ndarray | None = None

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        self._image = frame.image
        answer = self.model.answer(frame.image)
        self._lookout.see(answer, frame.time_s)
        if self._lookout.lost:
            return Step(STOP, Status.LOST, reason=UNFAMILIAR)
        vehicle, stick = self.vehicle, self.model.unit is TurnUnit.STICK
        taught_speed = answer.speed * (vehicle.max_speed if stick else 1.0)
        vx = min(self.speed or taught_speed, vehicle.max_speed)
        haste = vx / taught_speed if taught_speed else 1.0
        ahead_s = (self.delay_s + self._lookout.period_s / 2) * haste  # a command holds for a whole period
        turn = float(np.interp(ahead_s, self.model.horizon_s, answer.turns))
        if stick:
            turn *= vehicle.max_yaw_rate if vehicle.turns_on_the_spot else vx / vehicle.min_turn_radius_m
        else:
            turn *= haste
        # In doubt it creeps. A robot that can keeps up its turn, which brings the lane back into view.
        care = float(np.interp(self._lookout.doubt, *_CREEPING))
        command = Command(vx=care * vx, yaw_rate=turn if vehicle.turns_on_the_spot else care * turn)
        return Step(vehicle.limit(command), Status.DRIVING)

    def mind_picture(self) -> np.ndarray | None:
        """The last frame as the network saw it."""
        return None if self._image is None else self.model.seen(self._image)
