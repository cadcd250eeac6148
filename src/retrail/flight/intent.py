"""Where the user wants the drone to go: a direction, a phrase, or waypoints."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from retrail.core.errors import BadInput
from retrail.core.geometry import distances_along
from retrail.flight.reckoning import Reckoner

MAX_WAYPOINTS, FARTHEST_WAYPOINT_M = 10_000, 10_000
PASSED_M, ARRIVED_M, SHARP = 0.7, 0.3, math.radians(100)
CLOSE_ENOUGH_S = 2.0
STEEPEST = 1.5  # a direction with more slope than this is flown straight up or down
_STRETCH_M = np.arange(0, 2.8, 0.1)

# The turn in degrees and the rise in metres that each phrase asks for.
PHRASES = {
    "straight on": (0, 0.0),
    "left": (90, 0.0),
    "right": (-90, 0.0),
    "left a little": (25, 0.0),
    "right a little": (-25, 0.0),
    "turn round": (180, 0.0),
    "up": (0, 0.6),
    "down": (0, -0.6),
    "up a little": (0, 0.25),
    "down a little": (0, -0.25),
}
EXPLORE = "explore"


class Wish(NamedTuple):
    """An intent at one moment: the next stretch of line to fly, as x + iy in the body's frame, and an altitude."""

    line: np.ndarray
    altitude_m: float
    left_m: float = math.inf  # to where it is to stop
    sloping: bool = False  # whether the altitude only stands for a steady climb or descent
    vertical: bool = False  # whether the line is to be flown only to get clear of what is above or below


@dataclass(frozen=True)
class Waypoints:
    """Points (x, y) or (x, y, z), in metres forward, left and up from the drone at the moment that they are set."""

    points: Sequence[Sequence[float]] | np.ndarray

    def __post_init__(self) -> None:
        mend = f"Give 1 to {MAX_WAYPOINTS} points (x, y) or (x, y, z), each within {FARTHEST_WAYPOINT_M} m."
        try:
            points = np.array([[*point, 0.0] if len(point) == 2 else point for point in self.points], float)
        except (TypeError, ValueError) as error:
            raise BadInput(f"The waypoints are not lists of numbers. {mend}") from error
        if points.shape[1:] != (3,) or len(points) > MAX_WAYPOINTS or not np.all(np.abs(points) <= FARTHEST_WAYPOINT_M):
            raise BadInput(f"The waypoints cannot be flown. {mend}")
        object.__setattr__(self, "points", points)


Intent = str | Waypoints | Sequence[float] | np.ndarray | None


class Heading:
    """Holds a direction in the world. It climbs `slope` metres for each metre flown."""

    progress, arrived = None, False

    def __init__(self, reckoner: Reckoner, turn: float, altitude_m: float, slope: float = 0.0) -> None:
        self._reckoner, self._yaw, self._altitude_m, self._slope = reckoner, reckoner.yaw + turn, altitude_m, slope

    def wish(self) -> Wish:
        altitude_m = self._reckoner.altitude_m + 2 * self._slope if self._slope else self._altitude_m
        line = _STRETCH_M * cmath.rect(1, self._yaw - self._reckoner.yaw)
        return Wish(line, altitude_m, sloping=bool(self._slope), vertical=abs(self._slope) > STEEPEST)


class Itinerary:
    """Follows the straight lines from waypoint to waypoint, and stops at the last."""

    def __init__(self, reckoner: Reckoner, points: np.ndarray, altitude_m: float) -> None:
        self._reckoner, points = reckoner, np.vstack([np.zeros(3), points])
        self._places = reckoner.at + (points[:, 0] + 1j * points[:, 1]) * reckoner.heading
        self._along_m, self._altitudes_m = distances_along(points), altitude_m + points[:, 2]
        self._done_m, self._close_s, self._closest_m, self.arrived = 0.0, 0.0, math.inf, False
        # A line that doubles back is flown to its turning point, or the drone would take that for done.
        legs = np.diff(self._places)
        self._turns_m = [*self._along_m[1:-1][np.abs(np.angle(legs[1:] * legs[:-1].conj())) > SHARP], self._along_m[-1]]

    @property
    def progress(self) -> float:
        return 1.0 if self.arrived else float(self._done_m / max(self._along_m[-1], ARRIVED_M))

    def wish(self) -> Wish:
        stations_m, line = self._stretch()
        self._done_m = stations_m[np.abs(line).argmin()]
        if len(self._turns_m) > 1 and stations_m[-1] == self._turns_m[0] and abs(line[-1]) < PASSED_M:
            self._done_m = self._turns_m.pop(0)
        stations_m, line = self._stretch()
        altitude_m = float(np.interp(stations_m[-1], self._along_m, self._altitudes_m))
        if stations_m[-1] < self._along_m[-1]:
            return Wish(line, altitude_m)
        off_m, level = abs(line[-1]), abs(altitude_m - self._reckoner.altitude_m) < ARRIVED_M / 1.5
        self._close_s += self._reckoner.elapsed_s * (off_m < PASSED_M)  # something may keep it from coming closer
        if off_m < self._closest_m - 0.1 or not level:
            self._closest_m, self._close_s = off_m, 0.0
        self.arrived |= bool(level and (off_m < ARRIVED_M or self._close_s > CLOSE_ENOUGH_S))
        return Wish(line, altitude_m, abs(line[-1]))

    def _stretch(self) -> tuple[np.ndarray, np.ndarray]:
        stations_m = np.minimum(self._done_m + _STRETCH_M, self._turns_m[0])
        places = np.interp(stations_m, self._along_m, self._places)
        return stations_m, (places - self._reckoner.at) / self._reckoner.heading


def understood(intent: Any) -> Intent:
    """The intent in its plain form: None, a known phrase, waypoints, or three numbers that are not all 0."""
    if intent is None or isinstance(intent, Waypoints):
        return intent
    if isinstance(intent, str):
        phrase = " ".join(intent.lower().split()).rstrip(".!")
        if phrase not in (*PHRASES, EXPLORE):
            raise BadInput(f"The phrase {intent[:60]!r} is unknown. Say one of: {', '.join([*PHRASES, EXPLORE])}.")
        return None if phrase == EXPLORE else phrase
    try:
        direction = np.array(intent, float)
    except (TypeError, ValueError):
        direction = np.array([])
    if direction.shape != (3,) or not np.isfinite(direction).all():
        raise BadInput(f"The intent is {intent!r:.60}. Give a direction (x, y, z), a phrase, Waypoints or None.")
    return tuple(direction.tolist()) if direction.any() else None


def plan_of(intent: Intent, reckoner: Reckoner, altitude_m: float) -> Heading | Itinerary | None:
    """Fix an understood intent in the world, as the drone now stands. `altitude_m` is the one that it was holding."""
    if intent is None:
        return None
    if isinstance(intent, Waypoints):
        return Itinerary(reckoner, np.asarray(intent.points), altitude_m)
    if isinstance(intent, str):
        turn_deg, rise_m = PHRASES[intent]
        return Heading(reckoner, math.radians(turn_deg), altitude_m + rise_m)
    x, y, z = intent
    return Heading(reckoner, math.atan2(y, x), altitude_m, z / max(math.hypot(x, y), abs(z) / (2 * STEEPEST)))
