"""Who flies in the benchmark besides the shipped pilot: the paper's baselines, and two that do not look at all."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrail.bench.policies import is_own_policy, make_policy
from retrail.core.frame import Frame
from retrail.core.pilot import Command, Pilot, Status, Step, clamp
from retrail.flight import models
from retrail.flight.eyes import Eyes
from retrail.flight.pilot import FASTEST, FlightPilot
from retrail.sim.flight.drone import SimDrone
from retrail.sim.flight.experts import PrivilegedExpert

STEADY_SPEED = 1.3  # m/s, of those that only steer


@dataclass
class Unlearned:
    """Flies straight on, or with `rng` takes a new random turn about once a second."""

    rng: np.random.Generator | None = None
    turn: float = 0.0

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        if self.rng and self.rng.random() < 0.15:
            self.turn = self.rng.uniform(-1, 1)
        return Step(Command(STEADY_SPEED, yaw_rate=self.turn), Status.DRIVING)

    def mind_picture(self) -> None:
        return None


class Regression:
    """A network that answers each view with numbers, named as its file is.

    They are the whole command, the turn alone, or the latent from which the frozen controller gives the turn. All hold
    their height by the altimeter, so that none crashes for want of that.
    """

    def __init__(self, name: str, drone: SimDrone, weights: Path | None) -> None:
        self._name, self._vehicle, self._height_m = name, drone.vehicle, drone.altitude_m
        self._eyes, self._controller = Eyes(drone.camera, None), models.Controller(weights)
        self._network = models.opened(models.file_of(name, weights), "baseline")

    def step(self, frame: Frame, applied: Command | None = None) -> Step:
        altitude_m, speed, turn = (
            frame.altitude_m or self._height_m,
            min(self._vehicle.max_speed, FASTEST),
            self._vehicle.max_yaw_rate,
        )
        (numbers,) = models.read_view(self._network, self._eyes.view(frame).pixels, altitude_m)
        if self._name == "table1-cheating":
            command = Command(STEADY_SPEED, yaw_rate=self._controller.answer(numbers, speed, turn).yaw_rate)
        elif self._name == "table1-regression":
            command = Command(STEADY_SPEED, yaw_rate=float(numbers[0]) * turn)
        else:
            command = Command(*(numbers * (speed, speed, speed, turn)).tolist())
        return Step(replace(command, vz=clamp(self._height_m - altitude_m, 0.3)), Status.DRIVING)

    def mind_picture(self) -> None:
        return None


def contender(name: str, drone: SimDrone, seed: int, weights: Path | None) -> Pilot:
    if is_own_policy(name):
        return make_policy(name, camera=drone.camera, vehicle=drone.vehicle)
    if name == "pilot":
        return FlightPilot(drone.camera, drone.vehicle, weights=weights)
    if name == "expert":
        return PrivilegedExpert(drone, drone.camera)
    if name in ("straight", "random"):
        return Unlearned(np.random.default_rng([seed, 48]) if name == "random" else None)
    return Regression(name, drone, weights)
