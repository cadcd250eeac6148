"""A simulated quadrotor under velocity control. It leans to accelerate, and its first touch is a crash."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from retrail.core.camera import Camera
from retrail.core.frame import Frame
from retrail.core.geometry import wrap
from retrail.core.pilot import Command, Vehicle, clamp
from retrail.sim.flight.airspace import Airspace
from retrail.sim.render import DAYLIGHT, Eye, Light, render
from retrail.sim.robot import with_noise
from retrail.sim.scene import Scene

GRAVITY = 9.81
HALF_HEIGHT_M = 0.08
TICK_S = 0.04
LEANING_S, GUST_S = 0.08, 3.0  # how quickly the body leans, and how long a draught lasts
DEPTH_REACH_M = 10.0


class Place(Protocol):
    @property
    def scene(self) -> Scene: ...

    @property
    def airspace(self) -> Airspace: ...


@dataclass(frozen=True)
class Airframe:
    """How a drone answers its commands, and what it senses besides colour. Its pilot is never told the numbers."""

    lag_s: float = 0.25
    yaw_lag_s: float = 0.12
    max_accel: float = 3.0
    max_yaw_accel: float = 8.0
    speed_gain: float = 1.0
    turn_gain: float = 1.0
    drift: float = 0.03  # m/s along each level axis, of which the autopilot's estimate misses a third
    telemetry: bool = True  # whether frames carry the autopilot's odometry, altitude and tilt
    depth: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator, telemetry: bool = True, depth: bool = False) -> "Airframe":
        low, high = (0.15, 0.06, 2.5, 6, 0.92, 0.92, 0.02), (0.35, 0.18, 4, 10, 1.08, 1.08, 0.05)
        lag_s, yaw_lag_s, accel, yaw_accel, speed_gain, turn_gain, drift = rng.uniform(low, high).tolist()
        return cls(lag_s, yaw_lag_s, accel, yaw_accel, speed_gain, turn_gain, drift, telemetry, depth)


USUAL_AIRFRAME = Airframe()


class SimDrone:
    """Starts at (x, y, z, yaw). `pose`, `altitude_m` and `touched` are the simulator's truth, for scoring."""

    def __init__(
        self,
        place: Place,
        start: ArrayLike,
        camera: Camera,
        vehicle: Vehicle,
        airframe: Airframe = USUAL_AIRFRAME,
        light: Light = DAYLIGHT,
        size: tuple[int, int] = (160, 120),
        seed: int = 0,
    ) -> None:
        self.place, self.camera, self.vehicle, self.airframe = place, camera, vehicle, airframe
        self.light, self.size, self._rng = light, size, np.random.default_rng(seed)
        x, y, self.altitude_m, self._yaw = np.asarray(start, float).tolist()
        # Level vectors are complex numbers, x + iy.
        self._at, self._velocity, self._lean, self._draught, self._reckoned = complex(x, y), 0j, 0j, 0j, 0j
        self._climb = self._yaw_rate = self._reckoned_yaw = self.time_s = self.travelled_m = 0.0
        self._gyro_bias, self._odometry_scale = self._rng.normal((0, 1), (0.001, 0.015)).tolist()
        self.touched = False

    @property
    def pose(self) -> np.ndarray:
        return np.array([self._at.real, self._at.imag, wrap(self._yaw)])

    @pose.setter
    def pose(self, pose: np.ndarray) -> None:
        self._at, self._yaw, self._velocity = complex(*pose[:2]), float(pose[2]), 0j

    @property
    def scene(self) -> Scene:
        return self.place.scene

    @property
    def position(self) -> np.ndarray:
        return np.array([self._at.real, self._at.imag, self.altitude_m])

    @property
    def tilt(self) -> tuple[float, float]:
        """Pitch and roll: nose down to speed up, and left side up to move right."""
        lean = self._lean / _turn(self._yaw) / GRAVITY
        return math.atan(lean.real), -math.atan(lean.imag)

    @property
    def eye(self) -> Eye:
        camera, (pitch, roll) = self.camera, self.tilt
        assert camera.fov_deg is not None, "a simulated camera must be fully known"
        at, pitch = self._at + camera.forward_m * _turn(self._yaw), pitch + math.radians(camera.pitch_deg)
        return Eye(at.real, at.imag, self.altitude_m, self._yaw, pitch, roll, camera.fov_deg)

    def frame(self) -> Frame:
        picture = render(self.scene, self.eye, self.size, self.light)
        depth_m = sensed_depth(picture.nearness, self._rng) if self.airframe.depth else None
        return self.frame_of(with_noise(picture.colour, 1.5, self._rng), depth_m)

    def frame_of(self, image: np.ndarray, depth_m: np.ndarray | None = None) -> Frame:
        """A frame of this moment, with a picture drawn elsewhere."""
        if not self.airframe.telemetry:
            return Frame(image, self.time_s, depth_m=depth_m)
        (pitch, roll), errors = self.tilt, self._rng.normal(0, 0.01, 3).tolist()
        odometry = self._reckoned.real, self._reckoned.imag, wrap(self._reckoned_yaw)
        tilt = pitch + errors[0], roll + errors[1]
        return Frame(image, self.time_s, odometry, depth_m, self.altitude_m + 2 * errors[2], tilt=tilt)

    def advance(self, command: Command, dt_s: float) -> None:
        """Give `command` now, and let `dt_s` pass."""
        self.time_s += dt_s
        if dt_s <= 0:
            return
        kept, gust = math.exp(-dt_s / GUST_S), complex(*self._rng.normal(0, self.airframe.drift, 2))
        self._draught = kept * self._draught + math.sqrt(1 - kept**2) * gust
        command, ticks = self.vehicle.limit(command), math.ceil(dt_s / TICK_S - 1e-6)
        for _ in range(ticks):
            if not self.touched:
                self._tick(command, dt_s / ticks)

    def _tick(self, command: Command, dt_s: float) -> None:
        body = self.airframe
        wanted = complex(command.vx, command.vy) * body.speed_gain * _turn(self._yaw)
        push = (wanted - self._velocity) / body.lag_s
        push *= min(1.0, body.max_accel / (abs(push) + 1e-9))
        self._lean += (push - self._lean) * (1 - math.exp(-dt_s / LEANING_S))
        self._velocity += self._lean * dt_s
        self._climb += clamp((command.vz * body.speed_gain - self._climb) / body.lag_s, body.max_accel) * dt_s
        spin = (command.yaw_rate * body.turn_gain - self._yaw_rate) / body.yaw_lag_s
        self._yaw_rate += clamp(spin, body.max_yaw_accel) * dt_s

        move, rise = (self._velocity + self._draught) * dt_s, self._climb * dt_s
        self._reckoned += (
            (move - self._draught * dt_s / 3) * self._odometry_scale * _turn(self._reckoned_yaw - self._yaw)
        )
        self._reckoned_yaw += (self._yaw_rate + self._gyro_bias) * dt_s
        self._at, self.altitude_m, self._yaw = (
            self._at + move,
            self.altitude_m + rise,
            self._yaw + self._yaw_rate * dt_s,
        )
        self.travelled_m += math.hypot(abs(self._velocity) * dt_s, rise)  # a hover's drift is no distance flown
        position = self._at.real, self._at.imag, self.altitude_m
        self.touched = self.place.airspace.touches(position, self.vehicle.radius_m, HALF_HEIGHT_M)


def _turn(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


def sensed_depth(nearness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a stereo camera makes of true inverse depths: noise that grows with distance, and holes, which are 0."""
    faults = _depth_faults(max(18, nearness.size.bit_length() + 1))
    start = rng.integers(len(faults) - nearness.size)
    error = faults[start : start + nearness.size].reshape(nearness.shape)
    return 1 / (np.maximum(nearness, 1 / DEPTH_REACH_M) + error)


@cache
def _depth_faults(bits: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    holes = (rng.random(1 << (bits - 3)) < 0.04).repeat(8)
    return np.where(holes, np.inf, rng.normal(0, 0.005, 1 << bits)).astype(np.float32)
