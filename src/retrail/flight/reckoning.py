"""Where the drone is and how it moves, by its autopilot's word if frames carry that, and otherwise by its commands."""

import cmath
import math

from retrail.core.frame import Frame
from retrail.core.geometry import wrap
from retrail.core.pilot import Command

LAG_S, YAW_LAG_S = 0.22, 0.08  # of a usual drone
LONGEST_GAP_S = 2.0


class Reckoner:
    """Level vectors are complex numbers, x + iy, in the frame of the body at the first picture."""

    def __init__(self, height_m: float) -> None:
        self.at, self.yaw, self.altitude_m = 0j, 0.0, height_m
        self.velocity, self.yaw_rate = 0j, 0.0
        self.flown_m = self.moved_m = self.elapsed_s = 0.0  # the last two are since the previous frame
        self.period_s = 0.1
        self._time_s: float | None = None
        self._odometry: tuple[float, float, float] | None = None

    @property
    def heading(self) -> complex:
        return cmath.rect(1, self.yaw)

    def advance(self, frame: Frame, applied: Command) -> None:
        gap_s = 0.0 if self._time_s is None else frame.time_s - self._time_s
        self._time_s, self.elapsed_s = frame.time_s, gap_s if 0 < gap_s < LONGEST_GAP_S else 0.0
        move, turn = self._commanded(applied, self.elapsed_s) if self.elapsed_s else (0j, 0.0)
        if frame.odometry and self._odometry:
            (x0, y0, yaw0), (x, y, yaw) = self._odometry, frame.odometry
            told = complex(x - x0, y - y0) * cmath.rect(1, self.yaw - yaw0)
            if abs(told - move) < 1 + 3 * abs(gap_s):  # otherwise the autopilot has reset its estimate
                move, turn = told, wrap(yaw - yaw0)
        self._odometry, self.moved_m = frame.odometry, abs(move)
        self.at, self.yaw, self.flown_m = self.at + move, self.yaw + turn, self.flown_m + abs(move)
        self.altitude_m += applied.vz * self.elapsed_s
        if frame.altitude_m is not None and math.isfinite(frame.altitude_m):
            self.altitude_m = frame.altitude_m

    def _commanded(self, applied: Command, dt_s: float) -> tuple[complex, float]:
        self.period_s += 0.5 * (dt_s - self.period_s)
        spun = (applied.yaw_rate - self.yaw_rate) * (1 - math.exp(-dt_s / YAW_LAG_S))
        turn = applied.yaw_rate * dt_s - spun * YAW_LAG_S
        wanted = complex(applied.vx, applied.vy) * cmath.rect(1, self.yaw + turn / 2)
        gained = (wanted - self.velocity) * (1 - math.exp(-dt_s / LAG_S))
        self.yaw_rate, self.velocity = self.yaw_rate + spun, self.velocity + gained
        return wanted * dt_s - gained * LAG_S, turn
