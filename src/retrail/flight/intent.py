"""Where the user wants the drone to go: a direction, a phrase, or waypoints."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retrail.core.errors import BadInput
from retrail.flight.itinerary import Errand
from retrail.flight.reckoning import Reckoner
from retrail.flight.wish import STRETCH_M, Wish

MAX_WAYPOINTS, FARTHEST_WAYPOINT_M = 10_000, 10_000
STEEPEST = 1.5  # a direction with more slope than this is flown straight up or down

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
        line = STRETCH_M * cmath.rect(1, self._yaw - self._reckoner.yaw)
        return Wish(line, altitude_m, sloping=bool(self._slope), vertical=abs(self._slope) > STEEPEST)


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


def plan_of(intent: Intent, reckoner: Reckoner, altitude_m: float) -> Heading | Errand | None:
    """Fix an understood intent in the world, as the drone now stands. `altitude_m` is the one that it was holding."""
    if intent is None:
        return None
    if isinstance(intent, Waypoints):
        return Errand(reckoner, np.asarray(intent.points), altitude_m)
    if isinstance(intent, str):
        turn_deg, rise_m = PHRASES[intent]
        return Heading(reckoner, math.radians(turn_deg), altitude_m + rise_m)
    x, y, z = intent
    return Heading(reckoner, math.atan2(y, x), altitude_m, z / max(math.hypot(x, y), abs(z) / (2 * STEEPEST)))
