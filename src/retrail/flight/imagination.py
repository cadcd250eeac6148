"""Where to imagine the gate.

Facing a wall, left and right are both right, and their mean is the wall. So every direction is scored, and one is
chosen. The gate's bearing then steers the controller, and its distance sets the speed.
"""

import cmath
import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from retrail.core.geometry import wrap
from retrail.core.pilot import clamp
from retrail.flight.detours import detour
from retrail.flight.gate import PIVOT_BEARING, Gate
from retrail.flight.headway import Headway
from retrail.flight.limits import Limits
from retrail.flight.reckoning import LAG_S, Reckoner
from retrail.flight.sightings import FAINT, FIRM, SUSPECTED
from retrail.flight.surroundings import Surroundings
from retrail.flight.view import BEARINGS
from retrail.flight.wish import PASSED_M, Wish

MARGINS_M = np.array([0.09, 0.27])  # beyond the drone's radius: that it needs, and that it would like
STANDOFF_M, BRAKING = 0.25, 1.8  # m/s²
AIM_NODES, ASTRAY = 8, 0.7  # how much of a detour sets the bearing, and how far from that the gate may be
PATIENCE_S, BOLD_M, OPEN_M = 0.8, 0.7, 0.9
CIRCLE_S, GIVE_UP_S = 4.0, 10.0  # with no headway, until turning is called blocked, and until a way is called shut
TOO_NEAR_M = 0.2, 0.45  # beyond the radius, for a short hover and for a long one, which drifts
RETREAT_AFTER_S, RETREAT_M = 2.5, 0.6
LEVEL_M = 0.12  # a correction of height this small stays within the layer that is known to be free
HIGHEST_GATE_M = 0.6  # above or below the drone; the controller has seen few beyond
CURIOSITY = 3.0
UNSEEN_M = 1.8  # how much room is hoped for where the camera does not look
FAN = np.radians(np.concatenate([np.arange(-165, -50, 15), np.arange(-48, 49, 3), np.arange(60, 181, 15)]))
_DIRECTIONS = np.exp(1j * FAN).astype(np.complex64)


class Motion(Enum):
    """What the gate is for, and so which of the controller's commands are passed on."""

    FLY = auto()
    CLIMB = auto()
    TURN = auto()
    BLOCKED = auto()  # a turn, since no way that is in view will do


class Choice(NamedTuple):
    gate: Gate
    motion: Motion


class _Fan(NamedTuple):
    """For each direction of FAN: whether it is in view, and how far it is free with each of MARGINS_M."""

    visible: np.ndarray
    free_m: np.ndarray
    roomy_m: np.ndarray


