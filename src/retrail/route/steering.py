"""From a way ahead, or a heading to face, to a velocity that the vehicle can follow."""

import math

import numpy as np

from retrail.core.geometry import distances_along, points_at
from retrail.core.pilot import Command, Vehicle, clamp
from retrail.route.dynamics import Dynamics
from retrail.route.lookout import Outlook

MOST_PER_FRAME_M, MOST_TURN_PER_FRAME = 0.4, 0.45  # beyond these, one frame barely overlaps the next
BRAKING = 0.6  # m/s²
PIVOT_BEYOND = 0.75  # a robot that can turn on the spot does so for a bearing wider than this
_PROBES_M = np.array([0.0, 0.08, 0.16, 0.24])


class Steering:
    def __init__(self, vehicle: Vehicle, dynamics: Dynamics, reverse: bool) -> None:
        self._vehicle, self._dynamics, self._sense = vehicle, dynamics, -1 if reverse else 1

    @property
    def _fastest_turn(self) -> float:
        return min(self._vehicle.max_yaw_rate, MOST_TURN_PER_FRAME / self._dynamics.period_s / self._dynamics.turn_gain)

    def turn(self, angle: float, most: float = math.inf) -> Command:
        """Turn on the spot through `angle`, slowing as it is used up."""
        seconds = max(0.22, 1.2 * self._dynamics.period_s)
        rate = clamp(angle / seconds / self._dynamics.turn_gain, min(most, self._fastest_turn))
        return self._vehicle.limit(Command(yaw_rate=rate))

    def lookahead_m(self) -> float:
        vehicle = self._vehicle
        return max(0.45, vehicle.max_speed * (0.6 + self._dynamics.period_s), 0.8 * vehicle.min_turn_radius_m)

    def towards(self, target: np.ndarray, stop_within_m: float, outlook: Outlook) -> Command | None:
        """Pure pursuit of a point in the body's frame. None if that would touch something."""
        x, y = self._sense * target[:2]
        bearing, pivots = math.atan2(y, x), self._vehicle.turns_on_the_spot
        if pivots and abs(bearing) > (PIVOT_BEYOND if math.hypot(x, y) > 0.3 else 0.3):
            return self.turn(bearing)
        curvature = 2 * math.sin(bearing) / max(math.hypot(x, y), 0.2) if x > 0 else math.copysign(9, y)
        probes = np.stack([self._sense * _PROBES_M, self._sense * curvature * _PROBES_M**2 / 2], axis=1)
        here, *ahead = outlook.clearance_at(probes).tolist()
        if min(ahead) < min(here, 0.75 * self._vehicle.radius_m):
            return self.turn(bearing) if pivots and abs(bearing) > 0.08 else None

        speed_gain, turn_gain, period_s = self._dynamics.speed_gain, self._dynamics.turn_gain, self._dynamics.period_s
        speed = min(
            self._vehicle.max_speed * speed_gain,
            min(MOST_PER_FRAME_M, stop_within_m + 0.02) / period_s,
            math.sqrt(2 * BRAKING * stop_within_m) + 0.05,
        )
        if pivots:
            speed = min(speed, 0.9 * self._fastest_turn * turn_gain / max(abs(curvature), 1e-6))
            if min(ahead) < self._vehicle.radius_m + 0.12:  # with no room to spare, face the way before taking it
                speed, curvature = speed / (1 + 6 * abs(bearing)), curvature * (1 + 6 * abs(bearing))
        return self._vehicle.limit(Command(self._sense * speed / speed_gain, yaw_rate=speed * curvature / turn_gain))


def point_along(points: np.ndarray, distance_m: float) -> np.ndarray:
    return points_at(points, distances_along(points), distance_m)
