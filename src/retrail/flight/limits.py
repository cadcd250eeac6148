"""The box that a flight stays in."""

import math
from dataclasses import dataclass

import numpy as np

from retrail.core.errors import BadInput, require_within
from retrail.flight.view import HIGHEST_M, LOWEST_M


@dataclass(frozen=True, slots=True)
class Limits:
    """Heights are above the floor, and `radius_m` is from where the flight began."""

    floor_m: float = LOWEST_M
    ceiling_m: float = 2.0
    radius_m: float = math.inf

    def __post_init__(self) -> None:
        require_within("The lowest height", self.floor_m, LOWEST_M, HIGHEST_M, "Give metres above the floor.")
        require_within("The greatest height", self.ceiling_m, self.floor_m, 10, "Give metres above the floor.")
        if self.radius_m != math.inf:
            require_within("The radius", self.radius_m, 1.5, 1e5, "Give metres from the start.")

    def require_inside(self, waypoints: np.ndarray, height_m: float) -> None:
        """Refuse waypoints (N, 3), given from the start, that could never be reached."""
        for x, y, z in waypoints.tolist():
            if math.hypot(x, y) > self.radius_m or not self.floor_m <= height_m + z <= self.ceiling_m:
                raise BadInput(
                    f"The waypoint {x:g},{y:g},{z:g} is outside the limits: within {self.radius_m:g} m of the start, "
                    f"and {self.floor_m:g} to {self.ceiling_m:g} m high. Its z counts up from the flying height of "
                    f"{height_m:g} m. Move it, or give --radius or --ceiling."
                )

    def to_fence_m(self, at: complex, directions: np.ndarray) -> np.ndarray:
        """How far it is to the fence along each unit vector. From outside, only the way back in is open."""
        outward = (at * directions.conj()).real
        return np.sqrt(outward**2 + max(self.radius_m**2 - abs(at) ** 2, 0)) - outward
