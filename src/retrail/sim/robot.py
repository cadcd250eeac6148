"""A simulated ground robot. It stops where it touches something; it does not slide along walls."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import ArrayLike

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import arc, compose
from retrail.core.pilot import STOP, Command, Vehicle
from retrail.sim.floor_plan import FloorPlan
from retrail.sim.render import DAYLIGHT, Eye, Light, render
from retrail.sim.scene import Scene

LONGEST_UNCHECKED_M = 0.06


class OtherWorld(Protocol):
    """A world that another simulator draws."""

    @property
    def plan(self) -> FloorPlan: ...

    def picture(self, eye: Eye, size: tuple[int, int]) -> np.ndarray: ...


@dataclass(frozen=True)
class Flaws:
    """How a robot differs from an ideal one. Its pilot is never told."""

    speed_gain: float = 1.0
    turn_gain: float = 1.0
    delay_s: float = 0.0  # from a command to its effect
    odometry: bool = False  # whether frames carry any
    odometry_scale: float = 1.0
    odometry_drift: float = 0.0  # rad per metre
    noise: float = 1.0  # of the sensor, out of 255


FLAWLESS = Flaws()


class SimRobot:
    """`pose` and `touched` are the simulator's truth, for scoring. `moved` places the scene's movers."""

    def __init__(
        self,
        scene: Scene | OtherWorld,
        pose: ArrayLike,
        camera: Camera,
        vehicle: Vehicle,
        flaws: Flaws = FLAWLESS,
        light: Light = DAYLIGHT,
        size: tuple[int, int] = (160, 120),
        seed: int = 0,
    ) -> None:
        self.scene, self.camera, self.vehicle, self.flaws, self.light, self.size = (
            scene,
            camera,
            vehicle,
            flaws,
            light,
            size,
        )
        self.pose, self.odometry = np.array(pose, float), np.zeros(3)
        self.time_s = self.travelled_m = 0.0
        self.touched = False
        self.moved: Mapping[int, ArrayLike] = {}
        self._rng = np.random.default_rng(seed)
        self._commands = deque([(-math.inf, STOP)])

    def frame(self) -> Frame:
        x, y, yaw = self.odometry.tolist()
        return Frame(
            self.picture(Eye.on(self.pose, self.camera)), self.time_s, (x, y, yaw) if self.flaws.odometry else None
        )

    def picture(self, eye: Eye) -> np.ndarray:
        if isinstance(self.scene, Scene):
            image = render(self.scene, eye, self.size, self.light, self.moved).colour
        else:
            image = cv2.transform(self.scene.picture(eye, self.size), np.diag(self.light.colour))
        return with_noise(image, self.flaws.noise, self._rng)

    def advance(self, command: Command, dt_s: float) -> None:
        """Give `command` now, and let `dt_s` pass."""
        self._commands.append((self.time_s + self.flaws.delay_s, self.vehicle.limit(command)))
        end_s = self.time_s + dt_s
        while True:
            acting = self._commands[0][1]
            change_s = self._commands[1][0] if len(self._commands) > 1 else math.inf
            if (span_s := min(change_s, end_s) - self.time_s) > 0:
                self.move(acting.vx * self.flaws.speed_gain * span_s, acting.yaw_rate * self.flaws.turn_gain * span_s)
                self.time_s += span_s
            if change_s > end_s:
                break
            self._commands.popleft()
        self.time_s = end_s

    def move(self, distance_m: float, turn: float) -> None:
        """Drive an arc, or as much of it as is free."""
        pieces = int(abs(distance_m) / LONGEST_UNCHECKED_M) + 1
        for _ in range(pieces):
            length_m = distance_m / pieces
            reached = compose(self.pose, arc(length_m, turn / pieces))
            if length_m and self.scene.plan.clearance_at(reached[:2]) < self.vehicle.radius_m:
                self.touched = True
                return
            self.pose, self.travelled_m = reached, self.travelled_m + abs(length_m)
            if self.flaws.odometry:
                drift = self.flaws.odometry_drift * abs(length_m)
                self.odometry = compose(self.odometry, arc(length_m * self.flaws.odometry_scale, turn / pieces + drift))


def with_noise(image: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Add Gaussian sensor noise, cut from one long stored sample because drawing it anew costs more than rendering."""
    grain = _grain(max(20, image.size.bit_length() + 1))
    start = rng.integers(len(grain) - image.size)
    return cv2.addWeighted(
        image, 1, grain[start : start + image.size].reshape(image.shape), deviation / 32, -4 * deviation
    )


@cache
def _grain(bits: int) -> np.ndarray:
    return np.random.default_rng(0).normal(128, 32, 1 << bits).clip(0, 255).round().astype(np.uint8)