class Imagination:
    def __init__(self, reckoner: Reckoner, surroundings: Surroundings, radius_m: float, limits: Limits) -> None:
        self._reckoner, self._surroundings, self._limits = reckoner, surroundings, limits
        self._radius_m, self._radii_m = radius_m, radius_m + MARGINS_M
        self._aim: float | None = None  # in the world
        self._way = np.zeros(0, complex)  # the last detour, in the world
        self._held_s = self._bold_until_m = self._retreat_until_m = 0.0
        self._headway = Headway()
        self._turning = 0.0  # the sense of the pivot in progress

    def look_round(self) -> Choice:
        self._turning, self._aim = self._turning or 1.0, None
        return Choice(Gate.towards(self._turning * (PIVOT_BEARING + 0.1), 0.5, 0), Motion.BLOCKED)

    def choose(self, seen: np.ndarray, wish: Wish | None, altitude_m: float, top_speed: float) -> Choice:
        """`seen` says which of BEARINGS the camera covers."""
        reckoner, covered, rise_m = self._reckoner, BEARINGS[seen], self._rise_m(altitude_m)
        if wish and (wish.vertical or wish.left_m < PASSED_M) and abs(rise_m) > LEVEL_M:
            # The controller stops only for a gate to one side, so it turns as it climbs, and sees all round.
            return Choice(Gate.towards(PIVOT_BEARING + 0.05, 0.7, math.copysign(HIGHEST_GATE_M, rise_m)), Motion.CLIMB)
        if wish and wish.vertical and abs(altitude_m - reckoner.altitude_m) <= LEVEL_M:
            return self.look_round()
        self._headway.watch(reckoner, wish)
        visible = (covered.min(initial=1) + 0.12 < FAN) & (covered.max(initial=-1) - 0.12 > FAN)
        wish = None if reckoner.flown_m < self._retreat_until_m else wish
        heeded = SUSPECTED if wish else FAINT
        free_m, roomy_m = self._surroundings.free_m(_DIRECTIONS, self._radii_m, heeded)
        if reckoner.flown_m < self._bold_until_m:
            # A suspicion with something firmer close behind it is most often that thing, misjudged.
            (hoped_m,) = self._surroundings.free_m(_DIRECTIONS, self._radii_m[:1], heeded + 1)
            free_m = np.where(hoped_m > OPEN_M, hoped_m, free_m)
        if self._limits.radius_m < math.inf:
            free_m = np.minimum(free_m, self._limits.to_fence_m(reckoner.at, _DIRECTIONS * reckoner.heading))
        free_m[~visible] = np.minimum(free_m[~visible], UNSEEN_M)
        fan = _Fan(visible, free_m, np.minimum(roomy_m, free_m))
        best = self._exploring(fan) if wish is None else self._following(fan, wish)
        if isinstance(best, Choice):
            return best
        self._turning, self._aim = 0.0, reckoner.yaw + FAN[best]
        share = self._safe_speed(best, fan, wish.left_m if wish else math.inf) / top_speed
        if abs(rise_m) > HIGHEST_GATE_M:  # a steeper climb needs a nearer gate
            share = min(share, max(HIGHEST_GATE_M / abs(1.5 * rise_m), 0.45))
        gate = Gate.towards(float(FAN[best]), share, 0)
        return Choice(
            gate._replace(z=clamp(1.5 * rise_m, min(0.45 * math.hypot(gate.x, gate.y), HIGHEST_GATE_M))), Motion.FLY
        )

    def _exploring(self, fan: _Fan) -> int | Choice:
        """The direction with the most room and the least flown air, or else a turn on the spot."""
        usable = fan.free_m > STANDOFF_M + (0.6 if self._turning else 0.25)  # more to set off, so as not to dither
        scores = 0.3 * np.minimum(fan.free_m, 4) + 0.4 * np.minimum(fan.roomy_m, 2.5) - 0.25 * np.abs(FAN)
        scores += CURIOSITY * self._surroundings.novelty(_DIRECTIONS, fan.free_m)
        if self._turning:
            scores -= 2.0 * (self._turning * FAN < 0) * ~fan.visible
        elif self._aim is not None:
            scores -= 0.3 * np.abs(wrap(FAN - (self._aim - self._reckoner.yaw)))
        best = int((scores - 20 * ~usable).argmax())
        if usable[best] and fan.visible[best]:
            return best
        self._turning = self._turning or math.copysign(1, FAN[best])
        if self._headway.stalled_s > PATIENCE_S:
            self._bold_until_m = self._reckoner.flown_m + BOLD_M
        blocked = self._headway.stalled_s > CIRCLE_S or not (usable & fan.visible).any()
        return Choice(self.look_round().gate, Motion.BLOCKED if blocked else Motion.TURN)

    def _following(self, fan: _Fan, wish: Wish) -> int | Choice:
        """The direction nearest to the detour's, or else a turn on the spot."""
        at, heading = self._reckoner.at, self._reckoner.heading
        points, firm = self._surroundings.points, self._surroundings.grades == FIRM
        way = detour(wish.line, points[firm], points[~firm], self._radius_m, (self._way - at) / heading)
        self._way, bearing = way * heading + at, cmath.phase(way[:AIM_NODES].mean())
        shut = self._headway.stalled_s > GIVE_UP_S  # then it waits, well clear, for the line itself to open
        bearing = cmath.phase(wish.line[:15].mean()) if shut else bearing
        astray, (leeway, needed_m) = np.abs(wrap(FAN - bearing)), (0.2, 2.0) if shut else (ASTRAY, STANDOFF_M + 0.1)
        usable = fan.visible & (astray < leeway) & (fan.free_m >= min(needed_m, wish.left_m))
        self._held_s = 0.0 if usable.any() else self._held_s + self._reckoner.elapsed_s
        if self._held_s > PATIENCE_S and wish.left_m > BOLD_M and not shut:  # creep up to what is only suspected
            self._bold_until_m = self._reckoner.flown_m + BOLD_M
        if self._held_s > RETREAT_AFTER_S and np.abs(points[firm]).min(initial=9) < self._radius_m + TOO_NEAR_M[shut]:
            self._retreat_until_m, self._held_s = self._reckoner.flown_m + RETREAT_M, 0.0
        if usable.any():
            scores = 0.6 * np.minimum(fan.free_m, 1.5) + 0.7 * np.minimum(fan.roomy_m, 1.2) - 2 * astray
            return int((scores - 20 * ~usable).argmax())
        # Sweep the view to and fro across the way, since another angle may show a gap.
        if not self._turning or abs(bearing) > 0.3:
            self._turning = math.copysign(1, bearing)
        gate = Gate.towards(self._turning * min(max(abs(bearing), 0.3), PIVOT_BEARING), 0.5, 0)
        blocked = self._headway.stalled_s > CIRCLE_S or fan.free_m[astray.argmin()] < STANDOFF_M + 0.1
        return Choice(gate, Motion.BLOCKED if blocked else Motion.TURN)

    def _safe_speed(self, best: int, fan: _Fan, left_m: float) -> float:
        """At which the drone can stop, both along its new way and along the one that it is still carried on."""
        reckoner, room_m = self._reckoner, min(float(fan.free_m[best]), float(fan.roomy_m[best]) + 0.75, left_m + 0.2)
        if abs(reckoner.velocity) > 0.4:
            carried = int(np.abs(FAN - cmath.phase(reckoner.velocity / reckoner.heading)).argmin())
            room_m = min(room_m, float(fan.free_m[carried]) + 0.5)
        late = BRAKING * (LAG_S + reckoner.period_s)
        return math.sqrt(late**2 + 2 * BRAKING * max(room_m - STANDOFF_M, 0)) - late

    def _rise_m(self, altitude_m: float) -> float:
        """How far it is to that altitude, or 0 while the air that way is not known to be free."""
        rise_m = altitude_m - self._reckoner.altitude_m
        return rise_m if abs(rise_m) <= LEVEL_M or self._surroundings.may_move(rise_m) else 0.0
