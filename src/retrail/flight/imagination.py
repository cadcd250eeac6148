"""Where to imagine the gate.

Facing a wall, left and right are both right, and their mean is the wall. So every direction is scored, and one is
chosen. The gate's bearing then steers the controller, and its distance sets the speed.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from retrail.core.geometry import wrap
from retrail.flight.gate import PIVOT_BEARING, SLOWEST, Gate
from retrail.flight.intent import Wish
from retrail.flight.limits import Limits
from retrail.flight.reckoning import LAG_S, Reckoner
from retrail.flight.surroundings import Surroundings
from retrail.flight.view import BEARINGS

MARGINS_M = np.array([0.09, 0.27])  # beyond the drone's radius: that it needs, and that it would like
STANDOFF_M, BRAKING = 0.25, 1.8  # m/s²
CURIOSITY = 3.0
UNSEEN_M = 1.8  # how much room is hoped for where the camera does not look
FAN = np.radians(np.concatenate([np.arange(-165, -50, 15), np.arange(-48, 49, 3), np.arange(60, 181, 15)]))
_DIRECTIONS = np.exp(1j * FAN).astype(np.complex64)


class Choice(NamedTuple):
    gate: Gate
    pivoting: bool  # the gate is only to be turned to
    blocked: bool  # no way that is in view will do


class Imagination:
    def __init__(self, reckoner: Reckoner, surroundings: Surroundings, radius_m: float, limits: Limits) -> None:
        self._reckoner, self._surroundings, self._limits = reckoner, surroundings, limits
        self._radius_m, self._radii_m = radius_m, radius_m + MARGINS_M
        self._aim: float | None = None  # in the world
        self._turning = 0.0  # the sense of the pivot in progress

    def look_round(self) -> Choice:
        self._turning, self._aim = self._turning or 1.0, None
        return Choice(Gate.towards(self._turning * (PIVOT_BEARING + 0.1), 0.5, 0), True, True)

    def choose(self, seen: np.ndarray, wish: Wish | None, altitude_m: float, top_speed: float) -> Choice:
        """`seen` says which of BEARINGS the camera covers."""
        reckoner, covered = self._reckoner, BEARINGS[seen]
        visible = (covered[-1] + 0.12 < FAN) & (covered[0] - 0.12 > FAN) if len(covered) else math.tau < FAN
        free_m, roomy_m = self._surroundings.free_m(_DIRECTIONS, self._radii_m)
        if self._limits.radius_m < math.inf:
            free_m = np.minimum(free_m, self._limits.to_fence_m(reckoner.at, _DIRECTIONS * reckoner.heading))
        free_m[~visible] = np.minimum(free_m[~visible], UNSEEN_M)
        needed_m = STANDOFF_M + (0.55 if self._turning else 0.2)  # more to set off than to go on, so as not to dither
        usable: np.ndarray = free_m >= min(needed_m, wish.distance_m if wish and wish.final else math.inf)
        if wish:
            usable &= np.abs(wrap(FAN - wish.bearing)) < 1.75
        scores = self._scores(free_m, np.minimum(roomy_m, free_m), wish) - 10 * ~usable
        best = int(scores.argmax())
        bearing, blocked = float(FAN[best]), not (usable & visible).any()
        if not usable[best]:
            return self.look_round()
        self._aim = reckoner.yaw + bearing
        if not visible[best]:
            self._turning = self._turning if self._turning and abs(bearing) > 2.3 else math.copysign(1, bearing)
            return self.look_round()._replace(blocked=blocked and not (wish and abs(wish.bearing) > 0.7))
        self._turning = 0.0
        share = self._safe_speed(best, free_m, roomy_m, wish) / top_speed
        gate = Gate.towards(bearing, share, 0)
        return Choice(gate._replace(z=self._rise_m(altitude_m, share)), False, False)

    def _scores(self, free_m: np.ndarray, roomy_m: np.ndarray, wish: Wish | None) -> np.ndarray:
        if wish is None:
            scores = 0.3 * np.minimum(free_m, 4) + 0.3 * np.minimum(roomy_m, 2.5) - 0.25 * np.abs(FAN)
            scores += CURIOSITY * self._surroundings.novelty(_DIRECTIONS, free_m)
        else:
            useful_m = min(wish.distance_m + 0.2, 2.2)
            scores = (1.2 * np.minimum(free_m, useful_m) + 0.5 * np.minimum(roomy_m, useful_m)) / useful_m
            scores -= 1.3 * np.abs(wrap(FAN - wish.bearing))
        if self._turning:
            scores -= 1.0 * (self._turning * FAN < -0.4) * (np.abs(FAN) < 2.3)
        elif self._aim is not None:
            scores -= 0.3 * np.abs(wrap(FAN - (self._aim - self._reckoner.yaw)))
        return scores

    def _safe_speed(self, best: int, free_m: np.ndarray, roomy_m: np.ndarray, wish: Wish | None) -> float:
        """At which the drone can stop, both along its new way and along the one that it is still carried on."""
        reckoner, room_m = self._reckoner, float(free_m[best])
        if abs(reckoner.velocity) > 0.4:
            carried = int(np.abs(FAN - cmath.phase(reckoner.velocity / reckoner.heading)).argmin())
            room_m = min(room_m, float(free_m[carried]) + 0.5)
        room_m = min(room_m, float(roomy_m[best]) + 1.0)
        if wish and wish.final:
            room_m = min(room_m, wish.distance_m + 0.1)
        late = BRAKING * (LAG_S + reckoner.period_s)
        return math.sqrt(late**2 + 2 * BRAKING * max(room_m - STANDOFF_M, 0)) - late

    def _rise_m(self, altitude_m: float, share: float) -> float:
        """How far above the drone to put the gate. Small corrections stay within the layer that is known to be free."""
        rise_m = altitude_m - self._reckoner.altitude_m
        if abs(rise_m) > 0.12 and not self._surroundings.may_move(rise_m):
            return 0.0
        most_m = 0.2 + 0.4 * min(max(share, SLOWEST), 1)
        return min(max(1.5 * rise_m, -most_m), most_m)
